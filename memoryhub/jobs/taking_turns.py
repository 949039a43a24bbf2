"""Time slices for jobs that call outside services.

Slow services could otherwise occupy every slot of a worker. A job calls `give_way` between calls, and once it has run
for `TURN_SECONDS` while another job waits, it goes to the back of the queue.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db.models.functions import Now

from memoryhub.jobs.models import Job
from memoryhub.jobs.queries import waiting

TURN_SECONDS = 5

_turn: ContextVar[tuple[Job, float] | None] = ContextVar("turn", default=None)


class TurnIsOver(BaseException):
    """The runner catches it, and queues the job again. It is no failure, so `except Exception` lets it pass."""


@contextmanager
def turn_of(job: Job) -> Iterator[None]:
    token = _turn.set((job, time.monotonic() + TURN_SECONDS))
    try:
        yield
    finally:
        _turn.reset(token)


def give_way() -> None:
    """End the running job for now, if it has had its turn and another is waiting. Outside a job, it does nothing.

    Call it only where the work so far is committed, and the job's next run will go on from there.
    """
    if turn := _turn.get():
        job, ends_at = turn
        others = waiting().filter(due_at__lte=Now()).exclude(space=job.space_id, kind=job.kind)
        if time.monotonic() >= ends_at and others.exists():
            raise TurnIsOver
