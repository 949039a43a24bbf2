"""Running jobs under a lease. A job whose worker died is taken again, so every handler must bear that."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from memoryhub.errors import Refusal
from memoryhub.jobs import outbox
from memoryhub.jobs.models import Job, Status

LEASE = timedelta(seconds=20)
MAX_ATTEMPTS = 5

Progress = Callable[[float], None]
Handler = Callable[[Job, Progress], dict[str, Any]]

logger = logging.getLogger(__name__)


def unwatched(share: float) -> None:
    """The `Progress` of work that no job reports on."""


def run_next(handlers: Mapping[str, Handler]) -> bool:
    """Run the job that has been due longest. False if none is due."""
    job = _claim()
    if job is None:
        return False
    if job.attempts > MAX_ATTEMPTS:
        _finish(job, Status.FAILED, error=f"The worker stopped during each of {MAX_ATTEMPTS} attempts.")
        return True
    try:
        with _leased(job) as progress:
            result = handlers[job.kind](job, progress)
    except Refusal as refusal:
        _finish(job, Status.FAILED, error=str(refusal))
    except Exception as error:
        logger.exception("Job %s (%s) failed on attempt %s", job.id, job.kind, job.attempts)
        connection.close_if_unusable_or_obsolete()
        # The error's own text may quote a memory, and anyone who can read the space can read this.
        cause = f"{type(error).__name__}; the worker's log has the details."
        if job.attempts == MAX_ATTEMPTS:
            _finish(job, Status.FAILED, error=cause)
        else:
            _mine(job).update(status=Status.QUEUED, error=cause, due_at=Now() + timedelta(seconds=2**job.attempts))
    else:
        _finish(job, Status.DONE, result=result, error=None, progress=1)
    return True


@transaction.atomic
def _claim() -> Job | None:
    unfinished = Job.objects.filter(finished_at=None)
    due = unfinished.filter(due_at__lte=Now())
    # Two routine jobs of a kind would only do each other's work.
    for space, kind in unfinished.filter(routine=True, status=Status.RUNNING, due_at__gt=Now()).values_list(
        "space", "kind"
    ):
        due = due.exclude(Q(routine=True, space=space, kind=kind))
    job = due.select_for_update(skip_locked=True).order_by("due_at").first()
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
        outbox.job_failed(job)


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
