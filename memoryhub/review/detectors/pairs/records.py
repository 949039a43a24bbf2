"""Reading a memory that is a JSON object, as LangGraph's items and LangMem's memories are.

The braces and field names that every item of a store shares would make any two look alike. So a field of prose is read
without its name, a short value is read as "name: value", and a triple as the sentence that it spells. Fields that only
describe the item, such as its kind or its date, are left out.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from memoryhub.review.detectors.pairs.excerpts import Excerpt, joined

_STRING = r'"(?:[^"\\]|\\.)*+"'
_TOKEN = re.compile(rf"({_STRING})\s*:|({_STRING})|(-?\d[\d.eE+-]*|true|false)|([{{\[])|([}}\]])")
_CHARACTER = re.compile(r"\\u[0-9a-fA-F]{4}|\\.|.", re.DOTALL)
_PROSE = re.compile(r"content|text|memory|fact|note|data|value|statement|observation|summary|info|preference")
_ABOUT_THE_ITEM = re.compile(
    r"kind|type|category|tags|context|source|reason(?:ing)?|confidence|importance|score|timestamp|\w+_at|(?:uu)?id"
)
_TELLS_ITEMS_APART = re.compile(r"type|category|context|timestamp|(?:uu)?id")
_IDENTITY = re.compile(r"(?:\w+_)?name|title|subject|entity|person|user|topic|key|\w+_id")
_TRIPLES = (("subject", "predicate", "object"), ("subject", "relation", "object"), ("entity", "attribute", "value"))


class Record(NamedTuple):
    identity: str
    """What its name, title or subject fields hold."""
    parts: list[Excerpt]
    has_fields: bool
    """Some parts are "name: value"."""


def read_record(text: str) -> Record | None:
    """None if the text is not a JSON object."""
    if not text.startswith("{"):
        return None
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return None
    every = [(name.text.lower(), name, value) for name, value in _fields(text)]
    fields = [field for field in every if not _ABOUT_THE_ITEM.fullmatch(field[0])]
    named = {lowered: value for lowered, _, value in fields}
    for triple in _TRIPLES:
        if named.keys() >= set(triple):
            return Record("", [joined([_in_words(named[name]) for name in triple])], has_fields=False)
    identity, parts, has_fields = [], [], False
    for lowered, name, value in fields:
        if _PROSE.fullmatch(lowered):
            parts.append(value)
        elif _IDENTITY.fullmatch(lowered) and len(fields) > 1:
            identity.append(value.text)
        else:
            parts.append(joined([_in_words(name), value], ": "))
            has_fields = True
    if has_fields or not any(" " in part.text for part in parts):  # A bare value is told from another by these.
        identity += [value.text for lowered, _, value in every if _TELLS_ITEMS_APART.fullmatch(lowered)]
    return Record(" ".join(identity), parts, has_fields)


def _fields(text: str) -> Iterator[tuple[Excerpt, Excerpt]]:
    """Each value that is not blank, after the name of the innermost field that holds it."""
    whole = Excerpt.of(text)
    name, outer = whole.cut(0, 0), []
    for token in _TOKEN.finditer(text):
        if token[1]:
            name = _unescaped(whole.cut(*token.span(1)))
        elif token[4]:
            outer.append(name)
        elif token[5]:
            name = outer.pop()
        else:
            value = _unescaped(whole.cut(*token.span())) if token[2] else whole.cut(*token.span())
            if name.text and value.text:
                yield name, value


def _unescaped(quoted: Excerpt) -> Excerpt:
    inside = quoted.cut(1, -1)
    if "\\" not in inside.text:
        return inside.stripped()
    characters = list(_CHARACTER.finditer(inside.text))
    text = "".join(json.loads(f'"{found[0]}"') if len(found[0]) > 1 else found[0] for found in characters)
    # Half of a surrogate pair is no character, and cannot be stemmed.
    text = text.encode(errors="replace").decode()
    return Excerpt(text, [inside.positions[found.start()] for found in characters]).stripped()


def _in_words(name: Excerpt) -> Excerpt:
    return name._replace(text=name.text.replace("_", " "))
