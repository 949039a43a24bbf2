"""CSV and TSV, as spreadsheets and people save them, and text with one memory a line."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Self, TextIO

from memoryhub.importers.readers import Format
from memoryhub.importers.readers.json_rows import numbered_lines
from memoryhub.importers.rows import Row, RowError, is_fence
from memoryhub.importers.runs import Run
from memoryhub.importers.source import HEAD, Source
from memoryhub.importers.tables.column_names import Names
from memoryhub.importers.tables.columns import own_places
from memoryhub.importers.tables.headers import HEADER_WITHIN, Cells, Header, NoTextColumn, find_header, is_title

DELIMITERS = ",;\t|"
MAX_ROW = 4 * 1024 * 1024
MAX_NAME_WORDS = 3

_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_NOT_PROSE = re.compile(r'[\x00-\x08\x0e-\x19]|\A[<{]|\n\{"|\A\[[\s\[]|\A\[\d+[],]')

csv.field_size_limit(MAX_ROW)


def is_table(source: Source) -> bool:
    return source.container == "text" and _layout(source) is not None


def is_tsv(source: Source) -> bool:
    return source.container == "text" and (layout := _layout(source)) is not None and layout[0] == "\t"


def read_table(source: Source, run: Run) -> Iterator[Row | RowError]:
    if (layout := _layout(source)) is None:
        raise no_text_column(source)
    delimiter, header = layout
    header.check()
    header.report_rows_above(_starts(source)[delimiter], run.report)
    with source.open() as file:
        for position, (line, cells) in enumerate(_records(file, delimiter)):
            if position % 100 == 0:
                run.progress(source.share_read(file))
            if position > header.position:
                row = RowError(line, cells) if isinstance(cells, str) else header.row(line, cells, run.report)
                if row:
                    yield row


def no_text_column(source: Source) -> NoTextColumn:
    starts = _starts(source)
    return NoTextColumn(starts[_delimiter_of_cells(source) or ","])


def is_lines(source: Source) -> bool:
    """Whether the file has a sentence on each line: no delimiter cuts them into columns, and the first is no header."""
    if not source.head or source.options.columns or _NOT_PROSE.search(source.head) or _delimiter_of_cells(source):
        return False
    first = source.first_lines[0].strip()
    is_name = first.isascii() and len(first.split()) <= MAX_NAME_WORDS and not first.endswith((".", "!", "?"))
    return not (is_name and source.name.lower().endswith((".csv", ".tsv")))


def read_lines(source: Source, run: Run) -> Iterator[Row | RowError]:
    for found in numbered_lines(source, run):
        if isinstance(found, RowError):
            yield found
            continue
        number, text = found
        if quoted := _QUOTED.fullmatch(text):  # As a spreadsheet saves a cell that has a comma.
            text = quoted[1].replace('""', '"')
        if text and not is_fence(text):
            yield Row(number, {"text": text}, own_places("text"))


def _starts(source: Source) -> dict[str, list[Cells]]:
    """The file's first rows, as each delimiter would cut them."""
    with source.open() as file:
        text = file.read(HEAD)
    starts: dict[str, list[Cells]] = {delimiter: [] for delimiter in DELIMITERS}
    for delimiter, rows in starts.items():
        with suppress(csv.Error):
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            rows.extend(islice(reader, 2 * HEADER_WITHIN))
    return starts


def _layout(source: Source) -> tuple[str, Header] | None:
    starts, names = _starts(source), Names(source.options.columns)

    def merit(layout: tuple[str, Header]) -> tuple[int, ...]:
        """Under a header of one cell, a comma is part of a sentence."""
        delimiter, header = layout
        return *header.merit, -sum(len(row) > len(header.cells) for row in starts[delimiter])

    layouts = [(delimiter, header) for delimiter, start in starts.items() if (header := find_header(start, names))]
    best = max(layouts, key=merit, default=None)
    if best and (delimiter := _delimiter_of_cells(source)) and is_title(starts[delimiter], best[1]):
        return None
    return best


def _delimiter_of_cells(source: Source) -> str | None:
    """The delimiter that cuts most of the first lines into cells.

    In prose, commas vary in number and have a space after them.
    """
    lines = [line for line in _QUOTED.sub("-", source.head).split("\n", HEADER_WITHIN)[:HEADER_WITHIN] if line.strip()]
    cuts = {}
    for delimiter in DELIMITERS:
        counts = [line.count(delimiter) for line in lines if delimiter in line]
        tight = re.compile(r"(?<!\d),(?! )|,(?! |\d{3}\b)|;(?! )" if delimiter in ",;" else ".")
        is_tight = 2 * sum(bool(tight.search(line)) for line in lines if delimiter in line) > len(counts)
        is_steady = len(set(counts)) == 1 and len(counts) == len(lines) > 2 and _are_names(lines[0].split(delimiter))
        if 2 * len(counts) > len(lines) and (is_tight or is_steady):
            cuts[delimiter] = len(counts), -len(set(counts)), sum(counts)
    return max(cuts, key=cuts.__getitem__, default=None)


def _are_names(cells: Cells) -> bool:
    return all(len(cell.split()) <= MAX_NAME_WORDS and not cell.strip().endswith(".") for cell in cells)


def _records(file: TextIO, delimiter: str) -> Iterator[tuple[int, list[str] | str]]:
    """Each record's first line, with its cells or with what is wrong with it."""
    lines = _Lines(file)
    records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line, lines.room = lines.number + 1, MAX_ROW
        try:
            yield line, next(records)
        except StopIteration:
            return
        except csv.Error as error:
            reach = f" It runs to line {lines.number}." if lines.number > line else ""
            yield line, f"has a quotation mark out of place ({error}).{reach}"
        except OverflowError:
            too_long = f"is longer than {MAX_ROW >> 20} MiB"
            if lines.number > line:  # It is within quotation marks, so there is no telling where the next one starts.
                yield line, f"{too_long}, so the rest was not read. Is a quotation mark missing?"
                return
            yield line, too_long


class _Lines:
    """Raises OverflowError at a line for which the record has no `room`, and goes on at the next."""

    def __init__(self, file: TextIO) -> None:
        self._file, self.number, self.room = file, 0, MAX_ROW

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        if not (line := self._file.readline(self.room + 1)):
            raise StopIteration
        self.number, self.room = self.number + 1, self.room - len(line)
        if self.room < 0:
            while line and not line.endswith("\n"):
                line = self._file.readline(MAX_ROW)
            raise OverflowError
        return line


FORMATS = [
    Format("tsv", "TSV", is_tsv, read_table, has_columns=True, order=40),
    Format("csv", "CSV", is_table, read_table, has_columns=True, order=40),
    Format("lines", "One memory a line", is_lines, read_lines, order=50),
]
