"""Running each detector over what has changed since it last ran. One that fails holds up no other."""

import logging
from collections.abc import Callable, Collection, Iterator
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from django.db import InterfaceError, OperationalError
from django.utils import timezone

from memoryhub.accounts.actors import WORKER
from memoryhub.core import sql
from memoryhub.index.models import Backlog
from memoryhub.index.queries import embedder_has_changed, vectors_are_mixed
from memoryhub.jobs.kinds import Progress, no_progress
from memoryhub.ledger.change import changing
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import LIVE, State
from memoryhub.review import gathering, screening
from memoryhub.review.changed_memories import Changes, last_event_id
from memoryhub.review.findings import Signal
from memoryhub.review.flags import raise_flags, record_failures
from memoryhub.review.gathering import Found
from memoryhub.review.models import Detector, Flag, FlagStatus
from memoryhub.review.pairing import find_pairs
from memoryhub.spaces.models import Space

Step = tuple[int, Callable[[], Found]]
"""A piece of a detector's work, and the id of the last event that it covers."""

logger = logging.getLogger(__name__)


class _NoVectors(Exception):
    """Comparing now would miss what only vectors show, so the detector waits for the embedder."""


class Shortfall(NamedTuple):
    """The signals whose detectors are not up to date."""

    failed: list[str]
    waiting: list[str]
    """For the embedder."""


def detect(space: Space, progress: Progress = no_progress, *, again: bool = False) -> Shortfall:
    """`again` looks at every memory, and not only at what is new."""
    with sql.alone(sql.Lock.DETECTORS, space.pk):
        until = last_event_id(space)
        Detector.objects.bulk_create([Detector(space=space, signal=signal) for signal in _STEPS], ignore_conflicts=True)
        detectors = {Signal(detector.signal): detector for detector in Detector.objects.filter(space=space)}
        shortfall = Shortfall([], [])
        for done, (signal, steps) in enumerate(_STEPS.items()):
            detector = detectors[signal]
            if again:
                detector.last_event_id, detector.missed = 0, []
            changes = Changes(space, detector.last_event_id, until)
            # These two have run on each write, so there is something to make up for only if they failed there.
            screened = signal in screening.detectors() and not (again or detector.failed_at)
            try:
                _make_up(space, detector, steps)
                _run(detector, changes, iter(()) if screened else steps(changes), _share(progress, done))
            except _NoVectors:
                shortfall.waiting.append(signal.value)
            if detector.missed:
                shortfall.failed.append(signal.value)
    return shortfall


def _share(progress: Progress, done: int) -> Progress:
    return lambda share: progress((done + share) / len(_STEPS))


def _make_up(space: Space, detector: Detector, steps: Callable[[Changes], Iterator[Step]]) -> None:
    """Until a step fails again. That one goes to the back, so that the next scan gets past it."""
    while detector.missed:
        (after, until), *others = detector.missed
        for event_id, step in steps(Changes(space, after, until)):
            if not _works(space, detector, step):
                detector.missed = [*([[event_id, until]] if event_id < until else []), *others, [after, event_id]]
                return
            after = event_id
        detector.missed = others


def _run(detector: Detector, changes: Changes, steps: Iterator[Step], progress: Progress) -> None:
    """After a failure it goes on, and notes what it missed."""
    row, after, missed = Detector.objects.filter(pk=detector.pk), changes.after, detector.missed
    for event_id, step in steps:
        if not _works(changes.space, detector, step):
            missed.append([missed.pop()[0] if missed and missed[-1][1] == after else after, event_id])
        after = event_id
        row.update(last_event_id=event_id, missed=missed)
        progress((event_id - changes.after) / max(changes.until - changes.after, 1))
    if missed:
        row.update(last_event_id=changes.until, missed=missed)
    else:
        # Not if it has failed on a write meanwhile.
        row.filter(failed_at=detector.failed_at).update(
            last_event_id=changes.until, missed=[], failed_at=None, error=None
        )


def _works(space: Space, detector: Detector, step: Callable[[], Found]) -> bool:
    try:
        raise_flags(space, step())
    except (_NoVectors, OperationalError, InterfaceError):
        raise  # The job's trouble, not the detector's.
    except Exception as error:
        logger.exception("The %s detector failed", detector.signal)
        record_failures(space, {Signal(detector.signal): error})
        return False
    return True


def _in_chunks(find: Callable[[Space, Collection[UUID]], Found], **which: Any) -> Callable[[Changes], Iterator[Step]]:
    return lambda changes: ((last, partial(find, changes.space, ids)) for last, ids in changes.chunks(**which))


def _rescreen(signal: Signal, space: Space, ids: Collection[UUID]) -> Found:
    detect, strong, failure = screening.detectors()[signal], [], None
    findings = []
    for memory in Memory.objects.filter(pk__in=ids).exclude(state=State.ERASED).iterator(100):
        try:
            if finding := detect(screening.served_text(memory)):
                findings.append((memory.id, finding))
                strong += [memory.id] if finding.strong else []
        except Exception as error:  # noqa: BLE001  Raised below, once the others have been screened.
            failure = error
    raise_flags(space, findings)
    if strong:
        with changing(space, "quarantine", actor=WORKER, reason="A scan raised a strong flag") as change:
            unsettled = Flag.objects.filter(memory__in=strong, signal=signal, status=FlagStatus.OPEN)
            for memory in change.load_standings(list(unsettled.values_list("memory", flat=True))):
                if memory.state in LIVE and not (memory.pinned or memory.ruled):
                    change.move(memory, State.QUARANTINED, event="flagged")
    if failure:
        raise failure
    return ()


def _by_vector(find: Callable[[Space, Collection[UUID]], Found], space: Space, ids: Collection[UUID]) -> Found:
    # A text that the embedder refused is due much later, and must not hold up the rest.
    if Backlog.objects.filter(pk__in=ids, due_at__lt=timezone.now() + timedelta(minutes=1)).exists():
        raise _NoVectors
    if vectors_are_mixed(space):
        raise _NoVectors
    found = list(find(space, ids))
    if embedder_has_changed(space):
        raise _NoVectors
    return found


def _bursts(changes: Changes) -> Iterator[Step]:
    if began_at := changes.began_at:
        yield changes.until, partial(gathering.bursts, changes.space, began_at)


_STEPS: dict[Signal, Callable[[Changes], Iterator[Step]]] = {
    **{signal: _in_chunks(partial(_rescreen, signal), before=None) for signal in screening.detectors()},
    Signal.BURST: _bursts,
    Signal.HARMFUL: lambda changes: iter([(changes.until, partial(gathering.harmful, changes.space))]),
    Signal.STALE_PARENT: _in_chunks(gathering.stale_parents, after__in=[State.ACTIVE, State.REVOKED]),
    Signal.LOOKALIKE: _in_chunks(partial(_by_vector, gathering.lookalikes), before=None),
    Signal.CONFLICT: _in_chunks(partial(_by_vector, find_pairs), after=State.ACTIVE),  # Duplicates too.
}
