"""Finding the hits of a query and reading their memories, in one statement.

One statement has one snapshot, so nothing is revoked between being found and being read.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model

from memoryhub.index.search import search_and_select
from memoryhub.index.search_sql import Query
from memoryhub.index.statistics import Statistics
from memoryhub.ledger.models import Memory
from memoryhub.outcomes.models import Credit, Score
from memoryhub.review.outdating import HAS_OPEN_FLAG
from memoryhub.spaces.models import Scope

M = TypeVar("M", bound=Model)

_COLUMNS = [
    f'{model._meta.model_name}."{field.column}"'
    for model in (Memory, Score, Credit)
    for field in model._meta.concrete_fields
]

_SELECT = f"""
    SELECT hit.score, hit.cosine, {HAS_OPEN_FLAG}, {", ".join(_COLUMNS)} FROM hit
    JOIN LATERAL (SELECT * FROM ledger_memory WHERE id = hit.memory_id OFFSET 0) AS memory ON true
    JOIN LATERAL (SELECT * FROM recall_score WHERE memory_id = hit.memory_id OFFSET 0) AS score ON true
    LEFT JOIN LATERAL (SELECT * FROM recall_credit WHERE memory_id = hit.memory_id OFFSET 0) AS credit ON true
"""


@dataclass
class Result:
    memory: Memory
    score: float = 1
    cosine: float | None = None
    may_be_flagged: bool = True
    flags: list[str] = field(default_factory=list)
    outdated_by: UUID | None = None


def find(query: Query, scopes: Mapping[int, Scope], statistics: Statistics) -> list[Result]:
    """Returns the best first. Each memory has its scope, score and credit loaded."""
    results = []
    for row in search_and_select(query, statistics, _SELECT):
        values = iter(row[3:])
        memory = _next_instance(Memory, values)
        memory.scope, memory.score = scopes[memory.scope_id], _next_instance(Score, values)
        # Caching a missing credit as None saves a query for each memory that has none.
        Memory.credit.related.set_cached_value(memory, None if row[-1] is None else _next_instance(Credit, values))
        results.append(Result(memory, *row[:3]))
    return results


def _next_instance(model: type[M], values: Iterator[Any]) -> M:
    names = [field.attname for field in model._meta.concrete_fields]
    return model.from_db(DEFAULT_DB_ALIAS, names, list(islice(values, len(names))))
