"""CSV and TSV, as spreadsheets and people save them."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, TextIO

from memoryhub.errors import Invalid
from memoryhub.exchange.columns import COLUMNS, field_of
from memoryhub.exchange.rows import Row, RowError, is_fence

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50
MAX_CELL = 4 * 1024 * 1024

csv.field_size_limit(MAX_CELL)


class Header(NamedTuple):
    delimiter: str
    position: int
    names: list[str]


def find_header(file: TextIO) -> Header:
    """The early row, under whichever delimiter, that has the most known column names and a text among them."""
    start = file.read(256 * 1024)
    file.seek(0)
    found: list[tuple[int, Header]] = []
    for delimiter in DELIMITERS:
        with suppress(csv.Error):
            rows = csv.reader(io.StringIO(start), delimiter=delimiter, skipinitialspace=True)
            for position, cells in enumerate(islice(rows, HEADER_WITHIN)):
                if "text" in (fields := {field_of(cell) for cell in cells} - {None}):
                    found.append((len(fields), Header(delimiter, position, [cell.strip() for cell in cells])))
    if not found:
        raise Invalid(f"No header row names a column for the text. Call it one of: {', '.join(COLUMNS['text'])}.")
    return max(found, key=lambda pair: (pair[0], len(pair[1].names), -pair[1].position))[1]


def read_table(file: TextIO) -> Iterator[Row | RowError]:
    header = find_header(file)
    names = [name or f"column {number}" for number, name in enumerate(header.names, 1)]
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise Invalid(f"Two columns are named {twice[0]!r}.")
    rows = csv.reader(file, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    position = -1
    while True:
        line, position = rows.line_num + 1, position + 1
        try:
            cells = next(rows)
        except StopIteration:
            return
        except csv.Error as error:
            if position > header.position:
                reach = f" It runs to line {rows.line_num}." if rows.line_num > line else ""
                yield RowError(line, f"has a quotation mark out of place, or a cell that is too long ({error}).{reach}")
            continue
        filled = [cell.strip("\ufeff\x1a \t\u00a0") for cell in cells]
        if position <= header.position or not any(filled) or filled == header.names or is_fence("".join(filled)):
            continue
        if any(filled[len(names) :]):
            yield RowError(
                line, f"has {len(cells)} cells, and the header has {len(names)}. Is a quotation mark missing?"
            )
        else:
            yield Row(line, {name: cell for name, cell in zip(names, cells, strict=False) if cell.strip()})
