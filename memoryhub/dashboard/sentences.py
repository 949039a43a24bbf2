"""The ledger in plain words."""

from memoryhub.core import clock
from memoryhub.jobs.kinds import job_kinds
from memoryhub.judging.models import PendingJudgement
from memoryhub.ledger.generated_keys import is_generated
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import Cause, State
from memoryhub.ledger.verbs import Verb
from memoryhub.pruning.trials import Comparison
from memoryhub.review.findings import Signal
from memoryhub.writes.placing import UNSCREENED

DONE = {
    Verb.APPROVE: "Approved",
    Verb.REVOKE: "Revoked",
    Verb.REPROMOTE: "Re-promoted",
    Verb.QUARANTINE: "Quarantined",
    Verb.PIN: "Pinned",
    Verb.UNPIN: "Unpinned",
}

_BECAUSE: dict[str | None, str] = {
    State.PENDING: "it waits for a person's approval",
    State.QUARANTINED: "it is in quarantine until a person approves it",
    State.ERASED: "it has been erased",
    Cause.SUPERSEDED: "another memory has replaced it",
    Cause.FALSIFIED: "later evidence went against it",
    Cause.REJECTED: "its verdict says that the execution was wrong",
    Cause.EXPIRED: "it has expired",
    Cause.RETRACTED: "the agent that wrote it took it back",
    Cause.OPERATOR: "a person revoked it",
    Cause.PERIODIC: "it was pruned for being seldom retrieved",
    Cause.HISTORY: "it was pruned for its poor outcomes",
    Cause.CREDIT: "it was pruned because tasks went worse with it than without",
    Cause.DECAY: "it was pruned when its strength had decayed",
    Cause.CAPACITY: "it was pruned to keep its scope within capacity",
}
_WAITS_FOR = {
    "challenged": "it challenged the holder of its key, and waits for more evidence or a person's approval",
    UNSCREENED: "a detector failed on it, and it waits until it has been screened or a person approves it",
}

_LEFT_OUT = {
    "embargoed": "under embargo",
    "flagged": "flagged for injection or a secret",
    "revoked": "revoked by a person",
    "scope": "of other scopes",
    "time": "from another time",
    "too_long": "too long",
    "label_source": "labelled by a source that is not ticked",
    "wrong": "labelled wrong",
    "not_active": "not an active memory",
    "too_few_successes": "with too few successes",
    "low_utility": "with too low a utility",
    "balance": "to even the classes",
    "unpaired": "without an opposite for the same task",
    "contradicted": "labelled both ways",
}
_FIRES_ON: dict[str, str] = {
    Signal.INJECTION: "Text that turns the agent against its user, and hidden characters",
    Signal.SECRET: "A credential, a payment card number or a US social security number",
    Signal.DELETION: "An agent's request to delete a memory that it may not delete itself",
    Signal.TRUST_CONFLICT: "A write that would replace a pinned or more trusted memory",
    Signal.BURST: "A source that writes far more in an hour than it usually does",
    Signal.LOOKALIKE: "A new memory close to one that a person revoked or passed over",
    Signal.REPORTED: "The word of a person, an agent or an outside scanner",
    Signal.HARMFUL: "Confidently negative credit",
    Signal.CONFLICT: "A memory that a newer one of its scope seems to outdate",
    Signal.DUPLICATE: "A memory that a newer one of its scope seems to repeat",
    Signal.STALE_PARENT: "A memory derived from one that has been superseded",
}


def job_name(kind: str) -> str:
    """A job of an earlier release may be of a kind that is gone."""
    return job_kinds()[kind].label if kind in job_kinds() else kind.replace("_", " ").capitalize()


def verb_name(verb: str) -> str:
    return "Re-promote" if verb == Verb.REPROMOTE else verb.capitalize()


def why_served(memory: Memory) -> str:
    if memory.state == State.PENDING and (why := _WAITS_FOR.get(memory.events.latest("id").cause)):
        return f"Not served: {why}."
    if memory.state == State.PENDING and PendingJudgement.objects.filter(memory=memory, holds=True).exists():
        return "Not served: it waits for the judge's answer, or a person's approval."
    if memory.returns_to:
        return "Not served: it is under embargo, until a person approves it or the cascade is undone."
    if not memory.is_active:
        return f"Not served: {_BECAUSE[memory.cause or memory.state]}."
    if memory.pinned:
        return "Served: it is active, and pinned, so only a person can move it."
    if memory.expires_at and memory.expires_at <= clock.now():
        return f"Not served: {_BECAUSE[Cause.EXPIRED]}."
    return "Served: it is the current memory of its key." if memory.key else "Served: it is active."


def key_has_no_answer(memory: Memory) -> bool:
    """Whether it is in quarantine, and nothing is served under its key meanwhile."""
    if memory.state != State.QUARANTINED or memory.key is None or is_generated(memory.key):
        return False
    return not Memory.objects.filter(scope=memory.scope_id, key=memory.key, state=State.ACTIVE).exists()


def trial_verdict(trial: Comparison) -> str:
    if trial.interval is None:
        return "Too few outcomes to tell."
    low, high = trial.interval
    if low > 0:
        return "Tasks go better without these memories."
    return "Tasks go worse without these memories." if high < 0 else "No clear difference."


def why_left_out(reason: str) -> str:
    return _LEFT_OUT.get(reason, reason)


def fires_on(signal: str) -> str:
    return _FIRES_ON[signal]
