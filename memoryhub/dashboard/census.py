"""The figures that take a pass over a whole space.

A small space's are counted when a page asks. A large one's are kept by workers, and pages give their age.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Generic, TypeVar, get_type_hints
from uuid import UUID

from django.utils import timezone
from pydantic import TypeAdapter

from memoryhub.cascades import sources
from memoryhub.core import bounds
from memoryhub.erasure.models import Census
from memoryhub.jobs.kinds import Progress, no_progress
from memoryhub.ledger import batches
from memoryhub.ledger import queries as ledger
from memoryhub.ledger.models import Memory, Sighting
from memoryhub.outcomes import bands
from memoryhub.pruning import trials
from memoryhub.pruning.models import Pruning
from memoryhub.review.queries import count_flags
from memoryhub.search.models import Retrieval
from memoryhub.spaces.models import Space
from memoryhub.training import labelling, taint
from memoryhub.training import queries as training
from memoryhub.training.models import Dataset

LARGE = 20_000
"""Writes, or retrievals."""
MIN_REST = timedelta(seconds=30)
REST = 50
"""A figure rests this many times as long as it took, so that counting is a small share of the database's work."""
ORIGINS = 1000
CAUGHT = 20

T = TypeVar("T")


@dataclass(frozen=True)
class Counted(Generic[T]):
    value: T
    at: datetime | None = None
    """None if it was counted just now."""


@dataclass(frozen=True)
class Figure(Generic[T]):
    name: str
    count: Callable[[Space], T]

    @cached_property
    def shape(self) -> TypeAdapter[T]:
        return TypeAdapter(get_type_hints(self.count)["return"])

    def kept(self, space: Space) -> Counted[T] | None:
        census = Census.objects.filter(space=space, figure=self.name).first()
        return Counted(self.shape.validate_python(census.value), census.at) if census else None

    def of(self, space: Space) -> Counted[T]:
        return self.kept(space) or Counted(self.count(space))


@dataclass(frozen=True)
class Totals:
    states: dict[str, int]
    unjudged: int
    bands: list[tuple[bands.Band, int]]


@dataclass(frozen=True)
class Taint:
    count: int = 0
    first: tuple[UUID, ...] = ()

    @classmethod
    def of(cls, dataset: Dataset) -> "Taint":
        ids = taint.tainted(dataset)
        return cls(len(ids), tuple(ids[:CAUGHT]))


def _totals(space: Space) -> Totals:
    unjudged = ledger.unjudged(Memory.objects.filter(space=space)).count()
    return Totals(ledger.count_by_state(space), unjudged, list(bands.sizes(space).items()))


def _large_batches(space: Space) -> dict[UUID, int]:
    return batches.batch_sizes(space, over=bounds.FEW // 2)  # A memory may have two events in one.


def _taints(space: Space) -> dict[UUID, Taint]:
    return {dataset.pk: Taint.of(dataset) for dataset in Dataset.objects.filter(space=space)}


def _judges(space: Space) -> dict[UUID, dict[str, int]]:
    rows = training.scoreboard(space).values("id", "is_tainted", "judged", "passed", "audited", "audits_agreed")
    return {row.pop("id"): row for row in rows}


def _running_trial(space: Space) -> dict[UUID, trials.Comparison]:
    running = Pruning.objects.filter(space=space, trial_started_at__isnull=False, trial_ended_at=None)
    return {pruning.pk: trials.compare(pruning) for pruning in running}


def _origins(by: sources.By) -> Figure[list[sources.Record]]:
    def count(space: Space) -> list[sources.Record]:
        """Without their names, so that an erasure has nothing to find here."""
        return [replace(record, name="") for record in sources.records(space, by, limit=ORIGINS)]

    return Figure(f"{by}s", count)


TOTALS = Figure("totals", _totals)
EXAMPLES = Figure("examples", labelling.count_examples)
FLAGS = Figure("flags", count_flags)
LARGE_BATCHES = Figure("large batches", _large_batches)
TAINTS = Figure("taints", _taints)
JUDGES = Figure("judges", _judges)
_TRIAL = Figure("trial", _running_trial)
_ORIGINS = {"source": _origins("source"), "actor": _origins("actor")}
_FIGURES: list[Figure[Any]] = [TOTALS, EXAMPLES, FLAGS, LARGE_BATCHES, TAINTS, JUDGES, _TRIAL, *_ORIGINS.values()]


def trial(pruning: Pruning) -> Counted[trials.Comparison]:
    kept = None if pruning.trial_ended_at else _TRIAL.kept(pruning.space)
    if kept and pruning.pk in kept.value:
        return Counted(kept.value[pruning.pk], kept.at)
    return Counted(trials.compare(pruning))


def origins(space: Space, by: sources.By, *, containing: str, limit: int) -> Counted[list[sources.Record]]:
    """`sources.records`, in a large space from among the first `ORIGINS`. Each is named by its last write."""
    if (kept := _ORIGINS[by].kept(space)) is None:
        return Counted(sources.records(space, by, containing=containing, limit=limit))
    records = kept.value if containing else kept.value[:limit]
    last_writes = Sighting.objects.filter(pk__in=[record.last_sighting for record in records])
    names = dict(last_writes.filter(**{f"{by}__icontains": containing}).values_list("pk", by))
    named = [replace(record, name=names[record.last_sighting]) for record in records if record.last_sighting in names]
    return Counted(named[:limit], kept.at)


def due(space: Space) -> list[Figure[Any]]:
    due_at = dict(Census.objects.filter(space=space).values_list("figure", "due_at"))
    logs = Sighting.objects.filter(space=space), Retrieval.objects.filter(space=space)
    if not due_at and all(bounds.count(log, LARGE + 1) <= LARGE for log in logs):
        return []
    now = timezone.now()
    return [figure for figure in _FIGURES if due_at.get(figure.name, now) <= now]


def take(space: Space, progress: Progress = no_progress) -> int:
    """Count the figures that are due, and give their number."""
    figures = due(space)
    for done, figure in enumerate(figures, 1):
        began = timezone.now()
        value = figure.shape.dump_python(figure.count(space), mode="json")
        due_at = began + max(MIN_REST, REST * (timezone.now() - began))
        counted = {"value": value, "at": began, "due_at": due_at}
        Census.objects.update_or_create(space=space, figure=figure.name, defaults=counted)
        progress(done / len(figures))
    return len(figures)
