"""Keyset paging: a page costs the same wherever it lies, and new rows shift nothing."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import F, Field, Func, Model, QuerySet, Value
from django.db.models.lookups import GreaterThan, LessThan

from memoryhub.errors import Invalid

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Page(Generic[M]):
    items: list[M]
    next: str | None


def page(rows: QuerySet[M], by: Sequence[str], *, cursor: str | None, limit: int, descending: bool = False) -> Page[M]:
    """The rows after `cursor`. The fields in `by` must never be null, and be unique together."""
    keys = {f"page_key_{position}": F(field) for position, field in enumerate(by)}
    keyed = rows.annotate(**keys).order_by(*(key.desc() if descending else key.asc() for key in keys.values()))
    if cursor:
        fields = [keyed.query.annotations[name].output_field for name in keys]
        # A row comparison is one index seek; the same test spelled with OR is a scan.
        beyond = LessThan if descending else GreaterThan
        keyed = keyed.filter(beyond(_row(*keys.values()), _row(*_decode(cursor, fields))))
    items = list(keyed[: limit + 1])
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
