"""What a framework's store asks of memories that it may not have written.

To LangGraph or Mem0, every item in a store belongs to the agent, which replaces, deletes and renews it at will. In the
hub the same memory may have been imported, written with another key, or edited by a person. These functions do what the
store asks where the agent has the right to, and otherwise leave the memory alone and put the request before a person.
"""

from datetime import datetime

from memoryhub.accounts.actors import Actor, Role, rank
from memoryhub.core.errors import Conflict, Forbidden
from memoryhub.ledger.change import changing
from memoryhub.ledger.locks import scope_lock
from memoryhub.ledger.models import Memory
from memoryhub.ledger.queries import chain_ids, served_now, written_only_by
from memoryhub.ledger.states import LIVE, Cause, State
from memoryhub.ledger.verbs import Verb
from memoryhub.review.detectors.requested import DELETION
from memoryhub.review.findings import Finding
from memoryhub.review.flags import raise_flags
from memoryhub.rulings import actions as rulings
from memoryhub.spaces.models import Space
from memoryhub.writes import actions as writes
from memoryhub.writes.admission import Written
from memoryhub.writes.inputs import Revision

DELETION_SCORE = 0.5


def remove(space: Space, memory: Memory, *, actor: Actor, reason: str | None, or_ask: bool) -> bool:
    """Take a memory out of use, and return whether it is out of use now.

    If the agent may not do that, `or_ask` flags the memory for a person to decide. Without it, the agent is refused.
    """
    if actor.is_person:
        rulings.rule_many(space, Verb.REVOKE, [memory.id], actor=actor, reason=reason)
        return True
    with changing(space, "retract", actor=actor, reason=reason, only=[scope_lock(memory.scope_id)]) as change:
        memory = change.load_one(memory.id)
        if memory.state not in LIVE:
            return True
        if not (obstacle := _obstacle_to_removing(space, memory, actor)):
            change.move(memory, State.REVOKED, Cause.RETRACTED)
            return True
        if not or_ask:
            raise Forbidden(f"Only a person can remove this memory, because {obstacle}.")
        evidence = f"{actor.name} asked to delete this memory. It is still served, because {obstacle}."
        finding = Finding(DELETION, DELETION_SCORE, f"{evidence} Its reason: {reason}" if reason else evidence)
        raise_flags(space, [(memory.id, finding)])
        return False


def _obstacle_to_removing(space: Space, memory: Memory, actor: Actor) -> str | None:
    """An agent may remove what it alone wrote, and a key's holder that one write of its own would have replaced."""
    if memory.pinned:
        return "it is pinned"
    if _is_own(memory, actor):
        return None
    if rank(memory.trust) > rank(actor.trust):
        return "a person or a more trusted writer wrote it"
    needs_support = space.policy.conflict == "evidence" and memory.trust == actor.trust
    if memory.key is None or not memory.is_active or space.policy.admission == "review" or needs_support:
        return "someone else wrote it"
    return None


def propose(space: Space, memory: Memory, revision: Revision, *, actor: Actor) -> Written:
    """An edit. Where an agent may not make it, it is stored as the next version and waits for a person."""
    if actor.role != Role.AGENT or (_is_own(memory, actor) and not memory.pinned):
        return writes.revise(space, memory, revision, actor=actor)[0]
    draft = writes.draft_revision(space, memory, revision, actor)
    draft.proposed = True
    with writes.revising(space, [draft], actor=actor) as admission:
        revised = admission.change.load_one(memory.id)
        if not revised.is_active:
            raise Conflict(f"This memory is {revised.state}. An agent can propose a change only to an active one.")
        admission.change.load_holders([revised.slot])
        return admission.admit(draft, revising=revised)


def renew(space: Space, memory: Memory, until: datetime, *, actor: Actor) -> bool:
    """Move a served memory's expiry later, and return whether it was moved.

    This is no write: it adds no sighting and changes no state, so it cannot bring back what has just been deleted.
    """
    with changing(space, "renew", actor=actor, only=[scope_lock(memory.scope_id)]) as change:
        served = change.load(served_now(Memory.objects.filter(pk=memory.pk, expires_at__lt=until), change.now))
        if not served:
            return False
        versions = served
        if rank(served[0].trust) > rank(actor.trust):
            # An edit takes over the expiry of the version before it. An expiry that a person chose is not the agent's
            # to move, but one that came from the agent's own version is. Moving both keeps that true for the next time.
            versions = change.load(Memory.objects.filter(pk__in=chain_ids(memory), expires_at=served[0].expires_at))
            if all(rank(version.trust) > rank(actor.trust) for version in versions):
                return False
        for version in versions:
            version.expires_at = until
        return True


def _is_own(memory: Memory, actor: Actor) -> bool:
    return written_only_by(Memory.objects.filter(pk=memory.pk), actor.name).exists()
