"""What the Mem0 mirror must know to get through an outage of the hub, even if its process ends meanwhile.

That is the entries which the hub does not serve as Mem0 has them, and the changes and deletions that the hub has yet
to hear of. They are kept in tables of Mem0's own history database, so they last as long as Mem0's history does, and
every process that shares the history shares them.
"""

import json
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

_TABLES = (
    "CREATE TABLE IF NOT EXISTS memoryhub_overruled (entry_id TEXT PRIMARY KEY, served_text TEXT)",
    "CREATE TABLE IF NOT EXISTS memoryhub_unsent (entry_id TEXT PRIMARY KEY)",
    "CREATE TABLE IF NOT EXISTS memoryhub_deleted (entry_id TEXT PRIMARY KEY, scope TEXT NOT NULL, at REAL NOT NULL)",
)
_AMONG = "entry_id IN (SELECT value FROM json_each(?))"


class Deletion(NamedTuple):
    entry_id: str
    scope: str
    at: float


class OutageRecords:
    def __init__(self, memory: Any) -> None:
        self._memory = memory

    def overruled(self, ids: Collection[str]) -> dict[str, str | None]:
        """For each of these entries that the hub last overruled, the text that it served instead, or None."""
        with self._transaction() as database:
            found = database.execute(f"SELECT * FROM memoryhub_overruled WHERE {_AMONG}", [json.dumps([*ids])])
            return dict(found.fetchall())

    def record_overruled(self, checked: Collection[str], overruled: Mapping[str, str | None]) -> None:
        if self.overruled(checked) != overruled:  # Most searches change nothing, and should not wait for the disk.
            with self._transaction() as database:
                database.execute(f"DELETE FROM memoryhub_overruled WHERE {_AMONG}", [json.dumps([*checked])])
                database.executemany("INSERT INTO memoryhub_overruled VALUES (?, ?)", overruled.items())

    def unsent(self, ids: Collection[str]) -> set[str]:
        """Those of these entries that were added or updated while the hub was down."""
        with self._transaction() as database:
            found = database.execute(f"SELECT * FROM memoryhub_unsent WHERE {_AMONG}", [json.dumps([*ids])])
            return {id for (id,) in found}

    def record_unsent(self, ids: Collection[str]) -> None:
        with self._transaction() as database:
            database.executemany("INSERT OR IGNORE INTO memoryhub_unsent VALUES (?)", [[id] for id in ids])

    def drop_unsent(self, ids: Collection[str]) -> None:
        with self._transaction() as database:
            database.execute(f"DELETE FROM memoryhub_unsent WHERE {_AMONG}", [json.dumps([*ids])])

    def deletions(self) -> list[Deletion]:
        with self._transaction() as database:
            return [Deletion(*row) for row in database.execute("SELECT * FROM memoryhub_deleted ORDER BY at")]

    def record_deletion(self, deletion: Deletion) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM memoryhub_overruled WHERE entry_id = ?", [deletion.entry_id])
            database.execute("DELETE FROM memoryhub_unsent WHERE entry_id = ?", [deletion.entry_id])
            database.execute("INSERT OR REPLACE INTO memoryhub_deleted VALUES (?, ?, ?)", deletion)

    def drop_deletion(self, deletion: Deletion) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM memoryhub_deleted WHERE entry_id = ?", [deletion.entry_id])

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        history = self._memory.db  # Mem0's `reset` replaces it, so it is not kept here.
        with history._lock, history.connection as database:
            for table in _TABLES:
                database.execute(table)
            yield database
