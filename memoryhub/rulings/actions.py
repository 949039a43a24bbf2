"""A person's decisions. Each is one batch, and `undo` takes any batch back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from memoryhub.accounts.actors import Actor, Permission
from memoryhub.cascades import inheritance
from memoryhub.core.errors import Conflict
from memoryhub.erasure import of_ledger
from memoryhub.jobs.kinds import Progress
from memoryhub.ledger import embargoes, verbs
from memoryhub.ledger import undo as ledger_undo
from memoryhub.ledger.batches import Setting
from memoryhub.ledger.change import Change, changing
from memoryhub.ledger.models import Batch, Event, Memory
from memoryhub.ledger.verbs import Verb
from memoryhub.outcomes import scores
from memoryhub.review import flags
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.spaces.models import Space
from memoryhub.writes import evidence

CHUNK = 1000


@dataclass(frozen=True)
class Decision:
    batch_id: UUID
    changed: list[UUID]
    skipped: list[UUID] = field(default_factory=list)


def rule(
    space: Space,
    verb: Verb,
    id: UUID,
    *,
    actor: Actor,
    reason: str | None = None,
    seen: UUID | None = None,
    shown_at: datetime | None = None,
) -> Decision:
    """Apply a verb to one memory.

    `seen` and `shown_at` say what the person's page showed, so that a stale page overrules nobody.
    """
    if verb != Verb.REVOKE:
        actor.require(Permission.CURATE)
    with changing(
        space, verb if actor.is_person else "retract", actor=actor, reason=reason, ruling=actor.is_person
    ) as change:
        memory = change.load_one(id, seen)
        if verb in verbs.ACTIVATING:
            change.load_holders([memory.slot])
            change.require_seen_holder(memory.slot, shown_at)
        if not actor.is_person:
            verbs.retract(change, [memory])
        elif _apply(change, verb, [memory]):
            fitting = " or ".join(verbs.APPLIES_TO[verb])
            raise Conflict(f"This memory is {memory.state}, and {verb} applies only to one that is {fitting}.")
    return Decision(change.batch.id, change.changed)


def rule_many(
    space: Space,
    verb: Verb,
    ids: Collection[UUID],
    *,
    actor: Actor,
    reason: str | None = None,
    since: datetime | None = None,
    batch_id: UUID | None = None,
) -> Decision:
    """Apply a verb to many memories, as one batch.

    It skips those whose state the verb does not apply to, those that have changed `since`, and those that would replace
    a memory which has changed since.
    """
    with changing(space, verb, actor=actor, reason=reason, ruling=True, batch_id=batch_id) as change:
        if batch_id and Batch.objects.filter(undoes=batch_id).exists():
            return Decision(batch_id, [], list(ids))
        memories = change.load_standings(ids)
        newer = {memory for memory in memories if change.has_changed_since(memory, since)}
        if verb in verbs.ACTIVATING:
            newer.update(change.behind_unseen_holders(memories, since))
        unfit = _apply(change, verb, [memory for memory in memories if memory not in newer])
    return Decision(change.batch.id, change.changed, [memory.id for memory in (*newer, *unfit)])


def rule_in_chunks(
    space: Space,
    verb: Verb,
    ids: Sequence[UUID],
    *,
    batch_id: UUID,
    since: datetime,
    actor: Actor,
    reason: str | None,
    progress: Progress,
) -> int:
    """`rule_many` for a job.

    It is safe to run twice, because it skips what has changed `since`, and it stops if it is undone.
    """
    for start in range(0, len(ids), CHUNK):
        rule_many(space, verb, ids[start : start + CHUNK], actor=actor, reason=reason, since=since, batch_id=batch_id)
        progress(start / len(ids))
    return len(set(ids).intersection(Event.objects.filter(batch=batch_id).values_list("memory", flat=True)))


def undo(space: Space, batch: Batch, *, actor: Actor, reason: str | None = None) -> Decision:
    """Undo a batch.

    It works in chunks, so that agents' writes never wait long. If it is cut short, undoing again finishes it.
    """
    if batch.verb == of_ledger.VERB:
        raise Conflict("An erasure cannot be undone.")
    if batch.verb in set(Setting):
        raise Conflict(f"This only records a change to the {batch.verb}. Change that on its own page.")
    # On record first: that stops a pruning which is still being applied, so the list below is all of it.
    with changing(space, "undo", actor=actor, reason=reason, ruling=True) as opening:
        opening.batch.undoes = batch
    ids, decision = ledger_undo.memories_of(batch), Decision(opening.batch.id, [])
    size = len(ids) + 1 if embargoes.cascade_of(batch) else CHUNK
    for start in range(0, max(len(ids), 1), size):
        with changing(space, "undo", actor=actor, reason=reason, ruling=True, batch_id=decision.batch_id) as change:
            skipped = ledger_undo.undo(change, batch, ids[start : start + size])
            evidence.restore_after_undo(change)
            if start + size >= len(ids):
                inheritance.catch_up_after_undo(change, batch)
                flags.undo(batch, change.batch, except_for=[*decision.skipped, *skipped])
        decision.changed.extend(change.changed)
        decision.skipped.extend(skipped)
        scores.restore_fresh_counts(space, change.changed)
    return decision


def _apply(change: Change, verb: Verb, memories: list[Memory]) -> list[Memory]:
    unfit = verbs.apply(change, verb, memories)
    if verb == Verb.APPROVE:
        approved = {memory.id for memory in memories} - {memory.id for memory in unfit}
        flags.settle(Flag.objects.filter(memory__in=approved), FlagStatus.DISMISSED, change.batch)
    return unfit
