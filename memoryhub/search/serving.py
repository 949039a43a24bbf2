"""Finding the hits, reading their memories and logging the retrieval, all in one statement.

One statement has one snapshot, so nothing is revoked between being found and being served.
"""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model

from memoryhub.index.search import Hit, search_and_select
from memoryhub.index.search_sql import Query
from memoryhub.index.statistics import Statistics
from memoryhub.ledger.models import Memory
from memoryhub.outcomes.models import Credit, Score
from memoryhub.search import retrieval_log
from memoryhub.spaces.models import Scope

M = TypeVar("M", bound=Model)

_COLUMNS = [
    f'{model._meta.model_name}."{field.column}"'
    for model in (Memory, Score, Credit)
    for field in model._meta.concrete_fields
]

_SELECT = f"""
    SELECT hit.score, hit.cosine, hit.keywords, {", ".join(_COLUMNS)} FROM hit
    JOIN LATERAL (SELECT * FROM ledger_memory WHERE id = hit.memory_id OFFSET 0) AS memory ON true
    JOIN LATERAL (SELECT * FROM recall_score WHERE memory_id = hit.memory_id OFFSET 0) AS score ON true
    LEFT JOIN LATERAL (SELECT * FROM recall_credit WHERE memory_id = hit.memory_id OFFSET 0) AS credit ON true
"""
_LOG_AND_SELECT = f"""
    , served (ids, scores, cosines) AS (
        SELECT coalesce(array_agg(memory_id), '{{}}'), coalesce(array_agg(score), '{{}}'),
               coalesce(array_agg(cosine), '{{}}')
        FROM (SELECT * FROM hit WHERE score >= %(min_score)s::float ORDER BY score DESC, memory_id DESC) AS ranked
        HAVING (TABLE is_final)
    ), {retrieval_log.INSERTS} {_SELECT}
"""


def serve(
    query: Query,
    scopes: Mapping[int, Scope],
    statistics: Statistics,
    *,
    min_score: float | None = None,
    asked: retrieval_log.LoggedSearch | None = None,
) -> list[tuple[Memory, Hit]]:
    """Returns the best first, with scope, score and credit loaded. The retrieval is logged if `asked` is given."""
    floor = float("-inf") if min_score is None else min_score
    select, parameters = (_LOG_AND_SELECT, {**asked.parameters, "min_score": floor}) if asked else (_SELECT, {})
    results = []
    for row in search_and_select(query, statistics, select, parameters):
        values = iter(row[3:])
        memory = _next_instance(Memory, values)
        memory.scope, memory.score = scopes[memory.scope_id], _next_instance(Score, values)
        # Caching a missing credit as None saves a query for each memory that has none.
        Memory.credit.related.set_cached_value(memory, None if row[-1] is None else _next_instance(Credit, values))
        results.append((memory, Hit(memory.id, *row[:3])))
    return [(memory, hit) for memory, hit in results if hit.score >= floor]


def _next_instance(model: type[M], values: Iterator[Any]) -> M:
    names = [field.attname for field in model._meta.concrete_fields]
    return model.from_db(DEFAULT_DB_ALIAS, names, list(islice(values, len(names))))
