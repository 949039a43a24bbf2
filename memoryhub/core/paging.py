"""Pages of a long list, and counts of one.

A page continues from the sort values of the last row shown (keyset paging), and not from an offset. So a page costs the
same wherever it lies, and new rows do not shift it. A count may stop at a limit, and then prints as "10,000+".
"""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import F, Field, Func, Model, QuerySet, Value
from django.db.models.lookups import GreaterThan, LessThan

from memoryhub.core.errors import Invalid

COUNT_LIMIT = 10_000

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Page(Generic[M]):
    items: list[M]
    next: str | None


class AtLeast(int):
    """A count that stopped at this number. It is formatted with a plus sign."""

    def __format__(self, style: str) -> str:
        return f"{int(self):{style}}+"


def capped(number: int, limit: int) -> int:
    return number if number <= limit else AtLeast(limit)


def capped_count(rows: QuerySet[Any, Any]) -> int:
    return capped(rows.order_by()[: COUNT_LIMIT + 1].count(), COUNT_LIMIT)


def page(rows: QuerySet[M], by: Sequence[str], *, cursor: str | None, limit: int, descending: bool = False) -> Page[M]:
    """The rows that follow `cursor`. The fields in `by` must never be null, and must be unique together."""
    keys = {f"page_key_{position}": F(field) for position, field in enumerate(by)}
    rows = rows.annotate(**keys).order_by(*(f"-{name}" if descending else name for name in keys))
    if cursor:
        fields = [rows.query.annotations[name].output_field for name in keys]
        # A row comparison is one index seek; the same test spelled with OR is a scan.
        beyond = LessThan if descending else GreaterThan
        rows = rows.filter(beyond(_row(*map(F, keys)), _row(*_decode(cursor, fields))))
    items = list(rows[: limit + 1])
    if len(items) <= limit:
        return Page(items, None)
    last = json.dumps([str(getattr(items[limit - 1], name)) for name in keys])
    return Page(items[:limit], base64.urlsafe_b64encode(last.encode()).decode().rstrip("="))


def _row(*parts: Any) -> Func:
    return Func(*parts, function="ROW", output_field=Field())


def _decode(cursor: str, fields: Sequence[Any]) -> list[Value]:
    try:
        parts = json.loads(base64.urlsafe_b64decode(cursor + "=="))
        values = [field.to_python(str(part)) for field, part in zip(fields, parts, strict=True)]
        values = [value.astimezone(UTC) if isinstance(value, datetime) else value for value in values]
    except (ValueError, TypeError, OverflowError, RecursionError, ValidationError):
        raise Invalid("is not the `next` of an earlier page of this list", field="cursor") from None
    return [Value(value, output_field=field) for field, value in zip(fields, values, strict=True)]
