"""Which of a file's ids a space has already, and what the others are called there."""

import hashlib
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self
from uuid import UUID

from memoryhub import sql
from memoryhub.errors import Conflict
from memoryhub.exchange.native.lines import Record
from memoryhub.exchange.native.tables import TABLES, Table
from memoryhub.ledger.models import Memory, Tombstone
from memoryhub.spaces.models import Space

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
    """Kept in a nameless temporary file, so that memory does not grow with the records.

    If another space has any id that the file mentions, all are renumbered. So no record can point into that space.
    """

    def __init__(self, slug: str) -> None:
        self.renumbers = False
        self.seen_before = False
        """The space has had something from the file's source."""
        self.holds_erased = False
        """The file has the text of a memory that the space has erased."""
        self._knows_any = False
        self._shift = int.from_bytes(hashlib.sha256(slug.encode()).digest()[:4]) | 1

    def __enter__(self) -> Self:
        self._database = sqlite3.connect("")
        self._database.executescript("""
            CREATE TABLE mentioned (id BLOB PRIMARY KEY, text_print BLOB) WITHOUT ROWID;
            CREATE TABLE known (id BLOB PRIMARY KEY, stored BLOB) WITHOUT ROWID;
        """)
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def note(self, table: Table, records: Sequence[Record]) -> None:
        ids: set[UUID] = set()

        def collect(id: UUID) -> UUID:
            ids.add(id)
            return id

        for record in records:
            with_ids(table, record, collect)
        self._database.executemany("INSERT OR IGNORE INTO mentioned VALUES (?, NULL)", ((id.bytes,) for id in ids))

    def note_text(self, id: UUID, text_print: UUID | None) -> None:
        self._database.execute("REPLACE INTO mentioned VALUES (?, ?)", [id.bytes, text_print and text_print.bytes])

    def match(self, space: Space | None) -> None:
        """Compare what has been noted with the database. A memory is known by its id, or by being the same."""
        shifted_is_taken = False
        space_id = space and space.pk
        for prints in self._mentioned():
            shifted = [self._shifted(id) for id in prints]
            spaces = dict(sql.rows(_SPACES, {"ids": [*prints, *shifted]}))
            self.renumbers |= any(spaces.get(id, space_id) != space_id for id in prints)
            shifted_is_taken |= any(spaces.get(id, space_id) != space_id for id in shifted)
            if space:
                self._recognise(space, prints, {id for id, its in spaces.items() if its == space_id})
        if self.renumbers and shifted_is_taken:
            raise Conflict(
                "Other spaces have both this file's ids and the ones they would get here. Try another space."
            )

    def stored(self, id: UUID) -> UUID:
        return self._known(id) or (self._shifted(id) if self.renumbers else id)

    def is_new(self, id: UUID) -> bool:
        return self._known(id) is None

    def pass_over(self, id: UUID) -> None:
        """A record that is not taken is not new either, so that what belongs to it stays out too."""
        self._know(id, self.stored(id))

    def _recognise(self, space: Space, prints: dict[UUID, UUID | None], own: set[UUID]) -> None:
        same = {"space": space, "text_print__in": set(prints.values()) - {None}}
        erased = dict(Tombstone.objects.filter(**same).values_list("text_print", "memory"))
        by_text = erased | dict(Memory.objects.filter(**same).values_list("text_print", "id"))
        self.holds_erased |= bool(erased)
        self.seen_before |= bool(own)
        for id, text_print in prints.items():
            by_id = next((either for either in (id, self._shifted(id)) if either in own), None)
            if stored := by_id or by_text.get(text_print):
                self._know(id, stored)

    def _known(self, id: UUID) -> UUID | None:
        found = (
            self._knows_any and self._database.execute("SELECT stored FROM known WHERE id = ?", [id.bytes]).fetchone()
        )
        return UUID(bytes=found[0]) if found else None

    def _know(self, id: UUID, stored: UUID) -> None:
        self._knows_any = True
        self._database.execute("REPLACE INTO known VALUES (?, ?)", [id.bytes, stored.bytes])

    def _shifted(self, id: UUID) -> UUID:
        """Only its last, random bits change, so ids still rise with time. A second import gets the same ones."""
        return UUID(int=id.int >> 32 << 32 | (id.int + self._shift) % (1 << 32))

    def _mentioned(self) -> Iterator[dict[UUID, UUID | None]]:
        rows = self._database.execute("SELECT id, text_print FROM mentioned")
        while chunk := rows.fetchmany(CHUNK):
            yield {UUID(bytes=id): text_print and UUID(bytes=text_print) for id, text_print in chunk}
