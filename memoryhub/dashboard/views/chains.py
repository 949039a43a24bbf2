"""Keys that have changed lately, and those that writers disagree on."""

from django.http import HttpResponse

from memoryhub.core import bounds
from memoryhub.core.inputs import Input, Prose
from memoryhub.dashboard.pages import Visit, page, parse, show, wants_whole
from memoryhub.ledger import chains as ledger
from memoryhub.search.queries import scored

PAGE_SIZE = 50
CONTESTS_SHOWN = 8
ORDER = ["changed_at", "id"]


class Filter(Input):
    q: Prose = ""
    cursor: Prose | None = None


@page()
def chains(request: Visit) -> HttpResponse:
    wanted = parse(Filter, request.GET)
    changes = ledger.latest_changes(request.space, wanted.q.strip())
    along = None if wants_whole(request) else ledger.replaced(request.space).values(*ORDER)
    listed = bounds.sift(changes, ORDER, along=along, cursor=wanted.cursor, limit=PAGE_SIZE)
    contests = [] if wanted.cursor else ledger.most_contested(request.space, wanted.q.strip(), limit=CONTESTS_SHOWN)
    context = {
        "filter": wanted,
        "page": listed,
        "contests": contests,
        "latest_writes": ledger.LATEST_WRITES,
        "space_is_empty": not listed.items and not scored(request.space).exists(),
    }
    return show(request, "chains.html", context)
