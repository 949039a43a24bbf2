"""Keeps each scope within a size, by pruning its least useful memories. Among equals, the oldest go first."""

import heapq
from collections.abc import Sequence
from decimal import Decimal

from pydantic import Field

from memoryhub.pruning.rule_base import MAX_COUNT, Prune, Record, ScopeRule

UTILITY_WITHOUT_OUTCOMES = Decimal("0.5")


class CapacityRule(ScopeRule):
    """Its scope has over `max` active memories after the other rules, and it is among the least useful."""

    label = "Capacity: least useful first"
    cause_sentence = "it was pruned to keep its scope within capacity"
    position = 1000

    max: int = Field(ge=0, le=MAX_COUNT, title="Most in a scope", examples=[1000])

    def describe(self) -> str:
        return f"Among the least useful in a scope that has more than {self.max:,}."

    def judge_scope(self, remaining: Sequence[Record], size: int) -> list[tuple[Record, Prune]]:
        surplus = heapq.nsmallest(max(size - self.max, 0), remaining, key=lambda r: (_utility(r), r.active_since, r.id))
        where = f"in a scope of {size:,}, where {self.max:,} may stay"
        return [(record, Prune(f"Among the least useful ({_in_words(record)}) {where}.")) for record in surplus]


def _utility(record: Record) -> Decimal:
    return record.utility_sum / record.outcomes if record.outcomes else UTILITY_WITHOUT_OUTCOMES


def _in_words(record: Record) -> str:
    return f"utility {_utility(record):.2f}" if record.outcomes else f"no outcomes, counted as {_utility(record)}"
