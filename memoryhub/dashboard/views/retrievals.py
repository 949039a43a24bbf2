from datetime import UTC, date, datetime, time
from uuid import UUID

from django.http import HttpResponse

from memoryhub import paging
from memoryhub.dashboard.pages import Visit, page, parse, show
from memoryhub.inputs import Input, Prose
from memoryhub.recall import lineage, queries

PAGE_SIZE = 50


class Filter(Input):
    scope: Prose | None = None
    task_id: Prose | None = None
    memory: UUID | None = None
    descendants: bool = False
    day: date | None = None
    cursor: Prose | None = None


@page()
def retrievals(request: Visit) -> HttpResponse:
    wanted = parse(Filter, request.GET)
    since, until = (datetime.combine(wanted.day, edge, UTC) if wanted.day else None for edge in (time.min, time.max))
    served = [wanted.memory] if wanted.memory else []
    served += lineage.descendants(served) if wanted.descendants else []
    log = queries.retrievals(
        request.space,
        scope=wanted.scope,
        task_id=wanted.task_id,
        memories=served,
        since=since,
        until=until,
    )
    listed = paging.page(log, ["at", "id"], cursor=wanted.cursor, limit=PAGE_SIZE, descending=True)
    memories = queries.scored(request.space).in_bulk({id for retrieval in listed.items for id in retrieval.served[:3]})
    rows = [(retrieval, [memories[id] for id in retrieval.served[:3]]) for retrieval in listed.items]
    return show(
        request,
        "retrievals.html",
        {"filter": wanted, "page": listed, "rows": rows, "is_filtered": wanted != Filter()},
    )
