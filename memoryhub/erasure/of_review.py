"""Erasing a memory's flags, and its place in the judge's queue."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Exists, OuterRef

from memoryhub.judging.models import PendingJudgement
from memoryhub.ledger.batches import Setting, decisions
from memoryhub.ledger.models import Event
from memoryhub.review.models import Flag
from memoryhub.spaces.models import Space


def forget(space: Space, ids: Collection[UUID]) -> set[UUID]:
    """Delete them, and return the batches whose reasons may mention these memories although they moved none.

    Those are the batches that settled one of their flags, and the batches that show no sign of what they were about.
    """
    theirs = Flag.objects.filter(memory__in=ids)
    about = Flag.objects.filter(pk__in=theirs.values("pk").union(Flag.objects.filter(other__in=ids).values("pk")))
    settling = set(about.filter(settled_in__isnull=False).values_list("settled_in", flat=True))
    theirs.delete()
    PendingJudgement.objects.filter(pk__in=ids).delete()
    moved_a_memory = Exists(Event.objects.filter(batch=OuterRef("pk")))
    settled_a_flag = Exists(Flag.objects.filter(settled_in=OuterRef("pk")))
    with_reasons = decisions(space).filter(reason__isnull=False).exclude(verb__in=list(Setting))
    traceless = with_reasons.filter(~moved_a_memory, ~settled_a_flag)
    return settling.union(traceless.values_list("id", flat=True))
