"""What a detector returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID


class Span(NamedTuple):
    field: str
    start: int
    end: int


@dataclass(frozen=True)
class Finding:
    signal: str
    score: float
    """From 0 to 1. It orders the flags of one signal in the queue."""
    evidence: str
    """A sentence for the person who decides. It holds none of the memory's text, which is quoted by `spans`."""
    spans: tuple[Span, ...] = ()
    """The passages to highlight."""
    other_id: UUID | None = None
    """A second memory to show beside this one."""
    other_spans: tuple[Span, ...] = ()
    """The passages to highlight in that one."""
    strong: bool = False
    """Whether the detector is sure enough for the hub to act without waiting for a person.

    A strong finding on a write quarantines it, and a strong conflict changes the order of search results.
    """


Found = Iterable[tuple[UUID, Finding]]
"""Findings, each after the id of the memory that it is about."""
