"""Which memories an address means. The list shows them, and a bulk decision applies to them."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import Annotated, Any, Literal
from uuid import UUID

from django.db.models import QuerySet
from pydantic import Field

from memoryhub.core import bounds, paging
from memoryhub.core.inputs import Input, Prose
from memoryhub.dashboard.zones import end_of
from memoryhub.ledger import queries as ledger
from memoryhub.ledger.models import Memory, Sighting
from memoryhub.ledger.states import Kind, State
from memoryhub.outcomes.bands import Band
from memoryhub.outcomes.models import Score
from memoryhub.search import query_syntax
from memoryhub.search.browsing import browse
from memoryhub.search.queries import scored
from memoryhub.spaces.models import Space

_ORDERS = {
    "created": ["created_at", "id"],
    "retrievals": ["score__retrievals", "score__memory"],
    "utility": ["score__utility_order", "score__memory"],
}


class Selection(Input):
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
    as_of: date | None = None
    sort: Literal["created", "-created", "retrievals", "-retrievals", "utility", "-utility"] = "-created"
    cursor: Prose | None = None
    open: UUID | None = None

    @property
    def ranks_by(self) -> str | None:
        return query_syntax.read(self.q).ranks_by

    @property
    def chips(self) -> dict[str, str]:
        """In words, each filter that has no control of its own in view."""
        named = {name: f"{name} {value}" for name in ("key", "tag", "source") if (value := getattr(self, name))}
        others = {
            "actor": self.actor and f"written by {self.actor}",
            "unjudged": self.unjudged and "unjudged",
            "band": self._band and str(self._band),
            "sort": self._worst_first and "with outcomes, worst first",
        }
        return named | {name: words for name, words in others.items() if words}

    def of(self, space: Space, *, for_a_page: bool = False) -> QuerySet[Memory]:
        """All that pass the filters. Loose words only rank them."""
        fields = self.model_dump(include={"state", "kind", "key", "source", "actor"})
        found = query_syntax.read(self.q).narrow(ledger.narrow(scored(space), **fields, for_a_page=for_a_page))
        if self.scope is not None:
            found = found.filter(scope__in=ledger.scope_named(space, self.scope))
        if self.tag:
            found = found.filter(tags__contains=[self.tag])
        if self.unjudged:
            found = ledger.unjudged(found)
        if self._band:
            found = found.filter(self._band.members, score__space=space)
        if self._worst_first:  # No outcome is not a bad outcome.
            found = found.filter(score__utility_order__gte=0)
        if moment := end_of(self.as_of):
            found = ledger.served_at(found.filter(created_at__lte=moment), moment)
        return found

    def page(self, space: Space, *, limit: int, whole: bool) -> paging.Page[Memory]:
        """Unless `whole`, filters that no index serves are tried on `bounds.REACH` memories."""
        if words := self.ranks_by:
            return self._best(space, words, whole=whole)
        found, order = self.of(space, for_a_page=True), self.sort.lstrip("-")
        if order != "created":
            found = found.filter(score__space=space)
        picked = bounds.within_reach(found, self.picks(space, in_any_order=order != "created"))
        page = bounds.sift(
            (found if picked is None else picked).select_related(None).only("id"),  # Thousands may have to be sorted.
            _ORDERS[order],
            along=self._along(space, order) if picked is None and not whole else None,
            cursor=self.cursor,
            limit=limit,
            descending=order != self.sort,
        )
        in_full = scored(space).in_bulk([memory.id for memory in page.items])
        return replace(page, items=[in_full[memory.id] for memory in page.items])

    def picks(self, space: Space, *, in_any_order: bool = True) -> Iterator[QuerySet[Any, Any]]:
        """For each filter that an index serves, the ids of the memories that pass it.

        Those of a scope or a state are of use only `in_any_order`: their indexes have them by time already.
        """
        ids = Memory.objects.values("id")
        if self.key is not None:
            yield ids.filter(key=self.key)
        if origin := ledger.written_by(source=self.source, actor=self.actor):
            yield Sighting.objects.filter(origin, space=space).values("memory")
        if self.scope is not None and in_any_order:
            yield ids.filter(scope__in=ledger.scope_named(space, self.scope))
        if self.state and in_any_order:
            yield ids.filter(space=space, state=self.state)

    def _best(self, space: Space, words: str, *, whole: bool) -> paging.Page[Memory]:
        scope_ids = [] if self.scope is None else ledger.scope_named(space, self.scope)
        if self.scope is not None and not scope_ids:
            return paging.Page([], None)
        found, along = self.of(space), self._by_time(space).values("id")
        picked = bounds.within_reach(found, [*self.picks(space, in_any_order=False), along])
        newest = along.order_by("-created_at", "-id")[: bounds.REACH] if picked is None and not whole else None
        best = browse(space, words, found if picked is None else picked, scope_ids=scope_ids, only=newest)
        return paging.Page(best, None, looked_through=None if newest is None else bounds.REACH)

    def _along(self, space: Space, order: str) -> QuerySet[Any, Any]:
        """The shortest list that has them all, and that an index holds in this order."""
        fields = [field.removeprefix("score__") for field in _ORDERS[order]]
        rows = self._by_time(space) if order == "created" else self._by_score(space, order)
        along: QuerySet[Any, Any] = rows.values(*fields)
        return along

    def _by_score(self, space: Space, order: str) -> QuerySet[Score]:
        scores = Score.objects.filter(space=space)
        if self._band and order == "retrievals":
            return scores.filter(retrievals__range=self._band.retrievals)
        if self._band:
            return scores.filter(utility_order__range=self._band.utility)
        return scores.filter(utility_order__gte=0) if self._worst_first else scores

    def _by_time(self, space: Space) -> QuerySet[Memory]:
        if self.scope is None:
            memories = ledger.narrow(Memory.objects.filter(space=space), state=self.state)
        else:
            memories = Memory.objects.filter(scope__in=ledger.scope_named(space, self.scope))
        moment = end_of(self.as_of)
        return memories.filter(created_at__lte=moment) if moment else memories

    @property
    def _band(self) -> Band | None:
        return Band(*map(int, self.band.split("-"))) if self.band else None

    @property
    def _worst_first(self) -> bool:
        return self.sort == "utility" and not self.ranks_by
