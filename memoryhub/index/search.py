"""Finding the best entries for a query.

One statement gathers candidates by vector and by keyword, and gives each both its cosine and its BM25. A
quick plan comes first. If it finds too few, a thorough one follows, which is exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from memoryhub import sql
from memoryhub.index import graphs
from memoryhub.index.statistics import Statistics, read_statistics
from memoryhub.index.terms import count_terms
from memoryhub.index.vectors import Vector, literal

KEYWORD_WEIGHT = 0.5
K1, B = 1.2, 0.75
MAX_QUERY_TERMS = 256
# Beside a vector, only terms that match this many entries in all bring in candidates. All terms score.
PROBE_BUDGET = 1_000


@dataclass(frozen=True)
class Query:
    """With neither `text` nor `vector`, every entry that passes the filters is a hit."""

    scope_ids: Sequence[int]
    k: int
    now: datetime
    text: str | None = None
    vector: Vector | None = None
    generation: int = 0
    """The space's, as it was read together with the embedder that made `vector`."""
    key: str | None = None
    kind: str | None = None
    tags: Sequence[str] = field(default=())
    ids: Sequence[UUID] | None = None
    among: QuerySet[Any, Any] | None = None
    """The ids to search, in place of those that are served now."""
    without: QuerySet[Any, Any] | None = None
    """Ids to leave out."""


class Hit(NamedTuple):
    memory_id: UUID
    score: float
    cosine: float | None
    keywords: float
    """BM25, as a share of the best among the candidates."""


def search(query: Query) -> list[Hit]:
    if not query.scope_ids:
        return []
    terms = list(count_terms(query.text))[:MAX_QUERY_TERMS] if query.text else []
    statistics = read_statistics(query.scope_ids, terms)
    thorough = query.vector is None or any(only is not None for only in (query.among, query.key, query.ids))
    rows = _Statement(query, statistics, thorough=thorough).run()
    if not thorough and len(rows) < min(query.k, statistics.entries):
        rows = _Statement(query, statistics, thorough=True).run()
    return _rank(query, rows)[: query.k]


def _rank(query: Query, rows: list[tuple[Any, ...]]) -> list[Hit]:
    best_bm25 = max((bm25 for _, _, bm25 in rows), default=0) or 1
    best_cosine = max((cosine for _, cosine, _ in rows if cosine is not None), default=1)
    hits = []
    for memory_id, cosine, bm25 in rows:
        keywords = bm25 / best_bm25
        if query.vector is None:
            score = keywords if query.text else 1
        else:
            # A memory that waits for its vector is taken to be as close as its keywords suggest.
            closeness = cosine if cosine is not None else max(best_cosine, 0) * keywords if keywords else -1
            score = closeness + KEYWORD_WEIGHT * keywords
        hits.append(Hit(memory_id, score, cosine, keywords))
    return sorted(hits, key=lambda hit: (hit.score, hit.memory_id), reverse=True)  # Ids rise with time.


class _Statement:
    def __init__(self, query: Query, statistics: Statistics, *, thorough: bool) -> None:
        self.query, self.statistics, self.thorough = query, statistics, thorough
        terms = list(statistics.frequencies)
        self.parameters: dict[str, Any] = {
            "scopes": list(query.scope_ids),
            "now": query.now,
            "generation": query.generation,
            "key": query.key,
            "kind": query.kind,
            "tags": list(query.tags),
            "k": query.k,
            "candidates": max(2 * query.k, 40),
            "terms": terms,
            "weights": [statistics.weight(term) for term in terms],
            "probe": terms if thorough else statistics.rarest(PROBE_BUDGET),
            "mean_length": statistics.mean_length,
        }
        if query.vector is not None:
            self.parameters |= {"vector": literal(query.vector), "dimensions": len(query.vector)}
        self.passes = self._filters()

    def run(self) -> list[tuple[Any, ...]]:
        sources = [*self._by_vector(), *self._by_keyword(), *self._by_filters_alone()]
        if not sources:
            return []
        cosine = "NULL"
        if self.query.vector is not None:
            cosine = """(
                SELECT -(vector <#> %(vector)s::vector) FROM index_embedding
                WHERE memory_id = entry.memory_id AND vector_dims(vector) = %(dimensions)s
                  AND generation = %(generation)s
            )"""
        return sql.rows(
            f"""
            SELECT memory_id, {cosine}, {self._bm25()} FROM index_entry AS entry
            WHERE memory_id = ANY(ARRAY({" UNION ".join(f"({source})" for source in sources)})) AND {self.passes}
            """,
            self.parameters,
        )

    def _filters(self) -> str:
        query = self.query
        conditions = ["entry.scope_id = ANY(%(scopes)s::int[])"]
        if query.among is None:
            conditions.append("entry.active AND (entry.expires_at IS NULL OR entry.expires_at > %(now)s)")
        else:
            conditions.append(f"entry.memory_id IN ({self._subquery('among', query.among)})")
        if query.without is not None:
            without = self._subquery("without", query.without)
            conditions.append(f"NOT EXISTS (SELECT FROM ({without}) AS left_out (id) WHERE id = entry.memory_id)")
        if query.key is not None:
            conditions.append("entry.key = %(key)s")
        if query.ids is not None:
            self.parameters["ids"] = list(query.ids)
            conditions.append("entry.memory_id = ANY(%(ids)s::uuid[])")
        if query.kind:
            conditions.append("entry.kind = %(kind)s")
        if query.tags:
            conditions.append("entry.tags @> %(tags)s::varchar[]")
        return " AND ".join(conditions)

    def _subquery(self, name: str, ids: QuerySet[Any, Any]) -> str:
        statement, values = ids.query.sql_with_params()
        names = [f"{name}_{position}" for position in range(len(values))]
        self.parameters |= dict(zip(names, values, strict=True))
        return statement.replace("%%", "%%%%") % tuple(f"%({name})s" for name in names)

    def _bm25(self) -> str:
        if not self.parameters["terms"]:
            return "0"
        return f"""(
            SELECT coalesce(sum(weight * {K1 + 1} / (
                1 + {K1} * ({1 - B} + {B} * entry.length::float / %(mean_length)s) / (entry.terms -> term)::float
            )), 0)
            FROM unnest(%(terms)s::text[], %(weights)s::float[]) AS wanted (term, weight)
        )"""

    def _by_vector(self) -> list[str]:
        query = self.query
        if query.vector is None:
            return []
        # Reading each vector's entry costs more than its distance, so the quick plan does it only if it must.
        passing = "AND generation = %(generation)s"
        if self.thorough or query.kind or query.tags or query.without is not None:
            passing += f""" AND EXISTS (
                SELECT FROM index_entry AS entry WHERE entry.memory_id = embedding.memory_id AND {self.passes}
            )"""
        nearest = "SELECT memory_id FROM index_embedding AS embedding WHERE {} {} ORDER BY {} LIMIT %(candidates)s"
        dimensions = len(query.vector)
        by_graph = [] if self.thorough else [id for id, size in self.statistics.graphs.items() if size == dimensions]
        sources = [
            nearest.format(graphs.graph_rows(id, dimensions), passing, graphs.graph_distance(dimensions))
            for id in by_graph
        ]
        if by_graph:
            sql.execute("SET hnsw.iterative_scan = relaxed_order; SET hnsw.ef_search = 100")
        self.parameters["scanned"] = [id for id in query.scope_ids if id not in by_graph]
        if self.parameters["scanned"]:
            rows = "scope_id = ANY(%(scanned)s::int[]) AND vector_dims(vector) = %(dimensions)s"
            rows += "" if self.thorough else " AND active"
            sources.append(nearest.format(rows, passing, "vector <#> %(vector)s::vector"))
        return sources

    def _by_keyword(self) -> list[str]:
        if not self.parameters["probe"]:
            return []
        return [
            f"""
            SELECT memory_id FROM index_entry AS entry WHERE terms ?| %(probe)s::text[] AND {self.passes}
            ORDER BY {self._bm25()} DESC, memory_id DESC LIMIT %(candidates)s
            """
        ]

    def _by_filters_alone(self) -> list[str]:
        """Makes up the number with entries that have no vector yet, or answers a search by key."""
        keywords_only = self.query.vector is None and self.query.text is not None
        if keywords_only or not self.thorough:
            return []
        return [f"SELECT memory_id FROM index_entry AS entry WHERE {self.passes} LIMIT %(k)s"]
