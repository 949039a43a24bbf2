from collections.abc import Collection, Iterable
from uuid import UUID

from django.db.models import F, QuerySet

from memoryhub.accounts.actors import Actor
from memoryhub.errors import Conflict
from memoryhub.ledger.models import Batch, Memory
from memoryhub.ledger.states import State
from memoryhub.review.findings import Finding, Signal
from memoryhub.review.models import Flag, FlagStatus

REPORTED_SCORE = 0.7


def raise_flags(findings: Iterable[tuple[Memory, Finding]]) -> None:
    """A doubt that has been raised before, whether or not it was settled, is not raised again."""
    Flag.objects.bulk_create([_flag(memory, finding) for memory, finding in findings], ignore_conflicts=True)


def report(memory: Memory, reason: str, *, actor: Actor) -> Flag:
    if memory.state == State.ERASED:
        raise Conflict("This memory has been erased.")
    flag = _flag(memory, Finding(Signal.REPORTED, REPORTED_SCORE, f"{actor.name} reported it: {reason}"))
    flag.save(force_insert=True)
    return flag


def settle(flags: QuerySet[Flag], status: FlagStatus, batch: Batch) -> None:
    flags.filter(status=FlagStatus.OPEN).update(status=status, settled_in=batch.id)


def undo(batch: Batch, by: Batch, *, except_for: Collection[UUID]) -> None:
    """Reopen the flags that a batch settled. If it was itself an undo, settle again those that it reopened."""
    flags = Flag.objects.exclude(memory__in=except_for)
    flags.filter(reopened_in=batch, status=FlagStatus.OPEN).update(status=F("reopened_from"), settled_in=by.id)
    flags.filter(settled_in=batch).update(
        status=FlagStatus.OPEN, settled_in=None, reopened_in=by.id, reopened_from=F("status")
    )


def _flag(memory: Memory, finding: Finding) -> Flag:
    return Flag(
        space_id=memory.space_id,
        memory_id=memory.id,
        other_id=finding.other_id,
        signal=finding.signal,
        score=finding.score,
        evidence=finding.evidence,
        spans=finding.spans,
    )
