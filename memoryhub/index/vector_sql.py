"""The part of a search's SQL that compares vectors: finding the nearest memories, and giving each its cosine.

A long memory has a vector for each passage beside its own, and its cosine is the best of them all. A long query has a
vector for each sentence at its ends beside its own. Where there is neither, the SQL has no trace of them.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pgvector

from memoryhub.core.vectors import Vector
from memoryhub.index import hnsw_indexes

UNSCORED = "NULL::float, NULL::float"
WEIGHT_OF_AN_END = 0.85
"""The rest goes to the whole query. It tells memories apart that all share an end with it, as tasks of one form do."""
PASSAGES_PER_CANDIDATE = 3


class VectorSql:
    """`passes` is a plan's condition on `entry`, and `parameters` are the plan's, to which this adds its own."""

    def __init__(
        self, vector: Vector, ends: Sequence[Vector], passes: str, parameters: dict[str, Any], *, has_passages: bool
    ) -> None:
        self.dimensions, self.passes, self.has_passages = len(vector), passes, has_passages
        named = {"vector": vector} | {f"end_{number}": end for number, end in enumerate(ends)}
        self.parameters = parameters
        parameters.update({name: pgvector.Vector(each) for name, each in named.items()})
        self.points = [f"%({name})s::vector" for name in named]
        self.comparable = f"vector_dims(vector) = {self.dimensions:d} AND generation = %(generation)s::int"

    def cosine(self) -> str:
        """The cosine of `candidate`, or NULL if it has no vector."""
        whole, *ends = self.points
        cosine = self._best([whole], at_hand="candidate.cosine")
        if not ends:
            return cosine
        both = f"SELECT {cosine} AS whole, {self._best(ends)} AS ends OFFSET 0"
        return f"(SELECT whole + {WEIGHT_OF_AN_END} * greatest(ends - whole, 0) FROM ({both}) AS cosines)"

    def _best(self, points: Sequence[str], at_hand: str = "NULL") -> str:
        own = f"WHERE memory_id = candidate.id AND {self.comparable}"
        best = f"coalesce({at_hand}, (SELECT -least({', '.join(map(_to_memory, points))}) FROM index_embedding {own}))"
        if not self.has_passages:
            return best
        return f"greatest({best}, (SELECT -min(least({', '.join(map(_to_passage, points))})) FROM index_passage {own}))"

    def passage_cosines(self) -> str:
        """A statement that gives, for each memory of `ids`, its passages' starts, ends and cosines as three arrays."""
        whole, *ends = map(_to_passage, self.points)
        distance = whole
        if ends:
            distance = f"({1 - WEIGHT_OF_AN_END:f} * {whole} + {WEIGHT_OF_AN_END} * least({whole}, {', '.join(ends)}))"
        return f"""
            SELECT memory_id, array_agg(start), array_agg("end"), array_agg(-{distance}) FROM index_passage
            WHERE memory_id = ANY(%(ids)s::uuid[]) AND {self.comparable} GROUP BY memory_id
        """

    def exact_sources(self) -> list[str]:
        """The nearest of all that pass, which includes those that have no vector if there are too few others."""
        # The ELSE makes PostgreSQL compute a distance before the join, so that it never sorts or hashes whole vectors.
        distance = f"CASE WHEN {self.comparable} THEN {{}} ELSE 'Infinity' END AS distance"
        sources = []
        for point in self.points:
            sources.append(f"""
                SELECT memory_id, {UNSCORED} FROM index_entry AS entry LEFT JOIN (
                    SELECT memory_id, {distance.format(_to_memory(point))}
                    FROM index_embedding WHERE scope_id = ANY(%(scopes)s::int[])
                ) AS embedding USING (memory_id) WHERE {self.passes} ORDER BY distance LIMIT %(candidates)s::int
            """)
            if self.has_passages:
                sources.append(f"""
                    SELECT memory_id, {UNSCORED}
                    FROM index_entry AS entry JOIN index_passage AS passage USING (memory_id)
                    WHERE {self.passes} AND passage.scope_id = ANY(%(scopes)s::int[]) AND {self.comparable}
                    GROUP BY memory_id ORDER BY min({_to_passage(point)}) LIMIT %(candidates)s::int
                """)
        return sources

    def nearest_memories(self, scope_ids: Sequence[int], graphs: Mapping[int, int], *, is_narrowed: bool) -> list[str]:
        """Through a scope's HNSW index if it has one. `graphs` has the dimensions of those."""
        by_graph = self._by_graph("scanned", scope_ids, graphs)
        sources = []
        for point in self.points:
            ways = [(self._indexed_rows(id), hnsw_indexes.indexed_distance(self.dimensions, point)) for id in by_graph]
            if self.parameters["scanned"]:
                ways.append(("scope_id = ANY(%(scanned)s::int[]) AND active", _to_memory(point)))
            scores = "-distance, NULL::float" if point == self.points[0] else UNSCORED
            for rows, distance in ways:
                in_order = f"""
                    SELECT memory_id, {_to_memory(point)} AS distance FROM index_embedding
                    WHERE {rows} AND {self.comparable} ORDER BY {distance}
                """
                first = self._first(in_order, is_narrowed, by_graph=distance != _to_memory(point))
                sources.append(f"SELECT memory_id, {scores} FROM ({first}) AS nearest")
        return sources

    def nearest_passages(self, scope_ids: Sequence[int], graphs: Mapping[int, int], *, is_narrowed: bool) -> list[str]:
        """The memories that have the nearest passages, found as in `nearest_memories`."""
        if not self.has_passages:
            return []
        by_graph = self._by_graph("passages_scanned", scope_ids, graphs)
        sources = []
        for point in self.points:
            found = [(self._passages_by_graph(id, point, is_narrowed), False) for id in by_graph]
            if self.parameters["passages_scanned"]:
                every = f"""
                    SELECT memory_id, {_to_passage(point)} AS distance FROM index_passage
                    WHERE scope_id = ANY(%(passages_scanned)s::int[]) AND active AND {self.comparable} OFFSET 0
                """
                found.append((every, is_narrowed))
            for passages, needs_filtering in found:
                best = f"SELECT memory_id, min(distance) AS distance FROM ({passages}) AS passage GROUP BY 1 ORDER BY 2"
                first = self._first(best, needs_filtering, by_graph=False)
                sources.append(f"SELECT memory_id, {UNSCORED} FROM ({first}) AS nearest")
        return sources

    def _passages_by_graph(self, scope_id: int, point: str, is_narrowed: bool) -> str:
        """A log may have hundreds of like passages. If a few memories fill the list, a second is made without them."""

        def nearest(condition: str) -> str:
            in_order = f"""
                SELECT memory_id, {_to_passage(point)} AS distance FROM index_passage
                WHERE {self._indexed_rows(scope_id)} AND {self.comparable} AND {condition}
                ORDER BY {hnsw_indexes.indexed_distance(self.dimensions, point)}
            """
            return self._first(in_order, is_narrowed, by_graph=True, times=PASSAGES_PER_CANDIDATE)

        is_crowded = f"""
            SELECT count(*) > {PASSAGES_PER_CANDIDATE} * %(candidates)s::int / 2
            AND count(DISTINCT memory_id) < %(k)s::int FROM first_list
        """
        others = nearest(f"({is_crowded}) AND memory_id <> ALL(ARRAY(SELECT DISTINCT memory_id FROM first_list))")
        return f"WITH first_list AS ({nearest('true')}) TABLE first_list UNION ALL ({others})"

    def _by_graph(self, parameter: str, scope_ids: Sequence[int], graphs: Mapping[int, int]) -> list[int]:
        """The scopes whose index suits the query. The others become the value of `parameter`."""
        by_graph = [id for id, size in graphs.items() if size == self.dimensions]
        self.parameters[parameter] = [id for id in scope_ids if id not in by_graph]
        return by_graph

    def _indexed_rows(self, scope_id: int) -> str:
        return hnsw_indexes.indexed_rows(scope_id, self.dimensions)

    def _first(self, in_order: str, is_narrowed: bool, *, by_graph: bool, times: int = 1) -> str:
        """The first of these rows that pass. A walk through a graph looks at no more than the plan's `walk`."""
        limit = f"LIMIT {times:d} * %(candidates)s::int"
        if not is_narrowed:
            return f"{in_order} {limit}"
        walk = f"LIMIT {times:d} * %(walk)s::int" if by_graph else "OFFSET 0"
        # Reading a vector's entry costs more than its distance, so only the nearest are read, until enough pass.
        return f"""
            SELECT memory_id, distance FROM ({in_order} {walk}) AS near
            WHERE (SELECT {self.passes} FROM index_entry AS entry WHERE memory_id = near.memory_id) {limit}
        """


def _to_memory(point: str) -> str:
    return f"(vector <#> {point})"


def _to_passage(point: str) -> str:
    """The subquery has the point converted once, and not for each row."""
    return f"(vector <#> (SELECT {point}::halfvec))"
