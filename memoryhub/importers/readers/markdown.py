"""Markdown, in a file, a folder or a zip. A folder and its zip give the same names.

A document with front matter is one memory. In any other, each top-level bullet or paragraph is one.
"""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePosixPath
from textwrap import dedent
from typing import Any

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token

from memoryhub.core.errors import Invalid
from memoryhub.core.inputs import MAX_BYTES, MAX_DEPTH
from memoryhub.importers import decoding, zip_files
from memoryhub.importers.readers import Format, csv_rows
from memoryhub.importers.rows import Row, RowError
from memoryhub.importers.runs import Report, Run
from memoryhub.importers.source import Source
from memoryhub.importers.tables.columns import own_places
from memoryhub.ledger.states import Kind

MAX_DOCUMENT = 8 << 20
SUFFIXES = (".md", ".markdown", ".mdc")

Files = dict[PurePosixPath, tuple[int, Callable[[], bytes]]]

_MARKED = re.compile(r"\s*(?:#{1,6}|[-*+]|\d+\.) +\S")
_NOT_NOTES = {"node_modules", "__MACOSX"}

MAX_HEADING = 500
MAX_PARTS = 200_000
MAX_FRONT_MATTER = 64 * 1024
FRONT_MATTER = re.compile(
    r"\s*---[ \t]*\n((?:[ \t]*(?:#.*)?\n)*+[\w\"'][^\n:]*:(?s:.*?))^(?:---|\.\.\.)[ \t]*$", re.MULTILINE
)

_PARSER = MarkdownIt().enable("table")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])[ \t]*")
_LINK = r"(?>\[[^\]\n]*\]\((?![a-z]+://)[^)\n]*(?:\.md|#)[^)\n]{0,200}+\)|\[\[[^\]\n]+\]\]|@[\w~./-]+\.md)"
_POINTER = re.compile(rf"[*_]*{_LINK}[*_]*(?:\s*$|\s*[-–—:(])")
_ONLY_LINKS = re.compile(rf"(?:\s*{_LINK})+\s*")
_COMMENT = re.compile(r"<!--(?:(?!-->).)*+-->\s*", re.DOTALL)
_FRONT_PLACES = {
    "scope": ("user_id",),
    "observed_at": ("observed_at", "updated_at", "updated", "modified", "created_at", "created", "date"),
    "expires_at": ("expires_at", "expires"),
}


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


@dataclass
class _Item:
    line: int
    headings: list[str]
    text: str


class _Tokens(list[Token]):
    """Two bytes of a table or a quotation make several tokens, of some 400 bytes each. A block has two or three."""

    def append(self, token: Token) -> None:
        if len(self) >= 3 * MAX_PARTS:
            raise OverflowError
        super().append(token)


def read_document(text: str, path: PurePosixPath | None, report: Report) -> Iterator[Row | RowError]:
    """The rows of one document. `path` is its place in a folder, if it is in one."""
    text, part = text.removeprefix("\ufeff").removesuffix("\x1a"), str(path) if path else None
    if front := FRONT_MATTER.match(text):
        yield _whole(front[1], text[front.end() :].strip(), path)
        return
    try:
        items = _items(text)
    except OverflowError:
        yield RowError.at(part, 1, f"has more than {MAX_PARTS:,} lines or blocks. Split it.")
        return
    if 2 * sum(bool(_POINTER.match(item.text)) for item in items) > len(items):
        rest = sum(not _POINTER.match(item.text) for item in items)
        also = f" So were its other items, of which there were {rest:,}." if rest else ""
        report.note(f"{part or 'The file'} is an index of links to other files, and was left out.{also}")
        return
    for item in items:
        if not _ONLY_LINKS.fullmatch(item.text):
            heading = " > ".join(item.headings)
            gap = "\n" if item.text.startswith(("```", "~~~", "|", ">", "    ")) else " "
            fields = {
                "text": f"{heading}:{gap}{item.text}" if heading else item.text,
                "kind": Kind.NOTE,
                "source": part,
            }
            yield Row(item.line, fields | {"heading": heading or None}, own_places(*fields), part)


def _whole(front_matter: str, body: str, path: PurePosixPath | None) -> Row | RowError:
    part = str(path) if path else None
    if len(front_matter) > MAX_FRONT_MATTER:
        return RowError.at(part, 1, f"has more than {MAX_FRONT_MATTER // 1024} KiB of front matter")
    said = _front_matter(front_matter)
    nested = said.pop("metadata") if isinstance(said.get("metadata"), dict) else {}
    said = nested | said
    tags = said.pop("tags", None) or []
    tags = tags if isinstance(tags, list) else [tag.strip() for tag in str(tags).strip("[]").split(",")]
    name = said.get("name")
    fields: dict[str, Any] = {
        "text": body or said.get("description"),
        "kind": Kind.NOTE,
        "source": part,
        # So that the file, once it has been edited, replaces what it said before.
        "key": part or (name if isinstance(name, str) and name.strip() else None),
        "tags": [tag for tag in [said.get("type"), *tags] if tag and isinstance(tag, str)],
    }
    places = own_places(*fields, "metadata")
    for field, names in _FRONT_PLACES.items():
        if found := next((name for name in names if said.get(name)), None):
            fields[found], places[field] = said.pop(found), found
    return Row(1, fields | {"metadata": said}, places, part)


def _front_matter(text: str) -> dict[str, Any]:
    """All values stay strings, so `no` and `1.10` keep their spelling."""
    with suppress(yaml.YAMLError, RecursionError, TypeError):
        if _is_safe_to_parse(text) and isinstance(said := yaml.load(text, yaml.BaseLoader), dict):
            return said
    # Models write front matter that is not quite YAML, most often with a colon in a description.
    return {name: value.strip() for name, value in re.findall(r"^[ \t]*([\w-]+):[ \t]+(.+)", text, re.MULTILINE)}


def _is_safe_to_parse(front_matter: str) -> bool:
    """Aliases can make a few lines stand for gigabytes, and deep brackets take minutes."""
    depth = 0
    for event in yaml.parse(front_matter, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent) or depth > MAX_DEPTH:
            return False
    return True


def _items(text: str) -> list[_Item]:
    if text.count("\n") > MAX_PARTS:
        raise OverflowError
    lines, tokens = text.split("\n"), _Tokens()
    _PARSER.block.parse(text, _PARSER, {}, tokens)
    headings: dict[int, str] = {}
    items: list[_Item] = []
    follows_item = False
    for position, token in enumerate(tokens):
        is_bullet = token.type == "list_item_open" and token.level == 1
        if token.map is None or not (is_bullet or (token.level == 0 and "list" not in token.type)):
            continue
        start, end = token.map
        own = "\n".join(lines[start:end]).rstrip()
        if token.type == "heading_open":
            level, title = int(token.tag[1]), tokens[position + 1].content[:MAX_HEADING]
            headings = {n: above for n, above in headings.items() if n < level} | {level: title}
            follows_item = False
        elif token.type in {"fence", "code_block"} and follows_item and len(items[-1].text) < MAX_BYTES:
            items[-1].text += f"\n\n{own}"
        elif token.type != "hr" and not _COMMENT.fullmatch(own) and (own := _unindented(own) if is_bullet else own):
            items.append(_Item(start + 1, list(filter(None, headings.values())), own))
            follows_item = True
    return items


def _unindented(bullet: str) -> str:
    first, _, rest = _BULLET.sub("", bullet, count=1).partition("\n")
    return f"{first}\n{dedent(rest)}".strip()


FORMATS = [Format("markdown", "Markdown", recognises, read, order=30)]
