"""Finding the Markdown in a file, a folder or a zip. A folder and its zip give the same names."""

import io
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePosixPath

from memoryhub.core.errors import Invalid
from memoryhub.importers import decoding, zip_files
from memoryhub.importers.file_format import Format
from memoryhub.importers.readers import csv_rows
from memoryhub.importers.readers.markdown import FRONT_MATTER, read_document
from memoryhub.importers.rows import Row, RowError
from memoryhub.importers.runs import Run
from memoryhub.importers.source import Source

MAX_DOCUMENT = 8 << 20
SUFFIXES = (".md", ".markdown", ".mdc")

Files = dict[PurePosixPath, tuple[int, Callable[[], bytes]]]

_MARKED = re.compile(r"\s*(?:#{1,6}|[-*+]|\d+\.) +\S")
_NOT_NOTES = {"node_modules", "__MACOSX"}


def recognises(source: Source) -> bool:
    """A line of prose can pass for a table's header, and a table's title for a heading. So the other lines decide."""
    if source.container in {"folder", "zip"} or FRONT_MATTER.match(source.head):
        return True
    lines = source.first_lines
    marked = [bool(_MARKED.match(line)) for line in lines]
    if not any(marked):
        return bool(lines) and source.name.lower().endswith(SUFFIXES) and not csv_rows.is_table(source)
    if source.name.lower().endswith(SUFFIXES) or (marked[0] and 2 * sum(marked) > len(marked)):
        return True
    plain = [line for line in lines if not _MARKED.match(line)]
    has_cells = len(plain) > 1 and any(all(mark in line for line in plain) for mark in ",;\t")
    return not has_cells and not csv_rows.is_table(source)


def read(source: Source, run: Run) -> Iterator[Row | RowError]:
    if source.container == "folder":
        yield from _read_files(_in_folder(source.path, run), source, run)
    elif source.container == "zip":
        with zip_files.opened(source) as archive:
            unpack = partial(zip_files.unpacked, archive)
            files: Files = {
                PurePosixPath(member.filename.replace("\\", "/")): (member.file_size, partial(unpack, member))
                for member in archive.infolist()
                if member.filename and not member.is_dir()
            }
            yield from _read_files(_without_wrapper(files), source, run)
    elif source.size > MAX_DOCUMENT:
        raise Invalid(f"A Markdown file may have up to {MAX_DOCUMENT >> 20} MiB.")
    else:
        with source.open() as file:
            yield from read_document(file.read(), None, run.report)


def _in_folder(folder: Path, run: Run) -> Files:
    def unreadable(error: OSError) -> None:
        raise Invalid(f"{error.filename} cannot be read ({error.strerror}).")

    files: Files = {}
    for parent, folders, names in os.walk(folder, onerror=unreadable):
        folders[:] = filter(_is_shown, folders)
        for path in (Path(parent, name) for name in [*folders, *names]):
            if path.is_symlink():
                run.report.note(f"The link {path.relative_to(folder)} was not followed.")
            elif path.is_file():
                files[PurePosixPath(path.relative_to(folder))] = path.stat().st_size, path.read_bytes
        if len(files) > zip_files.MAX_FILES:
            raise Invalid(f"{folder} holds more than {zip_files.MAX_FILES:,} files.")
    return files


def _without_wrapper(files: Files) -> Files:
    """The paths without the folder's own name, which zipping a folder puts before every one."""
    files = {path: file for path, file in files.items() if "__MACOSX" not in path.parts}
    levels = zip(*(path.parent.parts for path in files), strict=False)
    depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {PurePosixPath(*path.parts[depth:]): file for path, file in files.items()}


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name not in _NOT_NOTES


def _read_files(files: Files, source: Source, run: Run) -> Iterator[Row | RowError]:
    shown = [path for path in files if all(map(_is_shown, path.parts))]
    paths = sorted(path for path in shown if path.suffix.lower() in SUFFIXES)
    if not paths:
        raise Invalid(f"{source.name} holds no Markdown files. Import a file of any other kind by itself.")
    if others := len(shown) - len(paths):
        run.report.note(f"Files that are not Markdown were left out, and there were {others:,}.")
    for done, path in enumerate(paths):
        run.progress(done / len(paths))
        size, read_bytes = files[path]
        if size > MAX_DOCUMENT:
            yield RowError.at(str(path), 1, f"is larger than {MAX_DOCUMENT >> 20} MiB")
            continue
        try:
            content = io.BytesIO(read_bytes())
            encoding = source.options.encoding or decoding.detect_encoding(content)
            with decoding.as_text(content, encoding) as file:
                text = file.read()
        except (*zip_files.DAMAGE, Invalid) as error:
            yield RowError.at(str(path), 1, f"cannot be read ({error})")
        else:
            if not encoding.startswith("utf") and (line := decoding.first_line_beyond_ascii(text.split("\n"))):
                run.report.note(f"{path} was read as {encoding}, in which it has the line “{line}”.")
            yield from read_document(text, path, run.report)


FORMATS = [Format("markdown", "Markdown", recognises, read, order=30)]
