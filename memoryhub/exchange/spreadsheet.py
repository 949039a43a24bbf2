"""CSV for people, who open it in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

# Spreadsheets skip white space before a formula, and Japanese ones take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """The mark at the start tells Excel that this is UTF-8. No text cell starts a formula."""
    yield "\N{BYTE ORDER MARK}" + _line(header)
    yield from map(_line, rows)


def _line(cells: Sequence[object]) -> str:
    line = io.StringIO()
    inert = (f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells)
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(inert)
    return line.getvalue()
