"""Embargoes keep a cascade's memories from being served, whatever is written or undone meanwhile."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from uuid import UUID

from django.db.models import Q

from memoryhub import sql
from memoryhub.ledger.change import Change
from memoryhub.ledger.models import Batch, Cascade, Embargo, Memory
from memoryhub.ledger.queries import embargoes
from memoryhub.ledger.states import LIVE, State


def impose(change: Change, roots: Collection[UUID], descendants: Collection[UUID]) -> None:
    """Start a cascade. The change must have the whole space, or a child could be written past it."""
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
    found = defaultdict(set)
    for memory_id, cascade_id in embargoes().filter(memory__in=ids).values_list("memory", "cascade"):
        found[memory_id].add(cascade_id)
    return found


def inherit(change: Change, cascades: Mapping[UUID, Iterable[UUID]]) -> None:
    """Put each of these memories under the embargoes of some cascades that it is not under yet."""
    Embargo.objects.bulk_create(
        [
            Embargo(cascade_id=cascade_id, memory_id=id, placed_in=change.batch.id)
            for id, cascade_ids in cascades.items()
            for cascade_id in cascade_ids
        ],
        update_conflicts=True,
        unique_fields=["memory", "cascade"],
        update_fields=["placed_in", "lifted_in"],
    )


def lift(change: Change, memories: Collection[Memory]) -> None:
    """For a ruling that activates them. Also those of undone cascades, so that a redo leaves them alone."""
    Embargo.objects.filter(memory__in=[memory.id for memory in memories], lifted_in=None).update(
        lifted_in=change.batch.id
    )


def cascade_of(batch: Batch) -> Cascade | None:
    """The cascade that a batch started, undid or redid."""
    return Cascade.objects.filter(space=batch.space_id, turns__contains=[batch.id]).first()


def turn(change: Change, undoing: Batch) -> list[UUID]:
    """Switch the batch's cascade back, unless an earlier undo has. Returns the memories that it bears on."""
    cascade = cascade_of(undoing)
    if cascade is None:
        return []
    if cascade.stands == (cascade.turns.index(undoing.id) % 2 == 0):
        cascade.stands = not cascade.stands
        cascade.turns.append(change.batch.id)
        cascade.save()
    return list(cascade.embargoes.filter(lifted_in=None).values_list("memory", flat=True))


def left_by_undo(batch: Batch, ids: Collection[UUID]) -> set[UUID]:
    """The memories that would be under embargo once the batch is undone."""
    in_force = (Q(lifted_in=None) & ~Q(placed_in=batch.id)) | Q(lifted_in=batch.id)
    return set(Embargo.objects.filter(in_force, memory__in=ids, cascade__stands=True).values_list("memory", flat=True))


def undo(change: Change, batch: Batch, ids: Collection[UUID]) -> None:
    """Lift the embargoes that the batch passed on to these memories, and put back those that it lifted."""
    theirs = Embargo.objects.filter(memory__in=ids)
    theirs.filter(placed_in=batch.id, lifted_in=None).update(lifted_in=change.batch.id)
    theirs.filter(lifted_in=batch.id).update(lifted_in=None, placed_in=change.batch.id)


def enforce(change: Change, memories: Sequence[Memory]) -> set[UUID]:
    """Hold those under embargo, and release those whose last is gone. Returns the ones moved.

    Their slots' holders must have been loaded.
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
    """For a write of a memory that is not active, and so will wait for a person once it is released."""
    change.move(memory, State.QUARANTINED, event="embargoed", reason=reason)
    memory.returns_to = State.PENDING


def _hold(change: Change, memory: Memory) -> None:
    held = replace(memory.standing, state=State.QUARANTINED, returns_to=memory.state, decided_in=None)
    change.set_standing(memory, held, "embargoed")
