"""What a search needs to know about its scopes before it is planned."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import DEFAULT_DB_ALIAS

from memoryhub.core import sql
from memoryhub.spaces.models import Scope, Space

_COUNTS = """(
    SELECT json_object_agg(term, entries) FROM index_termcount
    WHERE scope_id = corpus.scope_id AND term = ANY(%(terms)s::text[])
)"""


@dataclass(frozen=True)
class Statistics:
    entries: int
    mean_length: float
    frequencies: dict[str, int]
    """For each term of the query, the number of active entries that have it."""
    graphs: dict[int, int]
    """The vectors' dimensions, for each scope that has an HNSW index."""

    def weight(self, term: str) -> float:
        """BM25's inverse document frequency."""
        frequency = self.frequencies[term]
        return math.log(1 + (self.entries - frequency + 0.5) / (frequency + 0.5))

    def rarest(self, budget: int) -> list[str]:
        """The rarest terms that together match no more than `budget` entries."""
        chosen = []
        for term in sorted(self.frequencies, key=self.frequencies.__getitem__):
            budget -= self.frequencies[term]
            if budget < 0:
                break
            chosen.append(term)
        return chosen


def read_statistics(scope_ids: Sequence[int], terms: Sequence[str]) -> Statistics:
    corpora = sql.prepared_rows(
        f"SELECT {_columns(terms)} FROM index_corpus AS corpus WHERE scope_id = ANY(%(scopes)s::int[])",
        {"scopes": list(scope_ids), "terms": list(terms)},
    )
    return _summed(corpora, terms)


def read_scopes(space: Space, names: Iterable[str], terms: Sequence[str]) -> tuple[dict[str, Scope], Statistics]:
    """Find the named scopes that exist, together with their statistics."""
    # A subquery with a limit is run once for each name, so one plan suits a space with any number of scopes.
    found = sql.prepared_rows(
        f"""
        SELECT scope.*, corpus.* FROM unnest(%(names)s::text[]) AS wanted, LATERAL (
            SELECT id, space_id, name FROM spaces_scope WHERE space_id = %(space)s::int AND name = wanted LIMIT 1
        ) AS scope LEFT JOIN LATERAL (
            SELECT {_columns(terms)} FROM index_corpus AS corpus WHERE scope_id = scope.id LIMIT 1
        ) AS corpus ON true
        """,
        {"space": space.pk, "names": list(set(names)), "terms": list(terms)},
    )
    scopes = [Scope.from_db(DEFAULT_DB_ALIAS, ["id", "space_id", "name"], row[:3]) for row in found]
    return {scope.name: scope for scope in scopes}, _summed([row[3:] for row in found if row[3] is not None], terms)


def _columns(terms: Sequence[str]) -> str:
    return f"scope_id, entries, length, graph_dimensions, {_COUNTS if terms else 'NULL'}"


def _summed(corpora: Iterable[tuple[Any, ...]], terms: Sequence[str]) -> Statistics:
    entries, length, graphs, frequencies = 0, 0, {}, dict.fromkeys(terms, 0)
    for scope_id, its_entries, its_length, dimensions, counts in corpora:
        entries, length = entries + its_entries, length + its_length
        if dimensions:
            graphs[scope_id] = dimensions
        for term, count in (counts or {}).items():
            frequencies[term] += count
    return Statistics(entries, max(length / entries, 1) if entries else 10, frequencies, graphs)
