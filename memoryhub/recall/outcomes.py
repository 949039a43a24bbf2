"""Recording how a task went.

A task's outcome counts once for each memory, however many of its retrievals served it. Where those have
different reports, the latest counts. A retrieval without a task id is a task by itself.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field

from memoryhub import clock
from memoryhub.accounts.actors import Actor
from memoryhub.errors import Invalid, NotFound
from memoryhub.inputs import Fraction, Input, Text
from memoryhub.jobs.actions import request_upkeep
from memoryhub.jobs.models import JobKind
from memoryhub.recall.models import Delta, Outcome, Retrieval
from memoryhub.spaces.models import Space

Counted = dict[UUID | None, tuple[datetime, float]]
"""For each memory, and under None for the task itself: the time of the retrieval, and the utility."""


class Report(Input):
    utility: Fraction
    used: Annotated[list[UUID], Field(max_length=1000)] | None = None
    execution: Text | None = None


def report_retrieval(space: Space, id: UUID, report: Report, *, actor: Actor) -> list[Retrieval]:
    retrieval = Retrieval.objects.filter(space=space, pk=id).first()
    if retrieval is None:
        raise NotFound(f"This space has no retrieval {id}.")
    task = {"task_id": retrieval.task_id} if retrieval.task_id else {"pk": id}
    return _record(space, Retrieval.objects.filter(space=space, **task), report, actor, only=id)


def report_task(space: Space, task_id: str, report: Report, *, actor: Actor) -> list[Retrieval]:
    return _record(space, Retrieval.objects.filter(space=space, task_id=task_id), report, actor)


@transaction.atomic
def _record(
    space: Space, task: QuerySet[Retrieval], report: Report, actor: Actor, only: UUID | None = None
) -> list[Retrieval]:
    # Without the lock, two reports at once would both subtract the outcome that they replace.
    retrievals = list(task.select_for_update(no_key=True).order_by("at", "id").defer("query"))
    if not retrievals:
        raise NotFound("no logged search has this task id", field="task_id")
    reported = [retrieval for retrieval in retrievals if only in {None, retrieval.id}]
    if unserved := set(report.used or ()).difference(*(retrieval.served for retrieval in reported)):
        raise Invalid(f"names {unserved.pop()}, which was not served", field="used")

    earlier = Outcome.objects.in_bulk([retrieval.id for retrieval in retrievals])
    now = clock.now()
    outcomes = {
        retrieval.id: Outcome(
            retrieval_id=retrieval.id,
            space=space,
            at=now,
            actor=actor.name,
            trust=actor.trust,
            utility=report.utility,
            used=None if report.used is None else [id for id in retrieval.served if id in report.used],
            execution=report.execution if retrieval is reported[0] else None,
        )
        for retrieval in reported
    }
    Outcome.objects.bulk_create(
        outcomes.values(),
        update_conflicts=True,
        unique_fields=["retrieval"],
        update_fields=["at", "actor", "trust", "utility", "used", "execution"],
    )
    before, after = _counted(retrievals, earlier), _counted(retrievals, earlier | outcomes)
    Delta.objects.bulk_create([*_deltas(space, before, -1, unless=after), *_deltas(space, after, +1, unless=before)])
    if report.execution or any(outcome.execution for outcome in earlier.values()):
        request_upkeep(space, JobKind.COLLECT, delay=2, since=now.isoformat())
    return reported


def _counted(retrievals: Sequence[Retrieval], outcomes: dict[UUID, Outcome]) -> Counted:
    counted: Counted = {}
    reported = [retrieval for retrieval in retrievals if retrieval.id in outcomes]
    for retrieval in sorted(reported, key=lambda retrieval: outcomes[retrieval.id].at):
        outcome = outcomes[retrieval.id]
        for id in (None, *(retrieval.served if outcome.used is None else outcome.used)):
            counted[id] = retrieval.at, outcome.utility
    return counted


def _deltas(space: Space, counted: Counted, sign: int, *, unless: Counted) -> list[Delta]:
    groups: dict[tuple[datetime, float, bool], list[Any]] = defaultdict(list)
    for id, (at, utility) in counted.items():
        if unless.get(id) != (at, utility):
            groups[at, utility, id is None].append(id)
    return [
        Delta(
            space_id=space.pk,
            at=at,
            memory_ids=None if whole_task else ids,
            outcomes=sign,
            utility_sum=sign * Decimal(f"{utility:.15f}"),
        )
        for (at, utility, whole_task), ids in groups.items()
    ]
