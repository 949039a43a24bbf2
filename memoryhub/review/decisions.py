"""A person's decisions about flags, one at a time or a queue's worth at once.

Confirming a conflict or a duplicate makes one memory of the pair supersede the other. It never lets a pinned or more
trusted memory go that way, unless the person says `overrule` for that one pair. Otherwise anyone who may write could
replace a trusted fact by contradicting it, and waiting for someone to clear the queue.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet
from uuid_utils.compat import uuid7

from memoryhub.accounts.actors import Actor, rank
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


@dataclass(frozen=True)
class BulkDecision(Decision):
    protected: list[UUID] = field(default_factory=list)
    """Those of the `skipped` that stay because the memory to be replaced is pinned or more trusted."""


class _Left(NamedTuple):
    skipped: list[UUID]
    protected: list[UUID]


CLEAREST_FIRST = ("-strong", "-score", "id")
"""The order of one memory's flags."""
_GONE = (State.REVOKED, State.ERASED)


def protection(memory: Memory, successor: Memory) -> str | None:
    """Why only `overrule` lets the successor replace this memory, or None if nothing stands in the way."""
    if memory.pinned:
        return "pinned"
    return "more trusted" if rank(memory.trust) > rank(successor.trust) else None


def settle_flag(
    space: Space, flag: Flag, status: FlagStatus, *, actor: Actor, reason: str | None = None, overrule: bool = False
) -> Decision:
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
            if _leads_to(change, newer, older) and older.is_active:
                raise Conflict("This memory has since replaced the newer one, so that cannot take its place.")
            if (why := protection(older, newer)) and older.state not in _GONE and not overrule:
                raise Conflict(
                    f"The older memory is {why}. Send `overrule` to let the newer replace it all the same, "
                    "or revoke the newer."
                )
            _supersede(change, older, newer)
        elif status == FlagStatus.CONFIRMED:
            verbs.apply(change, Verb.REVOKE, change.get([flag.memory_id]))
    return Decision(change.batch.id, change.changed)


def review(
    space: Space,
    id: UUID,
    choice: Choice,
    *,
    actor: Actor,
    reason: str | None = None,
    shown: Shown | None = None,
    overrule: bool = False,
) -> Decision:
    """Settle a memory's open flags, or only those that were `shown`, and approve or revoke it if it is held."""
    with changing(space, "confirm", actor=actor, reason=reason, ruling=True) as change:
        memory = change.load_one(id, shown.decided_in if shown else None)
        if shown and choice == Choice.KEEP and memory.state in WAITING:
            change.load_holders([memory.slot])
            change.require_seen_holder(memory.slot, shown.at)
        its_flags = unsettled(space).filter(memory=id)
        unseen = list(its_flags.exclude(pk__in=shown.flags).values_list("pk", flat=True)) if shown else []
        seen = its_flags.exclude(pk__in=unseen)
        left = _decide(change, choice, [memory], seen, may_approve=not unseen, overrule=overrule)
        if left.protected:
            raise Conflict("Nothing was changed, because the memory that it would replace is pinned or more trusted.")
        if left.skipped:
            if seen.exists():
                raise Conflict("Nothing was changed, because the other memory can no longer take this one's place.")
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
) -> BulkDecision:
    """Like `review`. It skips memories that no longer wait, and those changed or flagged since `shown_at`."""
    decision = BulkDecision(uuid7(), [])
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
            left = _decide(change, choice, [memory for memory in memories if memory.id not in newer], doubts)
        decision.changed.extend(change.changed)
        decision.skipped.extend([*newer, *left.skipped])
        decision.protected.extend(left.protected)
    return decision


def _decide(
    change: Change,
    choice: Choice,
    memories: list[Memory],
    open_flags: QuerySet[Flag],
    *,
    may_approve: bool = True,
    overrule: bool = False,
) -> _Left:
    """Apply the choice to the memories and their flags. Returns the memories that it does not apply to."""
    flags_of: dict[UUID, list[Flag]] = defaultdict(list)
    for flag in open_flags.order_by(*CLEAREST_FIRST):
        flags_of[flag.memory_id].append(flag)
    decides_held = may_approve or choice != Choice.KEEP
    waiting = [memory for memory in memories if (memory.state in WAITING and decides_held) or memory.id in flags_of]
    # A memory with only conflict and duplicate flags is superseded by the newer one, and not revoked as wrong.
    paired = {
        memory: flags_of[memory.id]
        for memory in waiting
        if memory.is_active and all(flag.signal in PAIRS for flag in flags_of[memory.id])
    }
    settled, protected = [flag for memory in waiting for flag in flags_of[memory.id]], list[UUID]()

    if choice == Choice.KEEP:
        held = [memory for memory in waiting if memory.state in WAITING and may_approve]
        change.batch.verb = Verb.APPROVE if held else "dismiss"
        verbs.apply(change, Verb.APPROVE, held)
        decided = {memory.id for memory in waiting}
    else:
        wrong = [memory for memory in waiting if memory not in paired and choice == Choice.CONFIRM]
        change.batch.verb = "confirm" if paired else Verb.REVOKE
        verbs.apply(change, Verb.REVOKE, wrong)
        confirmed, protected = _decide_pairs(change, paired, reverse=choice == Choice.REVERSE, overrule=overrule)
        settled = [*confirmed, *(flag for memory in wrong for flag in flags_of[memory.id] if flag.signal not in PAIRS)]
        decided = {*(memory.id for memory in wrong), *(flag.memory_id for flag in confirmed)}
    status = FlagStatus.DISMISSED if choice == Choice.KEEP else FlagStatus.CONFIRMED
    flags.settle(Flag.objects.filter(pk__in=[flag.id for flag in settled]), status, change.batch)
    return _Left([memory.id for memory in memories if memory.id not in decided], protected)


def _decide_pairs(
    change: Change, paired: dict[Memory, list[Flag]], *, reverse: bool, overrule: bool
) -> tuple[list[Flag], list[UUID]]:
    """Act on the clearest flag of each memory that allows it.

    Returns the flags that this confirms, and the memories for which it did nothing because of `protection`.
    """
    pairs = {memory: [(flag, flag.other_id) for flag in its if flag.other_id] for memory, its in paired.items()}
    others = {other.id: other for other in change.get({id for its in pairs.values() for _, id in its})}
    confirmed, protected = [], []
    for memory, its in pairs.items():
        is_protected = False
        for flag, other_id in its:
            loser, winner = (others[other_id], memory) if reverse else (memory, others[other_id])
            if not (loser.is_active and _can_succeed(winner)) or _leads_to(change, winner, loser):
                continue
            if protection(loser, winner) and not overrule:
                is_protected = True
                continue
            _supersede(change, loser, winner)
            confirmed.append(flag)
            break
        else:
            protected += [memory.id] * is_protected
    return confirmed, protected


def _can_succeed(newer: Memory) -> bool:
    """A memory that has itself been superseded can, so that three versions may be confirmed in any order."""
    return newer.is_active or newer.cause == Cause.SUPERSEDED


def _leads_to(change: Change, memory: Memory, end: Memory) -> bool:
    """Whether `end` has replaced the memory, through any others. Replacing `end` with it would leave none served."""
    passed = set()
    while memory.superseded_by_id and memory.id not in passed and memory is not end:
        passed.add(memory.id)
        [memory] = change.get([memory.superseded_by_id])
    return memory is end


def _supersede(change: Change, older: Memory, newer: Memory) -> None:
    if older.state not in _GONE and not _leads_to(change, newer, older):
        change.move(older, State.REVOKED, Cause.SUPERSEDED, superseded_by=newer)
