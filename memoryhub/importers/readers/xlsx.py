"""xlsx: every visible sheet that has a header, with its cells as a CSV file would hold them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime, time
from itertools import chain, islice
from typing import IO, Any, Self
from zipfile import ZipFile

from memoryhub.core.errors import Invalid
from memoryhub.importers import zip_files
from memoryhub.importers.readers import Format
from memoryhub.importers.rows import Row, RowError
from memoryhub.importers.runs import Run
from memoryhub.importers.source import Source
from memoryhub.importers.tables.column_names import Names
from memoryhub.importers.tables.headers import HEADER_WITHIN, Cells, NoTextColumn, find_header, is_title

MAX_ROWS = 1 << 20  # Excel's own. The rows before a cell far beyond it would each be yielded, empty.
MAX_UNSTREAMED = 128 << 20
MAX_COLUMNS = 1000
MAX_HELD, MAX_HELD_TAGS = 16 << 20, 300_000
MAX_MERGES = 1_000_000
MAX_RATIO = 100  # Rows and cells are numbered, so even a dull sheet stays under 50.

_RELEASE = re.compile(rb"</(?:\w+:)?(?:row|si)>|<(?:\w+:)?row [^<>]*/>|<(?:\w+:)?mergeCell ")
_MERGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']""")

# openpyxl has no error of its own for a damaged workbook. XML parsers raise kinds of SyntaxError.
_DAMAGE = (*zip_files.DAMAGE, SyntaxError, LookupError, TypeError, AttributeError, OverflowError)


def is_workbook(source: Source) -> bool:
    if source.container != "zip":
        return False
    with zip_files.opened(source) as archive:
        return "xl/workbook.xml" in archive.namelist()


def read_workbook(source: Source, run: Run) -> Iterator[Row | RowError]:
    with zip_files.opened(source) as archive:
        held = (
            member for member in archive.infolist() if not member.filename.startswith(("xl/worksheets/", "xl/media/"))
        )
        if sum(member.file_size for member in held) > MAX_UNSTREAMED:
            raise Invalid(f"The strings of {source.name} unpack to more than {MAX_UNSTREAMED >> 20} MiB. Use CSV.")
        if any(member.file_size > max(MAX_HELD, MAX_RATIO * member.compress_size) for member in archive.infolist()):
            raise Invalid(f"A part of {source.name} unpacks to over {MAX_RATIO} times its size. Use CSV.")
        try:
            yield from _read_sheets(archive, source, run)
        except _DAMAGE:
            raise Invalid(f"{source.name} is a damaged workbook. Save it again, or as CSV.") from None


class _Part:
    """A file inside the workbook, limited in how much openpyxl may read of it between two rows or shared strings."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size, self._tags = file, 0, 0
        self.close = file.close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def read(self, size: int = MAX_HELD + 1) -> bytes:
        block = self._file.read(size)
        self._size, self._tags = self._size + len(block), self._tags + block.count(b"<")
        if self._size > MAX_HELD or self._tags > MAX_HELD_TAGS:
            raise Invalid(
                f"A row or a part of the workbook has over {MAX_HELD >> 20} MiB or {MAX_HELD_TAGS:,} tags. Use CSV."
            )
        if _RELEASE.search(block):
            self._size = self._tags = 0
        return block


def _workbook(archive: ZipFile, file: IO[bytes]) -> Any:
    from openpyxl.reader.excel import ExcelReader  # It takes half a second, which every process would pay.

    reader: Any = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
    reader.archive.open = lambda name, *_: _Part(archive.open(name))
    reader.read()
    return reader.wb


def _read_sheets(archive: ZipFile, source: Source, run: Run) -> Iterator[Row | RowError]:
    names, has_header = Names(source.options.columns), False
    headless: list[Cells] = []
    with source.path.open("rb") as file, closing(_workbook(archive, file)) as workbook:
        sheets: list[Any] = workbook.worksheets
        for number, sheet in enumerate(sheets):
            if sheet.sheet_state != "visible":
                run.report.note(f"The hidden sheet {sheet.title} was left out.")
                continue
            height = sheet.max_row or MAX_ROWS
            sheet.reset_dimensions()  # Some programs understate them, and rows beyond would be lost.
            rows = map(_as_texts, islice(sheet.values, MAX_ROWS))
            start = list(islice(rows, 2 * HEADER_WITHIN))
            if (header := find_header(start, names)) is None or is_title(start, header):
                if any(map(any, start)):
                    headless = max(headless, start, key=len)
                    run.report.note(f"The sheet {sheet.title} was left out, as no header names a column for the text.")
                continue
            header.check()
            has_header, part = True, f"sheet {sheet.title}" if len(sheets) > 1 else None
            header.report_rows_above(start, run.report, part)
            below = islice(enumerate(chain(start, rows), 1), header.position + 1, None)
            for line, cells in _filled_down(below, _merges(archive, sheet._worksheet_path)):
                if line % 100 == 0:
                    run.progress((number + min(line / height, 1)) / len(sheets))
                if row := header.widened(cells).row(line, cells, run.report, part):
                    yield row
    if not has_header:
        raise NoTextColumn(headless)


def _merges(archive: ZipFile, path: str) -> dict[int, set[tuple[int, int]]]:
    """By first row, the column and the last row of each merged cell. openpyxl drops them when it streams a sheet."""
    from openpyxl.utils import column_index_from_string

    merges: dict[int, set[tuple[int, int]]] = defaultdict(set)
    with archive.open(path) as file:
        block, count = b"", 0
        while more := file.read(1 << 20):
            block = block[-100:] + more
            for letters, first, last in _MERGE.findall(block):
                merges[int(first)].add((column_index_from_string(letters.decode()) - 1, int(last)))
                count += 1
            if count > MAX_MERGES:
                raise Invalid(f"A sheet has more than {MAX_MERGES:,} merged cells. Split it.")
    return merges


def _filled_down(
    rows: Iterable[tuple[int, Cells]], merges: dict[int, set[tuple[int, int]]]
) -> Iterator[tuple[int, Cells]]:
    """A merged cell keeps its value in its first row only, though it stands beside all of them."""
    covering: dict[int, tuple[int, str]] = {}
    for line, cells in rows:
        covering = {column: cover for column, cover in covering.items() if cover[0] >= line}
        if any(cells):
            for column, (_, value) in covering.items():
                cells.extend([""] * (column + 1 - len(cells)))
                cells[column] = value
        covering |= {column: (last, cells[column]) for column, last in merges.get(line, ()) if column < len(cells)}
        yield line, cells


def _as_texts(cells: Sequence[Any]) -> list[str]:
    """One formatted cell at the sheet's far edge makes a row 16,384 cells wide."""
    beyond = cells[MAX_COLUMNS:]
    if beyond.count(None) < len(beyond):
        raise Invalid(f"A sheet has a value beyond its first {MAX_COLUMNS:,} columns.")
    return [_as_text(cell) for cell in cells[:MAX_COLUMNS]]


def _as_text(cell: Any) -> str:
    match cell:
        case None:
            return ""
        case bool():
            return str(cell).upper()
        case float():
            return f"{cell:.15g}"  # As many digits as a spreadsheet shows.
        case datetime():
            return cell.date().isoformat() if cell.time() == time.min else cell.isoformat()
    return str(cell).replace("_x000D_", "")  # How Excel keeps the first half of a Windows line end.


FORMATS = [Format("xlsx", "Workbook", is_workbook, read_workbook, has_columns=True, order=10)]
