"""Figures that take a pass over a whole space.

In a small space they are part of the page. In a large one the page is sent without them, and `parts/count_later.html`
has htmx ask for the same address again and swap in the parts that hold them. Nothing is cached, so none is ever stale.
"""

from memoryhub.core import paging
from memoryhub.dashboard.pages import PageRequest
from memoryhub.ledger.models import Sighting
from memoryhub.search.models import Retrieval


def counts_later(request: PageRequest) -> bool:
    """Whether this response should leave those figures to a second request."""
    if request.htmx and not request.htmx.boosted:
        return False
    logs = Sighting.objects.filter(space=request.space), Retrieval.objects.filter(space=request.space)
    return any(log[paging.COUNT_LIMIT :].exists() for log in logs)
