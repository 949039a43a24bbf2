from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from django.db import models


class Kind(models.TextChoices):
    FACT = "fact"
    EXPERIENCE = "experience"
    NOTE = "note"


class State(models.TextChoices):
    ACTIVE = "active"
    PENDING = "pending"
    QUARANTINED = "quarantined"
    REVOKED = "revoked"
    PRUNED = "pruned"
    ERASED = "erased"


class Cause(models.TextChoices):
    SUPERSEDED = "superseded"
    FALSIFIED = "falsified"
    REJECTED = "rejected"
    EXPIRED = "expired"
    RETRACTED = "retracted"
    OPERATOR = "operator"
    PERIODIC = "periodic"
    HISTORY = "history"
    CREDIT = "credit"
    DECAY = "decay"
    CAPACITY = "capacity"


CAUSES = {
    State.REVOKED: [
        Cause.SUPERSEDED,
        Cause.FALSIFIED,
        Cause.REJECTED,
        Cause.EXPIRED,
        Cause.RETRACTED,
        Cause.OPERATOR,
    ],
    State.PRUNED: [Cause.PERIODIC, Cause.HISTORY, Cause.CREDIT, Cause.DECAY, Cause.CAPACITY],
}
WAITING = (State.PENDING, State.QUARANTINED)
LIVE = (State.ACTIVE, State.PENDING)
"""Served, or able to become so without a ruling. A memory under embargo is never either."""
RETIRED = (State.REVOKED, State.PRUNED)


@dataclass(frozen=True)
class Standing:
    """All that a decision sets on a memory, and so all that an undo puts back."""

    state: str
    cause: str | None = None
    pinned: bool = False
    ruled: bool = False
    superseded_by_id: UUID | None = None
    decided_in: UUID | None = None
    returns_to: str | None = None
    active_since: datetime | None = None
    chosen_at: datetime | None = None
    former_successors: list[UUID] = field(default_factory=list)
