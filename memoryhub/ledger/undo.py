"""Undoing a batch, by putting back the standing that each of its events replaced."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from typing import Any
from uuid import UUID

from memoryhub.ledger import embargoes
from memoryhub.ledger.change import STANDING, Change
from memoryhub.ledger.expiry import clear_passed_expiry
from memoryhub.ledger.models import Batch, Event, EvidenceSummary, Memory
from memoryhub.ledger.states import LIVE, MERGE, Cause, Standing, State


def memories_of(batch: Batch) -> list[UUID]:
    """In an order that can be undone in chunks: the active ones first, as they may have to make way.

    Otherwise it is the batch's own order, so that its last changes show whether an undo came to its end.
    """
    touched = Memory.objects.filter(
        pk__in=batch.events.values("memory").union(
            embargoes.touched_by(batch).values("memory"), batch.arrivals.values("memory")
        )
    )
    states = touched.order_by("id").values_list("id", "state")
    places = dict(batch.events.order_by("id").values_list("memory", "id"))
    return [id for id, _ in sorted(states, key=lambda row: (row[1] != State.ACTIVE, places.get(row[0], 0)))]


def undo(change: Change, batch: Batch, ids: Collection[UUID]) -> list[UUID]:
    """Put these memories back as they stood before `batch`. Returns those that had to be skipped.

    A memory is skipped if a later decision about it still stands, if its key has a newer holder, or if it
    would escape an embargo. Later decisions that were themselves undone do not count, so batches can be
    undone one after another. A memory that returns keeps its `active_since`, and with that the scores and evidence
    that it had gathered. A cascade has to be undone in one change, since its embargoes all go at once.
    """
    (before, after), replaced = _ends(batch, ids), _replaced_by(batch, ids)
    memories = change.load_standings({*ids, *embargoes.turn(change, batch)})
    joined, skipped, cleared = _joined_by(batch, memories), [], []
    change.load_holders(memory.slot for memory in memories if memory not in joined)
    change.load_own_holders(memory.slot for memory in joined)
    barred = embargoes.left_by_undo(batch, ids)
    for memory in sorted((memory for memory in memories if memory.id in before), key=lambda m: not m.is_active):
        standing = before[memory.id]
        returning = standing is not None and standing.state == State.ACTIVE and not memory.is_active
        escaping = standing is not None and standing.state in LIVE and memory.id in barred
        rivals = [other for other in change.holders(memory.slot) if other.slot == memory.slot or memory not in joined]
        if memory.decided_in != after[memory.id] or escaping or (returning and rivals):
            skipped.append(memory.id)
        elif standing is not None:
            if memory.id in replaced:
                change.edit_in_place(memory, replaced[memory.id])
            if returning and memory.cause == Cause.EXPIRED:
                clear_passed_expiry(change, memory)
            if returning and memory.cause == Cause.FALSIFIED:
                cleared.append(memory)
            change.set_standing(memory, standing, "undo")
        elif memory.state != State.REVOKED:
            never_active = replace(memory.standing, active_since=None, decided_in=None, returns_to=None)
            revoked = replace(never_active, state=State.REVOKED, cause=Cause.OPERATOR, ruled=True)
            change.set_standing(memory, revoked, "undo")
    for memory in cleared:  # Falsifying it had closed its record of evidence.
        EvidenceSummary.objects.filter(memory=memory.id, since=None).update(since=memory.active_since)
    embargoes.undo(change, batch, set(ids).difference(skipped))
    moved = embargoes.enforce(change, memories)
    return [id for id in skipped if id not in moved]


def _joined_by(batch: Batch, memories: Collection[Memory]) -> set[Memory]:
    """The memories that the batch put into another's chain, as a confirmed conflict or a merge does.

    Undoing it takes them out again.
    """
    replaced = [memory for memory in memories if memory.superseded_by_id]
    if _first_verb(batch) == MERGE:
        return set(replaced)
    successors = [memory.superseded_by_id for memory in replaced]
    activations = Event.objects.filter(batch=batch, memory__in=successors, after=State.ACTIVE)
    activated = set(activations.exclude(before=State.ACTIVE).values_list("memory", flat=True))
    return {memory for memory in replaced if memory.superseded_by_id not in activated}


def _first_verb(batch: Batch) -> str:
    """Its verb, or for an undo or a redo, the verb of the batch that it all began with."""
    while batch.undoes:
        batch = batch.undoes
    return batch.verb


def _replaced_by(batch: Batch, ids: Collection[UUID]) -> dict[UUID, dict[str, Any]]:
    """The fields that it edited in place, as they were before it."""
    edits = Event.objects.filter(batch=batch, memory__in=ids, replaced__isnull=False).order_by("-id")
    earliest: dict[UUID, dict[str, Any]] = {}
    for id, replaced in edits.values_list("memory", "replaced"):
        fields = dict(replaced or {})
        if fields.get("expires_at"):
            fields["expires_at"] = datetime.fromisoformat(fields["expires_at"])
        earliest[id] = earliest.get(id, {}) | fields
    return earliest


def _ends(batch: Batch, ids: Collection[UUID]) -> tuple[dict[UUID, Standing | None], dict[UUID, UUID]]:
    """For each memory, its standing before the batch (None if the batch made it), and its `decided_in` afterwards."""
    before: dict[UUID, Standing | None] = {}
    after: dict[UUID, UUID] = {}
    events = Event.objects.filter(batch=batch, memory__in=ids).order_by("id")
    for memory_id, was, decided_in, since in events.values_list("memory", "was", "decided_in", "memory__active_since"):
        # The events of release 0.1.0 do not record `active_since`.
        standing = STANDING.validate_python({"active_since": since} | was) if was else None
        # A long batch may come back to a memory that someone else has changed between its chunks.
        if memory_id not in before or (standing and standing.decided_in != after[memory_id]):
            before[memory_id] = standing
        after[memory_id] = decided_in
    arrived = dict(batch.arrivals.filter(memory__in=ids).values_list("memory", "decided_in"))
    return before | dict.fromkeys(arrived), after | arrived
