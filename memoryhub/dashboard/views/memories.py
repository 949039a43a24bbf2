"""The list of memories."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse

from memoryhub import clock, paging
from memoryhub.dashboard.forms import written_fields
from memoryhub.dashboard.pages import Visit, action, announce, go, page, parse, show, url
from memoryhub.dashboard.selection import Selection
from memoryhub.dashboard.sentences import why_served
from memoryhub.intake.actions import write_one
from memoryhub.intake.table import Result
from memoryhub.intake.writes import Write
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import Kind, State
from memoryhub.recall.keywords import Keyword, associate
from memoryhub.recall.queries import scored
from memoryhub.recall.search import browse

PAGE_SIZE = 50
SUGGESTIONS = 8

_ORDERS = {
    "created": ["created_at", "id"],
    "retrievals": ["score__retrievals", "score__memory"],
    "utility": ["score__utility_order", "score__memory"],
}
_WRITTEN = {
    Result.DUPLICATE: "That memory was already stored.",
    Result.BLOCKED: "A person revoked or replaced that memory, so it stays revoked. You can re-promote it here.",
    Result.HELD: "Stored, and held for review.",
}


@page()
def memories(request: Visit) -> HttpResponse:
    wanted = parse(Selection, request.GET)
    if request.htmx.target == "suggestions":
        return show(request, "memories/_suggestions.html", {"keywords": _suggestions(request, wanted)})
    everything = scored(request.space)
    opened = everything.filter(pk=wanted.open).first() if wanted.open else None
    context: dict[str, Any] = {"filter": wanted, "opened": opened, "why": opened and why_served(opened)}
    if request.htmx.target == "preview":
        return show(request, "memories/_preview.html", context)
    shown_at, listed = clock.now(), _page(request, wanted)
    context |= {
        "shown_at": shown_at,
        "page": listed,
        "states": [state for state in State.values if state != State.ERASED],
        "kinds": Kind.values,
        "space_is_empty": not listed.items and not everything.exists(),
    }
    return show(request, "memories/list.html", context)


@action
def add(request: Visit) -> HttpResponse:
    kind: dict[str, Any] = {"kind": Kind.EXPERIENCE} if request.POST.get("execution") else {}
    write = parse(Write, request.POST, **written_fields(request.POST), **kind)
    written = write_one(request.space, write, actor=request.actor)
    if written.result in _WRITTEN:
        messages.info(request, _WRITTEN[written.result])
    else:
        announce(request, "Added the memory.", written.memory.decided_in)
    return go(request, url(request, "memory", written.memory.id))


def _page(request: Visit, wanted: Selection) -> paging.Page[Memory]:
    found, order = wanted.of(request.space), wanted.sort.lstrip("-")
    if words := wanted.ranks_by:
        return paging.Page(browse(request.space, words, found), None)
    if order != "created":
        found = found.filter(score__space=request.space)
    return paging.page(found, _ORDERS[order], cursor=wanted.cursor, limit=PAGE_SIZE, descending=order != wanted.sort)


def _suggestions(request: Visit, wanted: Selection) -> list[Keyword]:
    if not (words := wanted.ranks_by):
        return []
    typed = words.casefold().split()
    keywords = associate(
        request.space, words, None if wanted.scope is None else [wanted.scope], SUGGESTIONS + len(typed)
    )
    return [found for found in keywords if found.kind != "term" or found.keyword.casefold() not in typed][:SUGGESTIONS]
