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

from memoryhub.core.errors import Invalid

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Page(Generic[M]):
    items: list[M]
    next: str | None
    looked_through: int | None = None
    """Set if the search for its items stopped after this many rows, short of the end."""


def page(
    rows: QuerySet[M],
    by: Sequence[str],
    *,
    cursor: str | None,
    limit: int,
    descending: bool = False,
    before: Sequence[Any] | None = None,
) -> Page[M]:
    """The rows after `cursor`, and `before` those values. The fields in `by` are never null, and unique together."""
    keys = _keys(by)
    keyed = after(rows, by, cursor=cursor, descending=descending)
    if before:
        short_of = GreaterThan if descending else LessThan
        keyed = keyed.filter(short_of(_row(*map(F, keys)), _row(*map(Value, before))))
    items = list(keyed[: limit + 1])
    if len(items) <= limit:
        return Page(items, None)
    last = json.dumps([str(getattr(items[limit - 1], name)) for name in keys])
    return Page(items[:limit], base64.urlsafe_b64encode(last.encode()).decode().rstrip("="))


def after(rows: QuerySet[M, Any], by: Sequence[str], *, cursor: str | None, descending: bool) -> QuerySet[M, Any]:
    """All the rows after `cursor`, in order."""
    keys = _keys(by)
    keyed: QuerySet[M, Any] = rows.annotate(**keys).order_by(
        *(F(name).desc() if descending else F(name).asc() for name in keys)
    )
    if not cursor:
        return keyed
    fields = [keyed.query.annotations[name].output_field for name in keys]
    # A row comparison is one index seek; the same test spelled with OR is a scan.
    beyond = LessThan if descending else GreaterThan
    return keyed.filter(beyond(_row(*map(F, keys)), _row(*_decode(cursor, fields))))


def _keys(by: Sequence[str]) -> dict[str, F]:
    return {f"page_key_{position}": F(field) for position, field in enumerate(by)}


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
