import threading

from django.db import close_old_connections

from memoryhub.importers import uploads
from memoryhub.jobs import actions as jobs
from memoryhub.jobs.kinds import handlers
from memoryhub.jobs.runner import run_next
from memoryhub.jobs.wake_workers import RUN_JOBS_TASK
from memoryhub.operations import upkeep

from .app import app

_in_a_moment = threading.Lock()


@app.task(name=RUN_JOBS_TASK)
def run_jobs() -> None:
    """The runner has fewer places than the worker has threads, so long jobs never hold up the other two tasks."""
    close_old_connections()
    while run_next(handlers()):
        pass


@app.task(name="memoryhub.every_moment")
def every_moment() -> None:
    close_old_connections()
    jobs.beat("worker")
    if _in_a_moment.acquire(blocking=False):
        try:
            upkeep.every_moment()
        finally:
            _in_a_moment.release()


@app.task(name="memoryhub.every_minute")
def every_minute() -> None:
    close_old_connections()
    uploads.sweep()
    upkeep.every_minute()
