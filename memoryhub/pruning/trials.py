"""Trying a pruning before applying it: a random half of tasks go without its memories."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db import transaction

from memoryhub import clock, sql
from memoryhub.errors import Conflict, NotFound
from memoryhub.pruning.models import Pruning
from memoryhub.recall.models import Withheld
from memoryhub.spaces.models import Space

_HALVES = """
    SELECT withheld, count(*), sum(utility), sum(utility * utility) FROM (
        SELECT DISTINCT ON (task_id, CASE WHEN task_id IS NULL THEN id END) withheld, utility
        FROM recall_retrieval JOIN recall_outcome AS outcome ON retrieval_id = id WHERE trial_id = %(trial)s
        ORDER BY task_id, CASE WHEN task_id IS NULL THEN id END, outcome.at DESC
    ) AS tasks GROUP BY withheld
"""


class Half(NamedTuple):
    tasks: int = 0
    total: float = 0
    squares: float = 0

    @property
    def mean(self) -> float | None:
        return self.total / self.tasks if self.tasks else None


@dataclass(frozen=True)
class Comparison:
    served: Half
    withheld: Half

    @property
    def difference(self) -> float | None:
        """Mean utility without the memories, less that with them. Above zero, pruning them helps."""
        with_them, without = self.served.mean, self.withheld.mean
        return None if with_them is None or without is None else without - with_them

    @property
    def interval(self) -> tuple[float, float] | None:
        """95%: Welch's, or Agresti and Caffo's where every outcome is 0 or 1, as all of a few may well agree."""
        from scipy.special import stdtrit  # Slow to import.

        halves = [self.served, self.withheld]
        if min(half.tasks for half in halves) < 2:
            return None
        if all(half.total == half.squares for half in halves):
            halves = [Half(half.tasks + 2, half.total + 1, half.squares + 1) for half in halves]
        means = [half.total / half.tasks for half in halves]
        variances = [
            max(h.squares / h.tasks - m * m, 1e-18) / (h.tasks - 1) for h, m in zip(halves, means, strict=True)
        ]
        freedom = sum(variances) ** 2 / sum(v * v / (half.tasks - 1) for v, half in zip(variances, halves, strict=True))
        reach = float(stdtrit(freedom, 0.975)) * math.sqrt(sum(variances))
        return max(means[1] - means[0] - reach, -1), min(means[1] - means[0] + reach, 1)


@transaction.atomic
def start(pruning: Pruning) -> None:
    space = _locked(pruning)
    if pruning.batch_id or pruning.trial_started_at:
        raise Conflict(f"This pruning is {pruning.status}. A trial needs a new preview.")
    if not pruning.count:
        raise Conflict("This pruning would take nothing, so there is nothing to try.")
    if space.trial_id:
        raise Conflict(
            f"The pruning {space.trial_id} is on trial, and two at once would blur each other. End that first."
        )
    sql.execute(
        """
        INSERT INTO recall_withheld (memory_id, trial_id, changed_at)
        SELECT memory_id, pruning_id, changed_at FROM pruning_candidate WHERE pruning_id = %(id)s
        """,
        {"id": pruning.id},
    )
    Space.objects.filter(pk=space.pk).update(trial_id=pruning.id)
    pruning.trial_started_at = clock.now()
    pruning.save(update_fields=["trial_started_at"])


@transaction.atomic
def end(pruning: Pruning) -> None:
    """Does nothing unless it is on trial. The result is frozen, since the log may not keep its tasks."""
    space = _locked(pruning)
    if space.trial_id == pruning.id:
        comparison = compare(pruning)
        pruning.trial_halves, pruning.trial_ended_at = [comparison.served, comparison.withheld], clock.now()
        pruning.save(update_fields=["trial_halves", "trial_ended_at"])
        Space.objects.filter(pk=space.pk).update(trial_id=None)
        Withheld.objects.filter(trial_id=pruning.id).delete()


def compare(pruning: Pruning) -> Comparison:
    if pruning.trial_started_at is None:
        raise NotFound("This pruning has not been put on trial.")
    if pruning.trial_halves:
        return Comparison(*(Half(*half) for half in pruning.trial_halves))
    halves: dict[bool, Any] = {withheld: sums for withheld, *sums in sql.rows(_HALVES, {"trial": pruning.id})}
    return Comparison(Half(*halves.get(False, ())), Half(*halves.get(True, ())))


def _locked(pruning: Pruning) -> Space:
    space = Space.objects.select_for_update(no_key=True).get(pk=pruning.space_id)
    pruning.refresh_from_db()
    return space
