"""From a reader's rows to writes. It touches no memory, so a file can be parsed more than once."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from memoryhub.core.errors import Invalid
from memoryhub.importers import decoding
from memoryhub.importers.readers import Reader
from memoryhub.importers.rows import Row, RowError
from memoryhub.importers.runs import Report, Run, printable
from memoryhub.importers.source import Source
from memoryhub.importers.tables import cells, columns, dates
from memoryhub.importers.tables.column_names import Names
from memoryhub.importers.tables.column_survey import survey
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import LocalEmbedder
from memoryhub.writes.inputs import Write

MAX_COLUMNS = 200
KEY_PREFIX = "import:"
"""The start of the idempotency keys that are made from a row's content."""


@dataclass(frozen=True)
class Parsed:
    number: int
    """Its place among the file's rows."""
    row: Row
    write: Write
    names_owner: bool


@dataclass(frozen=True)
class Failed:
    error: RowError
    owner: str | None = None
    """The row's owner, or None if it cannot be read."""


class Parser:
    def __init__(self, read: Reader, source: Source, run: Run, *, has_columns: bool) -> None:
        self._read, self._source, self._slug = read, source, run.slug
        self._columns = columns.Columns(Names(source.options.columns))
        if has_columns:
            space = Space.objects.filter(slug=run.slug).first()
            embedder = space.embedder if space else LocalEmbedder()
            self._columns = survey(read(source, Run(run.slug)), self._columns.names, embedder, run.report)

    def rows(self, run: Run) -> Iterator[Parsed | Failed]:
        with closing(Occurrences()) as occurrences:
            for number, row in enumerate(self._read(self._source, run)):
                item = Failed(row) if isinstance(row, RowError) else self._parse(number, row, run.report)
                if isinstance(item, Parsed) and not item.write.idempotency_key:
                    digest = meaning_of(item.write)
                    item.write.idempotency_key = f"{KEY_PREFIX}{digest.hex()}:{occurrences.add(digest)}"
                yield item

    def _parse(self, number: int, row: Row, report: Report) -> Parsed | Failed:
        row = columns.with_nested_owner(row, self._columns.names)
        places = self._columns.places(row)
        try:
            if decoding.has_unreadable_bytes(row.fields):
                raise Invalid(f"has bytes that are not {self._source.encoding or 'text'}")
            _note_columns(row, places, report)
            write = columns.to_write(row, places, lambda: self._day_first)
        except Invalid as refusal:
            return Failed(row.error(str(refusal)), columns.owner_of(row, places) or None)
        names_owner = bool(write.scope)
        write.scope = write.scope or self._source.options.scope
        return Parsed(number, row, write, names_owner)

    @cached_property
    def _day_first(self) -> bool | None:
        """Whether the file's dates put the day first.

        That takes a pass over the file, so only an ambiguous date asks.
        """
        if self._source.options.day_first is not None:
            return self._source.options.day_first
        rows = (row for row in self._read(self._source, Run(self._slug)) if isinstance(row, Row))
        return dates.day_comes_first(
            row.fields[column]
            for row in rows
            for field, column in self._columns.places(row).items()
            if field in cells.DATES
        )


def meaning_of(write: Write) -> bytes:
    """A digest of what a row says, not of its bytes, so that the same table saved another way is known too."""
    meaning = json.dumps(write.model_dump(mode="json", exclude_defaults=True), sort_keys=True)
    return hashlib.sha256(meaning.encode()).digest()[:16]


def _note_columns(row: Row, places: columns.ColumnMapping, report: Report) -> None:
    noted, fields = report.columns, {column: field for field, column in places.items()}
    for column in islice(columns.filled(row), MAX_COLUMNS):
        name = column if column in noted else printable(column[:200])
        if name in noted or len(noted) < MAX_COLUMNS:
            noted[name] = fields.get(column) or noted.get(name, "metadata")


class Occurrences:
    """A number for each digest, in a nameless temporary file, so that memory does not grow with the rows."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE seen (digest BLOB PRIMARY KEY, times INTEGER) WITHOUT ROWID")

    def close(self) -> None:
        self._database.close()

    def add(self, digest: bytes) -> int:
        """Count the digest once more, and return how often it has been counted."""
        self.set(digest, times := (self.get(digest) or 0) + 1)
        return times

    def get(self, digest: bytes) -> int | None:
        found = self._database.execute("SELECT times FROM seen WHERE digest = ?", [digest]).fetchone()
        return int(found[0]) if found else None

    def set(self, digest: bytes, number: int) -> None:
        self._database.execute("REPLACE INTO seen VALUES (?, ?)", [digest, number])
