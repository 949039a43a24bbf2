"""Matching a native file's ids with what the space already has.

A record whose id or content the space has is not stored again, and whatever refers to it is pointed at the stored one.
The others keep their ids, unless another space uses any of them, in which case they are all renumbered.
"""

import hashlib
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from uuid import UUID

from memoryhub.core import clock, sql
from memoryhub.core.errors import Conflict
from memoryhub.erasure.of_imports import erased_names
from memoryhub.ledger.models import Memory, Tombstone
from memoryhub.native_format.lines import Record
from memoryhub.native_format.tables import TABLES, Table
from memoryhub.spaces.models import Space
from memoryhub.writes.fingerprints import execution_of

CHUNK = 2000

_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WANTED = "ANY((TABLE wanted)::uuid[])"
_SPACES = " UNION ALL ".join(
    [
        f"""WITH wanted AS MATERIALIZED (SELECT %(ids)s::uuid[])
        SELECT scoring.id, space_id FROM training_scoring AS scoring
        JOIN training_evaluator AS evaluator ON evaluator.id = evaluator_id WHERE scoring.id = {_WANTED}""",
        *(
            f"SELECT id, space_id FROM {table.model._meta.db_table} WHERE id = {_WANTED}"
            for table in TABLES.values()
            if table.has_own_id and table.name != "scoring"
        ),
    ]
)


def with_ids(table: Table, record: Record, change: Callable[[UUID], UUID]) -> Record:
    """The record with each id changed, wherever it stands. What users wrote is left alone."""

    def within(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: within(part) for name, part in value.items()}
        if isinstance(value, list):
            return [within(part) for part in value]
        return str(change(UUID(value))) if isinstance(value, str) and _ID.fullmatch(value) else value

    changed = record | {name: within(record[name]) for name in table.ids_within.split() if name in record}
    for name, value in record.items():
        if isinstance(value, UUID) and name != "text_print":
            changed[name] = change(value)
        elif isinstance(value, list) and value and isinstance(value[0], UUID):
            changed[name] = [change(id) for id in value]
    return changed


class Identities:
    """The file's ids, kept in a temporary file so that memory does not grow with the number of records.

    If another space has any id that the file mentions, all are renumbered, so that no record can point into that space.
    """

    def __init__(self, slug: str) -> None:
        self.renumbers = False
        self.seen_before = False
        """Whether the space has had records from the same source before."""
        self.holds_erased = False
        """The file has the text of a memory that the space has erased, or the name of a scope."""
        self.erased = 0
        """How many of the file's memories are left out because of an erasure."""
        self._scopes: set[str] = set()
        self._knows_any = False
        self._shift = int.from_bytes(hashlib.sha256(slug.encode()).digest()[:4]) | 1
        self._database = sqlite3.connect("")
        self._database.executescript("""
            CREATE TABLE mentioned (id BLOB PRIMARY KEY) WITHOUT ROWID;
            CREATE TABLE memory (
                id BLOB PRIMARY KEY, text_print BLOB, execution BLOB, scope TEXT, created_at REAL
            ) WITHOUT ROWID;
            CREATE TABLE left_out (id BLOB PRIMARY KEY) WITHOUT ROWID;
            CREATE TABLE claimed (stored BLOB PRIMARY KEY) WITHOUT ROWID;
            CREATE TABLE known (id BLOB PRIMARY KEY, stored BLOB) WITHOUT ROWID;
        """)

    def close(self) -> None:
        self._database.close()

    def note(self, table: Table, records: Sequence[Record]) -> None:
        ids: set[UUID] = set()

        def collect(id: UUID) -> UUID:
            ids.add(id)
            return id

        for record in records:
            with_ids(table, record, collect)
        self._database.executemany("INSERT OR IGNORE INTO mentioned VALUES (?)", ((id.bytes,) for id in ids))
        self._scopes.update(record["scope"] for record in records if record.get("scope"))

    def note_memory(self, memory: Record, text_print: UUID | None) -> None:
        sameness = [text_print and text_print.bytes, _digest(memory["execution"])]
        row = [memory["id"].bytes, *sameness, memory["scope"], memory["created_at"].timestamp()]
        self._database.execute("REPLACE INTO memory VALUES (?, ?, ?, ?, ?)", row)

    def match(self, space: Space | None) -> None:
        """Look the noted ids up in the database. A memory is recognised by its id, or by having the same content."""
        shifted_is_taken = False
        space_id = space and space.pk
        for rows in self._chunks("SELECT id FROM mentioned"):
            ids = [UUID(bytes=id) for (id,) in rows]
            shifted = [self._shifted(id) for id in ids]
            spaces = dict(sql.rows(_SPACES, {"ids": [*ids, *shifted]}))
            self.renumbers |= any(spaces.get(id, space_id) != space_id for id in ids)
            shifted_is_taken |= any(spaces.get(id, space_id) != space_id for id in shifted)
            for id, other in zip(ids, shifted, strict=True) if space else ():
                if stored := next((either for either in (id, other) if spaces.get(either) == space_id), None):
                    self.seen_before = True
                    self._know(id, stored)
        if self.renumbers and shifted_is_taken:
            raise Conflict(
                "Other spaces have both this file's ids and the ones they would get here. Try another space."
            )
        if space:
            self._recognise(space)

    def stored(self, id: UUID) -> UUID:
        return self._known(id) or (self._shifted(id) if self.renumbers else id)

    def is_new(self, id: UUID) -> bool:
        return self._known(id) is None

    def is_left_out(self, id: UUID) -> bool:
        """Whether this is a memory of an erased scope that no stored memory matches."""
        return bool(self._database.execute("SELECT 1 FROM left_out WHERE id = ?", [id.bytes]).fetchone())

    def pass_over(self, id: UUID) -> None:
        """Mark a record as not taken, so that the records which belong to it stay out too."""
        self._know(id, self.stored(id))

    def _recognise(self, space: Space) -> None:
        """Find the memories that the space has under other ids, or has erased."""
        erased_scopes = erased_names(space, self._scopes, before=clock.now())
        self.holds_erased = any(not erased.is_in_use_again for erased in erased_scopes.values())
        # The newest first, as of two versions of one text that is the one which a space is likely to have.
        for rows in self._chunks("SELECT * FROM memory WHERE text_print IS NOT NULL ORDER BY id DESC"):
            same = {"space": space, "text_print__in": {UUID(bytes=row[1]) for row in rows}}
            buried = {
                print.bytes: id for print, id in Tombstone.objects.filter(**same).values_list("text_print", "memory")
            }
            versions = defaultdict(list)
            fields = "text_print", "execution", "state", "ruled", "blocks_any_spacing"
            for memory in Memory.objects.filter(**same).only(*fields).order_by("-id"):
                versions[memory.text_print and memory.text_print.bytes].append(memory)
            for its, text_print, execution, scope, created_at in rows:
                id, erasure = UUID(bytes=its), erased_scopes.get(scope)
                free = (memory.id for memory in versions[text_print] if self._can_stand_for(memory, execution))
                if stored := self._known(id) or next(free, None) or buried.get(text_print):
                    self._know(id, stored)
                elif erasure and created_at <= erasure.at.timestamp():
                    self.pass_over(id)
                    self._database.execute("INSERT INTO left_out VALUES (?)", [its])
                self.erased += text_print in buried or (stored is None and not self.is_new(id))
        self.holds_erased |= bool(self.erased)

    def _can_stand_for(self, memory: Memory, execution: bytes) -> bool:
        """Whether a stored memory matches one in the file.

        One that a person revoked or quarantined matches every version of its text, so that no version gets past the
        decision.
        """
        if _digest(memory.execution) != execution:
            return memory.is_blocked and memory.blocks_any_spacing
        return (memory.ruled and not memory.is_active) or not self._is_claimed(memory.id)

    def _known(self, id: UUID) -> UUID | None:
        found = (
            self._knows_any and self._database.execute("SELECT stored FROM known WHERE id = ?", [id.bytes]).fetchone()
        )
        return UUID(bytes=found[0]) if found else None

    def _know(self, id: UUID, stored: UUID) -> None:
        self._knows_any = True
        self._database.execute("REPLACE INTO known VALUES (?, ?)", [id.bytes, stored.bytes])
        self._database.execute("REPLACE INTO claimed VALUES (?)", [stored.bytes])

    def _is_claimed(self, stored: UUID) -> bool:
        return bool(self._database.execute("SELECT 1 FROM claimed WHERE stored = ?", [stored.bytes]).fetchone())

    def _shifted(self, id: UUID) -> UUID:
        """Only the last, random bits change, so ids still rise with time, and a second import gets the same ones."""
        return UUID(int=id.int >> 32 << 32 | (id.int + self._shift) % (1 << 32))

    def _chunks(self, query: str) -> Iterator[list[Any]]:
        rows = self._database.execute(query)
        while chunk := rows.fetchmany(CHUNK):
            yield chunk


def _digest(execution: str | None) -> bytes:
    return hashlib.sha256(execution_of(execution).encode(errors="replace")).digest()[:16]
