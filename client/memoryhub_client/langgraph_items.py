"""A LangGraph item as a memory, and back. The hub's importer must give the same fields. Needs no LangGraph.

The hub tells two writes of a key apart by their text alone, after NFC and folding of white space. So the text holds
the whole value, and no two values share one. That also makes what a person reads, and edits, what the graph gets.
"""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

CONTENT, KIND = "content", "kind"
_PROSE_FIELDS = {CONTENT, "text", "memory"}
_FOLDED_AWAY = re.compile(r"[^\S ]|(?<= ) ")


def fields_of(namespace: Sequence[str], key: str, value: Mapping[str, Any], ttl: float | None = None) -> dict[str, Any]:
    """The `scope`, `key`, `text` and `metadata` of a write. `ttl` is in minutes, and is kept for renewals."""
    plain = json.loads(json.dumps(dict(value), allow_nan=False))  # Keys become strings, and so can be sorted.
    # The hub screens metadata too, and there it sees the strings without JSON's escapes.
    kept = {"value": plain} if ttl is None else {"value": plain, "ttl": ttl}
    return {"scope": scope_of(namespace), "key": key, "text": text_of(plain), "metadata": {"langgraph": kept}}


def scope_of(namespace: Sequence[str]) -> str:
    for label in namespace:
        if not isinstance(label, str) or not label or "." in label:
            raise ValueError(f"A namespace's label must be a string, not empty and without a period, not {label!r}.")
    return ".".join(namespace)


def namespace_of(scope: str) -> tuple[str, ...]:
    return tuple(scope.split(".")) if scope else ()


def text_of(value: Mapping[str, Any]) -> str:
    """The sentence in `{"content": "A sentence."}`, and otherwise JSON."""
    content = value.get(CONTENT)
    if len(value) == 1 and isinstance(content, str) and _stands_for_itself(content):
        return content
    text = json.dumps(value, sort_keys=True, ensure_ascii=False)
    if not unicodedata.is_normalized("NFC", text):
        text = json.dumps(value, sort_keys=True)
    return _FOLDED_AWAY.sub(lambda space: f"\\u{ord(space[0]):04x}", text)


def value_of(text: str, metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The value that a graph reads. It comes from the text, because a person's edit changes only that.

    The metadata still has the value as it was put, and gives an edited item its shape back.
    """
    original, edited = value_as_put(metadata) or {}, _as_object(text)
    if edited is None:
        shaped: dict[str, Any] = _with_prose(original, text)
        return shaped
    if not is_langmem(original) or is_langmem(edited):
        return edited
    # LangMem cannot read an item without its kind, or whose content is not an object, however it was edited.
    fields = {name: part for name, part in edited.items() if name != KIND}
    content = fields[CONTENT] if fields.keys() == {CONTENT} else fields
    if not isinstance(content, dict):
        content = _with_prose(original[CONTENT], content)
    return {KIND: original[KIND], CONTENT: content}


def value_as_put(metadata: Mapping[str, Any]) -> dict[str, Any] | None:
    """None for a memory that did not come from LangGraph."""
    match metadata:
        case {"langgraph": {"value": dict(value)}}:
            return value
    return None


def is_langmem(value: Mapping[str, Any]) -> bool:
    """LangMem's manager stores the name of a schema as `kind`, and that schema's fields as `content`."""
    return value.keys() == {KIND, CONTENT} and isinstance(value[KIND], str) and isinstance(value[CONTENT], dict)


def as_langmem(value: dict[str, Any]) -> dict[str, Any]:
    """`Memory` is LangMem's default schema, whose one field is `content`."""
    return value if is_langmem(value) else {KIND: "Memory", CONTENT: value}


def ttl_of(metadata: Mapping[str, Any]) -> float | None:
    match metadata:
        case {"langgraph": {"ttl": int(minutes) | float(minutes)}}:
            return minutes
    return None


def _with_prose(part: Any, prose: Any) -> Any:
    """A part of a value, with the prose in place of its main text. Its other fields stay."""
    if isinstance(part, dict):
        name = _main_field(part)
        return part | {name: _with_prose(part.get(name), prose)}
    if isinstance(part, list):
        return [_with_prose(part[0] if part else None, prose)]
    return prose


def _main_field(fields: Mapping[str, Any]) -> str:
    """A record of short values, such as a name and a city, has none. It gains `content`, and loses no value."""
    with_text = [name for name in sorted(fields) if _most_words(fields[name])]
    named = [name for name in sorted(fields) if name in _PROSE_FIELDS]
    with_sentences = [name for name in with_text if _most_words(fields[name]) > 2]
    only = list(fields) if len(fields) == 1 else with_text if len(with_text) == 1 else []
    return max(named or only or with_sentences, key=lambda name: _most_words(fields[name]), default=CONTENT)


def _most_words(part: Any) -> int:
    if isinstance(part, dict | list):
        return max(map(_most_words, part.values() if isinstance(part, dict) else part), default=0)
    return len(part.split()) if isinstance(part, str) else 0


def _stands_for_itself(content: str) -> bool:
    folded = " ".join(unicodedata.normalize("NFC", content).split())
    return bool(content) and content == folded and _as_object(content) is None


def _as_object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
