"""A person's decisions about flags, one at a time or a queue's worth at once."""

from collections import defaultdict
from collections.abc import Collection
from enum import StrEnum
from uuid import UUID

from memoryhub.accounts.actors import Actor
from memoryhub.curation.decisions import Decision
from memoryhub.errors import Conflict
from memoryhub.ledger import verbs
from memoryhub.ledger.change import Change, changing
from memoryhub.ledger.models import Batch, Memory
from memoryhub.ledger.states import WAITING, Cause, State
from memoryhub.ledger.verbs import Verb
from memoryhub.review import actions as flags
from memoryhub.review.findings import PAIRS
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.review.queue import unsettled
from memoryhub.spaces.models import Space


class Choice(StrEnum):
    CONFIRM = "confirm"
    KEEP = "keep"
    REVERSE = "reverse"
    """The two do conflict, but it is the newer that is wrong."""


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
    space: Space, id: UUID, choice: Choice, *, actor: Actor, reason: str | None = None, seen: UUID | None = None
) -> Decision:
    """Settle all that a memory waits for: its open flags, and its being held."""
    with changing(space, "confirm", actor=actor, reason=reason, ruling=True) as change:
        if _decide(change, choice, [change.load_one(id, seen)]):
            last = Batch.objects.filter(settled_flags__memory=id).order_by("at").last()
            raise Conflict(f"{last.actor} decided this first." if last else "This memory no longer waits for that.")
    return Decision(change.batch.id, change.changed)


def review_many(
    space: Space, ids: Collection[UUID], choice: Choice, *, actor: Actor, reason: str | None = None
) -> Decision:
    """Skips those that no longer wait."""
    with changing(space, "confirm", actor=actor, reason=reason, ruling=True) as change:
        skipped = _decide(change, choice, change.load_standings(ids))
    return Decision(change.batch.id, change.changed, skipped)


def _decide(change: Change, choice: Choice, memories: list[Memory]) -> list[UUID]:
    """Returns the memories that the choice does not apply to."""
    doubts: dict[UUID, list[Flag]] = defaultdict(list)
    for flag in unsettled(change.space).filter(memory__in=[memory.id for memory in memories]).order_by("-score", "id"):
        doubts[flag.memory_id].append(flag)
    waiting = [memory for memory in memories if memory.state in WAITING or memory.id in doubts]
    # Where nothing else is wrong with a memory, it takes its place in a chain instead of being blamed.
    paired = {
        memory: doubts[memory.id][0]
        for memory in waiting
        if memory.is_active and all(flag.signal in PAIRS for flag in doubts[memory.id])
    }
    others = {memory.id: memory for memory in change.get({flag.other_id for flag in paired.values() if flag.other_id})}
    newer = {memory: others[flag.other_id] for memory, flag in paired.items() if flag.other_id}
    settled = [flag for memory in waiting for flag in doubts[memory.id]]

    if choice == Choice.KEEP:
        held = [memory for memory in waiting if memory.state in WAITING]
        change.batch.verb = Verb.APPROVE if held else "dismiss"
        verbs.apply(change, Verb.APPROVE, held)
    elif choice == Choice.REVERSE:
        waiting, settled = list(paired), list(paired.values())
        for memory, other in newer.items():
            _supersede(change, other, memory)
    else:
        settled = [*paired.values(), *(flag for flag in settled if flag.signal not in PAIRS)]
        change.batch.verb = "confirm" if paired else Verb.REVOKE
        verbs.apply(change, Verb.REVOKE, [memory for memory in waiting if memory not in paired])
        for memory, other in newer.items():
            if _can_succeed(other):
                _supersede(change, memory, other)
    status = FlagStatus.DISMISSED if choice == Choice.KEEP else FlagStatus.CONFIRMED
    flags.settle(Flag.objects.filter(pk__in=[flag.id for flag in settled]), status, change.batch)
    return list({memory.id for memory in memories} - {memory.id for memory in waiting})


def _can_succeed(newer: Memory) -> bool:
    """One that has been superseded in turn can: three versions may be confirmed in any order."""
    return newer.is_active or newer.cause == Cause.SUPERSEDED


def _supersede(change: Change, older: Memory, newer: Memory) -> None:
    if older.state not in {State.REVOKED, State.ERASED} and newer.superseded_by_id != older.id:
        change.move(older, State.REVOKED, Cause.SUPERSEDED, superseded_by=newer)
