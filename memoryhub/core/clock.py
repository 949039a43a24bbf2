"""The hub's current time. The demo and the simulations override it, to run through weeks in seconds."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime

from django.utils import timezone

_simulated: ContextVar[datetime | None] = ContextVar("simulated time", default=None)


def now() -> datetime:
    return _simulated.get() or timezone.now()


def simulated() -> datetime | None:
    """The time set by `set_to`, for code that otherwise asks PostgreSQL, whose clock all machines share."""
    return _simulated.get()


@contextmanager
def set_to(moment: datetime) -> Iterator[None]:
    token = _simulated.set(moment)
    try:
        yield
    finally:
        _simulated.reset(token)
