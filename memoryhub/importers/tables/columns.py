"""From a row to a write: which column fills which field. Columns with no place go into `metadata`."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from memoryhub.core.errors import Invalid
from memoryhub.core.inputs import refusing_invalid, storable
from memoryhub.importers.rows import Row
from memoryhub.importers.tables import cells
from memoryhub.importers.tables.column_names import COLUMNS, ENVELOPES, Names, bare
from memoryhub.importers.tables.dates import DayFirst
from memoryhub.ledger.states import Kind
from memoryhub.writes.inputs import Write

ColumnMapping = Mapping[str, str]
"""For each field, the column that fills it."""


@dataclass
class Columns:
    """What a file's columns are taken for. `column_survey` fills in what their names alone do not show."""

    names: Names
    unfit: set[str] = field(default_factory=set)
    """The columns whose names suggest a field, but whose values do not fit it."""
    displaced: dict[str, str] = field(default_factory=dict)
    """For a column that must not stand in where a better one is blank, the bare name of that one."""

    def places(self, row: Row) -> ColumnMapping:
        values = filled(row)
        if row.places is not None:
            return {name: column for name, column in row.places.items() if column in values}
        places: dict[str, str] = {}
        for column in sorted(filter(self.names.field_of, values), key=self.names.precedence):
            if (name := self.names.field_of(column)) and column not in self.unfit and not self._yields(column, row):
                places.setdefault(name, column)
        if "value" in places and "key" not in places and not self.names.is_chosen(places["value"]):
            del places["value"]
        return places

    def _yields(self, column: str, row: Row) -> bool:
        """Whether the column gives way to a better one. In a workbook, that must be on the same sheet."""
        better = self.displaced.get(column)
        return better is not None and (row.part is None or better in map(bare, row.fields))


def filled(row: Row) -> dict[str, Any]:
    """What another system stored is exact, so there a blank is a value."""
    if row.places is None:
        return {name: value for name, value in row.fields.items() if not cells.is_blank(value)}
    return {name: value for name, value in row.fields.items() if value is not None}


def own_places(*fields: str) -> dict[str, str]:
    """The `places` of a row whose reader has named these fields itself."""
    return {name: name for name in fields}


def with_nested_owner(row: Row, names: Names) -> Row:
    """A table's row with no column for an owner may have one in its metadata. That becomes `metadata.user_id`."""
    if row.places is not None or any(bare(column) == "scope" for column in row.fields):
        return row
    nested: dict[str, Any] = {}
    for column, value in row.fields.items():
        if bare(column) in ENVELOPES:
            with suppress(ValueError, RecursionError):
                value = json.loads(value) if isinstance(value, str) else value
            if isinstance(value, dict):
                nested |= {f"{column}.{name}": part for name, part in value.items()}
    if not nested or any(names.field_of(column) == "scope" for column in filled(row)):
        return row
    owners = {name: part for name, part in nested.items() if names.field_of(name) == "scope"}
    return replace(row, fields=row.fields | owners)


def owner_of(row: Row, places: ColumnMapping) -> str | None:
    """A row's owner, even if the row is bad.

    It is empty if the row names none, and None if the name cannot be a scope.
    """
    if "scope" not in places:
        return ""
    try:
        return Write(text="-", scope=storable(value_of(row, "scope", places["scope"], lambda: None))).scope
    except ValueError:
        return None


def value_of(row: Row, name: str, column: str, day_first: DayFirst) -> Any:
    value = row.fields[column]
    return cells.convert(name, cells.from_table(name, value) if row.places is None else value, day_first)


def to_write(row: Row, places: ColumnMapping, day_first: DayFirst) -> Write:
    if "text" not in places:
        raise Invalid(_no_text(row))
    fields: dict[str, Any] = {}
    for name, column in places.items():
        if not cells.says_nothing(name, row.fields[column]):
            try:
                fields[name] = value_of(row, name, column, day_first)
            except ValueError as error:
                raise Invalid(str(error), field=column) from None
    if "execution" in fields:
        fields.setdefault("kind", Kind.EXPERIENCE)
    others = {column: value for column, value in filled(row).items() if column not in places.values()}
    if others and isinstance(metadata := fields.get("metadata", {}), dict):
        clashing = {f"column {column}": others[column] for column in others if column in metadata}
        fields["metadata"] = others | metadata | clashing
    with refusing_invalid(lambda name: places.get(name, name)):
        return Write.model_validate(fields)


def _no_text(row: Row) -> str:
    if row.places:
        return f"has no text (as {row.places['text']})"
    if len(filled(row)) < len(row.fields):
        return "has no text"
    return f"has no text (as {', '.join(COLUMNS['text'][:4])} or the like)"
