"""What a pruning rule is: its base class, what it is told about a memory, and what it may answer.

A space's policy is built from the rules, and the models import the policy. So neither this module nor a rule may import
a model. A rule that needs more than a `Record` has asks for it in `columns`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple
from uuid import UUID

from pydantic import ConfigDict

from memoryhub.core.inputs import Input

MAX_COUNT = 1_000_000_000


class Record(NamedTuple):
    """An active memory. Its outcomes, strength and credit count only what has happened since it last became active."""

    id: UUID
    scope_id: int
    scope_size: int
    """How many active memories its scope has, including those that no rule may prune."""
    changed_at: datetime
    active_since: datetime
    outcomes: int
    utility_sum: Decimal
    window_start: datetime | None
    """When the `periodic` rule's window of retrievals begins. None if the log does not have the whole window."""
    window_servings: int
    """How many results the retrievals in that window had in all."""
    served_in_window: int
    strength: float
    credit: float | None
    credit_margin: float | None
    credit_outcomes: int | None
    inseparable: int | None
    """Nonzero if it has always been served together with the same other memory."""
    space_mean_utility: Decimal | None
    columns: Mapping[str, Any]
    """The values that the rules asked for in their own `columns`."""


@dataclass(frozen=True)
class Prune:
    why: str
    """A sentence for the preview and the memory's history. It must not quote the memory, which may be erased later."""


@dataclass(frozen=True)
class CannotJudge:
    why: str
    """Completes "could not judge 12 memories ...". The preview counts the memories that have the same words."""


Judgement = Prune | CannotJudge | None
"""None keeps the memory."""


class Rule(Input):
    """A subclass's fields are its parameters in the policy and the API. Their titles label them on the pruning page."""

    model_config = ConfigDict(strict=True)

    label: ClassVar[str]
    """The words beside its checkbox on the pruning page."""
    hint: ClassVar[str] = ""
    """Small print under that checkbox."""
    cause_sentence: ClassVar[str]
    """Completes "Not served: ..." on the page of a memory that it pruned."""
    position: ClassVar[int] = 100
    """Rules are listed and asked in this order. The first one that prunes a memory is recorded as the cause."""
    columns: ClassVar[Mapping[str, str]] = {}
    """More to read into `Record.columns`: SQL expressions over `memory` (the model Memory) and `score` (Score)."""

    def describe(self) -> str:
        """A sentence that says which memories it prunes with these parameters."""
        raise NotImplementedError

    def judge(self, record: Record) -> Judgement:
        raise NotImplementedError


class ScopeRule(Rule):
    """A rule that compares the memories of a scope with one another, after the other rules have had their turn."""

    def judge(self, record: Record) -> Judgement:
        return None

    def judge_scope(self, remaining: Sequence[Record], size: int) -> list[tuple[Record, Prune]]:
        """Choose among the `remaining` records. `size` also counts the memories that no rule may prune."""
        raise NotImplementedError
