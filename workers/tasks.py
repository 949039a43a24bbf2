import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import close_old_connections

from memoryhub.curation import upkeep
from memoryhub.exchange import uploads
from memoryhub.exchange.handlers import HANDLERS
from memoryhub.jobs import actions as jobs
from memoryhub.jobs.nudges import RUN_JOBS_TASK
from memoryhub.jobs.runner import run_next

from .app import app

# Together these are fewer than the worker's threads, so long jobs never hold up the counters.
_for_jobs = threading.Semaphore(3)
_for_moments = threading.Semaphore(1)


@contextmanager
def _room(places: threading.Semaphore) -> Iterator[bool]:
    had = places.acquire(blocking=False)
    try:
        close_old_connections()
        yield had
    finally:
        if had:
            places.release()


@app.task(name=RUN_JOBS_TASK)
def run_jobs() -> None:
    with _room(_for_jobs) as had:
        while had and run_next(HANDLERS):
            pass


@app.task(name="memoryhub.every_moment")
def every_moment() -> None:
    with _room(_for_moments) as had:
        jobs.beat("worker")
        if had:
            upkeep.every_moment()


@app.task(name="memoryhub.every_minute")
def every_minute() -> None:
    close_old_connections()
    uploads.sweep()
    upkeep.every_minute()
