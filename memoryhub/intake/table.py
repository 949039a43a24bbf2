"""The table of writes: what becomes of a write, given what is stored. The first row that fits decides."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, StrEnum, auto

from memoryhub.accounts.actors import rank
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import RETIRED, Kind, State
from memoryhub.spaces.policy import Policy


class Result(StrEnum):
    CREATED = "created"
    SUPERSEDED = "superseded"
    REPROMOTED = "repromoted"
    DUPLICATE = "duplicate"
    BLOCKED = "blocked"
    HELD = "held"
    REJECTED = "rejected"
    LATE = "late"


class Row(Enum):
    BLOCK = auto()
    REPEAT = auto()
    QUARANTINE = auto()
    EMBARGO = auto()
    REJECT = auto()
    LATE = auto()
    WAIT = auto()
    JUDGE = auto()
    TRUST_CONFLICT = auto()
    CHALLENGE = auto()
    REPROMOTE = auto()
    SUPERSEDE = auto()
    CREATE = auto()


RESULTS = {
    Row.BLOCK: Result.BLOCKED,
    Row.REPEAT: Result.DUPLICATE,
    Row.QUARANTINE: Result.HELD,
    Row.EMBARGO: Result.HELD,
    Row.REJECT: Result.REJECTED,
    Row.LATE: Result.LATE,
    Row.WAIT: Result.HELD,
    Row.JUDGE: Result.HELD,
    Row.TRUST_CONFLICT: Result.HELD,
    Row.CHALLENGE: Result.HELD,
    Row.REPROMOTE: Result.REPROMOTED,
    Row.SUPERSEDE: Result.SUPERSEDED,
    Row.CREATE: Result.CREATED,
}


@dataclass(frozen=True)
class Case:
    policy: Policy
    memory: Memory
    """The same stored memory, or a new one, which has no state yet."""
    last_holder: Memory | None
    trust: str
    observed_at: datetime
    weighs_evidence: bool
    by_agent: bool = False
    strongly_flagged: bool = False
    embargoed: bool = False
    """It is under embargo, or a parent is."""
    pardoned: bool = False
    """The ruling that revoked it does not block this write."""
    judged: bool | None = None
    """The judge's answer, once there is one."""

    @property
    def verdict(self) -> bool | None:
        """Anything but an experience needs none, and passes."""
        if self.memory.kind != Kind.EXPERIENCE:
            return True
        return self.judged if self.memory.verdict is None else self.memory.verdict

    @property
    def holder(self) -> Memory | None:
        return self.last_holder if self.last_holder and self.last_holder.is_active else None


def decide(case: Case) -> Row:
    memory, holder, last_holder, admission = case.memory, case.holder, case.last_holder, case.policy.admission
    table = {
        Row.BLOCK: memory.state == State.REVOKED and memory.ruled and not case.pardoned,
        Row.REPEAT: memory.state in {State.ACTIVE, State.QUARANTINED} or memory.pinned,
        Row.QUARANTINE: case.strongly_flagged,
        Row.EMBARGO: case.embargoed,
        Row.REJECT: case.verdict is False and admission != "all",
        Row.LATE: holder and case.observed_at < holder.last_observed_at,
        Row.WAIT: admission == "review" and case.by_agent,
        Row.JUDGE: case.verdict is None and case.policy.judge_gates,
        Row.TRUST_CONFLICT: (holder and holder.pinned) or (last_holder and rank(last_holder.trust) > rank(case.trust)),
        Row.CHALLENGE: case.weighs_evidence and holder and holder.trust == case.trust,
        Row.REPROMOTE: memory.state in RETIRED,
        Row.SUPERSEDE: holder,
        Row.CREATE: True,
    }
    return next(row for row, fits in table.items() if fits)
