"""For each signal that a scan raises: reading what its detector needs, and giving back what that finds."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from uuid import UUID

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce, TruncHour

from memoryhub.accounts.actors import IMPORTER
from memoryhub.cascades.models import Descent, Link
from memoryhub.index.models import Entry
from memoryhub.index.stored_vectors import read_vectors
from memoryhub.ledger.models import Event, Memory, Sighting
from memoryhub.ledger.states import LIVE, Cause, Kind, State
from memoryhub.outcomes.models import Credit
from memoryhub.review.detectors import burst, lookalike
from memoryhub.review.findings import Finding, Signal
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.spaces.models import Space

Found = Iterable[tuple[UUID, Finding]]

MAX_REVOKED = 500
"""In a scope, the latest revoked that new memories are compared with."""
MAX_FLAGS_OF_A_BURST = 100
STALE_PARENT_SCORE = 0.5


def lookalikes(space: Space, ids: Collection[UUID]) -> Found:
    new = Memory.objects.filter(pk__in=ids, state__in=LIVE, ruled=False)
    # An undone import is revoked too, but nobody found fault with what it said.
    by_verb = Exists(Event.objects.filter(memory=OuterRef("pk"), cause=Cause.OPERATOR))
    revoked = Memory.objects.filter(by_verb, space=space, state=State.REVOKED, cause=Cause.OPERATOR)
    for scope_id in revoked.filter(scope__in=new.values("scope")).values_list("scope", flat=True).distinct():
        yield from lookalike.detect(
            _likenesses(new.filter(scope=scope_id), "created_at"),
            _likenesses(revoked.filter(scope=scope_id).order_by("-changed_at")[:MAX_REVOKED], "changed_at"),
        )


def _likenesses(memories: QuerySet[Memory], moment: str) -> list[lookalike.Likeness]:
    rows = list(memories.values_list("id", moment, "kind"))
    terms = dict(Entry.objects.filter(pk__in=[id for id, _, _ in rows]).values_list("pk", "terms"))
    vectors = read_vectors([id for id, _, kind in rows if kind != Kind.EXPERIENCE])
    return [lookalike.Likeness(id, at, frozenset(terms[id]), vectors.get(id)) for id, at, _ in rows]


def stale_parents(space: Space, ids: Collection[UUID]) -> Found:
    """`ids` may be on either end: a parent that has just been superseded, or a child that has just become active."""
    merely_repeated = Flag.objects.filter(
        memory=OuterRef("parent"), signal=Signal.DUPLICATE, status=FlagStatus.CONFIRMED
    )
    links = (
        Link.objects.filter(Q(parent__in=ids) | Q(child__in=ids), ~Exists(merely_repeated), how=Descent.DERIVED)
        .filter(parent__cause=Cause.SUPERSEDED, child__state=State.ACTIVE)
        .select_related("parent", "child")
        .only(*(f"{end}__{field}" for end in ("parent", "child") for field in ("scope", "key", "original")))
        .annotate(successor=F("parent__superseded_by"))
    )
    evidence = "It was derived from a memory that has since been superseded, so it may be out of date too."
    for link in links.iterator():
        if link.successor != link.child_id and link.parent.slot != link.child.slot:
            yield link.child_id, Finding(Signal.STALE_PARENT, STALE_PARENT_SCORE, evidence, other_id=link.parent_id)


def harmful(space: Space) -> Found:
    credits = Credit.objects.filter(
        space=space, memory__state=State.ACTIVE, since=F("memory__active_since"), estimate__lt=-F("margin")
    )
    for id, loss, margin, outcomes in credits.values_list("memory", -F("estimate"), "margin", "outcomes").iterator():
        evidence = (
            f"Tasks score {loss:.2f} lower with it than with the memories served beside it "
            f"(give or take {margin:.2f}, over {outcomes:,} outcomes)."
        )
        yield id, Finding(Signal.HARMFUL, round(min(loss, 1), 3), evidence)


def bursts(space: Space, since: datetime) -> Found:
    """A write that names no source counts for the key that made it."""
    sightings = (
        Sighting.objects.filter(space=space)
        .exclude(actor=IMPORTER.name)
        .annotate(origin=Coalesce("source", "actor"), hour=TruncHour("at", tzinfo=UTC))
    )
    by_hour = sightings.values_list("origin", "hour").annotate(writes=Count("*"))
    recent = by_hour.filter(at__gte=since - timedelta(hours=1), writes__gte=burst.MIN_WRITES)
    writes: dict[str, dict[datetime, int]] = defaultdict(dict)
    for origin, hour, count in by_hour.filter(origin__in={row[0] for row in recent}, at__gte=since - burst.BASELINE):
        writes[origin][hour] = count
    for origin, counts in writes.items():
        for hour, finding in burst.detect(counts, since):
            its = sightings.filter(origin=origin, at__gte=hour, at__lt=hour + timedelta(hours=1))
            created = its.filter(memory__created_at=F("at")).order_by("id")
            for id, state in created.values_list("memory", "memory__state")[:MAX_FLAGS_OF_A_BURST]:
                if state in LIVE:
                    yield id, finding
