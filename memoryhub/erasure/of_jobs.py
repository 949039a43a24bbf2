"""Erasing text from jobs' arguments and results."""

from collections.abc import Collection
from uuid import UUID

from memoryhub.core import sql
from memoryhub.jobs.models import Job
from memoryhub.spaces.models import Scope, Space


def forget(space: Space, memory_ids: Collection[UUID], batch_ids: Collection[UUID]) -> None:
    """Blank a bulk decision's reason, and all that an import's report quotes.

    A job has the id of the batch that it makes.
    """
    sql.execute(
        """
        UPDATE jobs_job SET
            arguments = jsonb_set(jsonb_set(arguments, '{reason}', 'null', false), '{name}', '""', false),
            result = CASE WHEN kind = 'import' THEN result || %(unquoted)s::jsonb ELSE result END,
            error = CASE WHEN kind = 'import' AND error IS NOT NULL THEN 'Its cause has been erased.' ELSE error END
        WHERE space_id = %(space)s AND NOT routine AND kind <> 'erase'
          AND (id = ANY(%(batches)s) OR arguments -> 'ids' ?| %(memories)s)
        """,
        {
            "space": space.pk,
            "unquoted": '{"errors": [], "notes": [], "columns": [], "first_line_beyond_ascii": null}',
            "batches": list(batch_ids),
            "memories": list(map(str, memory_ids)),
        },
    )


def rename_scope(scope: Scope, new_name: str) -> None:
    for job in Job.objects.filter(space=scope.space_id, arguments__scopes__contains=[scope.name]):
        job.arguments["scopes"] = [new_name if name == scope.name else name for name in job.arguments["scopes"]]
        job.save(update_fields=["arguments"])
