"""Catching writes that reword a version which a person passed over when they chose another for its key."""

from collections import defaultdict
from collections.abc import Collection
from uuid import UUID

from memoryhub.core import sql
from memoryhub.ledger.change import Change
from memoryhub.ledger.models import Memory, Slot
from memoryhub.review.detectors import passed_over
from memoryhub.review.findings import Finding
from memoryhub.writes.inputs import Write

MAX_VERSIONS = 50
"""How many of a key's latest versions a write is compared with."""

_VERSIONS = f"""
    SELECT holder.id, concat_ws(E'\\n', holder.text, holder.execution), version.id, version.words
    FROM unnest(%(scopes)s::int[], %(keys)s::varchar[], %(holders)s::uuid[], %(times)s::timestamptz[])
        AS slot (scope_id, key, holder_id, until)
    JOIN ledger_memory AS holder ON holder.id = holder_id, LATERAL (
        SELECT id, concat_ws(E'\\n', text, execution) AS words FROM ledger_memory
        WHERE (scope_id, key) = (slot.scope_id, slot.key) AND state IN ('revoked', 'pruned', 'pending')
          AND coalesce(active_since, created_at) < until
        ORDER BY changed_at DESC, id DESC LIMIT {MAX_VERSIONS}
    ) AS version
"""


class PassedOverVersions:
    """The passed-over versions of some keys. The change must have loaded those keys' holders."""

    def __init__(self, change: Change, keys: Collection[tuple[int, str]]) -> None:
        self.change = change
        self._chosen: dict[Slot, str] = {}
        self._versions: dict[Slot, dict[UUID, str]] = defaultdict(dict)
        holders = {key: holder for key in keys if (holder := self._chosen_holder(key))}
        if holders:
            parameters = {
                "scopes": [scope for scope, _ in holders],
                "keys": [key for _, key in holders],
                "holders": [holder.id for holder in holders.values()],
                "times": [holder.passed_over_until for holder in holders.values()],
            }
            for holder_id, holder_words, id, words in sql.rows(_VERSIONS, parameters):
                slot = self.change.get([holder_id])[0].slot
                self._chosen[slot], self._versions[slot][id] = holder_words, words

    def doubt(self, memory: Memory, write: Write) -> Finding | None:
        """A finding if the write, which would make `memory` the holder, is like one of those versions."""
        slot = memory.slot
        if slot not in self._chosen or memory.active_since or memory.id in self._versions[slot]:
            return None
        written = f"{write.text}\n{write.execution or ''}"
        return passed_over.detect(written, self._chosen[slot], self._versions[slot])

    def _chosen_holder(self, slot: Slot) -> Memory | None:
        holder = self.change.last_holder(slot)
        return holder if holder and holder.passed_over_until else None
