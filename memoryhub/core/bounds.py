"""Counts and lists whose cost does not grow with a space. Each says when it has stopped short."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from django.db.models import QuerySet

from memoryhub.core import paging
from memoryhub.core.paging import M, Page

FEW = 500
"""Where a count stops."""
REACH = 10_000
"""The rows that a list looks through for one page."""


class AtLeast(int):
    """A count that stopped here."""

    def __format__(self, style: str) -> str:
        return f"{int(self):{style}}+"


def capped(number: int, most: int | None) -> int:
    return number if most is None or number <= most else AtLeast(most)


def count(rows: QuerySet[Any, Any], most: int | None) -> int:
    return capped(rows.order_by()[: most and most + 1].count(), most)


def within_reach(rows: QuerySet[M], picks: Iterable[QuerySet[Any, Any]]) -> QuerySet[M] | None:
    """`rows`, fetched by way of the first short one of `picks`. Each is the ids, from an index, of them and more."""
    short = next((ids for ids in picks if count(ids, REACH + 1) <= REACH), None)
    return None if short is None else rows.filter(pk__in=short[:REACH])


def sift(
    rows: QuerySet[M],
    by: Sequence[str],
    *,
    along: QuerySet[Any, Any] | None,
    cursor: str | None,
    limit: int,
    descending: bool = True,
) -> Page[M]:
    """A page of those `rows` that lie within the next `REACH` of `along`, or without it, of all.

    `along` is the `values` that match `by`, of a longer list which an index holds in that order.
    """
    edge = None
    if along is not None:
        fields = along.query.values_select
        ahead = paging.after(along, fields, cursor=cursor, descending=descending)
        edge = next(iter(ahead.values_list(*fields)[REACH : REACH + 1]), None)
    found = paging.page(rows, by, cursor=cursor, limit=limit, descending=descending, before=edge)
    return replace(found, looked_through=REACH) if edge and not found.next else found
