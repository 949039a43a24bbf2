"""An outcome's way in. In evidence mode it may falsify a holder, in the transaction that records it."""

from uuid import UUID

from django.db import transaction

from memoryhub.accounts.actors import Actor, rank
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
    if space.policy.conflict == "evidence":
        _weigh(space, recorded, actor)
    return recorded.retrieval_ids


def _weigh(space: Space, recorded: Recorded, actor: Actor) -> None:
    # Also those that are not holders just now: one may become the holder before the lock is had.
    keyed = Memory.objects.filter(pk__in=recorded.blamed_before.keys() | recorded.blamed.keys(), key__isnull=False)
    if not (scopes := dict(keyed.values_list("id", "scope"))):
        return
    with changing(space, "falsify", actor=actor, only={scope_lock(id) for id in scopes.values()}) as change:
        holders = [m for m in change.load_standings(scopes) if m.is_active and rank(m.trust) <= rank(actor.trust)]
        weighing = Weighing(change, holders)
        earlier = {}
        if recorded.blamed_before:
            earlier = {
                seen.memory_id: seen for seen in Observation.objects.filter(memory__in=holders, task=recorded.task)
            }
        for holder in holders:
            assert holder.active_since
            served_at, utility = recorded.blamed.get(holder.id, (None, 0))
            counts, supports = served_at is not None and served_at >= holder.active_since, utility >= Outcome.GOOD_FROM
            seen = earlier.get(holder.id)
            if seen is None or seen.at < holder.active_since:
                if counts:
                    weighing.observe(holder, supports, task=recorded.task)
            elif not counts:
                seen.delete()
                weighing.recount(holder)
            elif seen.supports != supports:
                Observation.objects.filter(pk=seen.pk).update(supports=supports)
                weighing.recount(holder)
        weighing.save()
