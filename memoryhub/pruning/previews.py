"""Working out which memories a pruning would take, without changing anything."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from typing import NamedTuple
from uuid import UUID

from memoryhub.index.models import Corpus
from memoryhub.outcomes import scores
from memoryhub.outcomes.models import Outcome
from memoryhub.pruning.records import read_records
from memoryhub.pruning.rule_base import CannotJudge, Record, ScopeRule
from memoryhub.pruning.rules import Rules
from memoryhub.spaces.models import Space

RECENT_OUTCOMES = 1000

_HALVED = "In {} it would take over half of the active memories."
_SHORT_WINDOW = (
    "In {} the window is too short: its retrievals had fewer results in all than there are memories, "
    "so many had no chance to be served."
)
_STILL_OVER = "In {} it cannot get down to the capacity, because the rest are pinned or of other kinds."


class Taken(NamedTuple):
    """The columns of a `Candidate`. Building the model instance would take longer than judging the memory."""

    memory_id: UUID
    rule: str
    why: str
    changed_at: datetime


@dataclass
class Summary:
    considered: int = 0
    by_rule: dict[str, int] = field(default_factory=dict)
    unjudged: list[dict[str, str | int]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    over_half: bool = False
    """Whether it would prune over half of some scope."""
    recent: dict[str, dict[str, int]] = field(default_factory=dict)
    """For good outcomes and for bad: how many recent retrievals had one, and how many of those served a candidate."""


class Preview:
    """Iterate over `candidates` within a transaction. `summary` is complete once that has ended.

    It first brings the counts of retrievals and outcomes up to date. It uses credit as the last scan stored it.
    """

    def __init__(self, space: Space, rules: Rules, kinds: Sequence[str]) -> None:
        scores.fold(space)
        self.space, self.rules, self.kinds = space, rules, kinds
        self.summary = Summary()
        self._unjudged: Counter[tuple[str, str]] = Counter()
        self._warned_scopes: Counter[str] = Counter()
        self._rules_on = rules.switched_on()
        self._scope_rules = {name: rule for name, rule in self._rules_on.items() if isinstance(rule, ScopeRule)}

    def candidates(self) -> Iterator[Taken]:
        outcomes = Outcome.objects.filter(space=self.space).order_by("-at")[:RECENT_OUTCOMES]
        recent = list(outcomes.values_list("utility", "retrieval__served"))
        taken: set[UUID] = set()
        by_rule: Counter[str] = Counter()
        if self.rules.capacity:
            over = Corpus.objects.filter(scope__space=self.space, entries__gt=self.rules.capacity.max)
            self._warned_scopes[_STILL_OVER] = over.count()  # `_judge_scope` subtracts those that come to fit.
        records = read_records(self.space, self.rules, self.kinds)
        for _, scope in groupby(records, lambda record: record.scope_id):
            for record, cause, why in self._judge_scope(scope):
                by_rule[cause] += 1
                taken.add(record.id)
                yield Taken(record.id, cause, why, record.changed_at)

        summary = self.summary
        summary.by_rule = dict(by_rule)
        summary.unjudged = [{"rule": rule, "why": why, "count": n} for (rule, why), n in sorted(self._unjudged.items())]
        summary.over_half = self._warned_scopes[_HALVED] > 0
        summary.warnings = [
            warning.format("1 scope" if n == 1 else f"{n:,} scopes") for warning, n in (+self._warned_scopes).items()
        ]
        for name, good in {"good": True, "bad": False}.items():
            lists = [served for utility, served in recent if (utility >= Outcome.GOOD_FROM) == good]
            summary.recent[name] = {"of": len(lists), "in": sum(not taken.isdisjoint(ids) for ids in lists)}

    def _judge_scope(self, records: Iterable[Record]) -> Iterator[tuple[Record, str, str]]:
        """Yield each record to prune, with the name of the first rule that prunes it and the reasons of all that do."""
        remaining, pruned = [], 0
        for record in records:
            self.summary.considered += 1
            reasons = {}
            for name, rule in self._rules_on.items():
                if isinstance(judgement := rule.judge(record), CannotJudge):
                    self._unjudged[name, judgement.why] += 1
                elif judgement:
                    reasons[name] = judgement.why
            if reasons:
                pruned += 1
                yield record, next(iter(reasons)), " ".join(reasons.values())
            elif self._scope_rules:
                remaining.append(record)

        size, capacity = record.scope_size, self.rules.capacity
        for name, scope_rule in self._scope_rules.items():
            chosen = scope_rule.judge_scope(remaining, size - pruned)
            yield from ((each, name, prune.why) for each, prune in chosen)
            chosen_ids = {each.id for each, _ in chosen}
            remaining, pruned = [each for each in remaining if each.id not in chosen_ids], pruned + len(chosen)
        self._warned_scopes[_HALVED] += 2 * pruned > size
        self._warned_scopes[_SHORT_WINDOW] += record.window_start is not None and record.window_servings < size
        self._warned_scopes[_STILL_OVER] -= capacity is not None and size - pruned <= capacity.max < size
