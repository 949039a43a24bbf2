"""The rules, as pure functions. `periodic` and `history` are from Xiong et al., arXiv 2505.16067."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from memoryhub.pruning.records import Record
from memoryhub.spaces.policy import CapacityRule, DecayRule, HistoryRule, PeriodicRule, Rules

UNSCORED = Decimal("0.5")


@dataclass(frozen=True)
class Prune:
    why: str


@dataclass(frozen=True)
class CannotJudge:
    why: str


Judgement = Prune | CannotJudge | None
"""None keeps the memory."""


@lru_cache(maxsize=64)
def _lacks(why: str, number: int) -> CannotJudge:
    """Cached, since this is what most of a million memories come to."""
    return CannotJudge(why.format(number))


def periodic(rule: PeriodicRule, record: Record) -> Judgement:
    if record.window_start is None:
        return _lacks("in a scope with fewer than {:,} retrievals in its log", rule.window)
    if record.active_since > record.window_start:
        return _lacks("not active for all of the scope's last {:,} retrievals", rule.window)
    if record.served_in_window <= rule.alpha:
        return Prune(f"Served in {record.served_in_window:,} of its scope's last {rule.window:,} retrievals.")
    return None


def history(rule: HistoryRule, space_mean: Decimal | None, record: Record) -> Judgement:
    if record.outcomes < rule.n:
        return _lacks("with fewer than {:,} outcomes" if rule.n > 1 else "with no outcomes", rule.n)
    beta = (space_mean or Decimal(0)) / 2 if rule.beta is None else Decimal(str(rule.beta))
    if record.utility_sum <= beta * record.outcomes:
        utility = record.utility_sum / record.outcomes
        sample = f"{record.outcomes:,} outcomes" if record.outcomes > 1 else "1 outcome"
        return Prune(f"Utility {utility:.2f} over {sample}, which is {beta:.2f} or less.")
    return None


def credit(record: Record) -> Judgement:
    if not record.credit_outcomes:
        return CannotJudge("with no outcomes")
    if record.inseparable:
        return CannotJudge("always served together with another, so that the two cannot be told apart")
    if record.credit is None or record.credit_margin is None:
        return CannotJudge("never served beside another that has outcomes")
    if record.credit + record.credit_margin < 0:
        return Prune(
            f"Tasks score {-record.credit:.2f} ± {record.credit_margin:.2f} less with it than with its companions, "
            f"over {record.credit_outcomes:,} outcomes."
        )
    return None


def decay(rule: DecayRule, record: Record) -> Judgement:
    if record.strength < rule.floor:
        return Prune(
            f"Strength {record.strength:.2g}, under {rule.floor:g}, at a half-life of {rule.half_life_days:g} days."
        )
    return None


def capacity(rule: CapacityRule, left: Sequence[Record], size: int) -> list[tuple[Record, Prune]]:
    """Of the records that the other rules `left` in a scope, which then has `size`. Of equals, the oldest go."""

    def utility(record: Record) -> Decimal:
        return record.utility_sum / record.outcomes if record.outcomes else UNSCORED

    def why(record: Record) -> Prune:
        score = f"utility {utility(record):.2f}" if record.outcomes else f"no outcomes, counted as {UNSCORED}"
        return Prune(f"Among the least useful ({score}) in a scope of {size:,}, where {rule.max:,} may stay.")

    going = heapq.nsmallest(max(size - rule.max, 0), left, key=lambda r: (utility(r), r.active_since, r.id))
    return [(record, why(record)) for record in going]


def describe(rules: Rules) -> dict[str, str]:
    """For each rule that is on, which memories it takes."""
    described = {}
    if window := rules.periodic:
        described["periodic"] = f"Served in at most {window.alpha:,} of its scope's last {window.window:,} retrievals."
    if poor := rules.history:
        limit = "half the space's mean" if poor.beta is None else f"{poor.beta:g}"
        described["history"] = f"A utility of at most {limit}, over {poor.n:,} or more outcomes."
    if rules.credit:
        described["credit"] = "Tasks go clearly worse with it than with the memories served beside it."
    if weak := rules.decay:
        described["decay"] = f"A strength under {weak.floor:g}, at a half-life of {weak.half_life_days:g} days."
    if rules.capacity:
        described["capacity"] = f"Among the least useful in a scope that has more than {rules.capacity.max:,}."
    return described
