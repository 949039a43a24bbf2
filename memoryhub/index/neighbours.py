"""Finding the nearest active entries for many memories at once, each within its own scope.

A small scope's vectors are read once and compared in NumPy. A large scope is probed through its HNSW index, so that the
work grows with the number of memories asked about, and not with the size of the scope. A memory without a vector is
matched by its rarest terms.
"""

import heapq
import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple
from uuid import UUID

import numpy as np

from memoryhub.core import sql
from memoryhub.core.vectors import Vector
from memoryhub.index import hnsw_indexes
from memoryhub.index.stored_vectors import from_binary

EF_SEARCH = 16  # It can be low, since only the very nearest entries matter.
BLOCK = 2_000  # Vectors held at once in an exact comparison.
MAX_PROBE_TERMS = 5
MAX_POSTINGS = 60  # A term that more entries have says little about any two of them.

_NOT_BY_INDEX = ("enable_seqscan", "enable_sort", "jit")
"""These are turned off, since stale statistics after an import could make each probe scan a table."""


class Neighbour(NamedTuple):
    memory_id: UUID
    other_id: UUID
    cosine: float | None
    """None if it was found by its terms."""


class _Subject(NamedTuple):
    memory_id: UUID
    vector: Vector


def neighbours(ids: Collection[UUID], k: int) -> list[Neighbour]:
    """Up to `k` neighbours for each memory, nearest first. The memories may be in any state.

    Pass no more than about a thousand ids at once, to bound the RAM that this takes.
    """
    probed: dict[tuple[int, int], list[UUID]] = defaultdict(list)
    compared: dict[tuple[int, int], list[_Subject]] = defaultdict(list)
    without_vector = set(ids)
    for id, scope_id, dimensions, packed in sql.rows(
        """
        SELECT memory_id, scope_id, vector_dims(vector),
               CASE WHEN graph_dimensions IS DISTINCT FROM vector_dims(vector) THEN vector_send(vector) END
        FROM index_embedding JOIN index_corpus USING (scope_id) WHERE memory_id = ANY(%(ids)s::uuid[])
        """,
        {"ids": list(without_vector)},
    ):
        without_vector.remove(id)
        if packed is None:
            probed[scope_id, dimensions].append(id)
        else:
            compared[scope_id, dimensions].append(_Subject(id, from_binary(packed)))
    found = list(_by_comparing(compared, k))
    for (scope_id, dimensions), subjects in probed.items():
        found += _by_graph(scope_id, dimensions, subjects, k)
    return found + neighbours_by_terms(without_vector, k)


@sql.planner_settings_off(*_NOT_BY_INDEX)
def neighbours_by_terms(ids: Collection[UUID], k: int) -> list[Neighbour]:
    """For each memory, up to `k` entries that share the most of its rarest terms. Ties go to the newest."""
    if not ids:
        return []
    probes = sql.rows(
        """
        SELECT memory_id, entry.scope_id, term, (SELECT entries FROM index_corpus WHERE scope_id = entry.scope_id)
        FROM index_entry AS entry, LATERAL (
            SELECT term FROM (
                SELECT term, (
                    SELECT entries FROM index_termcount AS counted
                    WHERE counted.scope_id = entry.scope_id AND counted.term = own.term COLLATE "C"
                ) FROM jsonb_object_keys(terms) AS own (term) OFFSET 0
            ) AS counts
            WHERE entries > entry.active::int AND entries <= %(postings)s ORDER BY entries, term LIMIT %(terms)s
        ) AS rare
        WHERE memory_id = ANY(%(ids)s::uuid[])
        """,
        {"ids": list(ids), "postings": MAX_POSTINGS, "terms": MAX_PROBE_TERMS},
    )
    postings = _read_postings({(scope, term) for _, scope, term, size in probes if size < hnsw_indexes.MIN_ENTRIES})
    postings |= _probe_postings({(scope, term) for _, scope, term, size in probes if size >= hnsw_indexes.MIN_ENTRIES})
    shares: dict[UUID, dict[UUID, float]] = defaultdict(lambda: defaultdict(float))
    for id, scope_id, term, _ in probes:
        holders, share = postings.get((scope_id, term), []), shares[id]
        for holder in holders:
            share[holder] += len(holders) ** -0.5
        share.pop(id, None)
    return [
        Neighbour(id, other_id, None)
        for id, share in shares.items()
        for _, other_id in heapq.nlargest(k, zip(share.values(), share, strict=True))
    ]


def _by_comparing(subjects: dict[tuple[int, int], list[_Subject]], k: int) -> Iterator[Neighbour]:
    if not subjects:
        return
    best: dict[UUID, list[tuple[float, UUID]]] = defaultdict(list)
    # The lateral read keeps a scope's rows together without a sort.
    statement = """
        SELECT wanted.id, dimensions, memory_id, packed FROM unnest(%(scopes)s::int[]) AS wanted (id), LATERAL (
            SELECT vector_dims(vector) AS dimensions, memory_id, vector_send(vector) AS packed
            FROM index_embedding WHERE scope_id = wanted.id AND active OFFSET 0
        ) AS stored
    """
    with sql.planner_settings_off(*_NOT_BY_INDEX):
        for block in sql.stream_chunks(statement, {"scopes": list({scope for scope, _ in subjects})}, BLOCK):
            for place, rows in groupby(block, key=lambda row: row[:2]):
                if place in subjects:
                    _, _, others, packed = zip(*rows, strict=True)
                    _keep_best(best, subjects[place], others, np.stack(list(map(from_binary, packed))), k)
    for id, nearest in best.items():
        yield from (Neighbour(id, other_id, cosine) for cosine, other_id in nearest)


def _keep_best(
    best: dict[UUID, list[tuple[float, UUID]]],
    subjects: list[_Subject],
    others: Sequence[UUID],
    vectors: Vector,
    k: int,
) -> None:
    cosines = np.stack([subject.vector for subject in subjects]) @ vectors.T
    count = min(k + 1, len(others))  # One of them may be the subject.
    tops = np.argpartition(cosines, -count, axis=1)[:, -count:]
    for (id, _), row, top in zip(subjects, cosines, tops.tolist(), strict=True):
        found = [(float(row[position]), others[position]) for position in top if others[position] != id]
        best[id] = heapq.nlargest(k, best[id] + found)


@sql.planner_settings_off(*_NOT_BY_INDEX)
def _by_graph(scope_id: int, dimensions: int, ids: list[UUID], k: int) -> list[Neighbour]:
    # An iterative scan goes on past dead rows.
    sql.execute(f"SET LOCAL hnsw.iterative_scan = relaxed_order; SET LOCAL hnsw.ef_search = {max(EF_SEARCH, k + 1):d}")
    distance = hnsw_indexes.indexed_distance(dimensions, "subject.point")
    rows = sql.rows(
        f"""
        SELECT subject.id, near.memory_id, -near.distance
        FROM (
            SELECT memory_id AS id, vector::halfvec({dimensions:d}) AS point FROM index_embedding
            WHERE memory_id = ANY(%(ids)s::uuid[]) OFFSET 0
        ) AS subject, LATERAL (
            SELECT memory_id, vector::halfvec({dimensions:d}) <#> subject.point AS distance FROM index_embedding
            WHERE {hnsw_indexes.indexed_rows(scope_id, dimensions)} AND memory_id <> subject.id
            ORDER BY {distance} LIMIT %(k)s
        ) AS near
        """,
        {"ids": ids, "k": k},
    )
    return sorted((Neighbour(*row) for row in rows), key=lambda near: -(near.cosine or 0))


def _read_postings(wanted: set[tuple[int, str]]) -> dict[tuple[int, str], list[UUID]]:
    terms: dict[int, dict[str, int]] = defaultdict(dict)
    for scope_id, term in wanted:
        terms[scope_id][term] = 1
    rows = sql.rows(
        """
        SELECT scope::int, term, ids FROM jsonb_each(%(terms)s::jsonb) AS wanted (scope, terms), LATERAL (
            SELECT term, array_agg(memory_id) AS ids FROM index_entry AS entry, jsonb_object_keys(entry.terms) AS term
            WHERE scope_id = scope::int AND active AND wanted.terms ? term GROUP BY term
        ) AS postings
        """,
        {"terms": json.dumps(terms)},
    )
    return {(scope_id, term): ids for scope_id, term, ids in rows}


def _probe_postings(wanted: set[tuple[int, str]]) -> dict[tuple[int, str], list[UUID]]:
    # Adding zero keeps PostgreSQL from reading the scope's long list in the GIN index beside the term's short one.
    rows = sql.rows(
        """
        SELECT scope, term, ARRAY(
            SELECT memory_id FROM index_entry WHERE terms ? term AND scope_id + 0 = scope AND active
        ) FROM unnest(%(scopes)s::int[], %(terms)s::text[]) AS wanted (scope, term)
        """,
        {"scopes": [scope_id for scope_id, _ in wanted], "terms": [term for _, term in wanted]},
    )
    return {(scope_id, term): ids for scope_id, term, ids in rows}
