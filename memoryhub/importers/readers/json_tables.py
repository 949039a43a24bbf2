"""JSON and JSONL as a table: the rows of every list of memories, however deep, each with the owner that stands over it.

A row is an object that has a text, or a string in a list. Any other object is a group, whose lists are searched.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from memoryhub.core.errors import Invalid
from memoryhub.importers.readers import Format
from memoryhub.importers.readers.json_rows import LISTS, Scanner, is_json, is_jsonl, left_out, values_by_line
from memoryhub.importers.rows import Row, RowError
from memoryhub.importers.runs import Run
from memoryhub.importers.source import Source
from memoryhub.importers.tables.column_names import MAKE_IT_THE_OWNER, PEOPLE, Names, bare

GLIMPSE = 50
"""The number of a list's items that are read to see what it holds."""
MAX_DEPTH = 8
LIST_COLUMN = "list"
"""The column that has the name of a row's list, unless that name is a usual one."""

_OF_SENTENCES = {"memories", "facts", "notes", "observations", "preferences", "insights", "learnings", "lines"}
_USUAL = LISTS | _OF_SENTENCES | {"memory", "entries", "documents", "messages", "values", "value", "result"}
_OF_PEOPLE = {"people", "namespaces", "scopes", *(f"{who}s" for who in PEOPLE)}
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u4e00-\u9fff]{5}")
_LABELS = ["id", "name", "email", "title"]

Fields = dict[str, Any]
Rows = Iterator[Row | RowError]


class ListsNotTold(Invalid):
    def __init__(self, lists: list[str]) -> None:
        self.columns = [LIST_COLUMN]
        super().__init__(
            f"The file has lists named {', '.join(f'“{name[:40]}”' for name in lists[:5])}, which could be owners or "
            f"topics. Their names are in the column “{LIST_COLUMN}”: {MAKE_IT_THE_OWNER}, or metadata."
        )


class _Place(NamedTuple):
    """Where a value stands in the file."""

    line: int
    inherited: Fields
    name: str = ""
    """The name of the list or object that it is in."""
    depth: int = 0
    is_whole_file: bool = False


def read_jsonl(source: Source, run: Run) -> Rows:
    tree = _Tree(source, run)
    for found in values_by_line(source, run):
        yield from [found] if isinstance(found, RowError) else tree.rows(found[1], _Place(found[0], {}))


def read_json(source: Source, run: Run) -> Rows:
    """An owner may come after its list, so a second scanner runs ahead, and outlines each object at the top."""
    tree = _Tree(source, run)
    with source.open() as file, source.open() as ahead:
        scanner, outlines = Scanner(file), _outlines(Scanner(ahead))
        try:
            for opening in scanner.documents():
                rows = _of_list(scanner, tree) if opening == "[" else _of_object(scanner, next(outlines, {}), tree)
                for number, row in enumerate(rows):
                    if number % 100 == 0:
                        run.progress(source.share_read(file))
                    yield row
        except (ValueError, RecursionError) as error:
            yield scanner.error(error)


def _of_list(scanner: Scanner, tree: "_Tree") -> Rows:
    for line, item in scanner.elements():
        yield from tree.rows(item, _Place(line, {}))


def _of_object(scanner: Scanner, outline: Fields, tree: "_Tree") -> Rows:
    top = _Place(scanner.line, {}, is_whole_file=True)
    places, members = tree.places_in(outline, top), {}
    for name in scanner.members():
        if name in places and scanner.is_at_list():
            for line, item in scanner.elements():
                yield from tree.rows(item, places[name]._replace(line=line))
        elif name in places:
            yield from tree.rows(scanner.value(), places[name]._replace(line=scanner.line))
        elif places and scanner.is_at_list():
            members[name] = _glimpse(scanner, [])
        else:
            members[name] = scanner.value()
    yield from tree.own_row(members, top, is_group=bool(places))


def _outlines(scanner: Scanner) -> Iterator[Fields]:
    """Each object at the top, with only the first items of its lists. A damaged one, as far as it can be read."""
    outline: Fields = {}
    with suppress(ValueError, RecursionError):
        for opening in scanner.documents():
            if opening == "[":
                _glimpse(scanner, [])
                continue
            for name in scanner.members():
                if scanner.is_at_list():
                    outline[name] = []
                    _glimpse(scanner, outline[name])
                else:
                    outline[name] = scanner.value()
            yield outline
            outline = {}
    yield outline


def _glimpse(scanner: Scanner, first_items: list[Any]) -> list[Any]:
    for _, item in scanner.elements():
        if len(first_items) < GLIMPSE:
            first_items.append(item)
    return first_items


class _Tree:
    def __init__(self, source: Source, run: Run) -> None:
        self._names, self._report = Names(source.options.columns), run.report
        self._is_told = bool(source.options.scope) or self._names.is_chosen(LIST_COLUMN)

    def rows(self, value: Any, place: _Place) -> Rows:
        if isinstance(value, str):
            yield Row(place.line, place.inherited | {"text": value})
        elif isinstance(value, dict):
            places = self.places_in(value, place)
            for name, inner in places.items():
                for item in value[name] if isinstance(value[name], list) else [value[name]]:
                    yield from self.rows(item, inner)
            rest = {name: part for name, part in value.items() if name not in places}
            yield from self.own_row(rest, place, is_group=bool(places))
        else:
            yield RowError(place.line, "is neither a JSON object nor a text")

    def own_row(self, members: Fields, place: _Place, *, is_group: bool) -> Rows:
        """A group is a row as well only if it has a text. Its "message" is what a service said of the listing."""
        if not is_group or any(self._is_text(name, part) and bare(name) != "message" for name, part in members.items()):
            has_owner = any(part not in (None, "") for name, part in members.items() if self._is_owner(name))
            inherited = {
                name: part for name, part in place.inherited.items() if not (has_owner and self._is_owner(name))
            }
            yield Row(place.line, members | {name: part for name, part in inherited.items() if not members.get(name)})
            return
        for name, part in members.items():
            if part and isinstance(part, list) and not self._is_owner(name):
                self._report.note(left_out(name))
            elif _is_sentence(part) and name not in _LABELS and not self._names.is_chosen(name):
                self._report.note(f"The field “{name[:80]}” stands beside a list of memories, and was left out.")

    def places_in(self, group: Fields, place: _Place) -> dict[str, _Place]:
        """For each member that holds memories, where those stand. Empty if the object is a row."""
        names = self._holding_memories(group, place.name, place.depth, is_whole_file=place.is_whole_file)
        if not names and not any(self._is_text(*member) for member in group.items()):
            # Their rows fail for want of a text, and show a person the columns to choose from.
            names = [name for name, part in group.items() if place.is_whole_file and _has_objects(part)]
            if place.is_whole_file or not any(map(_is_sentence, group.values())):
                names += [name for name, part in group.items() if part == [] and bare(name) in _USUAL]
        if not names:
            return {}
        inherited = self._passed_down(group, place)
        if bare(place.name) in _OF_PEOPLE and not any(map(self._is_owner, inherited)):
            return {name: _Place(place.line, inherited | {"user": name}, name, place.depth + 1) for name in names}
        unusual = [name for name in names if bare(name) not in _USUAL | _OF_PEOPLE]
        may_be_owners = len(unusual) == len(names) and (len(names) > 1 or re.search(r"\d|@", names[0]))
        if may_be_owners and not (self._is_told or self._names_owners(group | inherited, 0)):
            raise ListsNotTold(unusual)
        return {
            name: _Place(
                place.line, inherited | ({LIST_COLUMN: name} if name in unusual else {}), name, place.depth + 1
            )
            for name in names
        }

    def _holding_memories(self, group: Fields, parent: str, depth: int, *, is_whole_file: bool = False) -> list[str]:
        nested = [name for name, part in group.items() if part and isinstance(part, list | dict)]
        if not nested or depth >= MAX_DEPTH:
            return []
        texts = {bare(name) for name, part in group.items() if self._is_text(name, part)}
        if texts - {"message", "note"}:  # A row's own lists stay in its metadata.
            nested = [name for name in nested if bare(name) == "memories"]
        elif texts:
            nested = [name for name in nested if bare(name) in LISTS]
        elif not is_whole_file and any(map(_is_sentence, group.values())):  # That may be its text, by another name.
            nested = [name for name in nested if bare(name) in {"memories", "facts"}]
        return [
            name
            for name in nested
            if self._names.field_of(name) in {None, "text"} and self._holds(group[name], name, parent, depth + 1)
        ]

    def _holds(self, value: list[Any] | Fields, name: str, parent: str, depth: int) -> bool:
        items = list(islice(value, GLIMPSE)) if isinstance(value, list) else [value]
        if isinstance(value, dict) and bare(name) in {"metadata", "meta", "error", "status", "info"}:
            return False
        if bare(name) in _OF_SENTENCES and _has_objects(value):
            return True
        if strings := [item for item in items if isinstance(item, str)]:
            is_named = bare(name) in _OF_SENTENCES | LISTS or self._names.field_of(name) == "text"
            if is_named or bare(parent) in _OF_PEOPLE or 2 * sum(map(_is_sentence, strings)) >= len(strings):
                return True
        return any(
            any(self._is_text(*member) for member in item.items()) or self._holding_memories(item, name, depth)
            for item in items
            if isinstance(item, dict)
        )

    def _passed_down(self, group: Fields, place: _Place) -> Fields:
        """What a group's rows inherit from it: its owner, the columns that a person chose, and its label."""
        own = {name: part for name, part in group.items() if self._is_owner(name) and part not in (None, "")}
        simple = {name: part for name, part in group.items() if isinstance(part, str | int | float)}
        labels = {f"group {name}": simple[name] for name in _LABELS if name in simple}
        if not own and labels and bare(place.name) in _OF_PEOPLE:
            own = {"user": next(iter(labels.values()))}
        outer = {name: part for name, part in place.inherited.items() if not (own and self._is_owner(name))}
        return outer | labels | own | {name: part for name, part in simple.items() if self._names.is_chosen(name)}

    def _names_owners(self, value: Any, depth: int) -> bool:
        if isinstance(value, dict) and any(map(self._is_owner, value)):
            return True
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
        return depth < 3 and any(self._names_owners(part, depth + 1) for part in islice(parts, GLIMPSE))

    def _is_text(self, name: str, value: Any) -> bool:
        return self._names.field_of(name) == "text" and not isinstance(value, list | dict)

    def _is_owner(self, name: str) -> bool:
        return self._names.field_of(name) == "scope"


def _has_objects(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in islice(value, GLIMPSE))


def _is_sentence(value: Any) -> bool:
    """Three words or more, or several characters of a script that has no spaces."""
    return isinstance(value, str) and (len(value.split(maxsplit=2)) > 2 or bool(_UNSPACED.search(value)))


FORMATS = [
    Format("json", "JSON", is_json, read_json, has_columns=True, order=20),
    Format("jsonl", "JSONL", is_jsonl, read_jsonl, has_columns=True, order=20),
]
