"""From a row with the usual column names to a write. Columns with no place go into `metadata`."""

import json
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from memoryhub.errors import Invalid
from memoryhub.exchange.dates import parse_date
from memoryhub.inputs import faults
from memoryhub.intake.writes import Write
from memoryhub.ledger.states import Kind

# Where a row has two names for one field, the earlier here wins.
COLUMNS = {
    "text": ["text", "content", "memory", "fact", "question", "task", "prompt", "note", "body", "message"],
    "execution": ["execution", "answer", "solution", "response", "completion", "output"],
    "verdict": ["verdict", "is_correct", "correct", "success"],
    "scope": ["scope", "user_id", "user", "owner", "namespace"],
    "observed_at": ["observed_at", "created_at", "timestamp", "date", "created", "time"],
    "expires_at": ["expires_at", "expiration_date", "expires", "expiry"],
    "tags": ["tags", "categories"],
}
COLUMNS |= {name: [name] for name in Write.model_fields if name not in COLUMNS}
DATES = {"observed_at", "expires_at"}

_YES = {"true", "t", "yes", "y", "1", "1.0", "correct", "pass", "wahr", "vrai", "verdadero", "はい"}
_NO = {"false", "f", "no", "n", "0", "0.0", "incorrect", "fail", "falsch", "faux", "falso", "いいえ"}
_NOTHING = {"", "null", "none", "nan", "n/a", "na", "#n/a", "-"}
_MAY_BE_NOTHING = {
    *DATES,
    "verdict",
    "kind",
    "trust",
    "tags",
    "metadata",
    "derived_from",
    "retrieval_id",
    "embedding",
}


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name)).casefold()


_PLACES = {_bare(name): (field, order) for field, names in COLUMNS.items() for order, name in enumerate(names)}


def field_of(column: str) -> str | None:
    return _PLACES.get(_bare(column), (None,))[0]


@lru_cache(maxsize=256)
def mapping(columns: tuple[str, ...]) -> dict[str, str]:
    """For each field, the column that fills it."""
    known = sorted((column for column in columns if field_of(column)), key=lambda column: _PLACES[_bare(column)])
    return {_PLACES[_bare(column)][0]: column for column in reversed(known)}


def to_write(row: dict[str, Any], day_first: bool | None) -> Write:
    row = {column: value for column, value in row.items() if value is not None}
    columns = mapping(tuple(row))
    if "text" not in columns:
        raise Invalid(f"has no text (as {', '.join(COLUMNS['text'][:5])} or the like)")
    fields: dict[str, Any] = {}
    for field, column in columns.items():
        value = row[column]
        if not (field in _MAY_BE_NOTHING and isinstance(value, str) and value.strip().lower() in _NOTHING):
            try:
                fields[field] = _convert(field, value, day_first)
            except ValueError as error:
                raise Invalid(str(error), field=column) from None
    if "execution" in fields:
        fields.setdefault("kind", Kind.EXPERIENCE)
    others = {column: value for column, value in row.items() if column not in columns.values()}
    if others and isinstance(metadata := fields.get("metadata", {}), dict):
        clashing = {f"column {column}": others[column] for column in others if column in metadata}
        fields["metadata"] = others | metadata | clashing
    try:
        return Write.model_validate(fields)
    except ValidationError as error:
        field, cause = next(faults(error.errors()))
        raise Invalid(cause, field=columns.get(field, field)) from None


def _convert(field: str, value: Any, day_first: bool | None) -> Any:
    if field in DATES:
        return parse_date(value, day_first)
    if field == "verdict":
        return _boolean(value)
    if field in {"tags", "derived_from", "embedding", "metadata"}:
        return _structure(field, value) if isinstance(value, str) else value
    if not isinstance(value, str):
        return (
            json.dumps(value, ensure_ascii=False) if field == "execution" or isinstance(value, int | float) else value
        )
    if field in {"kind", "trust"}:
        return value.strip().lower()
    return value if field == "execution" else value.strip()


def _boolean(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in _YES | _NO:
        raise ValueError(f"{word[:40]!r} is neither true nor false")
    return word in _YES


def _structure(field: str, cell: str) -> Any:
    """A list or an object that had to fit in one cell."""
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(cell), list | dict):
            return parsed
    if field == "metadata":
        return {"metadata": cell}
    parts = (part.strip().strip("'") for part in re.split("[,;|、]", cell.strip().removeprefix("[").removesuffix("]")))
    return [part for part in parts if part]
