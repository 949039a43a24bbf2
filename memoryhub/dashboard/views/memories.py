"""The list of memories."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse

from memoryhub.core import clock
from memoryhub.core.errors import Invalid
from memoryhub.core.paging import Page
from memoryhub.dashboard.log_filter import logged_task
from memoryhub.dashboard.memory_filter import MemoryFilter
from memoryhub.dashboard.memory_form import written_fields
from memoryhub.dashboard.pages import PageRequest, action, page, parse, redirect_to, render_page, show_notice, url
from memoryhub.dashboard.sentences import why_served
from memoryhub.ledger.states import Kind, State
from memoryhub.search.keywords import Keyword, suggest_keywords
from memoryhub.search.queries import memories_with_scores
from memoryhub.writes.actions import write_one
from memoryhub.writes.inputs import Write
from memoryhub.writes.write_rules import Result

PAGE_SIZE = 50
SUGGESTIONS = 8


@page()
def memories(request: PageRequest) -> HttpResponse:
    wanted = parse(MemoryFilter, request.GET)
    if request.htmx.target == "suggestions":
        return render_page(request, "memories/_suggestions.html", {"keywords": _suggestions(request, wanted)})
    everything = memories_with_scores(request.space)
    opened = everything.filter(pk=wanted.open).first() if wanted.open else None
    context: dict[str, Any] = {"filter": wanted, "opened": opened, "why": opened and why_served(opened)}
    if request.htmx.target == "preview":
        return render_page(request, "memories/_preview.html", context)
    shown_at = clock.now()
    try:
        listed = wanted.page(request.space, limit=PAGE_SIZE)
    except Invalid as refusal:
        if not (request.htmx and refusal.field in {"metadata", "until"}):
            raise
        # The list follows each key that is pressed, so a filter is often half typed.
        listed, context["unfinished"] = Page([], None), str(refusal)
    context |= {
        "shown_at": shown_at,
        "task_id": logged_task(request.space, wanted.q),
        "page": listed,
        "states": [state for state in State.values if state != State.ERASED],
        "kinds": Kind.values,
        "space_is_empty": not listed.items and not everything.exists(),
    }
    return render_page(request, "memories/list.html", context)


@action
def add(request: PageRequest) -> HttpResponse:
    kind: dict[str, Any] = {"kind": Kind.EXPERIENCE} if request.POST.get("execution") else {}
    write = parse(Write, request.POST, **written_fields(request.POST), **kind)
    written = write_one(request.space, write, actor=request.actor)
    if written.why:
        messages.info(request, f"{'Stored, but not served' if written.is_new else 'Not served'}. {written.why}")
    elif written.result == Result.DUPLICATE:
        messages.info(request, "That memory was already stored.")
    else:
        show_notice(request, "Added the memory.", written.memory.decided_in)
    return redirect_to(request, url(request, "memory", written.memory.id))


def _suggestions(request: PageRequest, wanted: MemoryFilter) -> list[Keyword]:
    if not (words := wanted.ranks_by):
        return []
    typed = words.casefold().split()
    keywords = suggest_keywords(
        request.space, words, None if wanted.scope is None else [wanted.scope], SUGGESTIONS + len(typed)
    )
    return [found for found in keywords if found.kind != "term" or found.keyword.casefold() not in typed][:SUGGESTIONS]
