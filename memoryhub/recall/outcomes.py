"""Recording how a task went.

A task's outcome counts once for each memory, however many of its retrievals served it. Where those have
different reports, the latest counts. A retrieval without a task id is a task by itself.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any
from uuid import UUID

from pydantic import Field

from memoryhub import clock
from memoryhub.accounts.actors import Actor, rank
from memoryhub.errors import Conflict, Invalid, NotFound
from memoryhub.inputs import Fraction, Input, Text
from memoryhub.jobs.actions import request_upkeep
from memoryhub.jobs.models import JobKind
from memoryhub.recall.models import Delta, Outcome, Retrieval
from memoryhub.spaces.models import Space

Counted = dict[Any, tuple[datetime, float]]
"""For each memory, and under None for the task itself: the time of the retrieval, and the utility."""


_TASK = """
    SELECT id, at, served FROM recall_retrieval
    WHERE space_id = %(space)s AND (id = %(id)s OR task_id = coalesce(
        %(task)s, (SELECT task_id FROM recall_retrieval WHERE space_id = %(space)s AND id = %(id)s)
    )) ORDER BY at, id FOR NO KEY UPDATE
"""


class Report(Input):
    utility: Fraction
    used: Annotated[list[UUID], Field(max_length=1000)] | None = None
    execution: Text | None = None


@dataclass(frozen=True)
class Recorded:
    retrieval_ids: list[UUID]
    task: UUID
    """The task's first retrieval."""
    blamed_before: Counted
    blamed: Counted
    """The memories that the task's reports single out: by naming them in `used`, or by their being served alone."""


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
    if any(rank(earlier[r.id].trust) > rank(actor.trust) for r in reported if r.id in earlier):
        raise Conflict("A more trusted caller has already reported this outcome.")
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
    blamed = (_counted(retrievals, reports, singled_out=True) for reports in (earlier, earlier | outcomes))
    return Recorded([retrieval.id for retrieval in reported], retrievals[0].id, *blamed)


def _counted(retrievals: Sequence[Retrieval], outcomes: dict[UUID, Outcome], *, singled_out: bool = False) -> Counted:
    counted: Counted = {}
    reported = [retrieval for retrieval in retrievals if retrieval.id in outcomes]
    for retrieval in sorted(reported, key=lambda retrieval: outcomes[retrieval.id].at):
        outcome = outcomes[retrieval.id]
        ids: list[Any] = retrieval.served if outcome.used is None else outcome.used
        if not singled_out:
            ids = [None, *ids]
        elif outcome.used is None and len(ids) > 1:
            continue
        counted |= dict.fromkeys(ids, (retrieval.at, outcome.utility))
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
