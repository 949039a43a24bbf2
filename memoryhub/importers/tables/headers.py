"""Finding the header of a table, which may stand under a title, and reading the rows below it by its names."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from memoryhub.core.errors import Invalid
from memoryhub.exporters import csv_file
from memoryhub.importers.rows import Row, RowError, is_fence
from memoryhub.importers.runs import Report, printable
from memoryhub.importers.tables.column_names import Names, bare

HEADER_WITHIN = 50
MAX_NAMED = 12
SAY_WHICH_COLUMN = "Say which column holds the text"

Cells = list[str]

_PADDING = "\ufeff\x1a \t\u00a0\u3000"
_TOTAL = re.compile(r"(?:(?:grand |sub)?totals?|sum|summe|gesamt|[合小総]計):?(?:\n[-+\d., %]+)+", re.IGNORECASE)


class NoTextColumn(Invalid):
    """`columns` are the cells of the row that is most likely the header, for a person to choose from."""

    def __init__(self, start: Sequence[Cells]) -> None:
        widths = [_width(row) for row in start]
        usual = max(Counter(filter(None, widths)).items(), key=lambda item: item[::-1], default=(0, 0))[0]
        header = next((row for row, width in zip(start, widths, strict=True) if width >= usual), [])
        self.columns = [printable(cell[:200]) for cell in _unpadded(header) if cell]
        named = ", ".join(f"“{column[:40]}”" for column in self.columns[:MAX_NAMED])
        super().__init__(
            "No header row names a column for the text, such as “text”, “memory” or “note”. "
            + (f"The table starts with {named}. " if named else "")
            + f"{SAY_WHICH_COLUMN}, or give the file such a header."
        )


class Header(NamedTuple):
    known: int
    position: int
    cells: Cells
    names: list[str]

    @property
    def merit(self) -> tuple[int, int, int]:
        return self.known, sum(map(bool, self.cells)), -self.position

    def check(self) -> None:
        if twice := [name for name, times in Counter(self.names).items() if times > 1]:
            raise Invalid(f"Two columns are named “{twice[0]}”.")

    def report_rows_above(self, start: Sequence[Cells], report: Report, part: str | None = None) -> None:
        above = ["".join(_unpadded(row)) for row in start[: self.position]]
        if count := sum(bool(row) and not is_fence(row) and not row.startswith("sep=") for row in above):
            rows = "The row above it was" if count == 1 else f"The {count} rows above it were"
            report.note(f"The header{f' of {part}' if part else ''} is row {self.position + 1}. {rows} left out.")

    def widened(self, cells: Cells) -> "Header":
        """In a workbook, a cell beyond the header is no sign of a broken row."""
        more = [f"column {number + 1}" for number in range(len(self.names), len(cells))]
        return self._replace(names=self.names + more) if more else self

    def row(self, line: int, cells: Cells, report: Report, part: str | None = None) -> Row | RowError | None:
        """None for a row that is empty, repeats the header, sums a column, or was exported as not active."""
        filled = _unpadded(cells)
        if not any(filled) or is_fence("".join(filled)):
            return None
        if filled == self.cells:
            report.note("Rows that repeat the header were left out.")
            return None
        if _TOTAL.fullmatch("\n".join(filter(None, filled))):
            report.note(f"Line {line}{f' of {part}' if part else ''} is a total, and was left out.")
            return None
        if any(filled[len(self.names) :]):
            problem = f"has {len(cells)} cells, and the header has {len(self.names)}. Is a quotation mark missing?"
            return RowError.at(part, line, problem)
        named = dict.fromkeys(self.names, "") | dict(zip(self.names, cells, strict=False))
        return Row(line, fields, part=part) if (fields := csv_file.read_back(named, report)) else None


def find_header(start: Sequence[Cells], names: Names) -> Header | None:
    """Among a table's first rows, find the one with the most known column names. One of them must name the text."""
    rows, found = [_unpadded(row) for row in start], []
    for position, cells in enumerate(rows[:HEADER_WITHIN]):
        fields = {names.field_of(cell) for cell in cells} - {None}
        if "text" in fields and not _is_data(rows, position, names):
            named = [cell or f"column {number}" for number, cell in enumerate(cells, 1)]
            found.append(Header(len(fields), position, cells, named))
    return max(found, key=lambda header: header.merit, default=None)


def is_title(start: Sequence[Cells], header: Header) -> bool:
    """Whether it is a lone word, such as "Note", over rows of several cells."""
    below = list(filter(None, map(_width, start[header.position + 1 :])))
    return _width(header.cells) == 1 and 2 * sum(width > 1 for width in below) > len(below) > 1


def _is_data(rows: Sequence[Cells], position: int, names: Names) -> bool:
    """Whether a row that has a cell such as "note" is only one of the rows of a table that began above it."""
    cells, width = rows[position], _width(rows[position])
    above = [row for row in rows[:position] if _width(row) >= width and not _is_aside(row)]
    if not above:
        return False
    column = next(number for number, cell in enumerate(cells) if names.field_of(cell) == "text")
    if names.is_chosen(cells[column]):
        return False
    if width == 1:
        return bare(cells[column]) != "text" and any(rows[position - 1])
    if any(cell[0].isdecimal() or len(cell.split()) > 4 for cell in cells if cell and not names.field_of(cell)):
        return True
    # A true header has the longest cells under its name for the text, and a column of types has short ones.
    lengths: Counter[int] = Counter()
    for row in [*above, *rows[position:]]:
        lengths.update({number: len(cell) for number, cell in enumerate(row)})
    named = {number for number, cell in enumerate(cells) if names.field_of(cell)}
    return any(length > lengths[column] for number, length in lengths.items() if number not in named)


def _is_aside(cells: Cells) -> bool:
    return is_fence(text := "".join(cells)) or (text.startswith("#") and len(cells[0]) > 1)


def _unpadded(cells: Cells) -> Cells:
    return [cell.strip(_PADDING).strip() for cell in cells]


def _width(cells: Cells) -> int:
    return sum(map(bool, _unpadded(cells)))
