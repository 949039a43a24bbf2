"""From what a cell holds to the value of a write's field. A cell that does not fit its field raises ValueError."""

import json
import math
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from typing import Any

from memoryhub.importers.tables.column_names import bare
from memoryhub.importers.tables.dates import DayFirst, parse_date

DATES = {"observed_at", "expires_at"}

_YES = {"true", "t", "yes", "y", "1", "1.0", "correct", "pass", "wahr", "vrai", "verdadero", "はい"}
_NO = {"false", "f", "no", "n", "0", "0.0", "incorrect", "fail", "falsch", "faux", "falso", "いいえ"}
_NOTHING = {"", "null", "none", "nan", "n/a", "na", "#n/a", "-"}
_STRUCTURES = {"tags", "derived_from", "embedding", "metadata"}
_MAY_BE_NOTHING = {*DATES, *_STRUCTURES, "verdict", "kind", "trust", "retrieval_id"}
_NO_OWNER = {"NULL", "null", "None", "NaN", "nan", "N/A", "n/a", "#N/A", "<NA>", "-"}
"""The ways in which programs spell an empty cell. Case matters, since Nan and Na are people's names."""
_IDENTIFYING = ["id", "userid", "uuid", "uid", "username", "email", "name"]


def is_blank(value: Any) -> bool:
    """A table that was saved as JSON has null, blanks or NaN for its empty cells."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def says_nothing(field: str, value: Any) -> bool:
    return field in _MAY_BE_NOTHING and isinstance(value, str) and value.strip().lower() in _NOTHING


def from_table(field: str, value: Any) -> Any:
    """A cell's value, without what spreadsheets and data frames do to it.

    Values from other systems are exact, and skip this.
    """
    if not isinstance(value, str) or field == "execution":
        return value
    value = unicodedata.normalize("NFC", value.strip()) if field in {"scope", "key"} else value.strip()
    if field == "scope":
        return "" if value in _NO_OWNER else _whole_number(value)
    return value


def convert(field: str, value: Any, day_first: DayFirst) -> Any:
    if field in DATES:
        return parse_date(value, day_first)
    if field == "verdict":
        return _boolean(value)
    if field in _STRUCTURES:
        return _structure(field, value) if isinstance(value, str) else value
    if field == "scope":
        return owner_in(value)
    if isinstance(value, str):
        return value.lower() if field in {"kind", "trust"} else value
    if field in {"key", "task_id"} and isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, ensure_ascii=False) if field == "execution" or isinstance(value, int | float) else value


def owner_in(value: Any) -> str:
    """The scope for a name, a number, a path of labels, or an object that describes a person."""
    if isinstance(value, dict):
        known = {bare(name): part for name, part in value.items() if not is_blank(part)}
        value = next((known[name] for name in _IDENTIFYING if name in known), value)
    labels = value if isinstance(value, list) else [value]
    if not all(isinstance(label, str | int | float) and not isinstance(label, bool) for label in labels):
        raise ValueError("names no owner: it should be a name, a number, or an object with an id")
    return ".".join(label if isinstance(label, str) else _whole_number(str(label)) for label in labels)


def _whole_number(text: str) -> str:
    """An id as it was before a spreadsheet saved 17 as 17.0.

    One that was rounded, as 1.23457E+15 is, cannot be restored.
    """
    if re.fullmatch(r"\d+[.,]0{1,2}", text):
        return re.split("[.,]", text)[0]
    if not (found := re.fullmatch(r"\d(?:[.,](\d+))?[Ee]\+(\d\d)", text)):
        return text
    if len(found[1] or "") < int(found[2]):
        raise ValueError(f"{text} is an id that was rounded when it was saved. Save the column as text")
    return f"{Decimal(text.replace(',', '.')).normalize():f}"


def _boolean(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in _YES | _NO:
        raise ValueError(f"{word[:40]!r} is neither true nor false")
    return word in _YES


def _structure(field: str, cell: str) -> Any:
    """Parse a list or an object that was written into one cell."""
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(cell), list | dict):
            return parsed
    if field == "metadata":
        return {"metadata": cell}
    parts = (part.strip().strip("'") for part in re.split("[,;|、]", cell.strip().removeprefix("[").removesuffix("]")))
    return [part for part in parts if part]
