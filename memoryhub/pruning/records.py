"""Reading what the rules are told about each memory, in one query for the whole space.

Most of a `Record` is stored in the memory's score and credit. Two things are worked out from the retrieval log:

- The `periodic` rule's window, which is the last `window` retrievals of the memory's scope. A memory that came back
  through an undo could not be served while it was away, so its window skips the retrievals of that time.
- The memory's strength, if the `decay` rule has another half-life than the one at which strength is stored.
"""

from collections.abc import Iterator, Sequence

from memoryhub.core import clock, sql
from memoryhub.outcomes.estimates import HALF_LIFE
from memoryhub.pruning.rule_base import Record
from memoryhub.pruning.rules import Rules
from memoryhub.search.queries import mean_utility
from memoryhub.spaces.models import Space


def _decayed(moment: str) -> str:
    return f"power(0.5::float, least(900, greatest(0, date_part('epoch', %(now)s - {moment}) / %(half_life)s)))"


_RECORDS = f"""
    WITH full_scopes AS MATERIALIZED (  -- Most scopes have too few retrievals to fill a window.
        SELECT id AS scope_id FROM spaces_scope AS scope WHERE space_id = %(space)s AND %(window)s > 0 AND EXISTS (
            SELECT FROM recall_scoperetrieval WHERE scope_id = scope.id ORDER BY at OFFSET greatest(%(window)s - 1, 0)
        )
    ), absences AS MATERIALIZED (
        -- Memories that were away for the same periods share a number, `skipped`, and so they share a window.
        -- That number is 0 for the memories that were never away.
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
           credit.estimate, credit.margin, credit.outcomes, credit.inseparable {{columns}}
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
    LATERAL (SELECT (fresh_since = active_since IS TRUE)::int AS fresh) AS period
    WHERE memory.space_id = %(space)s AND state = 'active' AND NOT pinned AND kind = ANY(%(kinds)s)
    ORDER BY memory.scope_id
"""


def read_records(space: Space, rules: Rules, kinds: Sequence[str]) -> Iterator[Record]:
    """Yield the memories that a rule may prune, scope by scope. Call this within a transaction."""
    half_life = rules.decay.half_life_days * 86400 if rules.decay else HALF_LIFE.total_seconds()
    parameters = {
        "space": space.pk,
        "kinds": list(kinds),
        "window": rules.periodic.window if rules.periodic else 0,
        "now": clock.now(),
        "half_life": half_life,
        "from_log": half_life != HALF_LIFE.total_seconds(),
    }
    columns = {name: column for rule in rules.switched_on().values() for name, column in rule.columns.items()}
    statement = _RECORDS.format(columns="".join(f", {column}" for column in columns.values()).replace("%", "%%"))
    space_mean, fixed = mean_utility(space), Record._fields.index("space_mean_utility")
    for row in sql.stream(statement, parameters):
        yield Record._make((*row[:fixed], space_mean, dict(zip(columns, row[fixed:], strict=True))))
