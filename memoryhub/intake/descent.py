"""What writes take from their parents: a place in the lineage, and any embargo."""

from collections.abc import Iterable, Sequence
from uuid import UUID

from memoryhub.intake.drafts import Draft
from memoryhub.ledger import embargoes
from memoryhub.ledger.change import Change
from memoryhub.ledger.models import Memory
from memoryhub.recall import lineage


class Inheritance:
    """Within one change, whose lock keeps any cascade either wholly before it or wholly after."""

    def __init__(self, change: Change, drafts: Sequence[Draft], stored: Iterable[Memory]) -> None:
        self.change = change
        parent_ids = {parent.id for draft in drafts for parent in draft.parents}
        self._under = embargoes.cascades_on(parent_ids | {memory.id for memory in stored if not memory.is_active})
        self._inherited: dict[UUID, set[UUID]] = {}
        self._links: list[tuple[UUID, lineage.Parent]] = []
        self._edits: list[tuple[UUID, UUID]] = []

    def cascades(self, memory: Memory, draft: Draft) -> set[UUID]:
        """Those whose embargo is on the memory, or on a parent of this write."""
        return self._under[memory.id].union(*(self._under[parent.id] for parent in draft.parents if not parent.unused))

    def inherit(self, memory: Memory, draft: Draft) -> None:
        if new := self.cascades(memory, draft) - self._under[memory.id]:
            self._inherited.setdefault(memory.id, set()).update(new)
            self._under[memory.id] |= new

    def link(self, memory: Memory, draft: Draft, revising: Memory | None) -> None:
        self._links += [(memory.id, parent) for parent in draft.parents]
        if revising and not self.change.ruling:
            self._edits.append((revising.id, memory.id))

    def save(self) -> None:
        lineage.record(self._links)
        for revised_id, edit_id in self._edits:
            lineage.pass_on(revised_id, edit_id)
        embargoes.inherit(self.change, self._inherited)
