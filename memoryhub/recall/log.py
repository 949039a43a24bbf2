"""Writing the retrieval log."""

import json
from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from memoryhub import clock, sql
from memoryhub.accounts.actors import Actor
from memoryhub.index.search import Hit
from memoryhub.recall.withholding import Arm
from memoryhub.spaces.models import Scope, Space


def record(
    space: Space,
    id: UUID,
    *,
    actor: Actor,
    scopes: Collection[Scope],
    query: str | None,
    task_id: str | None,
    served: Sequence[UUID],
    arm: Arm | None,
    hits: Sequence[Hit] = (),
    options: Mapping[str, object] | None = None,
) -> None:
    sql.execute(
        """
        WITH retrieval AS (
            INSERT INTO recall_retrieval
                (id, space_id, at, actor, query, options, scopes, task_id, served, scores, cosines, trial_id, withheld)
            VALUES (%(id)s, %(space)s, coalesce(%(at)s, clock_timestamp()), %(actor)s, %(query)s, %(options)s,
                    %(names)s, %(task)s, %(served)s, %(scores)s, %(cosines)s, %(trial)s, %(withheld)s)
            RETURNING id, space_id, at, served
        ), places AS (
            INSERT INTO recall_scoperetrieval (scope_id, retrieval_id, at)
            SELECT unnest(%(scopes)s::int[]), id, at FROM retrieval
        )
        INSERT INTO recall_delta (space_id, at, memory_ids, retrievals, outcomes, utility_sum)
        SELECT space_id, at, served, 1, 0, 0 FROM retrieval
        """,
        {
            "id": id,
            "space": space.pk,
            "at": clock.simulated(),
            "actor": actor.name,
            "query": query,
            "options": json.dumps(options) if options else None,
            "names": [scope.name for scope in scopes],
            "scopes": [scope.pk for scope in scopes],
            "task": task_id,
            "served": list(served),
            "scores": [float(hit.score) for hit in hits],
            "cosines": [hit.cosine for hit in hits],
            "trial": arm.trial_id if arm else None,
            "withheld": arm is not None and arm.withholds,
        },
    )
