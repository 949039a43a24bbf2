"""LangGraph's items, as JSON or in its SQLite store.

The fields are those that the client's store writes, so a graph finds them again. The hub does not depend on the
client, so `_text_of` repeats its `text_of`, and a test holds the two together.
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from memoryhub.core.errors import Invalid
from memoryhub.importers import sqlite_files
from memoryhub.importers.readers import Format, json_rows
from memoryhub.importers.rows import Row, RowError
from memoryhub.importers.runs import Run
from memoryhub.importers.source import Source

_COLUMNS = {"prefix", "key", "value"}
_FOLDED_AWAY = re.compile(r"[^\S ]|(?<= ) ")


def recognises(source: Source) -> bool:
    return sqlite_files.has_table(source, "store", _COLUMNS) or any(
        {"key", "value"} <= item.keys()
        and "text" not in item
        and (isinstance(item.get("namespace"), list) or "prefix" in item)
        for item in json_rows.first_objects(source)
    )


def read(source: Source, run: Run) -> Iterator[Row | RowError]:
    if source.container == "sqlite":
        if not sqlite_files.has_table(source, "store", _COLUMNS):  # A view of that name could run for ever.
            raise Invalid(f"{source.name} is not a database with LangGraph's store table.")
        return (_item(line, item) for line, item in sqlite_files.read_table(source, run, "store"))
    return (_item(row.line, row.fields) if isinstance(row, Row) else row for row in json_rows.read_objects(source, run))


def _item(line: int, item: dict[str, Any]) -> Row | RowError:
    labels = item["prefix"].split(".") if isinstance(item.get("prefix"), str) else item.get("namespace")
    if not isinstance(labels, list) or not all(isinstance(label, str) and "." not in label for label in labels):
        return RowError(line, "namespace: should be a list of labels, none of which has a period")
    if item.get("key") is None:
        return RowError(line, "has no key")
    if (value := _as_object(item.get("value"))) is None:
        return RowError(line, "value: should be a JSON object")
    created, updated = (item.get(f"{name}_at") or item.get(f"{name}At") for name in ("created", "updated"))
    ttl = item.get("ttl_minutes")
    fields = {
        "namespace": ".".join(labels),
        "key": item["key"],
        "value": _text_of(value),
        "updated_at": updated or created,
        "created_at": created if updated and created != updated else None,
        "expires_at": item.get("expires_at"),
        "langgraph": {"value": value} if ttl is None else {"value": value, "ttl": ttl},
    }
    places = {"scope": "namespace", "key": "key", "text": "value", "observed_at": "updated_at"}
    return Row(line, fields, places | {"expires_at": "expires_at"})


def _text_of(value: dict[str, Any]) -> str:
    """The sentence in `{"content": "A sentence."}`, and otherwise JSON, so that no two values share a text."""
    content = value.get("content")
    if len(value) == 1 and isinstance(content, str) and _stands_for_itself(content):
        return content
    text = json.dumps(value, sort_keys=True, ensure_ascii=False)
    if not unicodedata.is_normalized("NFC", text):
        text = json.dumps(value, sort_keys=True)
    return _FOLDED_AWAY.sub(lambda space: f"\\u{ord(space[0]):04x}", text)


def _stands_for_itself(content: str) -> bool:
    folded = " ".join(unicodedata.normalize("NFC", content).split())
    return bool(content) and content == folded and _as_object(content) is None


def _as_object(value: Any) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        value = json.loads(value) if isinstance(value, str) else value
    return value if isinstance(value, dict) else None


FORMATS = [Format("langgraph", "LangGraph items", recognises, read)]
