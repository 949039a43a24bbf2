"""Writing the retrieval log."""

from collections.abc import Collection, Sequence
from uuid import UUID

from uuid_utils.compat import uuid7

from memoryhub import clock, sql
from memoryhub.accounts.actors import Actor
from memoryhub.spaces.models import Scope, Space


def record(
    space: Space,
    *,
    actor: Actor,
    scopes: Collection[Scope],
    query: str | None,
    task_id: str | None,
    served: Sequence[UUID],
    scores: Sequence[float] = (),
) -> UUID:
    id = uuid7()
    sql.execute(
        """
        WITH retrieval AS (
            INSERT INTO recall_retrieval (id, space_id, at, actor, query, scopes, task_id, served, scores)
            VALUES (%(id)s, %(space)s, coalesce(%(at)s, clock_timestamp()), %(actor)s, %(query)s,
                    %(names)s, %(task)s, %(served)s, %(scores)s)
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
            "names": [scope.name for scope in scopes],
            "scopes": [scope.pk for scope in scopes],
            "task": task_id,
            "served": list(served),
            "scores": [float(score) for score in scores],
        },
    )
    return id
