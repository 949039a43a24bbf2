"""An operator's search, through any scopes and states. It is never logged."""

from dataclasses import replace
from typing import Any

from django.db.models import QuerySet

from memoryhub.core import clock
from memoryhub.index import embedders, whole_space_search
from memoryhub.index.search_sql import Query
from memoryhub.ledger.models import Memory
from memoryhub.search.actions import UNRELATED_BELOW
from memoryhub.search.queries import scored
from memoryhub.spaces.models import Space

RESULTS = 50


def browse(
    space: Space, text: str, among: QuerySet[Memory], *, scope_ids: list[int], only: QuerySet[Any, Any] | None
) -> list[Memory]:
    """With `only`, it looks at those ids, and at the other memories that the index leads to.

    `scope_ids` are the scopes that `among` is narrowed to, if any.
    """
    query = Query(
        scope_ids=scope_ids or whole_space_search.largest_scopes(space),
        k=RESULTS,
        now=clock.now(),
        text=text,
        vector=embedders.embed_query(space, text),
        generation=space.generation,
    )
    if only is not None:
        leads = Memory.objects.filter(pk__in=whole_space_search.leads(space, query)).values("id")
        among = among.filter(pk__in=only.union(leads, all=True))
    hits = whole_space_search.rank(replace(query, among=among.order_by().values("id")))
    ids = [hit.memory_id for hit in hits if hit.keywords or (hit.cosine or 0) >= UNRELATED_BELOW]
    memories = scored(space).in_bulk(ids)
    return [memories[id] for id in ids]
