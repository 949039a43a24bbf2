"""Telling the hub of the entries that Mem0 has deleted. A deletion stays on record until the hub has taken it."""

import time
from collections.abc import Mapping
from typing import Any

from memoryhub_client.errors import Refused
from memoryhub_client.hubs import Hub
from memoryhub_client.mem0_entries import scope_of
from memoryhub_client.mem0_outages import Deletion, OutageRecords

UNCLAIMED_SECONDS = 30 * 24 * 3600
"""How long to keep another process's deletion of an entry that this hub does not know."""


class Deletions:
    def __init__(self, records: OutageRecords, hub: Hub) -> None:
        self._records, self._hub = records, hub
        self._own: set[str] = set()
        self._unclaimed: set[str] = set()

    def add(self, entry: Mapping[str, Any]) -> None:
        self._own.add(entry["id"])
        self._records.record_deletion(Deletion(entry["id"], scope_of(entry), time.time()))

    def send(self) -> None:
        for deletion in self._records.deletions():
            try:
                if self._may_be_another_hubs(deletion):
                    continue
                self._hub.forget_key(deletion.entry_id, scope=deletion.scope, reason="Deleted in Mem0", or_ask=True)
            except Refused as refusal:
                if refusal.status != 422:  # With 422, the hub can never have stored an entry of that owner.
                    raise
            self._records.drop_deletion(deletion)
            self._own.discard(deletion.entry_id)

    def _may_be_another_hubs(self, deletion: Deletion) -> bool:
        """By default, all of a user's programs share one Mem0 history, though each may have a space of its own."""
        id = deletion.entry_id
        if id in self._own or time.time() - deletion.at > UNCLAIMED_SECONDS:
            return False
        if id not in self._unclaimed and self._hub.lookup([id], scope=deletion.scope).unknown:
            self._unclaimed.add(id)
        return id in self._unclaimed
