"""Embargoes, which keep a cascade's memories from being served.

Quarantining a poisoned memory's descendants is not enough, because a later write or undo could make one active again.
So a cascade also puts an embargo on each, and a memory under embargo is never active or pending. Only a ruling on that
very memory, or undoing the cascade, lifts it. Cascades can overlap, so a memory is released when its last embargo goes.
Embargoes are never deleted: each records the batches that placed and lifted it, so that those can be undone too.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from uuid import UUID

from django.db.models import Q, QuerySet

from memoryhub.core import sql
from memoryhub.ledger.change import Change
from memoryhub.ledger.models import Batch, Cascade, Embargo, Memory
from memoryhub.ledger.queries import embargoes
from memoryhub.ledger.states import LIVE, State


def impose(change: Change, roots: Collection[UUID], descendants: Collection[UUID]) -> None:
    """Start a cascade. The change must lock the whole space, or a child could be written meanwhile and escape."""
    cascade = Cascade.objects.create(batch_id=change.batch.id, space=change.space, turns=[change.batch.id])
    sql.execute(
        """
        INSERT INTO ledger_embargo (cascade_id, memory_id, is_root)
        SELECT %(cascade)s, unnest(%(roots)s::uuid[]), true
        UNION ALL SELECT %(cascade)s, unnest(%(descendants)s::uuid[]), false
        """,
        {"cascade": cascade.pk, "roots": list(roots), "descendants": list(descendants)},
    )
    for memory in change.load_standings([*roots, *descendants]):
        if memory.state in LIVE:
            _hold(change, memory)


def cascades_on(ids: Collection[UUID]) -> defaultdict[UUID, set[UUID]]:
    found: defaultdict[UUID, set[UUID]] = defaultdict(set)
    if not ids:
        return found
    for memory_id, cascade_id in embargoes().filter(memory__in=ids).values_list("memory", "cascade"):
        found[memory_id].add(cascade_id)
    return found


def unlifted_on(ids: Collection[UUID]) -> list[tuple[UUID, UUID]]:
    """The embargoes on these memories, as (memory, cascade), including those of cascades that are undone and may be
    redone.
    """
    return list(Embargo.objects.filter(memory__in=ids, lifted_in=None).values_list("memory", "cascade"))


def inherit(cascades: Mapping[UUID, Iterable[UUID]]) -> None:
    """Put each of these memories under the embargoes of some cascades that it is not under yet.

    Undoing its write does not lift them, since it stays a descendant.
    """
    Embargo.objects.bulk_create(
        [
            Embargo(cascade_id=cascade_id, memory_id=id)
            for id, cascade_ids in cascades.items()
            for cascade_id in cascade_ids
        ],
        update_conflicts=True,
        unique_fields=["memory", "cascade"],
        update_fields=["placed_in", "lifted_in"],
    )


def extend(change: Change, cascade_id: UUID, ids: Collection[UUID], *, undoable: bool = False) -> list[UUID]:
    """Add descendants that a cascade has missed. Returns those that it had never reached.

    The change must have the whole space. If it is `undoable`, undoing it lifts them again.
    """
    reached = Embargo.objects.filter(cascade=cascade_id, memory__in=ids).values_list("memory", flat=True)
    new, placed_in = list(set(ids) - set(reached)), change.batch.id if undoable else None
    sql.insert([Embargo(cascade_id=cascade_id, memory_id=id, placed_in=placed_in) for id in new])
    enforce(change, [memory for memory in change.load_standings(new) if memory.state in LIVE])
    return new


def lift(change: Change, memories: Collection[Memory]) -> None:
    """Lift their embargoes, for a ruling that activates them.

    That includes those of undone cascades, so that a redo leaves the memories alone.
    """
    Embargo.objects.filter(memory__in=[memory.id for memory in memories], lifted_in=None).update(
        lifted_in=change.batch.id
    )


def cascade_of(batch: Batch) -> Cascade | None:
    """The cascade that a batch started, undid or redid."""
    return Cascade.objects.filter(space=batch.space_id, turns__contains=[batch.id]).first()


def turn(change: Change, undoing: Batch) -> list[UUID]:
    """Undo or redo the batch's cascade, unless an earlier undo has. Returns the memories that it covers."""
    cascade = cascade_of(undoing)
    if cascade is None:
        return []
    if cascade.stands == (cascade.turns.index(undoing.id) % 2 == 0):
        cascade.stands = not cascade.stands
        cascade.turns.append(change.batch.id)
        cascade.save()
    return list(cascade.embargoes.filter(lifted_in=None).values_list("memory", flat=True))


def touched_by(batch: Batch) -> QuerySet[Embargo]:
    """The embargoes that the batch placed or lifted.

    Their memories may have no event in it, if their state did not change.
    """
    batch_ids = _with_its_redos(batch)
    return Embargo.objects.filter(
        Q(placed_in__in=batch_ids) | Q(lifted_in__in=batch_ids), cascade__space=batch.space_id
    )


def returned_in(change: Change) -> QuerySet[Embargo]:
    """The embargoes that this undo has just put back, one by one or with their whole cascade."""
    cascade = cascade_of(change.batch)
    whole = Q(cascade=cascade) if cascade and cascade.stands else Q()
    return Embargo.objects.filter(Q(placed_in=change.batch.id) | whole, cascade__space=change.space, lifted_in=None)


def left_by_undo(batch: Batch, ids: Collection[UUID]) -> set[UUID]:
    """The memories that would be under embargo once the batch is undone."""
    batch_ids = _with_its_redos(batch)
    in_force = (Q(lifted_in=None) & ~Q(placed_in__in=batch_ids)) | Q(lifted_in__in=batch_ids)
    return set(Embargo.objects.filter(in_force, memory__in=ids, cascade__stands=True).values_list("memory", flat=True))


def undo(change: Change, batch: Batch, ids: Collection[UUID]) -> None:
    """Lift the embargoes that the batch placed on these memories, and put back those that it lifted."""
    theirs, batch_ids = Embargo.objects.filter(memory__in=ids), _with_its_redos(batch)
    theirs.filter(placed_in__in=batch_ids, lifted_in=None).update(lifted_in=change.batch.id)
    theirs.filter(lifted_in__in=batch_ids).update(lifted_in=None, placed_in=change.batch.id)


def enforce(change: Change, memories: Sequence[Memory]) -> set[UUID]:
    """Quarantine the memories that are under embargo, and release those whose last embargo is gone. Returns the ones
    that moved.

    The change must have loaded the holders of their keys.
    """
    under, moved = cascades_on([memory.id for memory in memories]), set()
    # Of two that once held the same key, the later has the better claim.
    for memory in sorted(memories, key=lambda memory: memory.active_since or change.now, reverse=True):
        if memory.state in LIVE and memory.id in under:
            _hold(change, memory)
        elif memory.returns_to and memory.id not in under:
            state = State.PENDING if change.holder(memory.slot) else memory.returns_to
            change.set_standing(
                memory, replace(memory.standing, state=state, returns_to=None, decided_in=None), "released"
            )
        else:
            continue
        moved.add(memory.id)
    return moved


def hold_write(change: Change, memory: Memory, reason: str | None) -> None:
    """Quarantine a write that is under embargo. It was not active, so it waits for a person once it is released."""
    change.move(memory, State.QUARANTINED, event="embargoed", reason=reason)
    memory.returns_to = State.PENDING


def _with_its_redos(batch: Batch) -> list[UUID]:
    """The batch and its redos. A batch can be undone again after a redo, though its embargoes then name the redo."""
    batch_ids = latest = [batch.id]
    while latest := list(Batch.objects.filter(undoes__undoes__in=latest).values_list("id", flat=True)):
        batch_ids = batch_ids + latest
    return batch_ids


def _hold(change: Change, memory: Memory) -> None:
    held = replace(memory.standing, state=State.QUARANTINED, returns_to=memory.state, decided_in=None)
    change.set_standing(memory, held, "embargoed")
