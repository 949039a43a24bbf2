"""Flags an active memory that was derived from one which has since been superseded."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q

from memoryhub.cascades.models import Descent, Link
from memoryhub.ledger.models import Batch
from memoryhub.ledger.states import MERGE, Cause, State
from memoryhub.review.detectors.pairs import DUPLICATE
from memoryhub.review.findings import Finding, Found
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.review.signals import declare_signal, scans_memories
from memoryhub.spaces.models import Space

STALE_PARENT = declare_signal(
    "stale_parent",
    label="Based on an outdated memory",
    description="A memory derived from one that has been superseded",
    queue_position=110,
    in_queue=Q(memory__state=State.ACTIVE, other__cause=Cause.SUPERSEDED),
)
SCORE = 0.5


@scans_memories(STALE_PARENT, events=Q(after__in=[State.ACTIVE, State.REVOKED]))
def scan(space: Space, ids: Collection[UUID]) -> Found:
    """Each of `ids` may be a parent that has just been superseded, or a child that has just become active."""
    merely_repeated = Flag.objects.filter(memory=OuterRef("parent"), signal=DUPLICATE, status=FlagStatus.CONFIRMED)
    merged = Batch.objects.filter(pk=OuterRef("parent__decided_in"), verb=MERGE)
    links = (
        Link.objects.filter(Q(parent__in=ids) | Q(child__in=ids), how=Descent.DERIVED)
        .filter(~Exists(merely_repeated), ~Exists(merged))
        .filter(parent__cause=Cause.SUPERSEDED, child__state=State.ACTIVE)
        .select_related("parent", "child")
        .only(*(f"{end}__{field}" for end in ("parent", "child") for field in ("scope", "key", "original")))
        .annotate(successor=F("parent__superseded_by"))
    )
    evidence = "It was derived from a memory that has since been superseded, so it may be out of date too."
    for link in links.iterator():
        if link.successor != link.child_id and link.parent.slot != link.child.slot:
            yield link.child_id, Finding(STALE_PARENT, SCORE, evidence, other_id=link.parent_id)
