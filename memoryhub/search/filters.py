"""Narrowing a search or a list by metadata and by the time of observation.

A list takes the filters as plain conditions. A search takes them before it ranks, in one of two ways. If many memories
pass, it walks its indexes as ever, and checks each candidate. If few pass, that walk would be long and find little, so
those few are listed first, and only they are scored.
"""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

from django.db.models import Q, QuerySet
from pydantic import Field, ValidationInfo, field_validator

from memoryhub.core.errors import Invalid
from memoryhub.core.inputs import Input, Moment, refusing_invalid
from memoryhub.index.search_sql import Query
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import State
from memoryhub.search.item_values import item_value
from memoryhub.search.metadata_filter import JsonFilter, matching, read_typed

FEW = 2000
"""Scoring this many takes about as long as the walk that finds enough of them in a scope of 50,000."""


class Filters(Input):
    metadata: Annotated[JsonFilter, Field(description="Equal values, or operators such as `$gte` and `$in`")] = {}
    item: Annotated[JsonFilter, Field(description="The same, on the value that LangGraph's store gives a memory")] = {}
    since: Annotated[Moment | None, Field(description="Observed at this time or later")] = None
    until: Annotated[Moment | None, Field(description="Observed at this time or earlier")] = None

    @field_validator("until")
    @classmethod
    def _is_not_before_since(cls, until: datetime | None, info: ValidationInfo) -> datetime | None:
        if until and (since := info.data.get("since")) and until < since:
            raise ValueError("is earlier than since")
        return until

    def narrow(self, memories: QuerySet[Memory]) -> QuerySet[Memory]:
        return memories.filter(self._condition(memories))

    def restrict(self, query: Query, only: QuerySet[Memory] | None = None) -> Query:
        """The search, among the memories that pass these filters and are in `only`."""
        if only is None and not any((self.metadata, self.item, self.since, self.until)):
            return query
        searched = Q(scope__in=query.scope_ids) & (Q(state=State.ACTIVE) if query.among is None else Q())
        condition = self._condition(Memory.objects.filter(searched))
        # Without the scopes, so that PostgreSQL can check a candidate by no index but the primary key.
        passing = (Memory.objects.all() if only is None else only).filter(condition).order_by()
        query = replace(query, only=passing.values("id"))
        if query.ids is not None or query.key is not None:
            return query
        ids = list(passing.filter(searched).values_list("id", flat=True)[: FEW + 1])
        return replace(query, ids=ids) if len(ids) <= FEW else query

    def _condition(self, memories: QuerySet[Memory]) -> Q:
        condition = observed(self.since, self.until) & matching(self.metadata)
        return condition & matching(self.item, item_value(memories)) if self.item else condition


def observed(since: datetime | None, until: datetime | None) -> Q:
    ends = {"observed_at__gte": since, "observed_at__lte": until}
    return Q(**{name: end for name, end in ends.items() if end})


def typed_filters(
    metadata: str | None, item: str | None = None, since: datetime | None = None, until: datetime | None = None
) -> Filters:
    """The filters of a URL or a form, in which a blank one is left out."""
    with refusing_invalid():
        return Filters(metadata=_read("metadata", metadata), item=_read("item", item), since=since, until=until)


def _read(field: str, typed: str | None) -> dict[str, Any]:
    try:
        return read_typed(typed) if typed and typed.strip() else {}
    except ValueError as error:
        raise Invalid(str(error), field=field) from None
