"""Importing a file: good rows are kept, bad ones are reported by line, and a second import changes nothing."""

import codecs
import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from uuid import UUID

from django.db import transaction
from uuid_utils.compat import uuid7

from memoryhub.accounts.actors import IMPORTER
from memoryhub.errors import Invalid
from memoryhub.exchange import columns, dates, decoding, json_rows, table_rows
from memoryhub.exchange.rows import Reader, Row, RowError
from memoryhub.intake.actions import admit
from memoryhub.intake.drafts import Draft, draft_all
from memoryhub.intake.writes import Write
from memoryhub.jobs.actions import request_upkeep
from memoryhub.jobs.models import JobKind
from memoryhub.jobs.runner import Progress, unwatched
from memoryhub.ledger.models import Batch
from memoryhub.spaces.actions import create_space
from memoryhub.spaces.models import Space

CHUNK = 500
MAX_ERRORS = 10_000

READERS: dict[str, Reader] = {
    "jsonl": json_rows.read_jsonl,
    "json": json_rows.read_json,
    "csv": table_rows.read_table,
    "tsv": table_rows.read_table,
}


@dataclass
class Report:
    format: str
    encoding: str
    read: int = 0
    created: int = 0
    duplicates: int = 0
    failed: int = 0
    errors: list[RowError] = field(default_factory=list)
    batch_id: UUID | None = None

    def refuse(self, error: RowError) -> None:
        self.failed += 1
        if len(self.errors) < MAX_ERRORS:
            self.errors.append(RowError(error.line, error.message.encode(errors="replace").decode()))


class Source:
    """A file, with its encoding, format and order of day and month settled. It can be read many times."""

    def __init__(
        self,
        path: Path,
        *,
        format: str | None = None,
        encoding: str | None = None,
        day_first: bool | None = None,
    ) -> None:
        if not path.is_file():
            raise Invalid(f"{path} is not a file." if path.exists() else f"There is no file {path}.")
        self.path = path
        try:
            self.encoding = codecs.lookup(encoding).name if encoding else decoding.detect_encoding(path)
            self.format = format or self._detect_format()
        except LookupError:
            raise Invalid(f"{encoding} is not an encoding of text.") from None
        except OSError as error:
            raise Invalid(f"{path} cannot be read ({error.strerror}).") from None
        self.day_first = dates.day_comes_first(self._dates()) if day_first is None else day_first

    def writes(self, progress: Progress) -> Iterator[tuple[int, Write] | RowError]:
        occurrences: Counter[bytes] = Counter()
        for row in self._rows(progress):
            if isinstance(row, RowError):
                yield row
                continue
            try:
                if any(
                    isinstance(value, str) and decoding.has_unreadable_bytes(value) for value in row.fields.values()
                ):
                    raise Invalid(f"has bytes that are not {self.encoding}")
                write = columns.to_write(row.fields, self.day_first)
            except Invalid as refusal:
                yield RowError(row.line, str(refusal))
                continue
            # Of what the row means, not of its bytes, so that the same table saved another way is known too.
            meaning = json.dumps(write.model_dump(mode="json", exclude_defaults=True), sort_keys=True)
            digest = hashlib.sha256(meaning.encode()).digest()[:16]
            occurrences[digest] += 1
            write.idempotency_key = write.idempotency_key or f"import:{digest.hex()}:{occurrences[digest]}"
            yield row.line, write

    def _rows(self, progress: Progress = unwatched) -> Iterator[Row | RowError]:
        size = max(self.path.stat().st_size, 1)
        with decoding.open_text(self.path, self.encoding) as file:
            for number, row in enumerate(READERS[self.format](file)):
                if number % CHUNK == 0:
                    progress(file.buffer.tell() / size)
                yield row

    def _dates(self) -> Iterator[object]:
        for row in self._rows():
            if isinstance(row, Row):
                filled_by = columns.mapping(tuple(row.fields))
                yield from (row.fields[filled_by[name]] for name in columns.DATES & filled_by.keys())

    def _detect_format(self) -> str:
        with decoding.open_text(self.path, self.encoding) as file:
            lines = [line.strip() for line in file.read(256 * 1024).split("\n") if line.strip()]
            if not lines:
                raise Invalid(f"{self.path.name} is empty.")
            if lines[0].startswith("[") and (lines[0][1:].lstrip() + "".join(lines[1:2]))[:1] in "{]":
                return "json"
            if lines[0].startswith("{"):
                return "jsonl"
            file.seek(0)
            try:
                return "tsv" if table_rows.find_header(file).delimiter == "\t" else "csv"
            except Invalid:
                if any(line.startswith('{"') for line in lines):
                    return "jsonl"  # Its first line is damaged.
                raise


def import_file(source: Source, slug: str, *, dry_run: bool = False, progress: Progress = unwatched) -> Report:
    """Creates the space if need be. The whole import is one batch, so it can be undone."""
    report, batch_id = Report(source.format, source.encoding), uuid7()
    rehearsed: set[UUID] = set()
    writes = source.writes(progress)
    while chunk := list(islice(writes, CHUNK)):
        # A dry run does the real work and rolls each chunk back, so it never holds a lock for long.
        with transaction.atomic():
            space = Space.objects.filter(slug=slug).first() or create_space(slug)
            drafts = _drafts(space, chunk, report)
            written = admit(space, drafts, actor=IMPORTER, verb="import", reason=source.path.name, batch_id=batch_id)
            for draft, result in zip(drafts, written, strict=True):
                prints = {draft.text_print, draft.value_print or draft.text_print}
                if result.is_new and rehearsed.isdisjoint(prints):
                    report.created += 1
                else:
                    report.duplicates += 1
                if dry_run and result.is_new:
                    rehearsed |= prints
            transaction.set_rollback(dry_run)
    report.errors.sort(key=lambda error: error.line)
    if batch := Batch.objects.filter(pk=batch_id).first():
        report.batch_id = batch.id
        request_upkeep(batch.space, JobKind.SCAN)
    return report


def _drafts(space: Space, chunk: list[tuple[int, Write] | RowError], report: Report) -> list[Draft]:
    report.read += len(chunk)
    for error in chunk:
        if isinstance(error, RowError):
            report.refuse(error)
    good = [item for item in chunk if not isinstance(item, RowError)]
    drafts = []
    for (line, _), draft in zip(good, draft_all(space, [write for _, write in good], IMPORTER), strict=True):
        if isinstance(draft, Invalid):
            report.refuse(RowError(line, str(draft)))
        else:
            drafts.append(draft)
    return drafts
