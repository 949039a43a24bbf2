"""When a space's pruning rules run by themselves, and the record of who changed that schedule."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from memoryhub.accounts.actors import Actor
from memoryhub.core import clock
from memoryhub.jobs.models import Job, Status
from memoryhub.ledger.batches import Setting, record_setting
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import State
from memoryhub.pruning.models import Pruning
from memoryhub.pruning.rules import Rules
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import PruningPolicy

RETRY_AFTER = timedelta(hours=1)
"""The wait after a run that could judge no memory, as in a new space that has no outcomes yet."""


@dataclass(frozen=True)
class Runs:
    last: Pruning | None
    next_at: datetime | None
    """None if the schedule is off, or while the space has no active memory."""

    @property
    def is_due(self) -> bool:
        return self.next_at is not None and self.next_at <= clock.now()


def is_on(policy: PruningPolicy) -> bool:
    return policy.every_hours > 0 and policy.rules != Rules()


def runs(space: Space) -> Runs:
    policy = space.policy.pruning
    last = Pruning.objects.filter(space=space, scheduled=True).order_by("created_at").last()
    active = Memory.objects.filter(space=space, state=State.ACTIVE)
    if not is_on(policy) or not active.exists():
        return Runs(last, None)
    if last is None or last.kinds != policy.kinds:
        return Runs(last, clock.now())
    period = timedelta(hours=policy.every_hours)
    if last.summary["considered"]:
        return Runs(last, last.created_at + (period if _judged_any(last) else RETRY_AFTER))
    # The last run found no memory of these kinds, so the next is due as soon as there is one. This is asked every
    # minute and no index has the kind, so it looks only at the memories that are new enough to have been missed.
    arrived = active.filter(created_at__gt=last.created_at - RETRY_AFTER, pinned=False, kind__in=policy.kinds)
    return Runs(last, clock.now() if arrived.exists() else last.created_at + period)


def is_due(space: Space) -> bool:
    """A run that has failed is not tried again by itself until a period has passed."""
    since = timezone.now() - timedelta(hours=space.policy.pruning.every_hours)
    jobs = Job.objects.filter(space=space, kind="scheduled_pruning", created_at__gt=since)
    return not jobs.exclude(status=Status.DONE).exists() and runs(space).is_due


def _judged_any(run: Pruning) -> bool:
    rules_on = sum(settings is not None for settings in run.rules.values())
    return bool(sum(note["count"] for note in run.summary["unjudged"]) < rules_on * run.summary["considered"])


def summarize(policy: PruningPolicy) -> str:
    if not is_on(policy):
        return "Nothing is scheduled."
    period = "hour" if policy.every_hours == 1 else f"{policy.every_hours:,} hours"
    then = "which are pruned without asking anyone" if policy.auto else "and a person decides whether to prune them"
    return f"Every {period}, the rules pick out {' and '.join(f'{kind}s' for kind in policy.kinds)}, {then}."


def record_change(space: Space, before: PruningPolicy, *, actor: Actor) -> None:
    """Record in the activity log that the schedule has changed, if it has. Call this after saving the policy."""
    if (policy := space.policy.pruning) != before:
        described = policy.rules.descriptions()
        rules = " ".join(f"{name.capitalize()}: {sentence}" for name, sentence in described.items())
        record_setting(space, Setting.SCHEDULE, f"{summarize(policy)} {rules}".strip(), actor=actor)
