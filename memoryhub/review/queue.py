"""What waits for a person, in the order in which it should have their attention."""

from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db.models import (
    Case,
    CharField,
    Count,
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
from django.db.models.functions import Cast, Coalesce, Greatest

from memoryhub.ledger.models import Memory, Observation
from memoryhub.ledger.states import LIVE, WAITING, Cause, State
from memoryhub.review.findings import PAIRS, Signal
from memoryhub.review.models import Flag, Hearing
from memoryhub.review.queries import open_flags
from memoryhub.spaces.models import Space

EMBARGO, JUDGE, APPROVAL = "embargo", "judge", "approval"
GROUPS: list[str] = [
    *(Signal.INJECTION, Signal.SECRET, Signal.REPORTED, Signal.TRUST_CONFLICT, Signal.LOOKALIKE, Signal.HARMFUL),
    *(Signal.BURST, EMBARGO, JUDGE, APPROVAL, Signal.STALE_PARENT, Signal.CONFLICT, Signal.DUPLICATE),
]
"""Riskiest first. Scores order only a group: a certain duplicate matters less than a possible injection."""

# These matter even when the memory is not served, for what it has touched or what it exposes.
_LASTING = (Signal.INJECTION, Signal.SECRET, Signal.REPORTED)


def unsettled(space: Space) -> QuerySet[Flag]:
    """The open flags that events have not overtaken. The others come back if those events are undone."""
    return open_flags(space).filter(
        (Q(signal__in=_LASTING) & ~Q(memory__cause=Cause.OPERATOR) & ~Q(memory__state=State.ERASED))
        | Q(signal__in=PAIRS, memory__state=State.ACTIVE)
        & (Q(other__state=State.ACTIVE) | Q(other__cause=Cause.SUPERSEDED) & ~Q(other__superseded_by=F("memory")))
        | Q(signal=Signal.STALE_PARENT, memory__state=State.ACTIVE, other__cause=Cause.SUPERSEDED)
        | Q(~Q(signal__in=[*PAIRS, Signal.STALE_PARENT]), memory__state__in=[*LIVE, State.QUARANTINED])
    )


def to_review(space: Space) -> QuerySet[Memory]:
    """The memories with an unsettled flag, and those held for more than evidence or a prompt judge."""
    held = Memory.objects.filter(space=space, state__in=WAITING).exclude(_before_judge(delays=0), state=State.PENDING)
    if space.policy.conflict == "evidence" and space.policy.admission != "review":
        challenged = Exists(Observation.objects.filter(challenger=OuterRef("pk")))
        key_is_held = Exists(Memory.objects.filter(scope=OuterRef("scope"), key=OuterRef("key"), state=State.ACTIVE))
        held = held.exclude(challenged, key_is_held, state=State.PENDING)
    return Memory.objects.filter(pk__in=held.values("id").union(unsettled(space).values("memory")))


def queue(space: Space, group: str | None = None) -> QuerySet[Any]:
    """`to_review` in order, each with its `group`, and the time `since` which it has been as it is."""
    its_flags = unsettled(space).filter(memory=OuterRef("pk"))
    riskiest = its_flags.order_by(_rank("signal"), "-score")[:1]
    held_for = Case(
        When(returns_to__isnull=False, then=Value(EMBARGO)),
        When(_before_judge(), state=State.PENDING, then=Value(JUDGE)),
        default=Value(APPROVAL),
    )
    found = to_review(space).annotate(
        group=Coalesce(Subquery(riskiest.values("signal")), held_for),
        since=Greatest("changed_at", Subquery(its_flags.order_by("-created_at").values("created_at")[:1])),
    )
    found = found.filter(group=group) if group else found
    return found.order_by(_rank("group"), Subquery(riskiest.values("score")).desc(), "created_at", "id")


def group_sizes(space: Space) -> dict[str, int]:
    sizes = dict(queue(space).order_by().values_list("group").annotate(Count("pk")))
    return {group: sizes[group] for group in GROUPS if group in sizes}


def _before_judge(**which: int) -> Q:
    return Q(Exists(Hearing.objects.filter(memory=OuterRef("pk"), holds=True, **which)))


def _rank(field: str) -> Func:
    return Func(
        Cast(Value(list(map(str, GROUPS))), ArrayField(CharField())),
        F(field),
        function="array_position",
        output_field=IntegerField(),
    )
