"""The rules, as pure functions. `periodic` and `history` are from Xiong et al., arXiv 2505.16067."""

from dataclasses import dataclass
from decimal import Decimal

from memoryhub.pruning.records import Record
from memoryhub.spaces.policy import HistoryRule, PeriodicRule


@dataclass(frozen=True)
class Prune:
    why: str


@dataclass(frozen=True)
class CannotJudge:
    why: str


Judgement = Prune | CannotJudge | None
"""None keeps the memory."""


def periodic(rule: PeriodicRule, record: Record) -> Judgement:
    if record.window_start is None:
        return CannotJudge(f"in a scope with fewer than {rule.window:,} retrievals")
    if record.active_since > record.window_start:
        return CannotJudge(f"not active for all of the scope's last {rule.window:,} retrievals")
    if record.served_in_window <= rule.alpha:
        return Prune(f"Served in {record.served_in_window:,} of its scope's last {rule.window:,} retrievals.")
    return None


def history(rule: HistoryRule, space_mean: Decimal | None, record: Record) -> Judgement:
    if record.outcomes < rule.n:
        return CannotJudge(f"with fewer than {rule.n:,} outcomes")
    beta = (space_mean or Decimal(0)) / 2 if rule.beta is None else Decimal(str(rule.beta))
    if record.utility_sum <= beta * record.outcomes:
        utility = record.utility_sum / record.outcomes
        return Prune(f"Utility {utility:.2f} over {record.outcomes:,} outcomes, which is {beta:.2f} or less.")
    return None
