"""The review queue: the memories that are flagged or held back.

What has been served most comes first, since a doubt about it touches the most answers. Among equals, and so among all
that were never served, the riskiest comes first. Each memory is in one group, that of its riskiest flag.

A page must not sort the whole queue, so `first_in_queue` reads it in two parts: the served memories along the index of
retrievals, and the rest from the head of each group.
"""

from itertools import islice
from typing import Any, NamedTuple
from uuid import UUID

from django.contrib.postgres.fields import ArrayField
from django.db import connection
from django.db.models import (
    Case,
    CharField,
    Exists,
    F,
    Func,
    IntegerField,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Value,
    When,
)
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast, Coalesce, Greatest

from memoryhub.core.paging import AtLeast, capped
from memoryhub.judging.models import PendingJudgement
from memoryhub.ledger.models import Memory, Observation
from memoryhub.ledger.states import WAITING, State
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.review.queries import open_flags
from memoryhub.review.signals import belongs_in_queue, signals
from memoryhub.spaces.models import Space

COUNT_LIMIT = 1000
"""Lower than for other lists, because every page shows the size of the queue."""

EMBARGO, JUDGE, APPROVAL = "embargo", "judge", "approval"
HELD_GROUPS = {EMBARGO: "Held by a cascade", JUDGE: "Waiting for the judge", APPROVAL: "Waiting for approval"}
"""The labels of the groups for memories that are held without a flag. Every signal has a group too."""
HELD_POSITION = 100
_SETTLED = (FlagStatus.CONFIRMED, FlagStatus.DISMISSED)


def group_names() -> list[str]:
    """Riskiest first. Scores order only a group: a certain duplicate matters less than a possible injection."""
    positions = {name: signal.queue_position for name, signal in signals().items()}
    return sorted([*positions, *HELD_GROUPS], key=lambda name: positions.get(name, HELD_POSITION))


def unsettled(space: Space) -> QuerySet[Flag]:
    """The open flags that still need a decision. One whose memory has moved on comes back if that is undone."""
    return open_flags(space).filter(belongs_in_queue())


def _unsettled_of(memory: OuterRef) -> QuerySet[Any]:
    """For a subquery. It is worded so that only the index by memory fits it.

    The statistics do not know a space that has just been imported, and by any other index the planner would then read
    all of its flags for each memory.
    """
    return Flag.objects.filter(belongs_in_queue(), memory=memory).exclude(status__in=_SETTLED)


def to_review(space: Space, only: UUID | None = None) -> QuerySet[Memory]:
    """The memories with an unsettled flag, and those that are held."""
    held, flags = _held(space), unsettled(space)
    if only:
        held, flags = held.filter(pk=only), flags.filter(memory=only)
    return Memory.objects.filter(pk__in=held.values("id").union(flags.values("memory")))


def count_to_review(space: Space) -> int:
    found: set[UUID] = set()
    for ids in (unsettled(space).values_list("memory", flat=True), _held(space).values_list("id", flat=True)):
        found.update(some := list(ids[: COUNT_LIMIT + 1]))
        if len(some) > COUNT_LIMIT:
            return AtLeast(min(len(found), COUNT_LIMIT))
    return capped(len(found), COUNT_LIMIT)


def queue(space: Space, group: str | None = None, only: UUID | None = None) -> QuerySet[Any]:
    """`to_review` in order, each with its `group`, and the time `since` which it has been as it is."""
    its_flags = _unsettled_of(OuterRef("pk"))
    riskiest = its_flags.order_by(_rank("signal"), "-score")[:1]
    found = to_review(space, only).annotate(
        group=Coalesce(Subquery(riskiest.values("signal")), _held_group()),
        since=Greatest("changed_at", Subquery(its_flags.order_by("-created_at").values("created_at")[:1])),
    )
    found = found.filter(group=group) if group else found
    return found.order_by("-score__retrievals", _rank("group"), Subquery(riskiest.values("score")).desc(), "id")


class Group(NamedTuple):
    size: int
    first: list[UUID]


def groups(space: Space, *, first: int = 0, limit: int = COUNT_LIMIT, only: str | None = None) -> dict[str, Group]:
    """The `queue` by its groups, each counted up to `limit`, and with the ids of its `first` memories by risk."""
    names = [name for name in group_names() if only in {None, name}]
    found = _flagged_groups(space, [name for name in names if name in signals()], first, limit)
    unflagged = _held_without_a_flag(space)
    before_judge = _before_judge() & Q(state=State.PENDING)
    held = {
        EMBARGO: unflagged.filter(returns_to__isnull=False),
        JUDGE: unflagged.filter(before_judge, returns_to=None),
        APPROVAL: unflagged.filter(~before_judge, returns_to=None),
    }
    for name in held.keys() & names:
        ids = list(held[name].order_by("created_at", "id").values_list("id", flat=True)[: limit + 1])
        found[name] = Group(capped(len(ids), limit), ids[:first])
    return {name: found[name] for name in names if found[name].size}


def first_in_queue(space: Space, counted: dict[str, Group], group: str | None, count: int) -> dict[UUID, str]:
    """The first memories of the `queue` in order, each with its group. `counted` must have that many of each group."""
    flagged = _leading_flags(space).filter(memory__score__space=space, memory__score__retrievals__gt=0)
    held = _held_without_a_flag(space).filter(score__retrievals__gt=0).annotate(group=_held_group())
    if group:
        flagged, held = flagged.filter(signal=group), held.filter(group=group)
    flagged = flagged.order_by("-memory__score__retrievals", "rank", "-score", "memory")
    held = held.order_by("-score__retrievals", _rank("group"), "id")
    served = [
        *flagged.values_list("memory", "signal", "memory__score__retrievals")[:count],
        *held.values_list("id", "group", "score__retrievals")[:count],
    ]
    names = group_names()
    places = {id: name for id, name, _ in sorted(served, key=lambda row: (-row[2], names.index(row[1])))}
    places |= {id: name for name, each in counted.items() if group in {None, name} for id in each.first}
    return dict(islice(places.items(), count))


def _leading_flags(space: Space) -> QuerySet[Any]:
    """The riskiest unsettled flag of each memory, with the `rank` of its group."""
    its_flags = _unsettled_of(OuterRef("memory")).annotate(rank=_rank("signal"))
    riskier = its_flags.filter(
        Q(rank__lt=OuterRef("rank"))
        | Q(rank=OuterRef("rank"), score__gt=OuterRef("score"))
        | Q(rank=OuterRef("rank"), score=OuterRef("score"), id__lt=OuterRef("id"))
    )
    return unsettled(space).annotate(rank=_rank("signal")).filter(~Exists(riskier))


def _flagged_groups(space: Space, names: list[str], first: int, limit: int) -> dict[str, Group]:
    """Each signal's flags are read in order from an index."""
    leading = _leading_flags(space).filter(signal=RawSQL("wanted", [])).order_by("-score", "memory")
    statement, parameters = leading.values("memory")[: limit + 1].query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(
            f"""
            SELECT wanted, cardinality(ids), ids[:%s]
            FROM unnest(%s::varchar[]) AS wanted, LATERAL (SELECT ARRAY({statement}) AS ids OFFSET 0) AS found
            """,
            [first, names, *parameters],
        )
        return {signal: Group(capped(size, limit), ids) for signal, size, ids in cursor.fetchall()}


def _held(space: Space) -> QuerySet[Memory]:
    """The pending and quarantined memories, except those that more evidence or the judge will soon settle."""
    held = Memory.objects.filter(space=space, state__in=WAITING).exclude(_before_judge(delays=0), state=State.PENDING)
    if space.policy.conflict == "evidence" and space.policy.admission != "review":
        challenged = Exists(Observation.objects.filter(challenger=OuterRef("pk")))
        key_is_held = Exists(Memory.objects.filter(scope=OuterRef("scope"), key=OuterRef("key"), state=State.ACTIVE))
        held = held.exclude(challenged, key_is_held, state=State.PENDING)
    return held


def _held_without_a_flag(space: Space) -> QuerySet[Memory]:
    return _held(space).filter(~Exists(_unsettled_of(OuterRef("pk"))))


def _held_group() -> Case:
    return Case(
        When(returns_to__isnull=False, then=Value(EMBARGO)),
        When(_before_judge(), state=State.PENDING, then=Value(JUDGE)),
        default=Value(APPROVAL),
    )


def _before_judge(**which: int) -> Q:
    return Q(Exists(PendingJudgement.objects.filter(memory=OuterRef("pk"), holds=True, **which)))


def _rank(field: str) -> Func:
    return Func(
        Cast(Value(group_names()), ArrayField(CharField())),
        F(field),
        function="array_position",
        output_field=IntegerField(),
    )
