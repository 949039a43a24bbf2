"""Recording how a task went.

A task's outcome counts once for each memory, however many of its retrievals served it. Where those have
different reports, the latest counts. A retrieval without a task id is a task by itself.

A report on a task covers all of its searches, and replaces the earlier reports. But some agents keep one task id for
a whole conversation, and report after every turn: a turn is some searches, and the reports that follow them.
Replacing everything would then cost more each time, and blame the first turn for the last. So after `WHOLE_TURNS`
turns, a report covers only the searches of the latest turn.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, NamedTuple
from uuid import UUID

from django.db.models import OuterRef, QuerySet, Subquery
from pydantic import AfterValidator, Field

from memoryhub.accounts.actors import Actor, Trust, rank
from memoryhub.cascades.lineage import Parent
from memoryhub.core import clock, sql
from memoryhub.core.errors import Conflict, Invalid, NotFound
from memoryhub.core.inputs import Fraction, Input, Text
from memoryhub.erasure import of_search
from memoryhub.jobs.actions import queue_routine_job
from memoryhub.outcomes.models import Delta, Outcome
from memoryhub.search.models import Retrieval
from memoryhub.spaces.models import Space

WHOLE_TURNS = 5

Counted = dict[UUID | None, tuple[datetime, float]]
"""For each memory, and under None for the task itself: the time of the retrieval, and the utility."""

# Of the task's other reports, the few that bear on this one: the most trusted, the latest, and the latest that
# counts for each of these memories.
_OTHER_REPORTS = """
    WITH others AS MATERIALIZED (
        SELECT id, retrieval.at, outcome.at AS reported_at, trust, coalesce(used, served) AS counted
        FROM recall_retrieval AS retrieval JOIN recall_outcome AS outcome ON retrieval_id = id
        WHERE retrieval.space_id = %(space)s AND task_id = %(task)s AND id <> ALL(%(covered)s)
    ), latest_first AS MATERIALIZED (
        SELECT id, counted FROM others ORDER BY reported_at DESC, at DESC, id DESC
    )
    SELECT id, at, served FROM recall_retrieval WHERE id = ANY(ARRAY(
        (SELECT id FROM others ORDER BY array_position(%(trusts)s::varchar[], trust) DESC LIMIT 1)
        UNION ALL (SELECT id FROM latest_first LIMIT 1)
        UNION ALL SELECT (SELECT id FROM latest_first WHERE memory = ANY(counted) LIMIT 1)
                  FROM unnest(%(memories)s::uuid[]) AS memory
    ))
"""

# The retrievals of one report have the same time of outcome.
_SINGLED_OUT = """
    SELECT DISTINCT ON (memory) memory, at, trust, utility FROM (
        SELECT id, retrieval.at, outcome.at AS reported_at, trust, utility, used, served,
               min(nullif(served, '{}')) OVER report = max(served) OVER report AND cardinality(served) = 1 AS is_alone
        FROM recall_retrieval AS retrieval JOIN recall_outcome AS outcome ON retrieval_id = id
        WHERE retrieval.space_id = %(space)s AND (id = %(id)s OR task_id = %(task)s)
        WINDOW report AS (PARTITION BY outcome.at)
    ) AS reported, unnest(coalesce(used, CASE WHEN is_alone THEN served END)) AS memory
    WHERE memory = ANY(%(memories)s) ORDER BY memory, reported_at DESC, at DESC, id DESC
"""


class Report(Input):
    # Rounded, because PostgreSQL raises an error where the square of a tiny number underflows.
    utility: Annotated[Fraction, AfterValidator(lambda utility: round(utility, 15))]
    used: Annotated[list[UUID], Field(max_length=1000)] | None = None
    input: Text | None = None
    """The task as it was put to the agent. With `execution`, it makes a training example."""
    execution: Text | None = None


@dataclass(frozen=True)
class Recorded:
    retrieval_ids: list[UUID]
    """The retrievals that the report covers."""
    task: UUID
    """The task's first retrieval."""
    task_id: str | None
    memories: set[UUID]
    """The memories that the task may now count for, or may have stopped counting for."""
    confirmed_parents: list[Parent]
    """The memories that it newly names as used, or no longer rules out, as parents of what the task then wrote."""


class SingledOut(NamedTuple):
    """An outcome that can be put down to one memory in particular."""

    served_at: datetime
    trust: str
    utility: float


def record(space: Space, report: Report, *, actor: Actor, retrieval_id: UUID | None, task_id: str | None) -> Recorded:
    """Store the report, in place of any earlier one on the same retrievals. Call this within a transaction."""
    log = Retrieval.objects.filter(space=space).only("at", "served", "task_id").order_by("at", "id")
    named = log.filter(pk=retrieval_id) if retrieval_id else log.none()
    if retrieval_id:
        task_id = named.values_list("task_id", flat=True).first()
    task = named if task_id is None else log.filter(task_id=task_id)
    # Without the lock, two reports at once would both subtract the outcome that they replace.
    first = task.select_for_update(no_key=True).first()
    turn, covering = (None, named) if retrieval_id else _latest_turn(task)
    if not first or not (covered := list(covering.select_for_update(no_key=True))):
        if retrieval_id:
            raise NotFound(f"This space's log has no retrieval {retrieval_id}.")
        raise NotFound("no logged search has this task id", field="task_id")
    served = {id for retrieval in covered for id in retrieval.served}
    used_earlier = [id for id in dict.fromkeys(report.used or ()) if id not in served]
    for id in used_earlier:  # An agent may use what an earlier turn was served.
        if retrieval_id or not task.filter(served__contains=[id]).exists():
            raise Invalid(f"names {id}, which was not served", field="used")

    if (report.input or report.execution) and of_search.has_reached(covered):
        report = report.model_copy(update={"input": None, "execution": None})

    earlier = Outcome.objects.in_bulk([retrieval.id for retrieval in covered])
    memories = served.union(used_earlier, *(outcome.used or () for outcome in earlier.values()))
    others = _other_reports(space, task_id, covered, memories)
    earlier |= Outcome.objects.defer("input", "execution").in_bulk([retrieval.id for retrieval in others])
    if any(rank(outcome.trust) > rank(actor.trust) for outcome in earlier.values()):
        raise Conflict("A more trusted caller has already reported on this task.")
    outcomes = _store(space, report, actor, covered, turn, used_earlier)
    before, after = (_counted([*covered, *others], reports) for reports in (earlier, earlier | outcomes))
    Delta.objects.bulk_create([*_deltas(space, before, -1, unless=after), *_deltas(space, after, +1, unless=before)])
    if report.execution or any(earlier[id].execution for id in outcomes if id in earlier):
        queue_routine_job(space, "collect", delay=2, since=outcomes[covered[0].id].at.isoformat())
    confirmed_parents = [
        Parent(id, retrieval.id)
        for retrieval in covered
        for id in _newly_used(retrieval, earlier.get(retrieval.id), outcomes[retrieval.id])
    ]
    return Recorded(list(outcomes), first.id, task_id, memories, confirmed_parents)


def singled_out(space: Space, recorded: Recorded, memories: Collection[UUID]) -> dict[UUID, SingledOut]:
    """For each memory, the task's latest report that named it in `used`, or that covered no other memory."""
    parameters = {"space": space.pk, "id": recorded.task, "task": recorded.task_id, "memories": list(memories)}
    return {id: SingledOut(*report) for id, *report in sql.rows(_SINGLED_OUT, parameters)}


def _latest_turn(task: QuerySet[Retrieval]) -> tuple[int, QuerySet[Retrieval]]:
    """The number of the turn that a report on the task belongs to, and the retrievals that it covers."""
    # As a subquery, so that the task is read backwards from its end, and no further than is needed.
    its_turn = Subquery(Outcome.objects.filter(retrieval=OuterRef("pk")).values("turn"))
    newest_first = task.annotate(turn=its_turn).reverse().values_list("id", "at", "turn")
    if (reported := newest_first.filter(turn__isnull=False).first()) is None:
        return 1, task
    has_searched_since = newest_first.first() != reported
    turn = reported[2] + has_searched_since
    if turn > WHOLE_TURNS and (last_before := newest_first.filter(turn__lt=turn).first()):
        id, at, _ = last_before
        return turn, task.filter(at__gte=at).exclude(at=at, id__lte=id)
    return turn, task


def _other_reports(
    space: Space, task_id: str | None, covered: Sequence[Retrieval], memories: Collection[UUID]
) -> list[Retrieval]:
    if task_id is None:
        return []
    parameters = {
        "space": space.pk,
        "task": task_id,
        "covered": [retrieval.id for retrieval in covered],
        "memories": list(memories),
        "trusts": sorted(Trust.values, key=rank),
    }
    return list(Retrieval.objects.raw(_OTHER_REPORTS, parameters))


def _store(
    space: Space,
    report: Report,
    actor: Actor,
    covered: Sequence[Retrieval],
    turn: int | None,
    used_earlier: list[UUID],
) -> dict[UUID, Outcome]:
    now = clock.now()
    outcomes = [
        Outcome(
            retrieval_id=retrieval.id,
            space=space,
            at=now,
            actor=actor.name,
            trust=actor.trust,
            utility=report.utility,
            used=None if report.used is None else [id for id in retrieval.served if id in report.used],
            turn=turn,
        )
        for retrieval in covered
    ]
    first = outcomes[0]
    first.input, first.execution = report.input, report.execution
    if first.used is not None:
        first.used += used_earlier
    replaced = ["at", "actor", "trust", "utility", "used", "input", "execution", *(["turn"] if turn else [])]
    Outcome.objects.bulk_create(outcomes, update_conflicts=True, unique_fields=["retrieval"], update_fields=replaced)
    return {outcome.retrieval_id: outcome for outcome in outcomes}


def _newly_used(retrieval: Retrieval, earlier: Outcome | None, outcome: Outcome) -> set[UUID]:
    if earlier is None or earlier.used is None:
        return set(outcome.used or ())
    return set(retrieval.served if outcome.used is None else outcome.used).difference(earlier.used)


def _counted(retrievals: Sequence[Retrieval], outcomes: dict[UUID, Outcome]) -> Counted:
    reported = [(retrieval, outcomes[retrieval.id]) for retrieval in retrievals if retrieval.id in outcomes]
    return {
        id: (retrieval.at, outcome.utility)
        for retrieval, outcome in sorted(reported, key=lambda pair: (pair[1].at, pair[0].at, pair[0].id))
        for id in (None, *(retrieval.served if outcome.used is None else outcome.used))
    }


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
