"""Trying a pruning before applying it: a random half of tasks go without its memories.

The comparison holds only while those memories stay as they were. One that has been pruned, revoked or pinned, even if
that was undone, is treated alike in both halves from then on, and the tasks after that would hide any difference. So
the first such change ends the trial, and the result counts only the tasks before it.
"""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import F

from memoryhub.accounts.actors import WORKER, Actor
from memoryhub.core import clock, sql
from memoryhub.core.errors import Conflict, NotFound
from memoryhub.ledger.batches import Setting, record_setting
from memoryhub.ledger.models import Event
from memoryhub.ledger.states import Cause, State
from memoryhub.pruning.models import Pruning, Withheld
from memoryhub.spaces.models import Space

_HALVES = """
    SELECT withheld, count(*), sum(utility), sum(utility * utility) FROM (
        SELECT DISTINCT ON (task_id, CASE WHEN task_id IS NULL THEN id END) withheld, utility
        FROM recall_retrieval AS retrieval JOIN recall_outcome AS outcome ON retrieval_id = id
        WHERE trial_id = %(trial)s AND retrieval.at < coalesce(%(until)s::timestamptz, 'infinity')
        ORDER BY task_id, CASE WHEN task_id IS NULL THEN id END, outcome.at DESC
    ) AS tasks GROUP BY withheld
"""


class Half(NamedTuple):
    """The outcomes of one half of a trial's tasks: their number, their sum, and the sum of their squares."""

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
        """The mean utility without the memories, minus that with them. If it is above zero, pruning them helps."""
        with_them, without = self.served.mean, self.withheld.mean
        return None if with_them is None or without is None else without - with_them

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval of the difference, by Welch's method.

        If every outcome is 0 or 1 it is Agresti and Caffo's, because a few such outcomes may all agree by chance.
        """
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
def start(pruning: Pruning, *, actor: Actor) -> None:
    """The trial has the memories that applying would take now: those that have not changed since the preview."""
    end_if_disturbed(pruning.space)
    space = _locked(pruning)
    if pruning.batch_id or pruning.trial_started_at:
        raise Conflict(f"This pruning is {pruning.status}. A trial needs a new preview.")
    if not pruning.count:
        raise Conflict("This pruning would take nothing, so there is nothing to try.")
    if space.trial_id:
        raise Conflict("Another pruning is on trial, and two trials at once would blur each other. End that one first.")
    [(count,)] = sql.rows(
        """
        WITH added AS (
            INSERT INTO recall_withheld (memory_id, trial_id, changed_at)
            SELECT memory_id, pruning_id, candidate.changed_at
            FROM pruning_candidate AS candidate JOIN ledger_memory AS memory ON memory.id = memory_id
            WHERE pruning_id = %(id)s AND memory.changed_at = candidate.changed_at
            RETURNING 1
        ) SELECT count(*) FROM added
        """,
        {"id": pruning.id},
    )
    if not count:
        raise Conflict("All of these memories have changed since the preview. A trial needs a new preview.")
    Space.objects.filter(pk=space.pk).update(trial_id=pruning.id)
    pruning.trial_started_at = clock.now()
    pruning.save(update_fields=["trial_started_at"])
    memories = "1 memory" if count == 1 else f"{count:,} memories"
    record_setting(space, Setting.TRIAL, f"Started a trial that withholds {memories} from half of tasks.", actor=actor)


@transaction.atomic
def end(pruning: Pruning, *, actor: Actor) -> None:
    """End the pruning's trial, if it is running. The result is stored, since retention may later delete its tasks."""
    space = _locked(pruning)
    if space.trial_id != pruning.id:
        return
    change = _first_change(pruning.id)
    comparison = compare(pruning, change.at if change else None)
    pruning.trial_halves, pruning.trial_ended_at = [comparison.served, comparison.withheld], clock.now()
    pruning.trial_disturbance = _disturbance(change) if change else None
    pruning.save(update_fields=["trial_halves", "trial_ended_at", "trial_disturbance"])
    Space.objects.filter(pk=space.pk).update(trial_id=None)
    Withheld.objects.filter(trial_id=pruning.id).delete()
    tasks = comparison.served.tasks + comparison.withheld.tasks
    sentence = f"Ended a trial after {tasks:,} task{'' if tasks == 1 else 's'}. {pruning.trial_disturbance or ''}"
    record_setting(space, Setting.TRIAL, sentence.strip(), actor=actor)


def end_if_disturbed(space: Space) -> None:
    """End the trial if one of its memories has changed. This is called every minute, and before a trial is shown."""
    if space.trial_id and _first_change(space.trial_id):
        end(Pruning.objects.get(pk=space.trial_id), actor=WORKER)
        space.refresh_from_db(fields=["trial_id"])


def _first_change(trial_id: UUID) -> Event | None:
    changed = Withheld.objects.filter(trial_id=trial_id).exclude(memory__changed_at=F("changed_at"))
    events = Event.objects.filter(memory__in=changed.values("memory"), at__gt=F("memory__withheld__changed_at"))
    return events.order_by("at", "id").first()


def _disturbance(change: Event) -> str:
    if change.cause == Cause.EXPIRED:
        happened = "one of its memories expired"
    elif change.cause == Cause.SUPERSEDED:
        happened = f"{change.actor} replaced one of its memories"
    else:
        done = change.cause if change.after == State.ACTIVE else change.after
        happened = f"{change.actor} {done} at least one of its memories"
    return f"It ended early because {happened}. Only the tasks before that are counted."


def compare(pruning: Pruning, until: datetime | None = None) -> Comparison:
    """The result of a trial that has ended, or else that of its tasks so far, or of those before `until`."""
    if pruning.trial_started_at is None:
        raise NotFound("This pruning has not been put on trial.")
    if pruning.trial_halves:
        return Comparison(*(Half(*half) for half in pruning.trial_halves))
    rows = sql.rows(_HALVES, {"trial": pruning.id, "until": until})
    halves: dict[bool, Any] = {withheld: sums for withheld, *sums in rows}
    return Comparison(Half(*halves.get(False, ())), Half(*halves.get(True, ())))


def _locked(pruning: Pruning) -> Space:
    space = Space.objects.select_for_update(no_key=True).get(pk=pruning.space_id)
    pruning.refresh_from_db()
    return space
