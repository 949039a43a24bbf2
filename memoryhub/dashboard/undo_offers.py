"""The button on a message: Undo after a decision, and Redo after an undo.

The session keeps the decisions that a person has just made in Review, so that each `z` goes one further back.
"""

import time
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.contrib import messages

from memoryhub.dashboard.pages import PageRequest, show_notice, url

MAX_KEPT = 50
KEPT_SECONDS = 3600


def announce_in_review(request: PageRequest, message: str, batch_id: UUID, **place: object) -> None:
    """Like `show_notice`, and the undo returns to that `place` in the queue."""
    query = urlencode({name: value for name, value in place.items() if value})
    show_notice(request, message, batch_id, query)
    decision = {"id": str(batch_id), "message": message, "query": query, "at": time.time()}
    request.session[_name(request)] = [*_kept(request), decision][-MAX_KEPT:]


def offer_redo(request: PageRequest, message: str, undo_id: UUID) -> None:
    """Redo has no keyboard shortcut, since a second `z` must not bring the mistake back."""
    messages.success(request, message, extra_tags=f"{url(request, 'undo', undo_id)} Redo")


def offer_the_one_before(request: PageRequest, undone_id: UUID) -> None:
    kept = _kept(request)
    earlier = [decision for decision in kept if decision["id"] != str(undone_id)]
    request.session[_name(request)] = earlier
    if earlier and kept[-1]["id"] == str(undone_id):
        show_notice(request, f"Before that: {earlier[-1]['message']}", UUID(earlier[-1]["id"]), earlier[-1]["query"])


def _kept(request: PageRequest) -> list[dict[str, Any]]:
    return [kept for kept in request.session.get(_name(request), []) if kept["at"] > time.time() - KEPT_SECONDS]


def _name(request: PageRequest) -> str:
    return f"reviewed in {request.space.pk}"
