"""What the review card and a memory's page say when a strong conflict ranks the memory below another."""

from typing import NamedTuple

from memoryhub.ledger.models import Memory
from memoryhub.review.outdating import Doubts


class Ranking(NamedTuple):
    above: Memory
    is_outdated: bool
    """The one above is newer. Otherwise it is older, but pinned or more trusted."""


def ranking_of(memory: Memory) -> Ranking | None:
    """None if it ranks as it would without any flag."""
    if not memory.is_active:
        return None
    doubts = Doubts().load([memory.id])
    newer = doubts.outdated_by(memory.id)
    above = newer or next(iter(doubts.above(memory.id)), None)
    return Ranking(Memory.objects.get(pk=above), newer is not None) if above else None
