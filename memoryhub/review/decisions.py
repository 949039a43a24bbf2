"""A person's decisions about flags, one at a time or a queue's worth at once."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet
from uuid_utils.compat import uuid7

from memoryhub.accounts.actors import Actor
from memoryhub.core.errors import Conflict
from memoryhub.ledger import verbs
from memoryhub.ledger.change import Change, changing
from memoryhub.ledger.models import Batch, Memory
from memoryhub.ledger.states import WAITING, Cause, State
from memoryhub.ledger.verbs import Verb
from memoryhub.review import flags
from memoryhub.review.detectors.pairs import PAIRS
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.review.queue import unsettled
from memoryhub.rulings.actions import CHUNK, Decision
from memoryhub.spaces.models import Space


class Choice(StrEnum):
    CONFIRM = "confirm"
    KEEP = "keep"
    REVERSE = "reverse"
    """The two do conflict, but it is the newer that is wrong."""


class Shown(NamedTuple):
    """The state and the flags that a person's page showed for one memory."""

    decided_in: UUID
    flags: Collection[UUID]
    at: datetime | None = None


def settle_flag(space: Space, flag: Flag, status: FlagStatus, *, actor: Actor, reason: str | None = None) -> Decision:
    """Confirming revokes the memory. Dismissing changes no memory: one that is held still needs approval."""
    verb = "confirm" if status == FlagStatus.CONFIRMED else "dismiss"
    with changing(space, verb, actor=actor, reason=reason, ruling=True) as change:
        flag.refresh_from_db()
        if flag.settled_in:
            raise Conflict(f"This flag has already been {flag.status}, by {flag.settled_in.actor}.")
        flags.settle(Flag.objects.filter(pk=flag.pk), status, change.batch)
        if status == FlagStatus.CONFIRMED and flag.signal in PAIRS and flag.other_id:
            older, newer = change.get([flag.memory_id, flag.other_id])
            if not _can_succeed(newer):
                raise Conflict(f"The newer memory is {newer.state}, so it cannot take this one's place.")
            _supersede(change, older, newer)
        elif status == FlagStatus.CONFIRMED:
            verbs.apply(change, Verb.REVOKE, change.get([flag.memory_id]))
    return Decision(change.batch.id, change.changed)


def review(
    space: Space, id: UUID, choice: Choice, *, actor: Actor, reason: str | None = None, shown: Shown | None = None
) -> Decision:
    """Settle a memory's open flags, or only those that were `shown`, and approve or revoke it if it is held."""
    with changing(space, "confirm", actor=actor, reason=reason, ruling=True) as change:
        memory = change.load_one(id, shown.decided_in if shown else None)
        if shown and choice == Choice.KEEP and memory.state in WAITING:
            change.load_holders([memory.slot])
            change.require_seen_holder(memory.slot, shown.at)
        its_flags = unsettled(space).filter(memory=id)
        unseen = list(its_flags.exclude(pk__in=shown.flags).values_list("pk", flat=True)) if shown else []
        if _decide(change, choice, [memory], its_flags.exclude(pk__in=unseen), may_approve=not unseen):
            if unseen:
                raise Conflict("Nothing was changed, because this memory has a flag that you have not seen.")
            last = Batch.objects.filter(settled_flags__memory=id).order_by("at").last()
            raise Conflict(f"{last.actor} decided this first." if last else "This memory no longer waits for that.")
    return Decision(change.batch.id, change.changed)


def review_many(
    space: Space,
    ids: Sequence[UUID],
    choice: Choice,
    *,
    actor: Actor,
    reason: str | None = None,
    shown_at: datetime | None = None,
) -> Decision:
    """Like `review`. It skips memories that no longer wait, and those changed or flagged since `shown_at`."""
    decision = Decision(uuid7(), [])
    for start in range(0, max(len(ids), 1), CHUNK):  # So that agents' writes never wait long.
        some = ids[start : start + CHUNK]
        with changing(space, "confirm", actor=actor, reason=reason, ruling=True, batch_id=decision.batch_id) as change:
            memories, doubts = change.load_standings(some), unsettled(space).filter(memory__in=some)
            newer = set()
            if shown_at:
                newer = {memory.id for memory in memories if change.has_changed_since(memory, shown_at)}
                newer.update(
                    doubts.filter(created_at__gt=shown_at, created_at__lte=change.now).values_list("memory", flat=True)
                )
                if choice == Choice.KEEP:
                    newer.update(memory.id for memory in change.behind_unseen_holders(memories, shown_at))
            skipped = _decide(change, choice, [memory for memory in memories if memory.id not in newer], doubts)
        decision.changed.extend(change.changed)
        decision.skipped.extend([*newer, *skipped])
    return decision


def _decide(
    change: Change, choice: Choice, memories: list[Memory], open_flags: QuerySet[Flag], *, may_approve: bool = True
) -> list[UUID]:
    """Apply the choice to the memories and their flags. Returns the memories that it does not apply to."""
    flags_of: dict[UUID, list[Flag]] = defaultdict(list)
    for flag in open_flags.order_by("-score", "id"):
        flags_of[flag.memory_id].append(flag)
    decides_held = may_approve or choice != Choice.KEEP
    waiting = [memory for memory in memories if (memory.state in WAITING and decides_held) or memory.id in flags_of]
    # A memory with only conflict and duplicate flags is superseded by the newer one, and not revoked as wrong.
    paired = {
        memory: flags_of[memory.id][0]
        for memory in waiting
        if memory.is_active and all(flag.signal in PAIRS for flag in flags_of[memory.id])
    }
    others = {memory.id: memory for memory in change.get({flag.other_id for flag in paired.values() if flag.other_id})}
    newer = {memory: others[flag.other_id] for memory, flag in paired.items() if flag.other_id}
    settled = [flag for memory in waiting for flag in flags_of[memory.id]]

    if choice == Choice.KEEP:
        held = [memory for memory in waiting if memory.state in WAITING and may_approve]
        change.batch.verb = Verb.APPROVE if held else "dismiss"
        verbs.apply(change, Verb.APPROVE, held)
    elif choice == Choice.REVERSE:
        waiting, settled = list(paired), list(paired.values())
        for memory, other in newer.items():
            _supersede(change, other, memory)
    else:
        change.batch.verb = "confirm" if paired else Verb.REVOKE
        verbs.apply(change, Verb.REVOKE, [memory for memory in waiting if memory not in paired])
        for memory, other in newer.items():
            if _can_succeed(other):
                _supersede(change, memory, other)
        # A memory stays active if its newer one has just been revoked. Its flag is then not confirmed.
        waiting = [memory for memory in waiting if not memory.is_active]
        confirmed_pairs = [flag for memory, flag in paired.items() if not memory.is_active]
        settled = [*confirmed_pairs, *(flag for flag in settled if flag.signal not in PAIRS)]
    status = FlagStatus.DISMISSED if choice == Choice.KEEP else FlagStatus.CONFIRMED
    flags.settle(Flag.objects.filter(pk__in=[flag.id for flag in settled]), status, change.batch)
    return list({memory.id for memory in memories} - {memory.id for memory in waiting})


def _can_succeed(newer: Memory) -> bool:
    """A memory that has itself been superseded can, so that three versions may be confirmed in any order."""
    return newer.is_active or newer.cause == Cause.SUPERSEDED


def _supersede(change: Change, older: Memory, newer: Memory) -> None:
    if older.state not in {State.REVOKED, State.ERASED} and newer.superseded_by_id != older.id:
        change.move(older, State.REVOKED, Cause.SUPERSEDED, superseded_by=newer)
