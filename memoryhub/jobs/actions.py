from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from memoryhub.accounts.actors import WORKER, Actor
from memoryhub.jobs.models import Heartbeat, Job, JobKind, Status
from memoryhub.jobs.nudges import nudge
from memoryhub.spaces.models import Space

KEEP_ROUTINE = timedelta(days=2)


def enqueue(space: Space, kind: JobKind, *, actor: Actor, **arguments: Any) -> Job:
    job = Job.objects.create(space=space, kind=kind, arguments=arguments, actor=actor.name, routine=False)
    transaction.on_commit(nudge)
    return job


def request_upkeep(space: Space, kind: JobKind, *, delay: float = 0, **arguments: Any) -> None:
    """Queue a routine job once the transaction commits, unless one of its kind already waits.

    Not sooner, or the waiting job could start, miss the uncommitted rows, and stand in for this one.
    A crash in between loses the request, so the schedule looks for the same work.
    """

    def queue() -> None:
        due_at = timezone.now() + timedelta(seconds=delay)
        job = Job(space=space, kind=kind, arguments=arguments, actor=WORKER.name, routine=True, due_at=due_at)
        Job.objects.bulk_create([job], ignore_conflicts=True)
        if not delay:
            nudge()

    transaction.on_commit(queue)


def beat(service: str) -> None:
    Heartbeat.objects.bulk_create(
        [Heartbeat(service=service, at=timezone.now())],
        update_conflicts=True,
        unique_fields=["service"],
        update_fields=["at"],
    )


def forget_routine_jobs() -> None:
    Job.objects.filter(routine=True, status=Status.DONE, finished_at__lt=timezone.now() - KEEP_ROUTINE).delete()
