"""Which memory wins a conflict that nobody has reviewed yet, and what an agent is told about open flags.

A strong conflict flag says that two memories cannot both be true. While it is open, the one with the higher
`precedence` ranks above the other. If the winner is also the newer one, the loser is said to be outdated by it. A
pinned memory never loses.

Nothing is stored but the flag. So dismissing it, revoking or pinning either memory, and undoing any of those all take
effect on the next search.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Container
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from memoryhub.accounts.actors import rank
from memoryhub.core import clock, sql
from memoryhub.ledger.models import Memory
from memoryhub.review.detectors.pairs import CONFLICT, PAIRS

_STRONG = f"status = 'open' AND signal = '{CONFLICT}' AND strong"

HAS_OPEN_FLAG = f"""(
    EXISTS (SELECT FROM review_flag WHERE memory_id = memory.id AND status = 'open')
    OR EXISTS (SELECT FROM review_flag WHERE other_id = memory.id AND {_STRONG})
)"""
"""SQL about a row named `memory`. If it is false, `Doubts` has nothing to say of that memory."""

# Each open flag of some memories, with the active memory on its other side. Where a person has replaced that one by
# confirming a flag or by a merge, its successor stands in. `walked` adds later members of a chain, to save round trips.
_FLAGS = f"""
    WITH RECURSIVE walked (id) AS (
        SELECT unnest(%(ids)s::uuid[])
        UNION SELECT newer.id FROM walked, LATERAL (
            SELECT other_id AS id FROM review_flag WHERE memory_id = walked.id AND {_STRONG} ORDER BY 1 DESC LIMIT 1
        ) AS newer
    )
    SELECT signal, is_contest, own.*, rival.* FROM walked, LATERAL (
        SELECT id, trust, pinned, last_observed_at FROM ledger_memory WHERE id = walked.id OFFSET 0
    ) AS own, LATERAL (
        SELECT signal, {_STRONG}, other_id FROM review_flag WHERE memory_id = walked.id AND status = 'open'
        UNION ALL SELECT signal, true, memory_id FROM review_flag WHERE other_id = walked.id AND {_STRONG}
    ) AS flag (signal, is_contest, other_id) LEFT JOIN LATERAL (
        WITH RECURSIVE line (id) AS (
            SELECT flag.other_id
            UNION SELECT (
                SELECT superseded_by_id FROM ledger_memory AS replaced WHERE id = line.id
                AND (SELECT verb FROM ledger_batch WHERE id = replaced.decided_in) IN ('confirm', 'merge')
            ) FROM line
        )
        SELECT id, trust, pinned, last_observed_at FROM ledger_memory
        WHERE id = ANY(ARRAY(TABLE line)) AND id <> walked.id AND state || '' = 'active'  -- Read it by its id.
          AND (pinned OR expires_at IS NULL OR expires_at > %(now)s)
    ) AS rival ON true
"""


class _Side(NamedTuple):
    id: UUID
    trust: str
    pinned: bool
    last_observed_at: datetime


def precedence(memory: Memory | _Side) -> tuple[int, bool, datetime, UUID]:
    """The greater wins a conflict. Ids rise through a batch, whose memories may share one time."""
    return rank(memory.trust), memory.pinned, memory.last_observed_at, memory.id


class Doubts:
    """The open flags of some memories, and of those that win against them. `hidden` selects ids that cannot win."""

    def __init__(self, hidden: QuerySet[Any, Any] | None = None) -> None:
        self._hidden = hidden
        self._read: set[UUID] = set()
        self._signals: dict[UUID, set[str]] = defaultdict(set)
        self._winners: dict[UUID, set[_Side]] = defaultdict(set)
        self._newer: dict[UUID, set[_Side]] = defaultdict(set)

    def load(self, ids: Collection[UUID]) -> "Doubts":
        """Read about these memories, and follow each one's chain to the member that nothing beats."""
        while unread := set(ids) - self._read:
            read = self._read_flags(unread)
            ids = [
                max(sides[id], key=precedence).id for sides in (self._winners, self._newer) for id in read if sides[id]
            ]
        return self

    def signals(self, id: UUID) -> list[str]:
        """Of a strong conflict, only the loser counts as flagged."""
        return sorted(self._signals[id])

    def above(self, id: UUID) -> list[UUID]:
        """The memories that must rank above this one, directly or through a chain, the best first."""
        return _reachable(id, self._winners.__getitem__)

    def outdated_by(self, id: UUID, served: Container[UUID] = ()) -> UUID | None:
        """The latest word on what this memory says. One that is being `served` with it comes first."""
        newer = _reachable(id, self._newer.__getitem__)
        return next((other for other in newer if other in served), newer[0] if newer else None)

    def _read_flags(self, ids: set[UUID]) -> set[UUID]:
        rows = sql.prepared_rows(_FLAGS, {"ids": list(ids), "now": clock.now()})
        absent: set[UUID | None] = {None}
        if self._hidden is not None and rows:
            hidden = Memory.objects.filter(pk__in={row[6] for row in rows}).filter(pk__in=self._hidden)
            absent.update(hidden.values_list("id", flat=True))
        for signal, is_contest, *sides in rows:
            own, rival = _Side(*sides[:4]), _Side(*sides[4:])
            if signal in PAIRS and rival.id in absent:
                continue
            if is_contest:
                if own.pinned or precedence(own) > precedence(rival):
                    continue
                self._winners[own.id].add(rival)
                if (rival.last_observed_at, rival.id) > (own.last_observed_at, own.id):
                    self._newer[own.id].add(rival)
            self._signals[own.id].add(signal)
        read = ids | {row[2] for row in rows}
        self._read |= read
        return read


def _reachable(id: UUID, next_to: Callable[[UUID], set[_Side]]) -> list[UUID]:
    found: set[_Side] = set()
    waiting = [id]
    while waiting:
        new = next_to(waiting.pop()) - found
        found |= new
        waiting += [side.id for side in new]
    return [side.id for side in sorted(found, key=precedence, reverse=True)]
