from uuid import UUID

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery

from memoryhub.errors import NotFound
from memoryhub.ledger.models import Memory, Observation
from memoryhub.ledger.states import WAITING, State
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.spaces.models import Space


def open_flags(space: Space) -> QuerySet[Flag]:
    return Flag.objects.filter(space=space, status=FlagStatus.OPEN)


def get_flag(space: Space, id: UUID) -> Flag:
    flag = Flag.objects.filter(space=space, pk=id).first()
    if flag is None:
        raise NotFound(f"This space has no flag {id}.")
    return flag


def to_review(space: Space) -> QuerySet[Memory]:
    """The memories that wait for a person: those with an open flag, and those held for more than evidence."""
    held = Memory.objects.filter(space=space, state__in=WAITING)
    if space.policy.conflict == "evidence" and space.policy.admission != "review":
        challenged = Exists(Observation.objects.filter(challenger=OuterRef("pk")))
        key_is_held = Exists(Memory.objects.filter(scope=OuterRef("scope"), key=OuterRef("key"), state=State.ACTIVE))
        held = held.exclude(challenged, key_is_held, state=State.PENDING)
    return Memory.objects.filter(pk__in=held.values("id").union(open_flags(space).values("memory")))


def queue(space: Space) -> QuerySet[Memory]:
    """`to_review`, riskiest first, each with the `signal` of its strongest flag."""
    strongest = open_flags(space).filter(memory=OuterRef("pk")).order_by("-score")[:1]
    risk = Subquery(strongest.values("score"))
    found = to_review(space).annotate(signal=Subquery(strongest.values("signal")))
    return found.order_by(risk.desc(nulls_last=True), "created_at", "id")


def precision(space: Space) -> dict[str, tuple[int, int]]:
    """For each signal, how many of its flags people confirmed, and how many they settled."""
    settled = Flag.objects.filter(space=space).exclude(status=FlagStatus.OPEN).values_list("signal")
    counts = settled.annotate(confirmed=Count("pk", filter=Q(status=FlagStatus.CONFIRMED)), settled=Count("pk"))
    return {signal: (confirmed, total) for signal, confirmed, total in counts}
