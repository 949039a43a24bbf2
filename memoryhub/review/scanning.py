"""Running each detector in the background, over what has changed since it last ran.

Each detector has a `Detector` row in each space, with the id of the last event that it has seen. It works through the
later events in steps. If a step raises, the row notes that stretch of events as `missed` and the detector goes on, so
that one odd memory holds up neither the others nor any other detector. Every later scan retries what was missed.

A detector that screens writes has already seen every write. It runs here only if it failed on one, or if a person asks
for old memories to be looked at again. Here it only flags, however strong the finding: agents may have relied on the
memory for months, and a change of detector must not take it from them.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import timedelta
from functools import partial
from typing import NamedTuple
from uuid import UUID

from django.db import InterfaceError, OperationalError
from django.utils import timezone

from memoryhub.core import sql
from memoryhub.index.models import Backlog
from memoryhub.index.queries import embedder_has_changed, vectors_are_mixed
from memoryhub.jobs.kinds import Progress, no_progress
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import State
from memoryhub.review.changed_memories import Changes, last_event_id
from memoryhub.review.findings import Found
from memoryhub.review.flags import raise_flags, record_failures
from memoryhub.review.models import Detector
from memoryhub.review.screening import served_text
from memoryhub.review.signals import NEW_MEMORIES, MemoryScan, ScanMemories, ScanSpace, scans, screens
from memoryhub.spaces.models import Space

Step = tuple[int, Callable[[], Found]]
"""A piece of a detector's work, and the id of the last event that it covers."""

logger = logging.getLogger(__name__)


class _NoVectors(Exception):
    """Comparing now would miss what only vectors show, so the detector waits for the embedder."""


class LaggingDetectors(NamedTuple):
    """The signals whose detectors are not up to date."""

    failed: list[str]
    waiting: list[str]
    """Those that wait for the embedder."""


def detect(space: Space, progress: Progress = no_progress, *, again: bool = False) -> LaggingDetectors:
    """Run every detector. With `again`, they look at every memory and not only at what is new."""
    rescreens = {signal: MemoryScan(partial(_rescreen, signal), NEW_MEMORIES, False) for signal in screens()}
    all_scans = rescreens | scans()
    with sql.session_lock(sql.Lock.DETECTORS, space.pk):
        until = last_event_id(space)
        Detector.objects.bulk_create([Detector(space=space, signal=name) for name in all_scans], ignore_conflicts=True)
        detectors = {detector.signal: detector for detector in Detector.objects.filter(space=space)}
        shortfall = LaggingDetectors([], [])
        for done, (signal, scan) in enumerate(all_scans.items()):
            detector = detectors[signal]
            if again:
                detector.last_event_id, detector.missed = 0, []
            changes = Changes(space, detector.last_event_id, until)
            is_up_to_date = signal in rescreens and not (again or detector.failed_at)
            try:
                _retry_missed(space, detector, scan)
                steps = () if is_up_to_date else _steps(scan, changes)
                _run(detector, changes, steps, _share(progress, done, len(all_scans)))
            except _NoVectors:
                shortfall.waiting.append(signal)
            if detector.missed:
                shortfall.failed.append(signal)
    return shortfall


def _share(progress: Progress, done: int, of: int) -> Progress:
    return lambda share: progress((done + share) / of)


def _retry_missed(space: Space, detector: Detector, scan: MemoryScan | ScanSpace) -> None:
    """Stop at a step that fails again, and move it to the end of the list, so that the next scan gets past it."""
    while detector.missed:
        (after, until), *others = detector.missed
        for event_id, step in _steps(scan, Changes(space, after, until)):
            if not _try_step(space, detector, step):
                detector.missed = [*([[event_id, until]] if event_id < until else []), *others, [after, event_id]]
                return
            after = event_id
        detector.missed = others


def _run(detector: Detector, changes: Changes, steps: Iterable[Step], progress: Progress) -> None:
    """Run the steps, and save the detector's place after each. A step that fails is added to `missed`."""
    row, after, missed = Detector.objects.filter(pk=detector.pk), changes.after, detector.missed
    for event_id, step in steps:
        if not _try_step(changes.space, detector, step):
            missed.append([missed.pop()[0] if missed and missed[-1][1] == after else after, event_id])
        after = event_id
        row.update(last_event_id=event_id, missed=missed)
        progress((event_id - changes.after) / max(changes.until - changes.after, 1))
    if missed:
        row.update(last_event_id=changes.until, missed=missed)
    else:
        # The filter keeps a failure that happened on a write during this scan.
        row.filter(failed_at=detector.failed_at).update(
            last_event_id=changes.until, missed=[], failed_at=None, error=None
        )


def _try_step(space: Space, detector: Detector, step: Callable[[], Found]) -> bool:
    try:
        raise_flags(space, step())
    except (_NoVectors, OperationalError, InterfaceError):
        raise  # The detector is not at fault, so it is not marked as failed.
    except Exception as error:
        logger.exception("The %s detector failed", detector.signal)
        record_failures(space, {detector.signal: error})
        return False
    return True


def _steps(scan: MemoryScan | ScanSpace, changes: Changes) -> Iterator[Step]:
    if isinstance(scan, MemoryScan):
        find = partial(_once_embedded, scan.find) if scan.needs_vectors else scan.find
        yield from ((last, partial(find, changes.space, ids)) for last, ids in changes.chunks(scan.events))
    else:
        yield changes.until, partial(scan, changes)


def _rescreen(signal: str, space: Space, ids: Collection[UUID]) -> Found:
    findings, failure = [], None
    for memory in Memory.objects.filter(pk__in=ids).exclude(state=State.ERASED).iterator(100):
        try:
            if finding := screens()[signal](served_text(memory)):
                findings.append((memory.id, finding))
        except Exception as error:  # noqa: BLE001  Raised below, once the others have been screened.
            failure = error
    raise_flags(space, findings)
    if failure:
        raise failure
    return ()


def _once_embedded(find: ScanMemories, space: Space, ids: Collection[UUID]) -> Found:
    # A text that the embedder refused is due much later, and must not hold up the rest.
    if Backlog.objects.filter(pk__in=ids, due_at__lt=timezone.now() + timedelta(minutes=1)).exists():
        raise _NoVectors
    if vectors_are_mixed(space):
        raise _NoVectors
    found = list(find(space, ids))
    if embedder_has_changed(space):
        raise _NoVectors
    return found
