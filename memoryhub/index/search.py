"""Finding the best entries for a query.

One statement gathers candidates by vector and by keyword, gives each both its cosine and its BM25, and ranks them.
A quick plan comes first. If it finds too few, a thorough one follows, which is exact.
"""

from typing import Any, NamedTuple
from uuid import UUID

from memoryhub.core import sql
from memoryhub.index.search_sql import Plan, Query, QuickPlan, ThoroughPlan
from memoryhub.index.statistics import Statistics, read_statistics
from memoryhub.index.terms import count_terms

MAX_QUERY_TERMS = 256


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
    return [Hit(*row) for row in search_and_select(query, statistics, "SELECT * FROM hit", {})]


def search_and_select(
    query: Query, statistics: Statistics, select: str, parameters: sql.Parameters
) -> list[tuple[Any, ...]]:
    """Search, and run `select` on the hits in the same statement. Returns its rows, best first.

    `select` reads the relation `hit`, which has the fields of a `Hit`, and gives one row for each. It may start with a
    comma and CTEs of its own. It can run twice, so a CTE that writes must do so only if `(TABLE is_final)`.
    """
    if not query.scope_ids:
        return []

    def run(plan: Plan) -> list[tuple[Any, ...]]:
        statement = f"WITH {plan.hits()} {select} ORDER BY hit.score DESC, hit.memory_id DESC"
        values = {**plan.parameters, **parameters}
        return (
            sql.prepared_rows(statement, values, plan.settings) if plan.settings else sql.bound_rows(statement, values)
        )

    if QuickPlan.suits(query):
        plan = QuickPlan(query, statistics)
        if len(rows := run(plan)) >= plan.enough:
            return rows
    return run(ThoroughPlan(query, statistics))
