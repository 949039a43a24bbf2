"""The dashboard's search by words, which covers any scopes and states. It is never logged."""

from django.db.models import QuerySet

from memoryhub.core import clock
from memoryhub.index import embedders
from memoryhub.index.search import search
from memoryhub.index.search_sql import Query
from memoryhub.ledger.models import Memory
from memoryhub.search.actions import UNRELATED_BELOW
from memoryhub.search.queries import memories_with_scores
from memoryhub.spaces.models import Scope, Space

RESULTS = 50


def browse(space: Space, text: str, among: QuerySet[Memory], *, scope: str | None) -> list[Memory]:
    """The best matches in `among`. The search is exact, so it compares the text with every one of them."""
    scopes = Scope.objects.filter(space=space, **{} if scope is None else {"name": scope})
    query = Query(
        scope_ids=list(scopes.values_list("pk", flat=True)),
        k=RESULTS,
        now=clock.now(),
        text=text,
        vector=embedders.embed_query(space, text),
        generation=space.generation,
        among=among.order_by().values("id"),
    )
    ids = [hit.memory_id for hit in search(query) if hit.keywords or (hit.cosine or 0) >= UNRELATED_BELOW]
    memories = memories_with_scores(space).in_bulk(ids)
    return [memories[id] for id in ids]
