"""The value that LangGraph's store gives each memory, for a filter to read.

A put keeps its value in the metadata, and a memory from elsewhere is `{"content": text}`. SQL reads both of those. But
an edit changes only the text, and the client then makes the value from the text, in the shape that was put. Such
memories are few, so their values are made here too, and handed to the SQL. The hub does not depend on the client, so
`value_of` repeats the client's, and a test holds the two together.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django.db.models import F, Func, JSONField, QuerySet, Value
from pydantic import TypeAdapter

from memoryhub.core.inputs import Metadata
from memoryhub.ledger.models import UNLIKE_ITS_PUT, Memory

_PROSE_FIELDS = {"content", "text", "memory"}
_AS_PUT = """CASE jsonb_typeof(%(expressions)s #> '{langgraph,value}')
    WHEN 'object' THEN %(expressions)s #> '{langgraph,value}' END"""
_STORABLE = TypeAdapter(Metadata)


def item_value(memories: QuerySet[Memory]) -> Func:
    """An expression for the value of each of these memories."""
    reworded = memories.filter(UNLIKE_ITS_PUT).order_by().values_list("id", "text", "metadata")
    values = {str(id): _storable(value_of(text, metadata), text) for id, text, metadata in reworded.iterator()}
    return Func(
        Func(Value(json.dumps(values)), F("id"), template="%(expressions)s::text", arg_joiner="::jsonb -> "),
        Func(F("metadata"), template=_AS_PUT),
        Func(F("text"), template="jsonb_build_object('content', %(expressions)s)"),
        function="coalesce",
        output_field=JSONField(),
    )


def value_of(text: str, metadata: Mapping[str, Any]) -> dict[str, Any]:
    match metadata:
        case {"langgraph": {"value": dict(put)}}:
            pass
        case _:
            put = {}
    edited = _as_object(text)
    if edited is None:
        return dict(_with_prose(put, text))
    if not _is_langmem(put) or _is_langmem(edited):
        return edited
    fields = {name: part for name, part in edited.items() if name != "kind"}
    content = fields["content"] if fields.keys() == {"content"} else fields
    return put | {"content": content if isinstance(content, dict) else _with_prose(put["content"], content)}


def _storable(value: dict[str, Any], text: str) -> dict[str, Any]:
    """A text may spell JSON that PostgreSQL refuses, such as NaN."""
    with suppress(ValueError):
        return _STORABLE.validate_python(value)
    return {"content": text}


def _as_object(text: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        return value if isinstance(value := json.loads(text), dict) else None
    return None


def _is_langmem(value: Mapping[str, Any]) -> bool:
    return value.keys() == {"kind", "content"} and isinstance(value["kind"], str) and isinstance(value["content"], dict)


def _with_prose(part: Any, prose: Any) -> Any:
    """A part of a value, with the prose in place of its main text."""
    if isinstance(part, dict):
        name = _main_field(part)
        return part | {name: _with_prose(part.get(name), prose)}
    if isinstance(part, list):
        return [_with_prose(part[0] if part else None, prose)]
    return prose


def _main_field(fields: Mapping[str, Any]) -> str:
    words = {name: _most_words(fields[name]) for name in sorted(fields)}
    with_text = [name for name in words if words[name]]
    named = [name for name in words if name in _PROSE_FIELDS]
    only = list(fields) if len(fields) == 1 else with_text if len(with_text) == 1 else []
    return max(named or only or [name for name in words if words[name] > 2], key=words.__getitem__, default="content")


def _most_words(part: Any) -> int:
    if isinstance(part, dict | list):
        return max(map(_most_words, part.values() if isinstance(part, dict) else part), default=0)
    return len(part.split()) if isinstance(part, str) else 0
