"""The record of each source or writer: how much it wrote, and how much of that people found to be poisoned."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, Self

from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Count, F, Max, Q
from pydantic import model_validator

from memoryhub.core import clock
from memoryhub.core.inputs import Input, Name, Source
from memoryhub.ledger.models import Sighting
from memoryhub.ledger.queries import embargoes, written_by
from memoryhub.ledger.states import LIVE, Cause
from memoryhub.outcomes.estimates import wilson
from memoryhub.review.models import FlagStatus
from memoryhub.review.queries import settled_by_people
from memoryhub.review.signals import signals
from memoryhub.spaces.models import Space

RATE_DAYS = 7

By = Literal["source", "actor"]


class Origin(Input):
    """A write's `source`, or the `actor` that made it, as events name it."""

    source: Source | None = None
    actor: Name | None = None

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if (self.source is None) == (self.actor is None):
            raise ValueError("should have either a source or an actor")
        return self

    @property
    def wrote(self) -> Q:
        """A condition on sightings."""
        return written_by(source=self.source, actor=self.actor)


@dataclass(frozen=True)
class Record:
    name: str
    trusts: list[str]
    writes: int
    last_day: int
    daily: float
    """The mean number of writes a day over the last `RATE_DAYS` days."""
    last_at: datetime
    confirmed: int
    """Its memories with a confirmed flag of any signal."""
    reviewed: int
    poisoned: int
    unreviewed: int
    """Its active and pending memories that no person has decided on."""

    @property
    def chance(self) -> float | None:
        """The chance that some unreviewed memory is poisoned, if they are poisoned as often as the reviewed ones."""
        return self._any_of(self.poisoned / self.reviewed) if self.reviewed else None

    @property
    def chance_interval(self) -> tuple[float, ...] | None:
        return tuple(map(self._any_of, wilson(self.poisoned, self.reviewed))) if self.reviewed else None

    def _any_of(self, share: float) -> float:
        return 1 - (1 - share) ** self.unreviewed


def records(space: Space, by: By, *, containing: str = "", limit: int) -> list[Record]:
    """The sources or writers with the most poisoned memories first, and then those with the most writes."""
    settled = settled_by_people(space)
    confirmed = settled.filter(status=FlagStatus.CONFIRMED)
    roots = embargoes().filter(cascade__space=space, is_root=True)
    poison = [name for name, signal in signals().items() if signal.counts_against_source]
    poisoned = Q(memory__in=confirmed.filter(signal__in=poison).values("memory")) | Q(
        memory__in=roots.values("memory"), memory__cause=Cause.OPERATOR
    )
    ruled_on = Q(memory__ruled=True) & (Q(memory__state__in=LIVE) | Q(memory__cause=Cause.OPERATOR))
    reviewed = poisoned | ruled_on | Q(memory__in=settled.filter(signal__in=poison).values("memory"))
    now = clock.now()

    def memories(condition: Q) -> Count:
        return Count("memory", distinct=True, filter=condition)

    rows = (
        Sighting.objects.filter(space=space, **{f"{by}__icontains": containing})
        .values(name=F(by))
        .annotate(
            trusts=ArrayAgg("trust", distinct=True),
            writes=Count("*"),
            last_day=Count("pk", filter=Q(at__gt=now - timedelta(days=1))),
            daily=Count("pk", filter=Q(at__gt=now - timedelta(days=RATE_DAYS))) / float(RATE_DAYS),
            last_at=Max("at"),
            confirmed=memories(Q(memory__in=confirmed.values("memory"))),
            reviewed=memories(reviewed),
            poisoned=memories(poisoned),
            unreviewed=memories(Q(memory__state__in=LIVE) & ~reviewed),
        )
        .order_by("-poisoned", "-writes", "name")
    )
    return [Record(**row) for row in rows[:limit]]
