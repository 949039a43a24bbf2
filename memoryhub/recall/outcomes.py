"""Recording how a task went.

A task's outcome counts once for each memory, however many of its retrievals served it. Where those have
different reports, the latest counts. A retrieval without a task id is a task by itself.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from itertools import groupby
from typing import Annotated, Any
from uuid import UUID

from pydantic import AfterValidator, Field

from memoryhub import clock
from memoryhub.accounts.actors import Actor, rank
from memoryhub.errors import Conflict, Invalid, NotFound
from memoryhub.inputs import Fraction, Input, Text
from memoryhub.jobs.actions import request_upkeep
from memoryhub.jobs.models import JobKind
from memoryhub.recall.lineage import Parent
from memoryhub.recall.models import Delta, Outcome, Retrieval
from memoryhub.spaces.models import Space

Counted = dict[UUID | None, tuple[datetime, float]]
"""For each memory, and under None for the task itself: the time of the retrieval, and the utility."""


SingledOut = dict[UUID, tuple[datetime, Outcome]]
"""The memories that a report named in `used` or that were all it covered, with the time they were served."""

_TASK = """
    SELECT id, at, served FROM recall_retrieval
    WHERE space_id = %(space)s AND (id = %(id)s OR task_id = coalesce(
        %(task)s, (SELECT task_id FROM recall_retrieval WHERE space_id = %(space)s AND id = %(id)s)
    )) ORDER BY at, id FOR NO KEY UPDATE
"""


class Report(Input):
    # Rounded, because PostgreSQL raises an error where the square of a tiny number underflows.
    utility: Annotated[Fraction, AfterValidator(lambda utility: round(utility, 15))]
    used: Annotated[list[UUID], Field(max_length=1000)] | None = None
    execution: Text | None = None


@dataclass(frozen=True)
class Recorded:
    retrieval_ids: list[UUID]
    task: UUID
    """The task's first retrieval."""
    singled_out_before: SingledOut
    singled_out: SingledOut
    firmed: list[Parent]
    """Those that it newly names as used, or no longer rules out, for whatever was written after the retrieval."""


def record(space: Space, report: Report, *, actor: Actor, retrieval_id: UUID | None, task_id: str | None) -> Recorded:
    """Call within a transaction."""
    # Without the lock, two reports at once would both subtract the outcome that they replace.
    locking = Retrieval.objects.raw(_TASK, {"space": space.pk, "id": retrieval_id, "task": task_id})
    if not (retrievals := list(locking)):
        if retrieval_id:
            raise NotFound(f"This space's log has no retrieval {retrieval_id}.")
        raise NotFound("no logged search has this task id", field="task_id")
    reported = [retrieval for retrieval in retrievals if retrieval_id in {None, retrieval.id}]
    if unserved := set(report.used or ()).difference(*(retrieval.served for retrieval in reported)):
        raise Invalid(f"names {unserved.pop()}, which was not served", field="used")

    earlier = Outcome.objects.in_bulk([retrieval.id for retrieval in retrievals])
    if any(rank(outcome.trust) > rank(actor.trust) for outcome in earlier.values()):
        raise Conflict("A more trusted caller has already reported on this task.")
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
    singled_out = _singled_out(retrievals, earlier), _singled_out(retrievals, earlier | outcomes)
    firmed = [
        Parent(id, retrieval.id)
        for retrieval in reported
        for id in _firmed(retrieval, earlier.get(retrieval.id), outcomes[retrieval.id])
    ]
    return Recorded([retrieval.id for retrieval in reported], retrievals[0].id, *singled_out, firmed)


def _firmed(retrieval: Retrieval, earlier: Outcome | None, outcome: Outcome) -> set[UUID]:
    if earlier is None or earlier.used is None:
        return set(outcome.used or ())
    return set(retrieval.served if outcome.used is None else outcome.used).difference(earlier.used)


def _reports(retrievals: Sequence[Retrieval], outcomes: dict[UUID, Outcome]) -> list[tuple[Retrieval, Outcome]]:
    """Oldest first."""
    reported = [(retrieval, outcomes[retrieval.id]) for retrieval in retrievals if retrieval.id in outcomes]
    return sorted(reported, key=lambda pair: pair[1].at)


def _counted(retrievals: Sequence[Retrieval], outcomes: dict[UUID, Outcome]) -> Counted:
    return {
        id: (retrieval.at, outcome.utility)
        for retrieval, outcome in _reports(retrievals, outcomes)
        for id in (None, *(retrieval.served if outcome.used is None else outcome.used))
    }


def _singled_out(retrievals: Sequence[Retrieval], outcomes: dict[UUID, Outcome]) -> SingledOut:
    found: SingledOut = {}
    for _, group in groupby(_reports(retrievals, outcomes), lambda pair: pair[1].at):
        one_report = list(group)
        alone = len({id for retrieval, _ in one_report for id in retrieval.served}) == 1
        for retrieval, outcome in one_report:
            named = outcome.used if outcome.used is not None else retrieval.served if alone else []
            found |= dict.fromkeys(named, (retrieval.at, outcome))
    return found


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
