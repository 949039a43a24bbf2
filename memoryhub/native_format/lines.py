"""A native file's lines: a header, records, and an ending whose checksum covers all before it."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any, Literal, NamedTuple, NotRequired, cast
from uuid import UUID

from django.contrib.postgres.fields import ArrayField
from django.db.models import NOT_PROVIDED, Field, ForeignKey, JSONField
from pydantic import AwareDatetime, FiniteFloat, TypeAdapter, ValidationError, with_config
from pydantic_core import to_json
from typing_extensions import TypedDict

from memoryhub.core.errors import Invalid
from memoryhub.core.inputs import Embedding, Input, ScopeName, field_errors, parse_json
from memoryhub.core.quoting import escape_line_breaks
from memoryhub.importers.runs import printable
from memoryhub.importers.source import Source
from memoryhub.jobs.kinds import Progress
from memoryhub.native_format.contents import json_type
from memoryhub.native_format.tables import TABLES, Table
from memoryhub.spaces.policy import EmbedderSettings, Policy, WebAddress

VERSION = 1
MARK = "memoryhub"
"""The first field of every line, which says what the line is."""
MAX_LINE = 32 << 20
CHUNK = 500
CHUNK_CHARACTERS = 8 << 20

Record = dict[str, Any]

_MARKED = re.compile(rf'^\{{\s*"{MARK}"\s*:\s*"|"{MARK}"\s*:\s*"(?:space|memory)"', re.MULTILINE)
_EVALUATOR = re.compile(rf'\{{\s*"{MARK}"\s*:\s*"evaluator"')
_TYPES: dict[str, Any] = {
    "BooleanField": bool,
    "CharField": str,
    "DateTimeField": AwareDatetime,
    "DecimalField": Decimal,
    "FloatField": FiniteFloat,
    "IntegerField": int,
    "TextField": str,
    "UUIDField": UUID,
    "VectorField": Embedding,
}


class Header(Input):
    version: int
    space: str
    scope: str | None = None
    policy: Policy
    embedder: EmbedderSettings


class Chunk(NamedTuple):
    table: Table
    records: list[Record]


def written(records: Iterable[tuple[str, Record]]) -> Iterator[bytes]:
    """A line for each record, without its null fields, and then the line with the checksum."""
    digest = hashlib.sha256()
    for name, record in records:
        line = _line(name, {field: value for field, value in record.items() if value is not None})
        digest.update(line)
        yield line
    yield _line("end", {"sha256": digest.hexdigest()})


def _line(name: str, record: Record) -> bytes:
    line = to_json({MARK: name} | record) + b"\n"
    return line if line.isascii() else escape_line_breaks(line.decode()).encode()


def is_native(source: Source) -> bool:
    """Also true of a native file that has lost its header or been reformatted.

    Imported as a plain table, its revoked memories would become active.
    """
    return bool(_MARKED.search(source.head))


def read_header(source: Source) -> Header:
    _, name, record, _ = next(_read(source, lambda share: None))
    if name != "space" or not isinstance(record.get("version"), int):
        raise damaged(source, "it does not start with a header")
    if record["version"] > VERSION:
        raise Invalid(
            f"{source.name} is in version {record['version']} of the native format, "
            f"and this memoryhub reads up to version {VERSION}. Upgrade it."
        )
    return cast(Header, _checked(source, 1, TypeAdapter(Header), record))


def read_chunks(source: Source, progress: Progress) -> Iterator[Chunk]:
    """The checked records, a few of one table at a time. The checksum is checked only after the last."""
    lines = _read(source, progress)
    next(lines)
    chunk, characters = None, 0
    for number, name, record, size in lines:
        if name not in TABLES:
            raise damaged(source, f"line {number:,} is of the unknown kind {name[:40]!r}", or_newer=True)
        if chunk and (chunk.table.name != name or len(chunk.records) >= CHUNK or characters >= CHUNK_CHARACTERS):
            yield chunk
            chunk, characters = None, 0
        chunk, characters = chunk or Chunk(TABLES[name], []), characters + size
        chunk.records.append(_absent(name) | _checked(source, number, _shape(name), record))
    if chunk:
        yield chunk


def evaluator_addresses(source: Source) -> list[str]:
    """The evaluators' URLs.

    They are near the end of the file, and a dry run must show them without checking all that comes first.
    """
    addresses = set()
    with source.open() as file:
        for line in filter(_EVALUATOR.match, iter(lambda: file.readline(MAX_LINE), "")):
            with suppress(ValueError, RecursionError):
                addresses.add(TypeAdapter(WebAddress).validate_python(parse_json(line).get("url")))
    return sorted(addresses)


def damaged(source: Source, cause: str, *, or_newer: bool = False) -> Invalid:
    state = "is damaged or is from a newer memoryhub" if or_newer else "is damaged"
    return Invalid(printable(f"{source.name} {state}: {cause}. Nothing was imported."))


def _read(source: Source, progress: Progress) -> Iterator[tuple[int, str, Record, int]]:
    digest, number, ended = hashlib.sha256(), 0, False
    with source.open() as file:
        while line := file.readline(MAX_LINE):
            number += 1
            if not line.strip():
                continue
            if ended:
                raise damaged(source, f"line {number:,} comes after its ending")
            try:
                record = parse_json(line)
                name = str(record.pop(MARK))
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                is_cut = not line.endswith("\n") and len(line) < MAX_LINE
                cause = f"it is cut off in line {number:,}" if is_cut else f"line {number:,} is not a record"
                raise damaged(source, cause) from None
            if ended := name == "end":
                if record.get("sha256") != digest.hexdigest() or number == 1:
                    raise damaged(source, "its checksum does not match, so a line has been changed, added or lost")
                continue
            digest.update(line.encode(errors="replace"))
            if number % CHUNK == 0:
                progress(source.share_read(file))
            yield number, name, record, len(line)
    if not ended:
        raise damaged(source, f"it is cut off after line {number:,}")


def _checked(source: Source, number: int, shape: TypeAdapter[Any], record: Record) -> Any:
    try:
        return shape.validate_python(record)
    except ValidationError as error:
        field, cause = next(field_errors(error.errors()))
        unknown = error.errors()[0]["type"] == "extra_forbidden"
        if error.errors()[0]["type"] == "string_pattern_mismatch":
            cause = "has a form that is not allowed"
        raise damaged(source, f"in line {number:,}, {field[:80]} {cause}", or_newer=unknown) from None


@cache
def _absent(name: str) -> Record:
    """The value of a field that a line lacks, where the model's default would be wrong."""
    fields = TABLES[name].fields.items()
    return {
        field: None if c.null else c.db_default for field, c in fields if c.null or c.db_default is not NOT_PROVIDED
    }


@cache
def _shape(name: str) -> TypeAdapter[Any]:
    """A field that an older file lacks is left to its model's default. An id has to be there."""
    fields: dict[str, Any] = {}
    for field, column in TABLES[name].fields.items():
        given = ScopeName if field == "scope" else _type(name, column)
        optional = field in _absent(name) or (column.has_default() and field != "id")
        fields[field] = NotRequired[given] if optional else given
    return TypeAdapter(with_config(extra="forbid")(cast(Any, TypedDict)(name, fields)))


def _type(table: str, column: "Field[Any, Any]") -> Any:
    given: Any
    if isinstance(column, ForeignKey):
        given = UUID
    elif isinstance(column, ArrayField):
        given = cast(Any, list)[_type(table, column.base_field)]
    elif isinstance(column, JSONField):
        given = json_type(table, column.name)
    elif column.choices:
        given = cast(Any, Literal)[tuple(value for value, _ in column.choices)]
    else:
        given = _TYPES[re.sub("^(Positive)?(Small|Big)?", "", column.get_internal_type())]
    return given | None if column.null else given
