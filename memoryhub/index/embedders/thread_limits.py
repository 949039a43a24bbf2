"""Limiting how many of a web process's threads may wait for embedding services, so that some are always free."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from memoryhub.jobs.worker_slots import WorkerSlots
from memoryhub.local.services import WEB_THREADS

SLOW_AFTER_SECONDS = 1.0

_slots = WorkerSlots(WEB_THREADS - 2)
_started: dict[int, list[float]] = defaultdict(list)
"""When each of a space's calls began, oldest first."""
_changed = threading.Condition()


@contextmanager
def embedder_slot(space_id: int) -> Iterator[bool]:
    """Take a slot for a call to the space's embedder. Yields False if the request should go on without a vector.

    Waiting for a slot also occupies a thread. So a request waits only while the space's running calls are all recent.
    """
    with _changed:
        oldest = min(_started[space_id], default=time.monotonic())
        patience = oldest + SLOW_AFTER_SECONDS - time.monotonic()
        if has_slot := _changed.wait_for(lambda: _slots.has_one_for(space_id), patience):
            _slots.take(space_id)
            _started[space_id].append(started := time.monotonic())
    try:
        yield has_slot
    finally:
        if has_slot:
            with _changed:
                _slots.give_back(space_id)
                _started[space_id].remove(started)
                _changed.notify_all()
