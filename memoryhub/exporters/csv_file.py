"""Memories as CSV for people, who open it in a spreadsheet. No cell starts a formula."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

import regex
from django.db.models import F, Value
from django.db.models.functions import NullIf

from memoryhub.importers.runs import Report
from memoryhub.ledger import content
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
} | {name: name for name in content.NAMES}  # Any that has no place above comes last.
_MARKS = {"state", "pinned", "sightings"}
"""The columns by which an import recognises this file.

No row leaves them empty, and other tables do not have them all.
"""

# Spreadsheets skip white space before a formula, and Japanese ones take the full-width signs too.
_FORMULA = regex.compile(r"[\t\r\n]|[\s\p{C}]*[-=+@－＝＋＠]")


def write(space: Space, scope: Scope | None) -> Iterator[bytes]:
    memories = Memory.objects.filter(**{"scope": scope} if scope else {"space": space}).exclude(state=State.ERASED)
    scored = memories.annotate(utility=NullIf(F("score__utility_order"), Value(-1.0))).order_by("created_at", "id")
    rows = ([*map(_cell, values)] for values in scored.values_list(*_COLUMNS.values()).iterator(CHUNK))
    yield from map(str.encode, spreadsheet_lines([*_COLUMNS], rows))


def read_back(cells: dict[str, str], report: Report) -> dict[str, str] | None:
    """Undo what `write` did to a row.

    Other tables' rows pass unchanged. Returns None for a memory that was not active, since importing it would serve it.
    """
    if not all(cells.get(mark, "").strip() for mark in _MARKS):
        return cells
    if cells["state"].strip() != State.ACTIVE:
        report.note("Memories that were not active when they were exported were left out. A native export keeps them.")
        return None
    return {name: _unescaped(cell) for name, cell in cells.items()}


def _cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case dict() | list():
            return json.dumps(value, ensure_ascii=False) if value else ""
        case datetime():
            return value.isoformat()
    return str(value)


def spreadsheet_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """The file's lines. A byte order mark tells Excel that it is UTF-8, and no text cell can start a formula."""
    yield "\N{BYTE ORDER MARK}" + _line(header)
    yield from map(_line, rows)


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _line(cells: Sequence[object]) -> str:
    line = io.StringIO()
    inert = (f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells)
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(inert)
    return line.getvalue()
