"""A look at a table's first rows, which settles what the names of its columns leave open.

A name only suggests a field. A column called `time` may hold "morning", and one called `note` may stand beside the
real text. Such a column goes into the metadata of every row, so that rows neither fail nor are read in two ways.
"""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import combinations

from memoryhub.core.errors import Invalid
from memoryhub.importers.rows import Row, RowError
from memoryhub.importers.runs import Report
from memoryhub.importers.tables import cells
from memoryhub.importers.tables.column_names import FIELD_TITLES, Names, bare
from memoryhub.importers.tables.columns import Columns, filled, value_of, with_nested_owner
from memoryhub.index import embedders
from memoryhub.spaces.policy import EmbedderSettings
from memoryhub.writes.inputs import Write

SURVEYED_ROWS = 1000
MAX_COMPARED = 20
MAX_OWNER_WORDS = 8

_SHARE_UNFIT = {"kind": 0.1}
"""Many tables have kinds of their own, of which "note" or "fact" may be one. For other fields the share is a half."""


def survey(rows: Iterable[Row | RowError], names: Names, embedder: EmbedderSettings, report: Report) -> Columns:
    """Raises Invalid if a person chose a column that the file does not have."""
    tally, missing = _Tally(names, embedder), {bare(column): column for column in names.chosen}
    with suppress(Invalid):  # The import itself comes to the damage, and keeps what lies before it.
        for row in rows:
            if isinstance(row, Row):
                row = with_nested_owner(row, names)
                missing = {name: missing[name] for name in missing.keys() - map(bare, row.fields)}
                if tally.rows < SURVEYED_ROWS:
                    tally.add(row)
                elif not missing:
                    break
    if absent := [column for column in missing.values() if tally.rows and names.field_of(column)]:
        raise Invalid(f"The file has no column named “{min(absent)}”.")
    return _settle(tally, names, report)


def _settle(tally: "_Tally", names: Names, report: Report) -> Columns:
    columns = Columns(names, tally.unfit())
    for column in sorted(columns.unfit):
        title = FIELD_TITLES[names.field_of(column) or ""].lower()
        report.note(f"The column “{column}” went into the metadata, since its values do not fit the field “{title}”.")
    for better, worse in sorted(tally.rivals, key=lambda pair: -names.precedence(pair[0])):
        if not {better, worse} & columns.unfit:
            columns.displaced[worse] = bare(better)
    for column in tally.filled:
        name = names.field_of(column)
        chosen = (other for other in names.chosen if names.field_of(other) == name)
        if not names.is_chosen(column) and (choice := next(chosen, None)):
            columns.displaced[column] = bare(choice)
        elif name == "scope" and column in columns.displaced:
            report.note(f"The column “{column}” could name the owners too, and went into the metadata.")
    return columns


class _Tally:
    """Counts how well the values fit, for each column whose name suggests a field."""

    def __init__(self, names: Names, embedder: EmbedderSettings) -> None:
        self._names, self._embedder = names, embedder
        self.rows = 0
        self.filled: Counter[str] = Counter()
        self.rivals: set[tuple[str, str]] = set()
        """Two columns for one field that say different things, the better first. Dates may stand in for each other."""
        self._misfits: Counter[str] = Counter()

    def add(self, row: Row) -> None:
        self.rows += 1
        values, by_field = filled(row), dict[str, list[str]]()
        for column in sorted(filter(self._names.field_of, row.fields), key=self._names.precedence):
            name = self._names.field_of(column) or ""
            if column in values and not cells.says_nothing(name, values[column]):
                self.filled[column] += 1
                self._misfits[column] += not (self._names.is_chosen(column) or self._fits(row, name, column))
            if column in values or name == "text":  # A remark beside a blank text is not the text.
                by_field.setdefault(name, []).append(column)
        for name in by_field.keys() - cells.DATES:
            pairs = combinations(by_field[name][:MAX_COMPARED], 2)
            self.rivals.update(pair for pair in pairs if values.get(pair[0]) != values.get(pair[1]))

    def unfit(self) -> set[str]:
        """The columns whose values mostly do not fit their field. A single stray value only makes a bad row."""
        unfit = {
            column
            for column, misfits in self._misfits.items()
            if misfits > _SHARE_UNFIT.get(self._names.field_of(column) or "", 0.5) * self.filled[column]
            and (misfits > 1 or self.rows == 1)
        }
        texts = {column for column in self.filled if self._names.field_of(column) == "text"}
        self.rivals = {pair for pair in self.rivals if pair[0] in self.filled}
        return unfit - texts if texts <= unfit else unfit

    def _fits(self, row: Row, name: str, column: str) -> bool:
        given = row.fields[column]
        if name == "scope":  # An owner that cannot be read fails its row, which must not go to everyone instead.
            is_sentence = isinstance(given, str) and len(given.split()) > MAX_OWNER_WORDS
            return not (is_sentence or str(given).lower() in {"true", "false"})
        if name == "text":
            return isinstance(given, str) and not re.fullmatch(r"[\d\s.,]+", given)
        try:
            write = Write.model_validate({"text": "-", "key": "-", name: value_of(row, name, column, lambda: False)})
            if write.embedding:
                embedders.accept(self._embedder, write.embedding, field=name)
        except (ValueError, Invalid):
            return False
        return True
