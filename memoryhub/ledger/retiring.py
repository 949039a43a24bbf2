"""Pruning memories by the thousand. `Change.move` does the same to one, at several times the cost."""

from typing import Any

from django.db.models import QuerySet

from memoryhub.core import sql
from memoryhub.index import actions as index
from memoryhub.ledger.change import Change
from memoryhub.ledger.states import Standing

_STANDING = ", ".join(f"'{name}', {name}" for name in Standing.__annotations__)


def prune(change: Change, judged: QuerySet[Any]) -> None:
    """`judged` has a `memory_id`, a `rule`, a `why`, and the `changed_at` that the memory had when it was judged.

    One that has changed since, or is pinned, stays. The batch must be stored, and the memories not loaded.
    """
    pruned = sql.rows(
        f"""
        WITH going AS MATERIALIZED (
            SELECT judged.*, jsonb_build_object({_STANDING}) AS was
            FROM ({sql.inline(judged.values("memory_id", "changed_at", "rule", "why"))})
                AS judged (memory_id, seen, rule, why),
            LATERAL (SELECT * FROM ledger_memory WHERE id = memory_id OFFSET 0) AS memory
            WHERE space_id = %(space)s AND changed_at = seen AND state = 'active' AND NOT pinned
        ), moved AS (
            UPDATE ledger_memory SET state = 'pruned', cause = rule, ruled = %(ruled)s, returns_to = NULL,
                                     decided_in = %(batch)s, changed_at = %(now)s
            FROM going WHERE id = memory_id
        )
        INSERT INTO ledger_event (batch_id, memory_id, at, actor, cause, reason, before, after, was, decided_in)
        SELECT %(batch)s, memory_id, %(now)s, %(actor)s, rule, why, 'active', 'pruned', was, %(batch)s FROM going
        RETURNING memory_id
        """,
        {
            "space": change.space.pk,
            "batch": change.batch.id,
            "now": change.now,
            "actor": change.actor.name,
            "ruled": change.ruling,
        },
    )
    index.withdraw([id for (id,) in pruned])
