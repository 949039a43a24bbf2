"""Dismissing the flags that an earlier release's detectors raised, and that today's would not.

Such flags come with an upgrade, a backup or a native export, and are not `checked`. A scan that raises one again marks
it as checked. The others would fill the queue, and be shown to agents. They are dismissed as one batch, with an undo.
"""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Q

from memoryhub.accounts.actors import WORKER
from memoryhub.ledger.change import changing
from memoryhub.ledger.states import State
from memoryhub.review.detectors.injection import INJECTION
from memoryhub.review.detectors.pairs import PAIRS
from memoryhub.review.flags import raise_flags, settle
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.review.queries import open_flags
from memoryhub.review.screening import served_text
from memoryhub.review.signals import screens
from memoryhub.spaces.models import Space

REASON = "The present detectors do not raise these flags, which came from an earlier release."


def unchecked_flags(space: Space) -> list[UUID]:
    """Read them before the scan, which cannot have seen any that arrive meanwhile. A held memory keeps its flags."""
    signals = Q(signal=INJECTION) | Q(signal__in=PAIRS, other__state=State.ACTIVE)
    unchecked = open_flags(space).filter(signals, checked=False, memory__state=State.ACTIVE)
    return list(unchecked.values_list("id", flat=True))


def dismiss_unconfirmed(space: Space, ids: Collection[UUID]) -> None:
    """Call it after a scan in which every detector finished. A scan does not screen old memories, so this does."""
    left = open_flags(space).filter(pk__in=ids, checked=False)
    for flag in left.filter(signal=INJECTION).select_related("memory").iterator():
        if finding := screens()[INJECTION](served_text(flag.memory)):
            raise_flags(space, [(flag.memory_id, finding)])
    if refuted := list(left.values_list("id", flat=True)):
        with changing(space, "dismiss", actor=WORKER, reason=REASON, ruling=True) as change:
            Flag.objects.filter(pk__in=refuted).update(checked=True)  # So that an undo of this lasts.
            settle(Flag.objects.filter(pk__in=refuted), FlagStatus.DISMISSED, change.batch)
