"""Declaring a signal, and the detector that raises it.

A signal is a kind of flag. Each is declared by a file in `detectors/`, where it is found without being listed anywhere.
The same file marks its detector with one of three decorators, which say when it runs:

- `screens_writes` runs on the text of each write, before the write is served.
- `scans_memories` runs in the background, on the memories that have changed since it last ran.
- `scans_space` runs in the background, once in each scan.

A signal with none of them is raised by other code, as `reported` is by the API. See docs/recipes/detector.md.
"""

import pkgutil
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar
from uuid import UUID

from django.db.models import Q

from memoryhub.ledger.states import LIVE, Cause, State
from memoryhub.review import detectors
from memoryhub.review.findings import Finding, Found

if TYPE_CHECKING:  # The detectors that only read text are also used without Django, when they are fitted.
    from memoryhub.review.changed_memories import Changes
    from memoryhub.spaces.models import Space

Fields = Mapping[str, str | None]
"""The text of a write, by field. It may have only some of the fields, and any of them may be None."""
Screen = Callable[[Fields], Finding | None]
ScanMemories = Callable[["Space", Collection[UUID]], Found]
ScanSpace = Callable[["Changes"], Found]
_Function = TypeVar("_Function")
Decorator = Callable[[_Function], _Function]

NEW_MEMORIES = Q(before=None)
WHILE_NOT_RETIRED = Q(memory__state__in=[*LIVE, State.QUARANTINED])
UNTIL_A_PERSON_REVOKES = ~Q(memory__cause=Cause.OPERATOR) & ~Q(memory__state=State.ERASED)
"""For a flag that matters even when its memory is no longer served, because of what that has touched or exposes."""


@dataclass(frozen=True)
class Signal:
    name: str
    label: str
    description: str
    queue_position: int
    in_queue: Q
    counts_against_source: bool


@dataclass(frozen=True)
class MemoryScan:
    find: ScanMemories
    events: Q
    needs_vectors: bool


_signals: dict[str, Signal] = {}
_screens: dict[str, Screen] = {}
_scans: dict[str, MemoryScan | ScanSpace] = {}


def declare_signal(
    name: str,
    *,
    label: str,
    description: str,
    queue_position: int,
    in_queue: Q = WHILE_NOT_RETIRED,
    counts_against_source: bool = False,
) -> str:
    """Returns `name`, which is what flags and the API call the signal. Pages call it `label`.

    Of memories that were served equally often, the review queue lists the lowest `queue_position` first. It shows an
    open flag for as long as the flag passes the filter `in_queue`. If it `counts_against_source`, a confirmed flag
    counts as poison from the memory's source.
    """
    if name in _signals:
        raise ValueError(f"Two files in {detectors.__name__} declare the signal {name!r}.")
    _signals[name] = Signal(name, label, description, queue_position, in_queue, counts_against_source)
    return name


def screens_writes(signal: str) -> Decorator[Screen]:
    """The function gets a write's text, and returns a finding or None. Every write waits for it, so keep it quick."""
    return lambda screen: _screens.setdefault(signal, screen)


def scans_memories(signal: str, *, events: Q = NEW_MEMORIES, needs_vectors: bool = False) -> Decorator[ScanMemories]:
    """The function gets a space and the ids of up to 1,000 memories, each with an `Event` that passes `events`.

    If it `needs_vectors`, it is not called until those memories have been embedded.
    """

    def declare(find: ScanMemories) -> ScanMemories:
        _scans[signal] = MemoryScan(find, events, needs_vectors)
        return find

    return declare


def scans_space(signal: str) -> Decorator[ScanSpace]:
    """The function gets the `Changes` since it last ran, which may be none."""

    def declare(find: ScanSpace) -> ScanSpace:
        _scans[signal] = find
        return find

    return declare


@cache
def signals() -> dict[str, Signal]:
    """Every signal, in the order of the review queue."""
    for module in pkgutil.walk_packages(detectors.__path__, f"{detectors.__name__}."):
        import_module(module.name)
    return dict(sorted(_signals.items(), key=lambda named: named[1].queue_position))


@cache
def screens() -> dict[str, Screen]:
    return {name: _screens[name] for name in signals() if name in _screens}


def scans() -> dict[str, MemoryScan | ScanSpace]:
    return {name: _scans[name] for name in signals() if name in _scans}


def belongs_in_queue() -> Q:
    """A filter for the flags that pass their own signal's `in_queue`."""
    names = defaultdict(list)
    for signal in signals().values():
        names[signal.in_queue].append(signal.name)
    return Q(*(Q(condition, signal__in=among) for condition, among in names.items()), _connector=Q.OR)
