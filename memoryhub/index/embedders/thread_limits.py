"""Limiting how many of a web process's threads may wait for embedding services, so that some are always free."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from memoryhub.jobs.worker_slots import WorkerSlots
from memoryhub.local.services import WEB_THREADS

SLOW_AFTER_SECONDS = 1.0

_places = WorkerSlots(WEB_THREADS - 2)
_started: dict[int, list[float]] = defaultdict(list)
"""When each of a space's calls began, oldest first."""
_changed = threading.Condition()


@contextmanager
def place_for(space_id: int) -> Iterator[bool]:
    """False if the request should go on without a vector.

    A space that has its share of the places queues for one only while its service is quick. Queueing takes a thread
    too, so behind a slow call nobody queues.
    """
    with _changed:
        oldest = min(_started[space_id], default=time.monotonic())
        patience = oldest + SLOW_AFTER_SECONDS - time.monotonic()
        if has_place := _changed.wait_for(lambda: _places.has_one_for(space_id), patience):
            _places.take(space_id)
            _started[space_id].append(started := time.monotonic())
    try:
        yield has_place
    finally:
        if has_place:
            with _changed:
                _places.give_back(space_id)
                _started[space_id].remove(started)
                _changed.notify_all()
