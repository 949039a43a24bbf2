"""Queueing jobs."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from memoryhub.accounts.actors import WORKER, Actor
from memoryhub.core.errors import Conflict
from memoryhub.jobs.kinds import job_kinds
from memoryhub.jobs.models import Heartbeat, Job, Status
from memoryhub.jobs.wake_workers import wake_worker
from memoryhub.spaces.models import Space

KEEP_ROUTINE = timedelta(days=2)


def enqueue(space: Space, kind: str, *, actor: Actor, **arguments: Any) -> Job:
    """Queue a job that someone has asked for. It is committed with the caller's transaction."""
    _require_declared(kind)
    job = Job.objects.create(space=space, kind=kind, arguments=arguments, actor=actor.name, routine=False)
    transaction.on_commit(lambda: wake_worker(kind))
    return job


def retry(job: Job) -> None:
    """Queue a failed job again, under its own id, so that it goes on from whatever it had done."""
    if job.status == Status.FAILED and not job.can_be_retried:
        raise Conflict("Its file is no longer here. Import the file again: no row goes in twice.")
    # It starts at one attempt, because a constraint allows only one routine job of a kind with no attempts.
    again = {"status": Status.QUEUED, "attempts": 1, "error": None, "finished_at": None, "due_at": timezone.now()}
    if not Job.objects.filter(pk=job.pk, status=Status.FAILED).update(**again):
        raise Conflict("Only a job that has failed can be tried again.")
    transaction.on_commit(lambda: wake_worker(job.kind))


def queue_routine_job(space: Space, kind: str, *, delay: float = 0, **arguments: Any) -> None:
    """Queue a routine job once the transaction commits, unless one of its kind already waits.

    If it were queued before the commit, it could be merged into a waiting job that then started too early to see the
    new rows. A crash just after the commit loses the request, so the schedule also looks for the same work.
    """
    _require_declared(kind)

    def queue() -> None:
        due_at = timezone.now() + timedelta(seconds=delay)
        job = Job(space=space, kind=kind, arguments=arguments, actor=WORKER.name, routine=True, due_at=due_at)
        Job.objects.bulk_create([job], ignore_conflicts=True)
        if not delay:
            wake_worker(kind)

    transaction.on_commit(queue)


def _require_declared(kind: str) -> None:
    """No worker would ever take a job of an unknown kind."""
    if kind not in job_kinds():
        raise LookupError(f"No tasks.py declares the kind of job {kind!r}.")


def record_heartbeat(service: str) -> None:
    Heartbeat.objects.bulk_create(
        [Heartbeat(service=service, at=timezone.now())],
        update_conflicts=True,
        unique_fields=["service"],
        update_fields=["at"],
    )


def forget_routine_jobs() -> None:
    Job.objects.filter(routine=True, status=Status.DONE, finished_at__lt=timezone.now() - KEEP_ROUTINE).delete()
