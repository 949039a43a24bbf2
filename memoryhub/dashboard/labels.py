"""The words that pages show for the ledger's codes. The API and exports use the codes themselves."""

from memoryhub.ledger.states import Cause, State
from memoryhub.writes.write_rules import Result

_STATES: dict[str, str] = {
    State.ACTIVE: "Served to agents",
    State.PENDING: "Not served until it is approved",
    State.QUARANTINED: "Under suspicion, and not served until a person decides",
    State.REVOKED: "No longer served, but kept and can be brought back",
    State.PRUNED: "Taken out of use by a pruning rule, but kept and can be brought back",
    State.ERASED: "Its content has been deleted for good",
}
_CAUSES: dict[str, str] = {
    Cause.SUPERSEDED: "replaced",
    Cause.FALSIFIED: "disproved",
    Cause.REJECTED: "judged wrong",
    Cause.EXPIRED: "expired",
    Cause.RETRACTED: "taken back",
    Cause.OPERATOR: "by a person",
}
_EVENTS = _CAUSES | {
    Cause.OPERATOR: "revoked",
    "repromoted": "re-promoted",
    "embargoed": "quarantined with its ancestor or source",
    "challenged": "held for more evidence",
}
_WRITE_RESULTS: dict[str, str] = {
    Result.CREATED: "stored",
    Result.SUPERSEDED: "replaced another",
    Result.REPROMOTED: "brought it back",
    Result.DUPLICATE: "already stored",
    Result.BLOCKED: "blocked",
    Result.HELD: "held back",
    Result.REJECTED: "judged wrong",
    Result.LATE: "out of date",
}


def state_meaning(state: str) -> str:
    return _STATES[state]


def cause_label(cause: str) -> str:
    """Any cause that is not a reason for revoking is the name of a pruning rule."""
    return _CAUSES.get(cause, f"{cause.replace('_', ' ')} rule")


def event_label(cause: str) -> str:
    return _EVENTS.get(cause, cause.replace("_", " "))


def write_result_label(result: str) -> str:
    return _WRITE_RESULTS[result]


def pruned_by(actor: str) -> str:
    return "the schedule" if actor == "worker" else actor
