"""The Chains page: memories that were replaced lately, and the keys on which writers disagree most."""

from django.http import HttpResponse

from memoryhub.core import paging
from memoryhub.core.inputs import Input, Prose
from memoryhub.dashboard.large_spaces import counts_later
from memoryhub.dashboard.pages import PageRequest, page, parse, render_page
from memoryhub.ledger import chains as ledger
from memoryhub.search.queries import memories_with_scores

PAGE_SIZE = 50
CONTESTS_SHOWN = 8


class Filter(Input):
    q: Prose = ""
    cursor: Prose | None = None


@page()
def chains(request: PageRequest) -> HttpResponse:
    wanted = parse(Filter, request.GET)
    text = wanted.q.strip()
    changes = ledger.latest_changes(request.space, text)
    listed = paging.page(changes, ["changed_at", "id"], cursor=wanted.cursor, limit=PAGE_SIZE, descending=True)
    later = not wanted.cursor and counts_later(request)
    skips_contests = later or wanted.cursor
    context = {
        "filter": wanted,
        "page": listed,
        "counts_later": later,
        "contests": [] if skips_contests else ledger.most_contested(request.space, text, limit=CONTESTS_SHOWN),
        "space_is_empty": not listed.items and not memories_with_scores(request.space).exists(),
    }
    return render_page(request, "chains.html", context)
