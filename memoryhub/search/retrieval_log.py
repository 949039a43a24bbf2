"""Writing the retrieval log."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

from memoryhub.accounts.actors import Actor
from memoryhub.core import clock, sql
from memoryhub.pruning.withholding import Arm
from memoryhub.spaces.models import Scope, Space

# CTEs that log each row of `served`, which has the arrays `ids`, `scores` and `cosines`.
INSERTS = """
    retrieval AS (
        INSERT INTO recall_retrieval
            (id, space_id, at, actor, query, options, scopes, task_id, served, scores, cosines, trial_id, withheld)
        SELECT %(log_id)s::uuid, %(log_space)s::int, coalesce(%(log_at)s::timestamptz, clock_timestamp()),
               %(log_actor)s::text, %(log_query)s::text, %(log_options)s::jsonb, %(log_names)s::text[],
               %(log_task)s::text, ids, scores, cosines, %(log_trial)s::uuid, %(log_withheld)s::boolean
        FROM served
        RETURNING id, space_id, at, served
    ), places AS (
        INSERT INTO recall_scoperetrieval (scope_id, retrieval_id, at)
        SELECT unnest(%(log_scopes)s::int[]), id, at FROM retrieval
    ), delta AS (
        INSERT INTO recall_delta (space_id, at, memory_ids, retrievals, outcomes, utility_sum)
        SELECT space_id, at, served, 1, 0, 0 FROM retrieval
    )
"""


@dataclass(frozen=True)
class LoggedSearch:
    """Everything that the log records about a retrieval, except what it served."""

    space: Space
    id: UUID
    actor: Actor
    scopes: Collection[Scope]
    query: str | None
    task_id: str | None = None
    arm: Arm | None = None
    options: Mapping[str, object] | None = None

    @property
    def parameters(self) -> sql.Parameters:
        """The parameters that `INSERTS` needs."""
        return {
            "log_id": self.id,
            "log_space": self.space.pk,
            "log_at": clock.simulated(),
            "log_actor": self.actor.name,
            "log_query": self.query,
            "log_options": json.dumps(self.options) if self.options else None,
            "log_names": [scope.name for scope in self.scopes],
            "log_scopes": [scope.pk for scope in self.scopes],
            "log_task": self.task_id,
            "log_trial": self.arm.trial_id if self.arm else None,
            "log_withheld": self.arm is not None and self.arm.withholds,
        }


def record(asked: LoggedSearch, served: Sequence[UUID]) -> None:
    """Log a retrieval that another store answered. The hub's own are logged by the statement in `serving.py`."""
    unranked = "served (ids, scores, cosines) AS (SELECT %(served)s::uuid[], '{}'::float[], '{}'::float[])"
    sql.execute(f"WITH {unranked}, {INSERTS} SELECT", {**asked.parameters, "served": list(served)})
