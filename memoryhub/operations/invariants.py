"""The consistency checks of a space's tables. Each is one statement, so it can run while the hub is in use."""

from collections.abc import Iterator
from dataclasses import dataclass

from memoryhub.core import sql
from memoryhub.spaces.models import Space

SHOWN = 3

_RESTORE = "Something outside the hub has changed the ledger. Restore the last backup from before that."
_REINDEX = "Run `memoryhub reindex --space {slug}`."

_TABLES = """
    WITH memory AS NOT MATERIALIZED (SELECT * FROM ledger_memory WHERE space_id = %(space)s),
    scope AS (SELECT id FROM spaces_scope WHERE space_id = %(space)s),
    entry AS NOT MATERIALIZED (SELECT * FROM index_entry WHERE scope_id IN (TABLE scope)),
    embedding AS NOT MATERIALIZED (SELECT * FROM index_embedding WHERE scope_id IN (TABLE scope)),
    passage AS NOT MATERIALIZED (SELECT * FROM index_passage WHERE scope_id IN (TABLE scope)),
    embargoed AS NOT MATERIALIZED (
        SELECT memory_id FROM ledger_embargo JOIN ledger_cascade ON batch_id = cascade_id
        WHERE stands AND lifted_in IS NULL AND space_id = %(space)s
    )
"""


@dataclass(frozen=True)
class Invariant:
    description: str
    advice: str
    offenders: str
    """Selects the ids of the memories, or the scopes, that break it."""


INVARIANTS = [
    Invariant(
        "Memories whose state is not that of their last event",
        _RESTORE,
        """
        SELECT id FROM memory WHERE state IS DISTINCT FROM
            (SELECT after FROM ledger_event WHERE memory_id = memory.id ORDER BY id DESC LIMIT 1)
        """,
    ),
    Invariant(
        "Memories with a gap in their events",
        _RESTORE,
        """
        SELECT DISTINCT memory_id FROM (
            SELECT memory_id, before, lag(after) OVER (PARTITION BY memory_id ORDER BY id) AS previous
            FROM ledger_event WHERE memory_id IN (SELECT id FROM memory)
        ) AS step WHERE before IS DISTINCT FROM previous
        """,
    ),
    Invariant(
        "Memories that hold the same key",
        "Revoke all but one holder of each key, and make the index `one_holder_of_a_key` again.",
        """
        SELECT unnest(array_agg(id)) FROM memory WHERE state = 'active' AND key IS NOT NULL
        GROUP BY scope_id, key HAVING count(*) > 1
        """,
    ),
    Invariant(
        "Memories under embargo that are active or pending",
        "Quarantine or revoke each.",
        "SELECT id FROM memory WHERE state IN ('active', 'pending') AND id IN (TABLE embargoed)",
    ),
    Invariant(
        "Memories that wait for the end of an embargo that is not on them",
        "Approve or revoke each.",
        """
        SELECT id FROM memory WHERE returns_to IS NOT NULL
        AND (state <> 'quarantined' OR NOT EXISTS (SELECT FROM embargoed WHERE memory_id = id))
        """,
    ),
    Invariant(
        "Erased memories that are still in the index",
        _REINDEX,
        """
        SELECT id FROM memory WHERE state = 'erased' AND (
            EXISTS (SELECT FROM index_entry WHERE memory_id = memory.id)
            OR EXISTS (SELECT FROM index_embedding WHERE memory_id = memory.id)
            OR EXISTS (SELECT FROM index_stagedvector WHERE memory_id = memory.id)
            OR EXISTS (SELECT FROM index_passage WHERE memory_id = memory.id)
            OR EXISTS (SELECT FROM index_stagedpassage WHERE memory_id = memory.id)
        )
        """,
    ),
    Invariant(
        "Memories whose index entry is missing, or disagrees with their state",
        _REINDEX,
        """
        SELECT coalesce(id, memory_id) FROM (SELECT id, state FROM memory WHERE state <> 'erased') AS kept
        FULL JOIN entry ON memory_id = id
        WHERE active IS DISTINCT FROM (state = 'active') AND (id IS NOT NULL OR active)
        """,
    ),
    Invariant(
        "Memories whose vector disagrees with their state",
        _REINDEX,
        """
        SELECT memory_id FROM embedding LEFT JOIN memory ON id = memory_id
        WHERE active <> (state = 'active' IS TRUE)
        AND (active OR NOT EXISTS (SELECT FROM index_backlog WHERE memory_id = embedding.memory_id))
        """,
    ),
    Invariant(
        "Memories whose passages disagree with their state",
        _REINDEX,
        """
        SELECT DISTINCT memory_id FROM passage LEFT JOIN memory ON id = memory_id
        WHERE active <> (state = 'active' IS TRUE)
        AND (active OR NOT EXISTS (SELECT FROM index_backlog WHERE memory_id = passage.memory_id))
        """,
    ),
    Invariant(
        "Scopes whose count of passages is wrong",
        _REINDEX,
        """
        SELECT scope_id FROM (
            SELECT scope_id, passages FROM index_corpus WHERE scope_id IN (TABLE scope)
            UNION ALL SELECT scope_id, -1 FROM passage WHERE active
        ) AS both_sides GROUP BY scope_id HAVING sum(passages) <> 0
        """,
    ),
    Invariant(
        "Scopes whose count of entries is wrong",
        _REINDEX,
        """
        SELECT scope_id FROM (
            SELECT scope_id, entries, length FROM index_corpus WHERE scope_id IN (TABLE scope)
            UNION ALL SELECT scope_id, -1, -length FROM entry WHERE active
        ) AS both_sides GROUP BY scope_id HAVING sum(entries) <> 0 OR sum(length) <> 0
        """,
    ),
    Invariant(
        "Scopes whose counts of terms are wrong",
        _REINDEX,
        """
        SELECT DISTINCT scope_id FROM (
            SELECT scope_id, term, entries FROM index_termcount WHERE scope_id IN (TABLE scope)
            UNION ALL SELECT scope_id, term COLLATE "C", -1
            FROM entry, LATERAL (SELECT jsonb_object_keys(terms) UNION ALL SELECT unnest(labels)) AS own (term)
            WHERE active
        ) AS both_sides GROUP BY scope_id, term HAVING sum(entries) <> 0
        """,
    ),
]


def violations(space: Space) -> Iterator[tuple[str, str]]:
    """For each invariant that is broken, what is wrong and how to mend it."""
    for invariant in INVARIANTS:
        found = sql.rows(
            f"{_TABLES} SELECT id, count(*) OVER () FROM ({invariant.offenders}) AS offender (id) LIMIT {SHOWN}",
            {"space": space.pk},
        )
        if found:
            more = f" and {found[0][1] - SHOWN:,} more" if found[0][1] > SHOWN else ""
            ids = ", ".join(str(id) for id, _ in found)
            yield f"{invariant.description}: {ids}{more}.", invariant.advice.format(slug=space.slug)
