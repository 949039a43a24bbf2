"""Raising, settling and reopening flags."""

import json
from collections.abc import Collection, Mapping
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet

from memoryhub.accounts.actors import Actor
from memoryhub.core import clock, sql
from memoryhub.core.errors import Conflict
from memoryhub.ledger.models import Batch, Memory
from memoryhub.ledger.states import State
from memoryhub.review.detectors.requested import REPORTED
from memoryhub.review.findings import Finding, Found
from memoryhub.review.models import Detector, Flag, FlagStatus
from memoryhub.spaces.models import Space

REPORTED_SCORE = 0.7


def raise_flags(space: Space, findings: Found) -> None:
    """Store a flag for each finding. One that is already open is updated, and a settled one is left alone."""
    flags = {(id, finding.signal, finding.other_id): _flag(space.pk, id, finding) for id, finding in findings}
    if not flags:
        return
    columns = [field.attname for field in Flag._meta.concrete_fields]
    sql.execute(
        f"""
        INSERT INTO review_flag AS flag SELECT * FROM jsonb_populate_recordset(NULL::review_flag, %(rows)s)
        ORDER BY memory_id, signal, other_id  -- In one order, so that a write and a scan cannot deadlock.
        ON CONFLICT (memory_id, signal, other_id) WHERE NOT signal = '{REPORTED}' DO UPDATE
        SET (score, evidence, spans, other_spans, strong, checked)
            = (excluded.score, excluded.evidence, excluded.spans, excluded.other_spans, excluded.strong, true)
        WHERE flag.status = 'open' AND flag.strong <= excluded.strong
        """,
        {"rows": json.dumps([{name: getattr(flag, name) for name in columns} for flag in flags.values()], default=str)},
    )


def record_failures(space: Space, failures: Mapping[str, Exception]) -> None:
    """Only the kind of error is kept, since its text may quote a memory."""
    Detector.objects.bulk_create(
        [
            Detector(space=space, signal=signal, failed_at=clock.now(), error=type(error).__name__)
            for signal, error in sorted(failures.items())
        ],
        update_conflicts=True,
        unique_fields=["space", "signal"],
        update_fields=["failed_at", "error"],
    )


@transaction.atomic
def report(memory: Memory, reason: str, *, actor: Actor) -> Flag:
    sql.lock(sql.Lock.ERASURE, memory.space_id, shared=True)
    if Memory.objects.filter(pk=memory.pk, state=State.ERASED).exists():
        raise Conflict("This memory has been erased.")
    flag = _flag(memory.space_id, memory.id, Finding(REPORTED, REPORTED_SCORE, f"{actor.name} reported it: {reason}"))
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


def _flag(space_id: int, memory_id: UUID, finding: Finding) -> Flag:
    return Flag(
        space_id=space_id,
        memory_id=memory_id,
        other_id=finding.other_id,
        signal=finding.signal,
        score=finding.score,
        evidence=finding.evidence,
        spans=finding.spans,
        other_spans=finding.other_spans,
        strong=finding.strong,
        checked=True,
    )
