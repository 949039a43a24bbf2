"""Revoking all that a caller selects, such as one end user's memories."""

from django.db.models import QuerySet
from uuid_utils.compat import uuid7

from memoryhub.accounts.actors import Actor
from memoryhub.ledger import verbs
from memoryhub.ledger.change import changing
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import LIVE, State
from memoryhub.rulings.actions import CHUNK, Decision
from memoryhub.spaces.models import Space


def revoke_all(space: Space, memories: QuerySet[Memory], *, actor: Actor) -> Decision:
    """Revoke them as one batch. An agent is refused unless it wrote them all, and its quarantined ones are skipped."""
    states = {*LIVE, State.QUARANTINED} if actor.is_person else set(LIVE)
    found = list(memories.select_related(None).filter(state__in=[*LIVE, State.QUARANTINED]).only("state", "pinned"))
    fit = [memory for memory in found if memory.state in states]
    if not actor.is_person:
        verbs.require_own(actor, fit)  # Before the first chunk, so that a refusal changes nothing.
    decision = Decision(uuid7(), [], [memory.id for memory in found if memory.state not in states])
    verb = verbs.Verb.REVOKE if actor.is_person else "retract"
    for start in range(0, len(fit), CHUNK):
        with changing(space, verb, actor=actor, ruling=actor.is_person, batch_id=decision.batch_id) as change:
            loaded = change.load_standings([memory.id for memory in fit[start : start + CHUNK]])
            chunk = [memory for memory in loaded if memory.state in states]
            if actor.is_person:
                verbs.apply(change, verbs.Verb.REVOKE, chunk)
            else:
                verbs.retract(change, chunk)
        decision.changed.extend(change.changed)
    return decision
