"""Finding the hits, reading their memories and logging the retrieval, all in one statement.

One statement has one snapshot, so nothing is revoked between being found and being served.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model
from django.db.models.base import ModelState

from memoryhub.index.search import Hit, search_and
from memoryhub.index.search_sql import Query
from memoryhub.index.statistics import Statistics
from memoryhub.ledger.models import Memory
from memoryhub.outcomes.models import Credit, Score
from memoryhub.search import retrieval_log
from memoryhub.spaces.models import Scope

M = TypeVar("M", bound=Model)

_FIELDS = {model: model._meta.concrete_fields for model in (Memory, Score, Credit)}
_NAMES: dict[type[Model], list[str]] = {model: [field.attname for field in fields] for model, fields in _FIELDS.items()}
_COLUMNS = [f'{model._meta.model_name}."{field.column}"' for model, fields in _FIELDS.items() for field in fields]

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
    asked: retrieval_log.Asked | None = None,
) -> list[tuple[Memory, Hit]]:
    """Best first, each as `queries.scored` would give it. The retrieval is logged if it is given as `asked`."""
    floor = float("-inf") if min_score is None else min_score
    then, parameters = (_LOG_AND_SELECT, {**asked.parameters, "min_score": floor}) if asked else (_SELECT, {})
    results = search_and(query, statistics, then, parameters, partial(_result, scopes))
    return [(memory, hit) for memory, hit in results if hit.score >= floor]


def _result(scopes: Mapping[int, Scope], row: Sequence[Any]) -> tuple[Memory, Hit]:
    values = iter(row[3:])
    memory, score = _take(Memory, values), _take(Score, values)
    credit = None if row[-1] is None else _take(Credit, values)
    memory._state.fields_cache = {"scope": scopes[memory.scope_id], "score": score, "credit": credit}
    score._state.fields_cache = {"memory": memory}
    return memory, Hit(memory.id, *row[:3])


def _take(model: type[M], values: Iterator[Any]) -> M:
    """As unpickling does, which is several times as fast as `from_db`."""
    instance, state = object.__new__(model), ModelState()
    state.adding, state.db = False, DEFAULT_DB_ALIAS
    instance.__dict__ = dict(zip(_NAMES[model], values, strict=False), _state=state)
    return instance
