"""Finding the best entries for a query.

One statement gathers candidates by vector and by keyword, gives each both its cosine and its BM25, and ranks them.
A quick plan comes first. If it finds too few, a thorough one follows, which is exact.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import UUID

from memoryhub.core import sql
from memoryhub.index.passages import Span
from memoryhub.index.query_words import QueryWord, query_words
from memoryhub.index.search_sql import ListedPlan, Plan, Query, QuickPlan, ThoroughPlan
from memoryhub.index.statistics import Statistics, read_statistics
from memoryhub.index.vector_sql import VectorSql

MAX_QUERY_WORDS = 256


class Hit(NamedTuple):
    memory_id: UUID
    score: float
    cosine: float | None
    keywords: float
    """BM25, as a share of the best among the candidates, or of a good match where that may be chance."""


def terms_of(text: str | None) -> list[QueryWord]:
    """The words to search by. Those of a long text come from both its ends, since a question is often last."""
    words, half = query_words(text) if text else [], MAX_QUERY_WORDS // 2
    return words if len(words) <= MAX_QUERY_WORDS else words[:half] + words[-half:]


def search(query: Query) -> list[Hit]:
    statistics = read_statistics(query.scope_ids, terms_of(query.text))
    return [Hit(*row) for row in search_and_select(query, statistics, "SELECT * FROM hit")]


def passage_cosines(query: Query, ids: Sequence[UUID]) -> dict[UUID, dict[Span, float]]:
    """How close each passage of these memories is to the query."""
    if query.vector is None:
        return {}
    parameters = {"ids": list(ids), "generation": query.generation}
    statement = VectorSql(query.vector, query.ends, "true", parameters, has_passages=True).passage_cosines()
    return {
        id: dict(zip(map(Span, starts, ends), cosines, strict=True))
        for id, starts, ends, cosines in sql.prepared_rows(statement, parameters)
    }


def search_and_select(query: Query, statistics: Statistics, select: str) -> list[tuple[Any, ...]]:
    """Search, and run `select` on the hits in the same statement. Returns its rows, best first.

    `select` reads the relation `hit`, which has the fields of a `Hit`, and gives one row for each.
    """
    if not query.scope_ids or (query.ids is not None and not query.ids):
        return []

    def run(plan: Plan) -> list[tuple[Any, ...]]:
        statement = f"WITH {plan.hits()} {select} ORDER BY hit.score DESC, hit.memory_id DESC"
        if plan.settings:
            return sql.prepared_rows(statement, plan.parameters, plan.settings)
        return sql.bound_rows(statement, plan.parameters)

    if query.ids is not None:
        return run(ListedPlan(query, statistics))
    if QuickPlan.suits(query) and len(rows := run(QuickPlan(query, statistics))) >= min(query.k, statistics.entries):
        return rows
    return run(ThoroughPlan(query, statistics))
