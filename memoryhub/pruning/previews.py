"""Working out what a pruning would take, without changing anything."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from memoryhub.index.models import Corpus
from memoryhub.ledger.states import Cause
from memoryhub.pruning import rules as rule_of
from memoryhub.pruning.models import Candidate
from memoryhub.pruning.records import Record, read_records
from memoryhub.pruning.rules import CannotJudge, Judgement, Prune
from memoryhub.recall import scores
from memoryhub.recall.models import Outcome
from memoryhub.recall.queries import mean_utility
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import Rules

RECENT_OUTCOMES = 1000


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
    """Iterate over `candidates` within a transaction. `summary` is filled in by the end."""

    def __init__(self, space: Space, rules: Rules, kinds: Sequence[str]) -> None:
        scores.fold(space)
        self.space, self.rules, self.kinds = space, rules, kinds
        self.summary = Summary()
        self._judges: dict[Cause, Callable[[Record], Judgement]] = {}
        if rules.periodic:
            self._judges[Cause.PERIODIC] = partial(rule_of.periodic, rules.periodic)
        if rules.history:
            self._judges[Cause.HISTORY] = partial(rule_of.history, rules.history, mean_utility(space))

    def candidates(self) -> Iterator[Candidate]:
        outcomes = Outcome.objects.filter(space=self.space).order_by("-at")[:RECENT_OUTCOMES]
        recent = list(outcomes.values_list("utility", "retrieval__served"))
        recently_served = {id for _, served in recent for id in served}
        taken_of_recent = set()
        by_rule: Counter[str] = Counter()
        by_scope: Counter[int] = Counter()
        unjudged: Counter[tuple[str, str]] = Counter()
        window_servings: dict[int, int] = defaultdict(int)

        for record in read_records(self.space, self.kinds, self.rules.periodic.window if self.rules.periodic else 0):
            self.summary.considered += 1
            if record.window_start:
                window_servings[record.scope_id] = record.window_servings
            judgements = {cause: judge(record) for cause, judge in self._judges.items()}
            unjudged.update((cause, j.why) for cause, j in judgements.items() if isinstance(j, CannotJudge))
            if reasons := {cause: j.why for cause, j in judgements.items() if isinstance(j, Prune)}:
                cause = next(iter(reasons))
                by_rule[cause] += 1
                by_scope[record.scope_id] += 1
                taken_of_recent |= {record.id} & recently_served
                yield Candidate(
                    memory_id=record.id,
                    rule=cause,
                    why=" ".join(reasons.values()),
                    changed_at=record.changed_at,
                )

        self.summary.by_rule = dict(by_rule)
        self.summary.unjudged = [{"rule": rule, "why": why, "count": n} for (rule, why), n in sorted(unjudged.items())]
        for name, good in {"good": True, "bad": False}.items():
            lists = [served for utility, served in recent if (utility >= Outcome.GOOD_FROM) == good]
            self.summary.recent[name] = {
                "of": len(lists),
                "in": sum(not taken_of_recent.isdisjoint(ids) for ids in lists),
            }
        self._warn(by_scope, window_servings)

    def _warn(self, by_scope: Counter[int], window_servings: dict[int, int]) -> None:
        sizes = dict(Corpus.objects.filter(scope__space=self.space).values_list("scope", "entries"))
        if halved := sum(2 * count > sizes[scope_id] for scope_id, count in by_scope.items()):
            self.summary.over_half = True
            self.summary.warnings.append(f"It would take over half of the active memories in {_scopes(halved)}.")
        if short := sum(servings < sizes[scope_id] for scope_id, servings in window_servings.items()):
            self.summary.warnings.append(
                f"The window is too short for {_scopes(short)}: its retrievals had fewer results in all than there are "
                "memories, so many had no chance to be served."
            )


def _scopes(count: int) -> str:
    return "1 scope" if count == 1 else f"{count:,} scopes"
