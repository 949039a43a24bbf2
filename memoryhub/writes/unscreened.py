"""Writes that came while a detector was failing. They wait, and go through the write rules once they are screened."""

from collections.abc import Collection
from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, Subquery

from memoryhub.accounts.actors import WORKER, rank
from memoryhub.judging import gate
from memoryhub.judging.models import PendingJudgement
from memoryhub.ledger.change import changing
from memoryhub.ledger.expiry import expire_if_due
from memoryhub.ledger.models import Event, Memory, Sighting
from memoryhub.ledger.states import State
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.review.screening import must_hold, screen, served_text
from memoryhub.spaces.models import Space
from memoryhub.writes.matching import with_stopped_words
from memoryhub.writes.placing import UNSCREENED, Placing
from memoryhub.writes.write_rules import Case, Row, decide

CHUNK = 200


def waiting(space: Space) -> QuerySet[Memory]:
    held = Event.objects.filter(memory=OuterRef("pk"), cause=UNSCREENED, decided_in=OuterRef("decided_in"))
    return Memory.objects.filter(Exists(held), space=space, state=State.PENDING)


def screen_waiting(space: Space) -> None:
    """Screen them in the order in which they were written. Those that a detector still fails on go on waiting."""
    ids = list(_in_order(waiting(space)).values_list("id", flat=True))
    for start in range(0, len(ids), CHUNK):
        _screen(space, ids[start : start + CHUNK])


def _screen(space: Space, ids: Collection[UUID]) -> None:
    screenings = {memory.id: screen(served_text(memory)) for memory in Memory.objects.filter(pk__in=ids)}
    screened = waiting(space).filter(pk__in=[id for id, screening in screenings.items() if not screening.failures])
    with transaction.atomic():
        with changing(space, "write", actor=WORKER) as change:
            space.refresh_from_db()
            memories = change.load(_in_order(screened))
            change.load_holders(memory.slot for memory in memories)
            placing, hearings = Placing(change, {memory.slot for memory in memories if memory.key}), []
            stopped = with_stopped_words(memories)
            dismissed = set(
                Flag.objects.filter(memory__in=ids, status=FlagStatus.DISMISSED).values_list("memory", "signal")
            )
            for memory in memories:
                findings = [f for f in screenings[memory.id].findings if (memory.id, f.signal) not in dismissed]
                trust = _trust_of_writes(memory)
                case = Case(
                    policy=space.policy,
                    memory=memory,
                    last_holder=change.last_holder(memory.slot),
                    trust=trust,
                    observed_at=_observed_at(memory, change.holder(memory.slot)),
                    proposed=memory.id in stopped,
                    by_agent=True,  # A sighting does not record the role, and this is the safe guess.
                    held_by_flag=must_hold(findings, trust),
                    weighs_evidence=placing.weighs_evidence(memory) and memory.original_id is None,
                )
                placing.flag(memory, findings)
                change.move(memory, State.PENDING, event="screened")
                placing.place(row := decide(case), case, None)
                if row is Row.JUDGE:
                    hearings.append(
                        PendingJudgement(memory=memory, space=space, holds=True, trust=case.trust, due_at=change.now)
                    )
                expire_if_due(change, memory)
        placing.save()
        gate.queue_for_judge(space, hearings, revived=())


def _in_order(memories: QuerySet[Memory]) -> QuerySet[Memory]:
    return memories.order_by("last_observed_at", Subquery(_last_sighting(OuterRef("pk"))))


def _observed_at(memory: Memory, holder: Memory | None) -> datetime:
    """The writes of one batch have one time, so there it is the order of their sightings that tells which is late."""
    is_tied = holder is not None and holder.last_observed_at == memory.last_observed_at
    if holder and is_tied and _last_sighting(holder.id)[0] > _last_sighting(memory.id)[0]:
        return memory.last_observed_at - timedelta.resolution
    return memory.last_observed_at


def _last_sighting(memory: UUID | OuterRef) -> QuerySet[Sighting, int]:
    return Sighting.objects.filter(memory=memory).order_by("-id").values_list("id", flat=True)[:1]


def _trust_of_writes(memory: Memory) -> str:
    """The highest trust among the writes that wait. The memory's own may be higher, from before it was last revoked."""
    held_at = memory.events.filter(cause=UNSCREENED).latest("id").at
    trusts = Sighting.objects.filter(memory=memory, at__gte=held_at).values_list("trust", flat=True)
    return max(trusts, key=rank)
