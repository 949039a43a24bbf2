"""Running jobs under a lease. A job whose worker died is taken again, so every handler must bear that.

A worker shares itself between spaces in three ways. Decisions such as an erasure, imports, and all other jobs each
have places of their own, so that none waits for another sort. No space may take all the places of a sort (see
`places.py`). And work that waits on an outside service gives its place up when others want it (see `turns.py`).
"""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.db.models import BooleanField, ExpressionWrapper, Q, QuerySet
from django.db.models.functions import Now

from memoryhub.core import outages
from memoryhub.core.errors import Refusal
from memoryhub.jobs import taking_turns, webhook_outbox
from memoryhub.jobs.actions import queue_routine_job
from memoryhub.jobs.kinds import Handler, Lane, Progress, job_kinds
from memoryhub.jobs.models import Job, Status
from memoryhub.jobs.worker_slots import WorkerSlots

LEASE = timedelta(seconds=20)
MAX_ATTEMPTS = 5

logger = logging.getLogger(__name__)
_places = {Lane.DECISIONS: WorkerSlots(3), Lane.IMPORTS: WorkerSlots(3), Lane.GENERAL: WorkerSlots(6)}
"""The worker has three threads more than these."""
_claiming = threading.Lock()


def run_next(handlers: Mapping[str, Handler]) -> bool:
    """Run one job in this thread. False if none is due that this process has a place for."""
    with _claiming:
        job = _claim()
        if job is None:
            return False
        places = _places[job_kinds()[job.kind].lane]
        places.take(job.space_id)
    try:
        _run(job, handlers)
    finally:
        with _claiming:
            places.give_back(job.space_id)
    return True


def _run(job: Job, handlers: Mapping[str, Handler]) -> None:
    if job.attempts > MAX_ATTEMPTS:
        _finish(job, Status.FAILED, error=f"The worker stopped during each of {MAX_ATTEMPTS} attempts.")
        return
    try:
        with _leased(job) as progress, taking_turns.turn_of(job):
            result = handlers[job.kind](job, progress)
    except taking_turns.TurnIsOver:
        _send_to_the_back(job)
    except Refusal as refusal:
        _finish(job, Status.FAILED, error=str(refusal))
    except Exception as error:
        logger.exception("Job %s (%s) failed on attempt %s", job.id, job.kind, job.attempts)
        connection.close_if_unusable_or_obsolete()
        # The error's own text may quote a memory, and anyone who can read the space can read this.
        cause = f"{type(error).__name__}; the worker's log has the details."
        if outages.is_from_full_disk(error):
            cause = outages.DISK_IS_FULL
        if job.attempts == MAX_ATTEMPTS:
            _finish(job, Status.FAILED, error=cause)
        else:
            _mine(job).update(status=Status.QUEUED, error=cause, due_at=Now() + timedelta(seconds=2**job.attempts))
    else:
        _finish(job, Status.DONE, result=result, error=None, progress=1)


@transaction.atomic
def _send_to_the_back(job: Job) -> None:
    if job.routine:  # As a new job, so that it merges with one of its kind that already waits.
        _mine(job).delete()
        queue_routine_job(job.space, job.kind, **job.arguments)
    else:  # Giving way uses up no attempt. It keeps one, which is what tells it from a job that has not yet started.
        _mine(job).update(status=Status.QUEUED, attempts=max(job.attempts - 1, 1), due_at=Now())


@transaction.atomic
def _claim() -> Job | None:
    """What a person has asked for, and has not yet seen start, goes first. The rest goes by how long it has waited."""
    unfinished = Job.objects.filter(finished_at=None)
    has_place = Q(pk__in=[])
    for lane, places in _places.items():
        kinds = [kind.name for kind in job_kinds().values() if kind.lane == lane]
        if places.free:
            has_place |= Q(kind__in=kinds) & ~Q(space__in=places.spaces_at_their_share())
    due = unfinished.filter(has_place, due_at__lte=Now())
    # Two routine jobs of a kind would only do each other's work.
    for space, kind in unfinished.filter(routine=True, status=Status.RUNNING, due_at__gt=Now()).values_list(
        "space", "kind"
    ):
        due = due.exclude(Q(routine=True, space=space, kind=kind))
    can_wait = ExpressionWrapper(Q(routine=True) | Q(attempts__gt=0), BooleanField())
    job = due.select_for_update(skip_locked=True).order_by(can_wait, "due_at").first()
    if job:
        job.attempts += 1
        Job.objects.filter(pk=job.pk).update(status=Status.RUNNING, attempts=job.attempts, due_at=Now() + LEASE)
    return job


def _mine(job: Job) -> QuerySet[Job]:
    """Matches nothing once another worker has taken the job over."""
    return Job.objects.filter(pk=job.pk, attempts=job.attempts, status=Status.RUNNING)


@transaction.atomic
def _finish(job: Job, status: Status, **fields: Any) -> None:
    if _mine(job).update(status=status, finished_at=Now(), **fields) and status == Status.FAILED:
        webhook_outbox.job_failed(job)


@contextmanager
def _leased(job: Job) -> Iterator[Progress]:
    """Renew the lease and publish progress from a second connection, which the job's transactions cannot hide."""
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(1):
            try:
                _mine(job).update(due_at=Now() + LEASE, progress=job.progress)
            except DatabaseError:
                connection.close()  # The next round connects again.
        connection.close()

    def progress(share: float) -> None:
        job.progress = min(share, 1)

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield progress
    finally:
        finished.set()
        thread.join()
