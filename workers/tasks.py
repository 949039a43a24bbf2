"""The Celery tasks: one for each kind of job, named `memoryhub.jobs.<kind>`, and two for the schedule.

A message names no job. Its task claims the next row of its kind from PostgreSQL, so a message that arrives twice does
no harm. One that is lost does none either: every two seconds, the schedule sends the message for the next waiting job.
"""

import threading

from django.db import close_old_connections

from memoryhub.importers import uploads
from memoryhub.jobs.actions import record_heartbeat
from memoryhub.jobs.kinds import handlers, job_kinds
from memoryhub.jobs.runner import next_kind, run_next
from memoryhub.jobs.wake_workers import task_name, wake_worker
from memoryhub.operations import upkeep

from .app import app

_upkeep_lock = threading.Lock()


def _register_task(kind: str) -> None:
    @app.task(name=task_name(kind))
    def run_jobs() -> None:
        """Run jobs for as long as the next one is of this kind, and then hand over to the next one's task."""
        close_old_connections()
        following: str | None = kind
        while following == kind and run_next(handlers(), kind):
            following = next_kind()
        if following and following != kind:
            wake_worker(following)


for _kind in job_kinds():
    _register_task(_kind)


@app.task(name="memoryhub.every_two_seconds")
def every_two_seconds() -> None:
    close_old_connections()
    record_heartbeat("worker")
    if kind := next_kind():
        wake_worker(kind)
    if _upkeep_lock.acquire(blocking=False):  # A slow round must not pile up others behind it.
        try:
            upkeep.every_two_seconds()
        finally:
            _upkeep_lock.release()


@app.task(name="memoryhub.every_minute")
def every_minute() -> None:
    close_old_connections()
    uploads.sweep()
    upkeep.every_minute()
