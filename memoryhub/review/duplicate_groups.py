"""Finding a group of duplicates. Each `duplicate` flag joins two memories, and a group is all that they connect."""

from uuid import UUID

from django.db.models import QuerySet

from memoryhub.core import clock, sql
from memoryhub.ledger.models import Memory
from memoryhub.ledger.queries import served_now
from memoryhub.review.detectors.pairs import DUPLICATE
from memoryhub.search.queries import memories_with_scores
from memoryhub.spaces.models import Space

# A confirmed flag still joins, so that deciding on one pair does not split the rest of its group.
# OFFSET 0 keeps the planner to one index probe for each memory, however stale its statistics.
_JOINED = f"""
    WITH RECURSIVE joined (id) AS (
        SELECT %(id)s::uuid
        UNION
        SELECT flag.id FROM joined, LATERAL (
            SELECT other_id, signal, status FROM review_flag WHERE memory_id = joined.id
            UNION ALL SELECT memory_id, signal, status FROM review_flag WHERE other_id = joined.id OFFSET 0
        ) AS flag (id, signal, status) WHERE signal = '{DUPLICATE}' AND status <> 'dismissed'
    )
    SELECT id FROM joined LIMIT %(most)s
"""


def duplicate_group(space: Space, id: UUID, most: int | None = None) -> QuerySet[Memory]:
    """The memories of its group that are served, which may include itself. The search stops after `most`."""
    ids = [found for (found,) in sql.rows(_JOINED, {"id": id, "most": most})]
    return served_now(memories_with_scores(space).filter(pk__in=ids), clock.now())
