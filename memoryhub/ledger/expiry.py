"""Recording that memories have expired.

Search leaves an expired memory out by itself, so nothing depends on this being prompt.
"""

from datetime import datetime

from django.db.models import QuerySet

from memoryhub.accounts.actors import WORKER
from memoryhub.core import clock
from memoryhub.ledger.change import Change, changing
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import Cause, State
from memoryhub.spaces.models import Space

CHUNK = 1000


def expire_due() -> None:
    for space in Space.objects.filter(pk__in=_due(clock.now()).values("space")):
        with changing(space, "expire", actor=WORKER) as change:
            due = _due(change.now).filter(space=space).values_list("id", flat=True)[:CHUNK]
            for memory in change.load_standings(list(due)):
                expire_if_due(change, memory)


def expire_if_due(change: Change, memory: Memory) -> None:
    if memory.is_active and not memory.pinned and memory.expires_at and memory.expires_at <= change.now:
        change.move(memory, State.REVOKED, Cause.EXPIRED)


def clear_passed_expiry(change: Change, memory: Memory) -> None:
    """Clear an expiry that has passed, so that a memory which is brought back does not expire again at once."""
    if memory.expires_at and memory.expires_at <= change.now:
        memory.expires_at = None


def _due(now: datetime) -> QuerySet[Memory]:
    return Memory.objects.filter(state=State.ACTIVE, pinned=False, expires_at__lte=now)
