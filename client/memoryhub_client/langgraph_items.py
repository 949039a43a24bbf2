"""A LangGraph item as a memory, and back. The hub's importer must give the same fields. Needs no LangGraph.

The hub tells two writes of a key apart by their text alone, after NFC and folding of white space. So the text holds
the whole value, and no two values share one. That also makes what a person reads, and edits, what the graph gets.
"""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

CONTENT = "content"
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
    """From the text, since an edit keeps the old metadata. Prose goes into the only field that the value had."""
    if (value := _as_object(text)) is not None:
        return value
    match metadata:
        case {"langgraph": {"value": dict(original)}} if len(original) == 1:
            return dict.fromkeys(original, text)
    return {CONTENT: text}


def ttl_of(metadata: Mapping[str, Any]) -> float | None:
    match metadata:
        case {"langgraph": {"ttl": int(minutes) | float(minutes)}}:
            return minutes
    return None


def _stands_for_itself(content: str) -> bool:
    folded = " ".join(unicodedata.normalize("NFC", content).split())
    return bool(content) and content == folded and _as_object(content) is None


def _as_object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
