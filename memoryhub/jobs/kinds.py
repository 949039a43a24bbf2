"""Declaring a kind of job.

A feature declares its kinds in its own `tasks.py`, where they are found by that name. A handler gets the job's row and
returns its result. It must be safe to run again, because a job whose worker died is given to another. So a handler
that makes something gives it the job's own id.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from django.db.models import QuerySet

import memoryhub
from memoryhub.jobs.models import Job
from memoryhub.spaces.models import Space

Progress = Callable[[float], None]
"""Called with the share of the work that is done, from 0 to 1."""
Result = dict[str, Any]
Handler = Callable[[Job, Progress], Result]


def no_progress(share: float) -> None:
    """The `Progress` of work that runs outside a job."""


class Lane(Enum):
    """Each lane has worker threads of its own, so that its jobs never wait for those of another lane."""

    DECISIONS = auto()
    """Work that a person sits and waits for, and that calls no outside service."""
    IMPORTS = auto()
    GENERAL = auto()


@dataclass(frozen=True)
class JobKind:
    name: str
    handler: Handler
    label: str
    lane: Lane
    is_due: Callable[[Space], bool] | None
    waiting_rows: Callable[[], QuerySet[Any]] | None


_declared: dict[str, JobKind] = {}


def job_kind(
    name: str,
    *,
    label: str,
    lane: Lane = Lane.GENERAL,
    is_due: Callable[[Space], bool] | None = None,
    waiting_rows: Callable[[], QuerySet[Any]] | None = None,
) -> Callable[[Handler], Handler]:
    """Declare the handler of the jobs called `name`. Pages call them `label`.

    The schedule queues one by itself for each space that `is_due`, which it asks once a minute, and for each space that
    has `waiting_rows`, which it looks for every two seconds.
    """

    def declare(handler: Handler) -> Handler:
        _declared[name] = JobKind(name, handler, label, lane, is_due, waiting_rows)
        return handler

    return declare


@cache
def job_kinds() -> dict[str, JobKind]:
    for package in pkgutil.iter_modules(memoryhub.__path__, "memoryhub."):
        if package.ispkg and find_spec(f"{package.name}.tasks"):
            import_module(f"{package.name}.tasks")
    return _declared


@cache
def handlers() -> dict[str, Handler]:
    return {name: kind.handler for name, kind in job_kinds().items()}
