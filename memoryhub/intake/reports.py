"""An outcome's way in. In evidence mode it may falsify a holder, in the transaction that records it."""

from uuid import UUID

from django.db import transaction

from memoryhub.accounts.actors import Actor, rank
from memoryhub.intake.descent import catch_up_after_outcome
from memoryhub.intake.evidence import Weighing
from memoryhub.ledger.change import changing
from memoryhub.ledger.locks import scope_lock
from memoryhub.ledger.models import Memory, Observation
from memoryhub.recall import outcomes
from memoryhub.recall.models import Outcome
from memoryhub.recall.outcomes import Recorded, Report
from memoryhub.spaces.models import Space


@transaction.atomic
def report(
    space: Space, outcome: Report, *, actor: Actor, retrieval_id: UUID | None = None, task_id: str | None = None
) -> list[UUID]:
    """Against one retrieval, or all of a task's. Returns their ids."""
    recorded = outcomes.record(space, outcome, actor=actor, retrieval_id=retrieval_id, task_id=task_id)
    catch_up_after_outcome(space, recorded.firmed, actor=actor)
    if space.policy.conflict == "evidence":
        _weigh(space, recorded, actor)
    return recorded.retrieval_ids


def _weigh(space: Space, recorded: Recorded, actor: Actor) -> None:
    # Also those that are not holders just now: one may become the holder before the lock is had.
    keyed = Memory.objects.filter(pk__in=[*recorded.singled_out_before, *recorded.singled_out], key__isnull=False)
    if not (scopes := dict(keyed.values_list("id", "scope"))):
        return
    with changing(space, "falsify", actor=actor, only={scope_lock(id) for id in scopes.values()}) as change:
        holders = [m for m in change.load_standings(scopes) if m.is_active and rank(m.trust) <= rank(actor.trust)]
        weighing = Weighing(change, holders)
        earlier = {}
        if recorded.singled_out_before:
            earlier = {seen.tenure: seen for seen in Observation.objects.filter(memory__in=holders, task=recorded.task)}
        for holder in holders:
            supports, seen = _supports(holder, recorded), earlier.get(weighing.tenure(holder).id)
            if seen is None:
                if supports is not None:
                    weighing.observe(holder, supports, task=recorded.task)
            elif supports is None:
                seen.delete()
                weighing.recount(holder)
            elif seen.supports != supports:
                Observation.objects.filter(pk=seen.pk).update(supports=supports)
                weighing.recount(holder)
        weighing.save()


def _supports(holder: Memory, recorded: Recorded) -> bool | None:
    """None if the task is no evidence about it."""
    if holder.id not in recorded.singled_out:
        return None
    served_at, outcome = recorded.singled_out[holder.id]
    if rank(outcome.trust) < rank(holder.trust) or (holder.active_since and served_at < holder.active_since):
        return None
    return outcome.utility >= Outcome.GOOD_FROM
