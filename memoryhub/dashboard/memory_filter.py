"""The filters of the list of memories. A decision on all matching memories uses the same ones."""

from datetime import UTC, date, datetime, time
from typing import Annotated, Literal
from uuid import UUID

from django.db.models import Q, QuerySet
from django.db.models.functions import TruncTime
from django.db.models.lookups import Exact
from pydantic import Field

from memoryhub.core import paging
from memoryhub.core.errors import Invalid
from memoryhub.core.inputs import Input, Prose
from memoryhub.dashboard.time_zones import end_of, start_of
from memoryhub.ledger import queries as ledger
from memoryhub.ledger.models import Memory, Sighting
from memoryhub.ledger.states import Kind, State
from memoryhub.outcomes.bands import Band
from memoryhub.search import query_syntax
from memoryhub.search.browsing import browse
from memoryhub.search.filters import observed, typed_filters
from memoryhub.search.queries import memories_with_scores
from memoryhub.spaces.models import Space

_SMALL_SOURCE = 2000
_ORDERS = {
    "created": ["created_at", "id"],
    "retrievals": ["score__retrievals", "score__memory"],
    "utility": ["score__utility_order", "score__memory"],
}


class MemoryFilter(Input):
    q: Prose = ""
    state: State | None = None
    kind: Kind | None = None
    scope: Prose | None = None
    key: Prose | None = None
    tag: Prose | None = None
    source: Prose | None = None
    actor: Prose | None = None
    unjudged: bool = False
    band: Annotated[str, Field(pattern=r"^[12]?[0-9]-[0-9]$")] | None = None
    metadata: Prose = ""
    since: date | None = None
    until: date | None = None
    as_of: date | None = None
    sort: Literal["created", "-created", "retrievals", "-retrievals", "utility", "-utility"] = "-created"
    cursor: Prose | None = None
    open: UUID | None = None

    @property
    def ranks_by(self) -> str | None:
        return query_syntax.parse_query(self.q).ranks_by

    @property
    def chips(self) -> dict[str, str]:
        """A label for each filter in use that has no field of its own on the page."""
        named = {name: f"{name} {value}" for name in ("key", "tag", "source") if (value := getattr(self, name))}
        others = {
            "actor": self.actor and f"written by {self.actor}",
            "unjudged": self.unjudged and "experiences that nobody has checked",
            "band": self._band and str(self._band),
            "sort": self._worst_first and "with outcomes, worst first",
        }
        return named | {name: words for name, words in others.items() if words}

    def of(self, space: Space) -> QuerySet[Memory]:
        """The memories that pass the filters. Loose words in `q` do not filter; they only rank."""
        fields = self.model_dump(include={"state", "kind", "key", "source", "actor"})
        found = query_syntax.parse_query(self.q).narrow(ledger.filter_memories(memories_with_scores(space), **fields))
        if origin := ledger.written_by(source=self.source, actor=self.actor):
            # PostgreSQL cannot tell a small source from a large one, and would walk the whole list to find its rows.
            written = Sighting.objects.filter(origin, space=space).values_list("memory", flat=True)
            if len(ids := list(written[: _SMALL_SOURCE + 1])) <= _SMALL_SOURCE:
                found = found.filter(pk__in=ids)
        if self.scope is not None:
            found = found.filter(scope__in=ledger.scope_named(space, self.scope))
        if self.tag:
            found = found.filter(tags__contains=[self.tag])
        if self.unjudged:
            found = ledger.unjudged(found)
        if self._band:
            found = found.filter(self._band.members, score__space=space)
        if self._worst_first:  # Memories with no outcomes would sort first, though nothing is known against them.
            found = found.filter(score__utility_order__gte=0)
        if moment := end_of(self.as_of):
            found = ledger.served_at(found.filter(created_at__lte=moment), moment)
        return typed_filters(self.metadata).narrow(found.filter(self._observed))

    def page(self, space: Space, *, limit: int) -> paging.Page[Memory]:
        """With loose words, this is the one page of best matches."""
        found, order = self.of(space), self.sort.lstrip("-")
        if words := self.ranks_by:
            return paging.Page(browse(space, words, found, scope=self.scope), None)
        if order != "created":
            found = found.filter(score__space=space)  # The indexes of scores begin with the space.
        return paging.page(found, _ORDERS[order], cursor=self.cursor, limit=limit, descending=order != self.sort)

    @property
    def _observed(self) -> Q:
        """By the reader's days. A date without a time is stored as midnight in UTC, and is that day in every zone."""
        if not (self.since or self.until):
            return Q()
        if self.since and self.until and self.until < self.since:
            raise Invalid("is earlier than the first day", field="until")
        is_plain_day = Q(Exact(TruncTime("observed_at", tzinfo=UTC), time.min))
        first, last = (datetime.combine(day, time.min, UTC) if day else None for day in (self.since, self.until))
        return (is_plain_day & observed(first, last)) | (
            ~is_plain_day & observed(start_of(self.since), end_of(self.until))
        )

    @property
    def _band(self) -> Band | None:
        return Band(*map(int, self.band.split("-"))) if self.band else None

    @property
    def _worst_first(self) -> bool:
        return self.sort == "utility" and not self.ranks_by
