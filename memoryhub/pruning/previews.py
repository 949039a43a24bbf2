"""Working out what a pruning would take, without changing anything."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import groupby
from typing import NamedTuple
from uuid import UUID

from memoryhub.index.models import Corpus
from memoryhub.ledger.states import Cause
from memoryhub.outcomes import scores
from memoryhub.outcomes.models import Outcome
from memoryhub.pruning import rules as rule_of
from memoryhub.pruning.records import Record, read_records
from memoryhub.pruning.rules import CannotJudge, Judgement
from memoryhub.search.queries import mean_utility
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import Rules

RECENT_OUTCOMES = 1000

_HALVED = "In {} it would take over half of the active memories."
_SHORT_WINDOW = (
    "In {} the window is too short: its retrievals had fewer results in all than there are memories, "
    "so many had no chance to be served."
)
_STILL_OVER = "In {} it cannot get down to the capacity, because the rest are pinned or of other kinds."


class Taken(NamedTuple):
    """The columns of a `Candidate`, which would take longer to build than to judge."""

    memory_id: UUID
    rule: Cause
    why: str
    changed_at: datetime


@dataclass
class Summary:
    considered: int = 0
    by_rule: dict[str, int] = field(default_factory=dict)
    unjudged: list[dict[str, str | int]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    over_half: bool = False
    """It would take over half of some scope."""
    recent: dict[str, dict[str, int]] = field(default_factory=dict)
    """For good and for bad: how many recent retrievals there were, and how many served a candidate."""


class Preview:
    """Iterate over `candidates` within a transaction. `summary` is filled in by the end.

    Counts are brought up to date first. Credit is taken as it is stored.
    """

    def __init__(self, space: Space, rules: Rules, kinds: Sequence[str]) -> None:
        scores.fold(space)
        self.space, self.rules, self.kinds = space, rules, kinds
        self.summary = Summary()
        self._unjudged: Counter[tuple[str, str]] = Counter()
        self._warned_scopes: Counter[str] = Counter()
        self._judges: dict[Cause, Callable[[Record], Judgement]] = {}
        if rules.periodic:
            self._judges[Cause.PERIODIC] = partial(rule_of.periodic, rules.periodic)
        if rules.history:
            self._judges[Cause.HISTORY] = partial(rule_of.history, rules.history, mean_utility(space))
        if rules.credit:
            self._judges[Cause.CREDIT] = rule_of.credit
        if rules.decay:
            self._judges[Cause.DECAY] = partial(rule_of.decay, rules.decay)

    def candidates(self) -> Iterator[Taken]:
        outcomes = Outcome.objects.filter(space=self.space).order_by("-at")[:RECENT_OUTCOMES]
        recent = list(outcomes.values_list("utility", "retrieval__served"))
        taken: set[UUID] = set()
        by_rule: Counter[str] = Counter()
        if self.rules.capacity:
            over = Corpus.objects.filter(scope__space=self.space, entries__gt=self.rules.capacity.max)
            self._warned_scopes[_STILL_OVER] = over.count()  # Less, below, those that are brought within it.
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

    def _judge_scope(self, records: Iterable[Record]) -> Iterator[tuple[Record, Cause, str]]:
        """The first rule that takes a memory is its cause, and all that do give their reason."""
        capacity, left, going = self.rules.capacity, [], 0
        for record in records:
            self.summary.considered += 1
            reasons = {}
            for cause, judge in self._judges.items():
                if isinstance(judgement := judge(record), CannotJudge):
                    self._unjudged[cause, judgement.why] += 1
                elif judgement:
                    reasons[cause] = judgement.why
            if reasons:
                going += 1
                yield record, next(iter(reasons)), " ".join(reasons.values())
            elif capacity and record.scope_size > capacity.max:
                left.append(record)

        size = record.scope_size
        for surplus, prune in rule_of.capacity(capacity, left, size - going) if capacity else []:
            going += 1
            yield surplus, Cause.CAPACITY, prune.why
        self._warned_scopes[_HALVED] += 2 * going > size
        self._warned_scopes[_SHORT_WINDOW] += record.window_start is not None and record.window_servings < size
        self._warned_scopes[_STILL_OVER] -= capacity is not None and size - going <= capacity.max < size
