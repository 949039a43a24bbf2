"""What the Mem0 mirror must know to get through an outage of the hub, even if its process ends meanwhile.

That is the entries which the hub does not serve as Mem0 has them, and the changes and deletions that the hub has yet
to hear of. They are kept in tables of Mem0's own history database, so they last as long as Mem0's history does, and
every process that shares the history shares them.
"""

import json
import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from memoryhub_client.errors import Refused
from memoryhub_client.hubs import Hub
from memoryhub_client.mem0_entries import scope_of

_TABLES = (
    "CREATE TABLE IF NOT EXISTS memoryhub_overruled (entry_id TEXT PRIMARY KEY, served_text TEXT)",
    "CREATE TABLE IF NOT EXISTS memoryhub_unsent (entry_id TEXT PRIMARY KEY)",
    "CREATE TABLE IF NOT EXISTS memoryhub_deleted (entry_id TEXT PRIMARY KEY, scope TEXT NOT NULL, at REAL NOT NULL)",
)
_AMONG = "entry_id IN (SELECT value FROM json_each(?))"

UNCLAIMED_SECONDS = 30 * 24 * 3600
"""How long to keep another process's deletion of an entry that this hub does not know."""


class Deletion(NamedTuple):
    entry_id: str
    scope: str
    at: float


class OutageRecords:
    def __init__(self, memory: Any) -> None:
        self._memory = memory

    def overruled(self, ids: Collection[str]) -> dict[str, str | None]:
        """For each of these entries that the hub last overruled, the text that it served instead, or None."""
        return dict(self._run(f"SELECT * FROM memoryhub_overruled WHERE {_AMONG}", json.dumps([*ids])))

    def record_overruled(self, checked: Collection[str], overruled: Mapping[str, str | None]) -> None:
        if self.overruled(checked) != overruled:  # Most searches change nothing, and should not wait for the disk.
            with self._transaction() as database:
                database.execute(f"DELETE FROM memoryhub_overruled WHERE {_AMONG}", [json.dumps([*checked])])
                database.executemany("INSERT INTO memoryhub_overruled VALUES (?, ?)", overruled.items())

    def unsent(self, ids: Collection[str]) -> set[str]:
        """Those of these entries that were added or updated while the hub was down."""
        return {id for (id,) in self._run(f"SELECT * FROM memoryhub_unsent WHERE {_AMONG}", json.dumps([*ids]))}

    def record_unsent(self, ids: Collection[str]) -> None:
        self._run("INSERT OR IGNORE INTO memoryhub_unsent SELECT value FROM json_each(?)", json.dumps([*ids]))

    def drop_unsent(self, ids: Collection[str]) -> None:
        self._run(f"DELETE FROM memoryhub_unsent WHERE {_AMONG}", json.dumps([*ids]))

    def deletions(self) -> list[Deletion]:
        return [Deletion(*row) for row in self._run("SELECT * FROM memoryhub_deleted ORDER BY at")]

    def record_deletion(self, deletion: Deletion) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM memoryhub_overruled WHERE entry_id = ?", [deletion.entry_id])
            database.execute("DELETE FROM memoryhub_unsent WHERE entry_id = ?", [deletion.entry_id])
            database.execute("INSERT OR REPLACE INTO memoryhub_deleted VALUES (?, ?, ?)", deletion)

    def drop_deletion(self, deletion: Deletion) -> None:
        self._run("DELETE FROM memoryhub_deleted WHERE entry_id = ?", deletion.entry_id)

    def _run(self, statement: str, *parameters: str) -> list[Any]:
        with self._transaction() as database:
            return database.execute(statement, parameters).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        history = self._memory.db  # Mem0's `reset` replaces it, so it is not kept here.
        with history._lock, history.connection as database:
            for table in _TABLES:
                database.execute(table)
            yield database


class Deletions:
    """Tells the hub of the entries that Mem0 has deleted. A deletion stays on record until the hub has taken it."""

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
