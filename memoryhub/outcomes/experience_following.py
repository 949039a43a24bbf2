"""Experience-following (Xiong et al., arXiv 2505.16067).

An agent that copies its memory does this: the closer its task is to the task of an experience that it was served, the
closer its answer is to that experience's execution. This module measures that correlation. An agent with a high one
repeats the mistakes in its memory, so it matters all the more which experiences are admitted.
"""

import math
import statistics
from contextlib import suppress

from memoryhub.core import clock, sql
from memoryhub.index.terms import count_terms
from memoryhub.outcomes.models import Following
from memoryhub.spaces.models import Space

MAX_PAIRS = 1000
MAX_CHARACTERS = 4000

# What the agent did is in an outcome, or in an experience that it wrote after the retrieval.
_PAIRS = """
    WITH done AS (
        (SELECT retrieval_id, execution FROM recall_outcome
         WHERE space_id = %(space)s AND execution IS NOT NULL ORDER BY at DESC LIMIT %(most)s)
        UNION ALL
        (SELECT coalesce(sighting.retrieval_id, (
                    SELECT id FROM recall_retrieval
                    WHERE space_id = %(space)s AND task_id = sighting.task_id AND at <= sighting.at ORDER BY at LIMIT 1
                )), execution
         FROM ledger_sighting AS sighting JOIN ledger_memory AS memory ON memory.id = memory_id
         WHERE sighting.space_id = %(space)s AND kind = 'experience' AND execution IS NOT NULL
           AND (sighting.retrieval_id IS NOT NULL OR sighting.task_id IS NOT NULL)
         ORDER BY sighting.at DESC LIMIT %(most)s)
    )
    SELECT DISTINCT ON (at, retrieval.id)
           best.id, cosine, left(query, %(cut)s), left(text, %(cut)s),
           left(done.execution, %(cut)s), left(best.execution, %(cut)s)
    FROM done JOIN recall_retrieval AS retrieval ON retrieval.id = retrieval_id, LATERAL (
        SELECT memory.id, cosine, text, execution
        FROM unnest(served, cosines) WITH ORDINALITY AS result (id, cosine, position)
        JOIN ledger_memory AS memory USING (id)
        WHERE kind = 'experience' AND execution IS NOT NULL ORDER BY position LIMIT 1
    ) AS best
    WHERE cosine IS NOT NULL OR query IS NOT NULL
    ORDER BY at DESC, retrieval.id LIMIT %(most)s
"""


def update_following(space: Space) -> Following:
    """Compare each of the latest tasks with the first experience that it was served, and store the result."""
    pairs = sql.rows(_PAIRS, {"space": space.pk, "most": MAX_PAIRS, "cut": MAX_CHARACTERS})
    tasks = [round(_shared_terms(query, task) if cosine is None else cosine, 4) for _, cosine, query, task, *_ in pairs]
    executions = [round(_overlap(done, stored), 4) for *_, done, stored in pairs]
    points = [[task, execution, str(id)] for task, execution, (id, *_) in zip(tasks, executions, pairs, strict=True)]
    both_vary = len(points) > 2 and len(set(tasks)) > 1 and len(set(executions)) > 1
    correlation = statistics.correlation(tasks, executions) if both_vary else None
    found = {"points": points, "correlation": correlation, "at": clock.now()}
    return Following.objects.update_or_create(space=space, defaults=found)[0]


def _overlap(first: str, second: str) -> float:
    """Compare words and not meaning, since the question is whether one was copied. Numbers are compared by value."""
    with suppress(ValueError):
        one, other = float(first), float(second)
        if math.isfinite(size := abs(one) + abs(other)):
            return 1 - abs(one - other) / size if size else 1
    return _shared_terms(first, second)


def _shared_terms(first: str, second: str) -> float:
    one, other = count_terms(first), count_terms(second)
    lengths = math.hypot(*one.values()) * math.hypot(*other.values())
    return sum(count * other[term] for term, count in one.items()) / lengths if lengths else float(first == second)
