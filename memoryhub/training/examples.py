"""Collecting examples."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction

from memoryhub import sql
from memoryhub.recall.models import Outcome
from memoryhub.review.screening import screen
from memoryhub.spaces.models import Space
from memoryhub.training.models import Example

OVERLAP = timedelta(minutes=1)  # A write is stamped a little before it commits.

_TASK_PRINT = r"md5(lower(btrim(regexp_replace(normalize(task), '\s+', ' ', 'g'))))"


def _from_experiences(which: str) -> str:
    return f"""
        INSERT INTO training_example AS example
            (id, space_id, scope_id, memory_id, task, execution, task_print, created_at, outcome_label)
        SELECT gen_random_uuid(), space_id, scope_id, id, task, execution, {_TASK_PRINT}, created_at, verdict
        FROM ledger_memory AS memory, LATERAL (SELECT text AS task) AS named
        WHERE space_id = %(space)s AND kind = 'experience' AND execution IS NOT NULL AND state <> 'erased' AND ({which})
          AND NOT EXISTS (
              SELECT FROM training_example WHERE memory_id = memory.id AND outcome_label IS NOT DISTINCT FROM verdict
          )
        ORDER BY id
        ON CONFLICT (memory_id) DO UPDATE SET outcome_label = excluded.outcome_label
    """


_FROM_EXPERIENCES = _from_experiences(
    "%(all)s OR id IN (SELECT memory_id FROM ledger_sighting WHERE space_id = %(space)s AND at >= %(since)s)"
)

# A second report replaces the first. An example that a person has labelled stays, without its outcome.
_RELEASE_REPLACED = """
    WITH replaced AS (
        SELECT id, human_label FROM recall_outcome AS outcome JOIN training_example AS example USING (retrieval_id)
        WHERE outcome.space_id = %(space)s AND (%(all)s OR at >= %(since)s)
          AND example.execution IS DISTINCT FROM outcome.execution
    ), kept AS (
        UPDATE training_example SET retrieval_id = NULL, outcome_label = NULL
        WHERE id IN (SELECT id FROM replaced WHERE human_label IS NOT NULL)
    )
    DELETE FROM training_example WHERE id IN (SELECT id FROM replaced WHERE human_label IS NULL)
"""

_FROM_OUTCOMES = f"""
    INSERT INTO training_example AS example
        (id, space_id, retrieval_id, task, execution, task_print, created_at, outcome_label, parents, scope_id)
    SELECT gen_random_uuid(), outcome.space_id, retrieval_id, task, execution, {_TASK_PRINT}, outcome.at, good,
           drawn_on, (SELECT max(scope_id) FROM recall_scoperetrieval WHERE retrieval_id = retrieval.id)
    FROM recall_outcome AS outcome JOIN recall_retrieval AS retrieval ON retrieval.id = retrieval_id,
         LATERAL (SELECT query AS task, utility >= {Outcome.GOOD_FROM} AS good) AS named,
         LATERAL (
             SELECT coalesce(array_agg(DISTINCT parent ORDER BY parent), '{{}}') AS drawn_on FROM (
                 SELECT retrieval.id, retrieval.served UNION
                 SELECT id, served FROM recall_retrieval WHERE space_id = %(space)s AND task_id = retrieval.task_id
             ) AS step LEFT JOIN recall_outcome AS report ON report.retrieval_id = step.id,
             unnest(coalesce(report.used, step.served)) AS parent
         ) AS lineage
    WHERE outcome.space_id = %(space)s AND (%(all)s OR outcome.at >= %(since)s)
      AND execution IS NOT NULL AND task IS NOT NULL
      AND NOT EXISTS (
          SELECT FROM training_example
          WHERE (retrieval_id, outcome_label, parents) = (retrieval.id, good, drawn_on)
      )
    ORDER BY retrieval_id
    ON CONFLICT (retrieval_id) DO UPDATE SET outcome_label = excluded.outcome_label, parents = excluded.parents
"""


def collect(space: Space, since: datetime | None = None) -> int:
    """Bring the examples up to date with what was written `since`, or ever. Returns the number that changed."""
    parameters = {"space": space.pk, "all": since is None, "since": since and since - OVERLAP}
    changed = sum(_copy(space, step, parameters) for step in (_FROM_EXPERIENCES, _RELEASE_REPLACED, _FROM_OUTCOMES))
    # An experience was screened when it was written, and its flags speak for it. An outcome has no flags.
    unscreened = Example.objects.filter(space=space, memory=None, suspect=None).order_by("pk").only("task", "execution")
    while chunk := list(unscreened[:500]):
        for example in chunk:
            screening = screen({"text": example.task, "execution": example.execution})
            example.suspect = None if screening.failures else bool(screening.findings)
        Example.objects.bulk_update(chunk, ["suspect"])
        unscreened = unscreened.filter(pk__gt=chunk[-1].pk)
    return changed


def collect_one(space: Space, memory_id: UUID) -> None:
    _copy(space, _from_experiences("id = %(id)s"), {"space": space.pk, "id": memory_id})


@transaction.atomic
def _copy(space: Space, statement: str, parameters: sql.Parameters) -> int:
    sql.lock(sql.Lock.ERASURE, space.pk, shared=True)
    return sql.execute(statement, parameters)
