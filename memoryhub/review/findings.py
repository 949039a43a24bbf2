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
    """A sentence for the person who decides. It must not quote the memory, which may be erased later."""
    spans: tuple[Span, ...] = ()
    """The passages to highlight."""
    other_id: UUID | None = None
    """A second memory to show beside this one."""
    strong: bool = False
    """Whether to quarantine the memory without waiting for a person. Only a detector that screens writes can do so."""


Found = Iterable[tuple[UUID, Finding]]
"""Findings, each after the id of the memory that it is about."""
