"""What a search needs to know about its scopes before it is planned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from memoryhub import sql


@dataclass(frozen=True)
class Statistics:
    entries: int
    mean_length: float
    frequencies: dict[str, int]
    """For each term of the query, the number of active entries that have it."""
    graphs: dict[int, int]
    """The dimensions of each scope that has a graph."""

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
    [(entries, length, graphs, counted)] = sql.rows(
        """
        SELECT coalesce(sum(entries), 0), coalesce(sum(length), 0)::float,
               array_agg(ARRAY[scope_id, graph_dimensions]) FILTER (WHERE graph_dimensions IS NOT NULL),
               (SELECT json_object_agg(term, entries) FROM (
                    SELECT term, sum(entries) AS entries FROM index_termcount
                    WHERE scope_id = ANY(%(scopes)s::int[]) AND term = ANY(%(terms)s::text[]) GROUP BY term
               ) AS counts)
        FROM index_corpus WHERE scope_id = ANY(%(scopes)s::int[])
        """,
        {"scopes": list(scope_ids), "terms": list(terms)},
    )
    return Statistics(
        entries=entries,
        mean_length=max(length / entries, 1) if entries else 10,
        frequencies=dict.fromkeys(terms, 0) | (counted or {}),
        graphs=dict(graphs or []),
    )
