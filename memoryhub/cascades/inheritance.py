"""What writes take from their parents: a place in the lineage, and any embargo."""

from collections.abc import Collection, Iterable, Sequence
from uuid import UUID

from django.contrib.postgres.aggregates import ArrayAgg

from memoryhub.accounts.actors import Actor
from memoryhub.cascades import lineage
from memoryhub.ledger import embargoes, locks
from memoryhub.ledger.change import Change, changing
from memoryhub.ledger.models import Batch, Memory, Sighting
from memoryhub.spaces.models import Space
from memoryhub.writes.drafts import Draft
from memoryhub.writes.write_rules import Result


class Inheritance:
    """The parents and embargoes of the writes in one change.

    The change's lock keeps any cascade wholly before it or wholly after.
    """

    def __init__(self, change: Change, drafts: Sequence[Draft], stored: Iterable[Memory]) -> None:
        self.change = change
        parent_ids = {parent.id for draft in drafts for parent in draft.parents}
        self._under = embargoes.cascades_on(parent_ids | {memory.id for memory in stored if not memory.is_active})
        self._inherited: dict[UUID, set[UUID]] = {}
        self._links: list[tuple[UUID, lineage.Parent]] = []
        self._edits: list[tuple[UUID, UUID]] = []

    def cascades(self, memory: Memory, draft: Draft) -> set[UUID]:
        """The cascades whose embargo is on the memory, or on a parent of this write."""
        return self._under[memory.id].union(*(self._under[parent.id] for parent in draft.parents if not parent.unused))

    def is_under_embargo(self, memory: Memory) -> bool:
        return bool(self._under[memory.id])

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
        embargoes.inherit(self._inherited)


def catch_up_after_undo(change: Change, undone: Batch) -> None:
    """When an undo brings embargoes back, extend them to the children that were written while they were lifted."""
    meanwhile = Sighting.objects.filter(at__gte=undone.at).exclude(result__in=[Result.DUPLICATE, Result.BLOCKED])
    returned = embargoes.returned_in(change).values_list("cascade").annotate(memories=ArrayAgg("memory"))
    redone = embargoes.cascade_of(undone)
    for cascade_id, parents in returned:
        while parents:
            children = {edge.child_id for edge in lineage.edges("parent_id", parents)}
            written = set(meanwhile.filter(memory__in=children).values_list("memory", flat=True))
            parents = embargoes.extend(change, cascade_id, written, undoable=redone is None)


def catch_up_after_outcome(space: Space, firmed: Collection[lineage.Parent], *, actor: Actor) -> None:
    """An outcome that makes a parent of a memory under embargo puts its children under it. Call in its transaction."""
    if not (links := lineage.children_through(firmed)):
        return
    parent_ids = {parent_id for parent_id, _ in links}
    # Without the lock, a cascade that is under way would not see this outcome, nor this the cascade.
    if not embargoes.unlifted_on(parent_ids):
        locks.hold(space, only=())
        if not embargoes.unlifted_on(parent_ids):
            return
    with changing(space, "quarantine", actor=actor, reason="An outcome named a parent that is under embargo") as change:
        for parent_id, cascade_id in embargoes.unlifted_on(parent_ids):
            new = embargoes.extend(change, cascade_id, [child for parent, child in links if parent == parent_id])
            embargoes.extend(change, cascade_id, lineage.descendants(new))
