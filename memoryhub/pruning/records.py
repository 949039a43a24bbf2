"""What the rules see of each memory: only the evidence since it last became active."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from memoryhub.core import clock, sql
from memoryhub.outcomes.estimates import HALF_LIFE
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import Rules


class Record(NamedTuple):
    id: UUID
    scope_id: int
    scope_size: int
    """All of the scope's active memories, whether or not a rule may touch them."""
    changed_at: datetime
    active_since: datetime
    outcomes: int
    utility_sum: Decimal
    window_start: datetime | None
    """When the first of its scope's last `window` retrievals was, if the log has them all."""
    window_servings: int
    """How many results those retrievals had in all."""
    served_in_window: int
    strength: float
    credit: float | None
    credit_margin: float | None
    credit_outcomes: int | None
    inseparable: int | None


def _decayed(moment: str) -> str:
    return f"power(0.5::float, least(900, greatest(0, date_part('epoch', %(now)s - {moment}) / %(half_life)s)))"


_RECORDS = f"""
    WITH full_scopes AS MATERIALIZED (  -- Most scopes have too few retrievals to fill a window.
        SELECT id AS scope_id FROM spaces_scope AS scope WHERE space_id = %(space)s AND %(window)s > 0 AND EXISTS (
            SELECT FROM recall_scoperetrieval WHERE scope_id = scope.id ORDER BY at OFFSET greatest(%(window)s - 1, 0)
        )
    ), absences AS MATERIALIZED (
        -- An undo gives a memory its evidence back. It could not be served until then, so its window skips that time.
        -- Memories that were away for the same periods share a number, `skipped`, and so a window. For others it is 0.
        SELECT memory.id AS memory_id, scope_id AS absent_from, periods, dense_rank() OVER (ORDER BY periods) AS number
        FROM ledger_memory AS memory JOIN full_scopes USING (scope_id), LATERAL (
            SELECT range_agg(tstzrange(at, greatest(at, next_at))) AS periods FROM (
                SELECT at, after, lead(at) OVER (ORDER BY id) AS next_at FROM ledger_event WHERE memory_id = memory.id
            ) AS event WHERE after <> 'active' AND at >= active_since
        ) AS absent
        WHERE space_id = %(space)s AND state = 'active' AND changed_at > active_since AND periods IS NOT NULL
    ), recent AS MATERIALIZED (
        SELECT scope_id, skipped, place.at, (SELECT served FROM recall_retrieval WHERE id = retrieval_id) AS served
        FROM (
            SELECT scope_id, 0, tstzmultirange() FROM full_scopes
            UNION SELECT absent_from, number, periods FROM absences
        ) AS wanted (scope_id, skipped, periods), LATERAL (
            SELECT at, retrieval_id FROM recall_scoperetrieval WHERE scope_id = wanted.scope_id AND NOT periods @> at
            ORDER BY at DESC, retrieval_id DESC LIMIT %(window)s
        ) AS place
    ), windows AS (
        SELECT scope_id, skipped, min(at) AS start, sum(cardinality(served)) AS servings
        FROM recent LEFT JOIN recall_logedge USING (scope_id) GROUP BY scope_id, skipped
        HAVING count(*) = %(window)s AND min(at) >= coalesce(max(whole_after), '-infinity')
    ), servings AS (
        SELECT scope_id, skipped, id, count(*) AS times FROM recent, unnest(served) AS id GROUP BY scope_id, skipped, id
    ), logged AS (
        SELECT memory.id, count(*) AS times, sum({_decayed("at")}) AS gain
        FROM recall_retrieval AS retrieval, unnest(served) AS result (id) JOIN ledger_memory AS memory USING (id)
        WHERE %(from_log)s AND retrieval.space_id = %(space)s AND at >= active_since GROUP BY memory.id
    )
    SELECT memory.id, memory.scope_id, corpus.entries, changed_at, active_since,
           fresh * fresh_outcomes, fresh * fresh_utility_sum,
           windows.start, coalesce(windows.servings, 0), coalesce(servings.times, 0),
           {_decayed("active_since")} + CASE
               WHEN NOT %(from_log)s THEN fresh * greatest(fresh_gain, 1e-30) * {_decayed("folded_at")}
               -- Retrievals that the log no longer has are counted as late as they could have been.
               ELSE coalesce(gain, 0) + greatest(fresh * fresh_retrievals - coalesce(logged.times, 0), 0)
                   * {_decayed("least(whole_after, last_served_at)")}
           END,
           credit.estimate, credit.margin, credit.outcomes, credit.inseparable
    FROM ledger_memory AS memory
    JOIN index_corpus AS corpus USING (scope_id)
    JOIN recall_score AS score ON score.memory_id = memory.id
    LEFT JOIN recall_credit AS credit ON credit.memory_id = memory.id AND credit.since = active_since
    LEFT JOIN recall_logedge USING (scope_id)
    LEFT JOIN absences ON absences.memory_id = memory.id
    CROSS JOIN LATERAL (SELECT coalesce(number, 0) AS skipped) AS own
    LEFT JOIN windows USING (scope_id, skipped)
    LEFT JOIN servings USING (scope_id, skipped, id)
    LEFT JOIN logged USING (id),
    LATERAL (SELECT (fresh_since = active_since IS TRUE)::int AS fresh) AS spell
    WHERE memory.space_id = %(space)s AND state = 'active' AND NOT pinned AND kind = ANY(%(kinds)s)
    ORDER BY memory.scope_id
"""


def read_records(space: Space, rules: Rules, kinds: Sequence[str]) -> Iterator[Record]:
    """The memories that a rule may touch, scope by scope. Call within a transaction."""
    half_life = rules.decay.half_life_days * 86400 if rules.decay else HALF_LIFE.total_seconds()
    parameters = {
        "space": space.pk,
        "kinds": list(kinds),
        "window": rules.periodic.window if rules.periodic else 0,
        "now": clock.now(),
        "half_life": half_life,
        "from_log": half_life != HALF_LIFE.total_seconds(),  # The stored strength has only the one half-life.
    }
    return map(Record._make, sql.stream(_RECORDS, parameters))
