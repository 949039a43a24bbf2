"""Which retrievals an address means."""

from collections.abc import Iterator
from datetime import date
from functools import cached_property
from typing import Any, Literal
from uuid import UUID

from django.db.models import F, Q, QuerySet

from memoryhub.cascades import lineage
from memoryhub.core import bounds, paging, sql
from memoryhub.core.inputs import Input, Prose
from memoryhub.dashboard.zones import end_of, start_of
from memoryhub.ledger.queries import scope_named
from memoryhub.outcomes.models import Outcome
from memoryhub.search import queries, query_syntax
from memoryhub.search.models import Retrieval, ScopeRetrieval
from memoryhub.spaces.models import Space

OUTCOMES: dict[str, dict[str, object]] = {
    "good": {"outcome__utility__gte": Outcome.GOOD_FROM},
    "bad": {"outcome__utility__lt": Outcome.GOOD_FROM},
    "none": {"outcome": None},
}


def logged_task(space: Space, typed: str) -> str | None:
    """The task whose id was typed into a search box, if there is one."""
    tasks = Retrieval.objects.filter(_of_task(typed), space=space).values_list("task_id", flat=True)
    return next(iter(tasks[:1]), None) if typed else None


def _of_task(typed: str) -> Q:
    """An id that has been pasted often brings white space with it."""
    return Q(task_id__in={typed, typed.strip()})


class LogFilter(Input):
    q: Prose = ""
    scope: Prose | None = None
    task_id: Prose | None = None
    memory: UUID | None = None
    descendants: bool = False
    since: date | None = None
    until: date | None = None
    outcome: Literal["good", "bad", "none"] | None = None
    cursor: Prose | None = None

    def of(self, space: Space) -> QuerySet[Retrieval]:
        log = queries.retrievals(
            space,
            scope=self.scope,
            memories=self._served,
            since=start_of(self.since),
            until=end_of(self.until),
        )
        if self.task_id is not None:
            log = log.filter(_of_task(self.task_id))
        if words := self.q.split()[:32]:
            log = log.filter(Q(*(("query__iregex", query_syntax.pattern(word)) for word in words)) | _of_task(self.q))
        return log.filter(**OUTCOMES.get(self.outcome or "", {}))

    def page(self, space: Space, *, limit: int, whole: bool) -> paging.Page[Retrieval]:
        """Unless `whole`, filters that no index serves are tried on `bounds.REACH` retrievals."""
        log = self.of(space)
        if (picked := bounds.within_reach(log, self._picks(space))) is not None:
            return paging.page(picked, ["at", "id"], cursor=self.cursor, limit=limit, descending=True)
        along: QuerySet[Any, Any]
        if self.scope is None:
            by, along = ["at", "id"], Retrieval.objects.filter(space=space).values("at", "id")
        else:
            places = ScopeRetrieval.objects.filter(scope__in=scope_named(space, self.scope))
            by, along = ["places__at", "places__retrieval"], places.values("at", "retrieval")
        for lookup, moment in {"gte": start_of(self.since), "lte": end_of(self.until)}.items():
            if moment:
                along = along.filter(**{f"at__{lookup}": moment})
                log = log.alias(place=F(by[0])).filter(**{f"place__{lookup}": moment})
        return bounds.sift(log, by, along=None if whole else along, cursor=self.cursor, limit=limit)

    def audience(self, space: Space, *, whole: bool) -> dict[str, Any] | None:
        """None if they are too many to count unasked."""
        log = self.of(space) if whole else bounds.within_reach(self.of(space), self._picks(space))
        return None if log is None else queries.audience(log)

    @cached_property
    def _served(self) -> list[UUID]:
        served = [self.memory] if self.memory else []
        return served + (lineage.descendants(served) if self.descendants else [])

    def _picks(self, space: Space) -> Iterator[QuerySet[Any, Any]]:
        if self.task_id is not None:
            yield Retrieval.objects.filter(_of_task(self.task_id), space=space).values("id")
        if self._served:
            yield Retrieval.objects.filter(served__overlap=sql.array(self._served)).values("id")
