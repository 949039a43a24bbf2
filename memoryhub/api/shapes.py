"""Answers that several routes give."""

from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, StrictBool, WithJsonSchema
from typing_extensions import TypeAliasType

from memoryhub.accounts.actors import Actor, Permission, Trust
from memoryhub.core import clock
from memoryhub.core.inputs import Input, Prose
from memoryhub.jobs.models import Status
from memoryhub.ledger import models as ledger
from memoryhub.ledger.states import Cause, Kind, State
from memoryhub.pruning.rules import RULE_TYPES
from memoryhub.search.queries import credit_of
from memoryhub.search.results import Result
from memoryhub.writes.admission import Written

# An answer is not held to this list, because an import may bring memories from a hub that has other pruning rules.
MemoryCause = TypeAliasType(
    "MemoryCause", Annotated[str, WithJsonSchema({"type": "string", "enum": [*Cause.values, *RULE_TYPES]})]
)


class Shape(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Reason(Input):
    reason: Prose | None = None


class Cascading(Reason):
    cascade: StrictBool = False


class InactiveMemory(Shape):
    """All that an agent key is told of a memory that is not active."""

    id: UUID
    state: State
    superseded_by: UUID | None


class Memory(InactiveMemory):
    scope: str
    kind: Kind
    key: str | None
    value: str | None
    text: str
    execution: str | None
    verdict: bool | None
    tags: list[str]
    metadata: dict[str, Any]
    source: str | None
    reason: str | None
    trust: Trust
    observed_at: datetime
    expires_at: datetime | None
    derived_from: list[UUID]
    retrieval_id: UUID | None
    task_id: str | None
    cause: MemoryCause | None
    pinned: bool
    sightings: int
    created_at: datetime
    retrievals: int
    outcomes: int
    utility: float | None
    utility_interval: tuple[float, float] | None
    credit: float | None
    credit_interval: tuple[float, float] | None
    strength: float


class ServedMemory(Memory):
    outdated_by: UUID | None = Field(description="A newer memory that the hub is sure contradicts this one.")
    flags: list[str] = Field(description="The signals of its open flags.")


def served_fields(result: Result) -> dict[str, Any]:
    return memory_fields(result.memory) | {"outdated_by": result.outdated_by, "flags": result.flags}


def memory_fields(memory: ledger.Memory) -> dict[str, Any]:
    score, credit = memory.score, credit_of(memory)
    derived = {
        "scope": memory.scope.name,
        "superseded_by": memory.superseded_by_id,
        "credit": credit and credit.estimate,
        "credit_interval": credit and credit.interval,
        "strength": score.strength(clock.now()),
        **{name: getattr(score, name) for name in ("retrievals", "outcomes", "utility", "utility_interval")},
    }
    return {name: getattr(memory, name) for name in Memory.model_fields if name not in derived} | derived


def shown_to(actor: Actor, memory: ledger.Memory, written: Written | None = None) -> Memory | InactiveMemory:
    """An agent that has just `written` this very text learns what became of it, but not what others said of it."""
    if memory.is_active or actor.may(Permission.READ_ALL) or (written and written.is_new):
        return Memory(**memory_fields(memory))
    if written and written.same_text:
        unsaid = dict.fromkeys(["value", "source", "reason", "retrieval_id", "task_id"])
        return Memory(**memory_fields(memory) | unsaid | {"tags": [], "metadata": {}, "derived_from": []})
    return InactiveMemory(id=memory.id, state=State(memory.state), superseded_by=memory.superseded_by_id)


class Job(Shape):
    id: UUID
    kind: str
    status: Status
    progress: float
    result: dict[str, Any] | None
    error: str | None


class Decision(Shape):
    batch_id: UUID
    changed: list[UUID]
