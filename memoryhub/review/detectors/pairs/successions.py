"""Completing a long run of versions of one fact.

A memory is compared with only a few neighbours. If a fact has had thirty values, the latest need not be among the
neighbours of the one before it, and both would then pass for current. So the memories that strong conflicts connect are
put in order, together with the last two that earlier flags lead to, and each is compared with the two that follow it.
Two, so that the order holds when one of them is revoked.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from uuid import UUID

from memoryhub.core import sql
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import State
from memoryhub.review.detectors.pairs import CONFLICT
from memoryhub.review.detectors.pairs.stored import Stored, read_stored
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.spaces.models import Space

FOLLOWERS = 2


def successive_pairs(space: Space, conflicts: Collection[tuple[Stored, Stored]]) -> Iterator[tuple[Stored, Stored]]:
    """Pairs, older first, that the strong `conflicts` suggest. Each has still to be judged."""
    known = {memory.id: memory for pair in conflicts for memory in pair}
    ends = _latest_versions(known)
    known |= read_stored(space, {id for _, id in ends} - known.keys())
    links: list[tuple[Hashable, Hashable]] = [*ends, *((older.id, newer.id) for older, newer in conflicts)]
    # Two parts of a run may have no neighbours in common, but what stays the same in their pairs is the same.
    links += [(older.id, (older.scope_id, _words(older) & _words(newer))) for older, newer in conflicts]
    for group in _connected(links):
        run = sorted(known[id] for id in group if isinstance(id, UUID) and id in known)
        for position, older in enumerate(run, 1):
            yield from ((older, newer) for newer in run[position : position + FOLLOWERS])


def _words(memory: Stored) -> frozenset[str]:
    return frozenset(memory.entry.text.split())


def _latest_versions(ids: Collection[UUID]) -> list[tuple[UUID, UUID]]:
    """For each memory, the last two that its strong flags lead to."""
    if not ids:
        return []
    rows = sql.prepared_rows(
        f"""
        WITH RECURSIVE walk (start, before, last, next) AS (
            SELECT id, id, id, id FROM unnest(%(ids)s::uuid[]) AS wanted (id)
            UNION
            SELECT start, last, next, (
                SELECT other.id FROM (
                    SELECT * FROM {Flag._meta.db_table} WHERE memory_id = next OFFSET 0
                ) AS flag, LATERAL (SELECT * FROM {Memory._meta.db_table} WHERE id = other_id OFFSET 0) AS other
                WHERE signal = '{CONFLICT}' AND strong AND status = '{FlagStatus.OPEN}' AND state = '{State.ACTIVE}'
                ORDER BY last_observed_at DESC, other.id DESC LIMIT 1
            ) FROM walk WHERE next IS NOT NULL
        )
        SELECT start, unnest(ARRAY[before, last]) FROM walk WHERE next IS NULL AND last <> start
        """,
        {"ids": list(ids)},
    )
    return [(start, end) for start, end in rows]


def _connected(links: Collection[tuple[Hashable, Hashable]]) -> Iterator[set[Hashable]]:
    beside = defaultdict(list)
    for one, other in links:
        beside[one].append(other)
        beside[other].append(one)
    while beside:
        group, waiting = set(), [next(iter(beside))]
        while waiting:
            group.add(member := waiting.pop())
            waiting += beside.pop(member, ())
        yield group
