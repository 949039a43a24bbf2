"""Filling a space's retrieval log in bulk, with the rows that as many searches and reports would leave."""

from uuid_utils.compat import uuid7


def append_log(slug: str, served: list[list[str]], utilities: list[float]) -> None:
    """Each is a task of its own, in the default scope."""
    from django.db import connection, transaction

    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("CREATE TEMPORARY TABLE tasks (id uuid, served uuid[], utility float) ON COMMIT DROP")
        with cursor.copy("COPY tasks FROM STDIN") as copy:
            for ids, utility in zip(served, utilities, strict=True):
                copy.write_row([uuid7(), "{" + ",".join(ids) + "}", utility])
        cursor.execute(
            """
            WITH logged AS MATERIALIZED (
                SELECT tasks.*, space_id, scope.id AS scope_id, clock_timestamp() AS at
                FROM tasks, spaces_scope AS scope JOIN spaces_space AS space ON space.id = space_id
                WHERE slug = %s AND name = ''
            ), retrievals AS (
                INSERT INTO recall_retrieval
                    (id, space_id, at, actor, query, scopes, task_id, served, scores, cosines, withheld)
                SELECT id, space_id, at, 'benchmark', 'a task', '{""}', id, served, '{}', '{}', false FROM logged
            ), places AS (
                INSERT INTO recall_scoperetrieval (scope_id, retrieval_id, at) SELECT scope_id, id, at FROM logged
            ), outcomes AS (
                INSERT INTO recall_outcome (retrieval_id, space_id, at, actor, trust, utility)
                SELECT id, space_id, at, 'benchmark', 'standard', utility FROM logged
            )
            INSERT INTO recall_delta (space_id, at, memory_ids, retrievals, outcomes, utility_sum)
            SELECT space_id, at, served, 1, 1, utility FROM logged
            UNION ALL SELECT space_id, at, NULL, 0, 1, utility FROM logged
            """,
            [slug],
        )
