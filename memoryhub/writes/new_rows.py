"""The rows that a write leaves: its memory if that is new, and its sighting."""

from datetime import datetime
from typing import Any

from memoryhub.ledger import content
from memoryhub.ledger.change import Change
from memoryhub.ledger.models import Memory, Sighting
from memoryhub.spaces.models import Scope
from memoryhub.writes.drafts import Draft
from memoryhub.writes.write_rules import Result


def new_memory(change: Change, scope: Scope, draft: Draft, observed_at: datetime, revising: Memory | None) -> Memory:
    """A memory that is not saved yet, and has no state until a write rule gives it one."""
    given = {name: getattr(draft.write, name) for name in (*content.NAMES, "kind", "verdict", "expires_at")}
    memory = Memory(
        space=change.space,
        scope=scope,
        created_at=change.now,
        text_print=draft.text_print,
        value_print=draft.value_print,
        original_id=(revising.original_id or revising.id) if revising else None,
        last_observed_at=observed_at,
        **given | _provenance(draft, observed_at),
    )
    Memory.credit.related.set_cached_value(memory, None)  # So that showing it makes no query for a credit.
    return memory


def sighting(change: Change, memory: Memory, draft: Draft, observed_at: datetime, result: Result) -> Sighting:
    write = draft.write
    said = {name: getattr(write, name) for name in ("text", "value", "tags", "metadata")}
    variation = {name: value for name, value in said.items() if value and value != getattr(memory, name)}
    return Sighting(
        space=change.space,
        memory_id=memory.id,
        at=change.now,
        actor=change.actor.name,
        result=result,
        verdict=write.verdict,
        idempotency_key=write.idempotency_key,
        variation=variation or None,
        **_provenance(draft, observed_at),
    )


def _provenance(draft: Draft, observed_at: datetime) -> dict[str, Any]:
    given = {
        name: getattr(draft.write, name) for name in ("source", "reason", "derived_from", "retrieval_id", "task_id")
    }
    return given | {"trust": draft.trust, "observed_at": observed_at}
