"""Memories as a table for people. No cell starts a formula."""

import codecs
import csv
import io
import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import regex
from django.db.models import F, Value
from django.db.models.functions import NullIf

from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import State
from memoryhub.spaces.models import Scope, Space

CHUNK = 200

_COLUMNS = {
    "id": "id",
    "scope": "scope__name",
    **{name: name for name in ("kind", "key", "value", "text", "execution", "verdict", "tags", "state", "cause")},
    **{name: name for name in ("pinned", "superseded_by", "trust", "source", "reason", "observed_at", "expires_at")},
    "sightings": "sightings",
    "retrievals": "score__retrievals",
    "outcomes": "score__outcomes",
    "utility": "utility",
    "metadata": "metadata",
}
# Some spreadsheets skip leading space, and some take the full-width signs too.
_FORMULA = regex.compile(r"[\t\r\n]|[\s\p{C}]*[-=+@－＝＋＠]")


def write(space: Space, scope: Scope | None) -> Iterator[bytes]:
    memories = Memory.objects.filter(**{"scope": scope} if scope else {"space": space}).exclude(state=State.ERASED)
    scored = memories.annotate(utility=NullIf(F("score__utility_order"), Value(-1.0))).order_by("created_at", "id")
    yield codecs.BOM_UTF8 + _line(_COLUMNS)  # Without the mark, Excel reads the local code page.
    yield from map(_line, scored.values_list(*_COLUMNS.values()).iterator(CHUNK))


def _line(values: Iterable[Any]) -> bytes:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(_cell, values))
    return line.getvalue().encode()


def _cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case str():
            return f"'{value}" if _FORMULA.match(value) else value
        case bool():
            return str(value).lower()
        case dict() | list():
            return json.dumps(value, ensure_ascii=False) if value else ""
        case datetime():
            return value.isoformat()
    return str(value)
