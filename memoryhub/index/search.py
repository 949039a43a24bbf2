"""Finding the best entries for a query.

One statement gathers candidates by vector and by keyword, gives each both its cosine and its BM25, and ranks them.
A quick plan comes first. If it finds too few, a thorough one follows, which is exact.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from memoryhub.core import prepared, sql
from memoryhub.index.search_sql import Plan, Query, QuickPlan, ThoroughPlan
from memoryhub.index.statistics import Statistics, read_statistics
from memoryhub.index.terms import count_terms

MAX_QUERY_TERMS = 256
T = TypeVar("T")


class Hit(NamedTuple):
    memory_id: UUID
    score: float
    cosine: float | None
    keywords: float
    """BM25, as a share of the best among the candidates."""


def terms_of(text: str | None) -> list[str]:
    return list(count_terms(text))[:MAX_QUERY_TERMS] if text else []


def search(query: Query) -> list[Hit]:
    statistics = read_statistics(query.scope_ids, terms_of(query.text))
    return search_and(query, statistics, "SELECT * FROM hit", {}, Hit._make)


def search_and(
    query: Query, statistics: Statistics, then: str, parameters: sql.Parameters, make: Callable[[Sequence[Any]], T]
) -> list[T]:
    """Search, and in the same statement do more with the hits. Returns what `make` makes of each row, best first.

    `then` reads the relation `hit`, which has the fields of a `Hit`, and selects a row for each. It may start with a
    comma and CTEs of its own. Those that write must do so only if `(TABLE is_final)`, since it may run twice.
    """
    if not query.scope_ids:
        return []

    def run(plan: Plan) -> list[T]:
        statement = f"WITH {plan.hits()} {then} ORDER BY hit.score DESC, hit.memory_id DESC"
        return prepared.rows(statement, {**plan.parameters, **parameters}, keep_plan=plan.settings, make=make)

    if QuickPlan.suits(query):
        plan = QuickPlan(query, statistics)
        if len(rows := run(plan)) >= plan.enough:
            return rows
    return run(ThoroughPlan(query, statistics))
