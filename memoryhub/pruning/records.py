"""What the rules see of each memory: only the evidence since it last became active."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from memoryhub import sql
from memoryhub.spaces.models import Space


class Record(NamedTuple):
    id: UUID
    scope_id: int
    changed_at: datetime
    active_since: datetime
    outcomes: int
    utility_sum: Decimal
    window_start: datetime | None
    """When the first of its scope's last `window` retrievals was, if there have been that many."""
    window_servings: int
    """How many results those retrievals had in all."""
    served_in_window: int


_RECORDS = """
    WITH recent AS MATERIALIZED (
        SELECT scope.id AS scope_id, place.at, retrieval.served FROM spaces_scope AS scope, LATERAL (
            SELECT at, retrieval_id FROM recall_scoperetrieval WHERE scope_id = scope.id
            ORDER BY at DESC, retrieval_id DESC LIMIT %(window)s
        ) AS place JOIN recall_retrieval AS retrieval ON retrieval.id = place.retrieval_id
        WHERE scope.space_id = %(space)s
    ), windows AS (
        SELECT scope_id, min(at) AS start, sum(cardinality(served)) AS servings
        FROM recent GROUP BY scope_id HAVING count(*) = %(window)s
    ), servings AS (
        SELECT scope_id, id, count(*) AS times FROM recent, unnest(served) AS id GROUP BY scope_id, id
    )
    SELECT memory.id, memory.scope_id, changed_at, active_since,
           fresh * fresh_outcomes, fresh * fresh_utility_sum,
           windows.start, coalesce(windows.servings, 0), coalesce(servings.times, 0)
    FROM ledger_memory AS memory
    JOIN recall_score AS score ON score.memory_id = memory.id
    LEFT JOIN windows USING (scope_id)
    LEFT JOIN servings USING (scope_id, id),
    LATERAL (SELECT (fresh_since = active_since IS TRUE)::int AS fresh) AS spell
    WHERE memory.space_id = %(space)s AND state = 'active' AND NOT pinned AND kind = ANY(%(kinds)s)
"""


def read_records(space: Space, kinds: Sequence[str], window: int) -> Iterator[Record]:
    """The memories that a rule may touch. Call within a transaction."""
    return map(Record._make, sql.stream(_RECORDS, {"space": space.pk, "kinds": list(kinds), "window": window}))
