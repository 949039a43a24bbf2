"""Deciding which searches go without the memories that are on trial."""

import hashlib
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import F, QuerySet

from memoryhub.ledger.models import Memory
from memoryhub.pruning.models import Withheld


@dataclass(frozen=True)
class Arm:
    """The half of a trial that a task is in."""

    trial_id: UUID
    withholds: bool

    @property
    def hidden(self) -> QuerySet[Any, Any] | None:
        """The ids to leave out of a search. A memory that has changed since the preview is served again."""
        on_trial = Withheld.objects.filter(trial_id=self.trial_id, memory__changed_at=F("changed_at"))
        return on_trial.values("memory") if self.withholds else None

    def hides(self, memory: Memory) -> bool:
        return self.hidden is not None and self.hidden.filter(memory=memory).exists()


def arm_of(trial_id: UUID, task: str) -> Arm:
    """Choose a half at random, but always the same one for the same task."""
    return Arm(trial_id, hashlib.sha256(trial_id.bytes + task.encode()).digest()[0] < 128)
