from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from uuid import UUID

from django.db.models import QuerySet, Sum

from memoryhub.ledger.models import Memory
from memoryhub.recall.models import Credit, Retrieval, Tally
from memoryhub.spaces.models import Space


def scored(space: Space) -> QuerySet[Memory]:
    """A space's memories, with all that it takes to show one."""
    return Memory.objects.filter(space=space).select_related("scope", "score", "credit")


def credit_of(memory: Memory) -> Credit | None:
    """None if it has had no outcome since it last became active."""
    return memory.credit if hasattr(memory, "credit") and memory.credit.since == memory.active_since else None


def retrievals(
    space: Space,
    *,
    scope: str | None = None,
    task_id: str | None = None,
    memories: Sequence[UUID] = (),
    since: datetime | None = None,
    until: datetime | None = None,
) -> QuerySet[Retrieval]:
    given = {"task_id": task_id, "served__overlap": memories or None, "at__gte": since, "at__lte": until}
    log = Retrieval.objects.filter(space=space, **{name: value for name, value in given.items() if value is not None})
    if scope is not None:
        log = log.filter(places__scope__space=space, places__scope__name=scope)
    return log.select_related("outcome")


def mean_utility(space: Space) -> Decimal | None:
    """Over all of the space's tasks that have an outcome."""
    totals = Tally.objects.filter(space=space).aggregate(tasks=Sum("outcomes"), utility=Sum("utility_sum"))
    return Decimal(totals["utility"] / totals["tasks"]) if totals["tasks"] else None
