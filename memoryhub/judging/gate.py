"""Asking the space's judge about new experiences.

A write never waits for the judge. It leaves a `PendingJudgement`, which a job works off. A judge that "shadows" only
records its answers. A judge that "gates" keeps the experience pending, and only a yes admits it: after an outage or an
unreadable answer, the judge is asked again later.
"""

from collections.abc import Collection
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import F

from memoryhub.accounts.actors import WORKER, Actor, rank
from memoryhub.core import clock
from memoryhub.jobs.actions import queue_routine_job
from memoryhub.jobs.taking_turns import give_way
from memoryhub.judging import evaluators
from memoryhub.judging.models import Judgement, PendingJudgement
from memoryhub.ledger.change import changing
from memoryhub.ledger.expiry import expire_if_due
from memoryhub.ledger.locks import scope_lock
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import State
from memoryhub.llm.errors import ModelUnavailable
from memoryhub.review.queries import open_pending_judgements
from memoryhub.spaces.models import Space
from memoryhub.training.queries import awaits_score, get_evaluator
from memoryhub.writes.placing import Placing
from memoryhub.writes.write_rules import Case, Row, decide

RETRY_AFTER = timedelta(minutes=1)
MAX_UNREADABLE = 5
RETRY_UNREADABLE_AFTER = timedelta(hours=1)
"""The wait after `MAX_UNREADABLE` unreadable answers. Each try costs a call, and the text may be the cause."""


def queue_for_judge(
    space: Space, pending_judgements: Collection[PendingJudgement], *, revived: Collection[UUID]
) -> None:
    """Queue these judgements. A repeated write never lowers the trust of one that is waiting.

    `revived` are memories that a write has brought back, whose earlier pending judgements no longer apply.
    """
    if revived:
        PendingJudgement.objects.filter(pk__in=revived).delete()
    if pending_judgements:
        waiting = PendingJudgement.objects.filter(holds=True).in_bulk([pending.pk for pending in pending_judgements])
        for pending in pending_judgements:
            pending.trust = max(pending.trust, waiting.get(pending.pk, pending).trust, key=rank)
        PendingJudgement.objects.bulk_create(
            pending_judgements, update_conflicts=True, unique_fields=["memory"], update_fields=["holds", "trust"]
        )
        queue_routine_job(space, "judge")


def retry_now(space: Space) -> None:
    if open_pending_judgements().filter(space=space).update(due_at=clock.now()):
        queue_routine_job(space, "judge")


def leave_to_people(space: Space) -> int:
    """When a gate ends, the memories that it held stay pending, for a person to review. Returns how many."""
    return open_pending_judgements().filter(space=space, holds=True).delete()[0]


def judge_waiting(space: Space) -> int:
    """Judge the experiences that are due. Returns how many were finished."""
    closed = 0
    while True:
        space.refresh_from_db()  # The judge may be changed at any time.
        due = open_pending_judgements().filter(space=space, due_at__lte=clock.now())
        pending = due.select_related("memory").order_by("-holds", "delays", "due_at", "memory").first()
        if pending is None:
            break
        try:
            closed += _judge_one(space, pending)
        except ModelUnavailable as outage:
            # Move this one to the back of the queue, in case its text is what makes the service fail.
            PendingJudgement.objects.filter(pk=pending.pk).update(delays=F("delays") + 1)
            due.update(due_at=outage.retry_at or clock.now() + RETRY_AFTER, delays=F("delays") + 1)
            break
        give_way()
    return closed


def _judge_one(space: Space, pending: PendingJudgement) -> bool:
    policy, memory, judgement = space.policy, pending.memory, None
    if policy.judge and (policy.judge_gates or not pending.holds):
        evaluator = get_evaluator(space, policy.judge.evaluator)
        if pending.holds and awaits_score(evaluator, override=policy.judge.override):
            raise ModelUnavailable("It has been edited, and not yet scored again.")
        judgement = evaluators.judge(evaluator, memory)
        if judgement is None and (pending.holds or pending.unreadable + 1 < MAX_UNREADABLE):
            wait = RETRY_AFTER if pending.unreadable + 1 < MAX_UNREADABLE else RETRY_UNREADABLE_AFTER
            again = {"delays": F("delays") + 1, "unreadable": F("unreadable") + 1, "due_at": clock.now() + wait}
            PendingJudgement.objects.filter(pk=pending.pk).update(**again)
            return False
    _apply_judgement(space, pending, judgement)
    return True


@transaction.atomic
def _apply_judgement(space: Space, pending: PendingJudgement, judgement: Judgement | None) -> None:
    actor = Actor(f"judge:{judgement.evaluator.name}") if judgement else WORKER
    with changing(space, "write", actor=actor, only={scope_lock(pending.memory.scope_id)}) as change:
        # Read again under the lock, since a person, a cascade or another write may have come first.
        space.refresh_from_db()
        current = PendingJudgement.objects.filter(pk=pending.pk).first()
        [memory] = change.load(Memory.objects.filter(pk=pending.pk))
        change.load_holders([memory.slot])
        if current and current.holds and memory.state != State.PENDING:
            return
        placing = Placing(change, [memory.slot] if memory.key else [])
        # Without a gate, only the pending judgement is deleted, which leaves the memory to a person.
        if current and current.holds and (judge := space.policy.judge) and space.policy.judge_gates:
            case = Case(
                policy=space.policy,
                memory=memory,
                last_holder=change.last_holder(memory.slot),
                trust=current.trust,
                observed_at=memory.last_observed_at,
                weighs_evidence=placing.weighs_evidence(memory) and memory.original_id is None,
                judged=judgement.answer if judgement and judgement.evaluator_id == judge.evaluator else None,
            )
            if (row := decide(case)) is Row.JUDGE:
                return
            placing.place(row, case, judgement.rationale if judgement else None)
            expire_if_due(change, memory)
        PendingJudgement.objects.filter(pk=pending.pk).delete()
    placing.save()
