"""What a detector returns."""

from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from django.db import models


class Signal(models.TextChoices):
    INJECTION = "injection"
    SECRET = "secret"
    TRUST_CONFLICT = "trust_conflict"
    BURST = "burst"
    LOOKALIKE = "lookalike"
    REPORTED = "reported"
    DELETION = "deletion"
    HARMFUL = "harmful"
    CONFLICT = "conflict"
    DUPLICATE = "duplicate"
    STALE_PARENT = "stale_parent"


PAIRS = (Signal.CONFLICT, Signal.DUPLICATE)
"""Confirming one of these puts the memory behind the other in a chain."""
POISON = (Signal.INJECTION, Signal.TRUST_CONFLICT, Signal.BURST, Signal.LOOKALIKE, Signal.REPORTED)
"""Confirming one of these counts against the memory's source."""


class Span(NamedTuple):
    field: str
    start: int
    end: int


@dataclass(frozen=True)
class Finding:
    signal: Signal
    score: float
    evidence: str
    spans: tuple[Span, ...] = ()
    other_id: UUID | None = None
    strong: bool = False
    """Enough to quarantine the memory without waiting for a person."""
