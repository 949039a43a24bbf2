"""CSV for people, who open it in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

import regex

# Spreadsheets skip white space before a formula, and Japanese ones take the full-width signs too.
_FORMULA = regex.compile(r"[\t\r\n]|[\s\p{C}]*[-=+@－＝＋＠]")


def lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """The file's lines. A byte order mark tells Excel that it is UTF-8, and no text cell can start a formula."""
    yield "\N{BYTE ORDER MARK}" + _line(header)
    yield from map(_line, rows)


def original(cell: str) -> str:
    """The text that `lines` was given for this cell."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _line(cells: Sequence[object]) -> str:
    line = io.StringIO()
    inert = (f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells)
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(inert)
    return line.getvalue()
