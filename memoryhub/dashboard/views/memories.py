"""The list of memories."""

from datetime import UTC, date, datetime, time
from typing import Annotated, Any, Literal
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from pydantic import Field

from memoryhub import paging
from memoryhub.curation.decisions import rule_many
from memoryhub.dashboard.display import counted
from memoryhub.dashboard.pages import Visit, action, announce, go, go_back, page, parse, show, url
from memoryhub.dashboard.sentences import DONE, why_served
from memoryhub.inputs import Input, Prose
from memoryhub.intake.actions import write_one
from memoryhub.intake.table import Result
from memoryhub.intake.writes import Write
from memoryhub.ledger import queries as ledger
from memoryhub.ledger.states import Kind, State
from memoryhub.ledger.verbs import Verb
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


class Filter(Input):
    q: Prose = ""
    state: State | None = None
    kind: Kind | None = None
    scope: Prose | None = None
    key: Prose | None = None
    tag: Prose | None = None
    source: Prose | None = None
    actor: Prose | None = None
    unjudged: bool = False
    as_of: date | None = None
    sort: Literal["created", "-created", "retrievals", "-retrievals", "utility", "-utility"] = "-created"
    cursor: Prose | None = None
    open: UUID | None = None


class Bulk(Input):
    verb: Verb
    ids: Annotated[list[UUID], Field(max_length=1000)]
    reason: Prose | None = None


@page()
def memories(request: Visit) -> HttpResponse:
    wanted = parse(Filter, request.GET)
    everything = scored(request.space)
    opened = everything.filter(pk=wanted.open).first() if wanted.open else None
    context: dict[str, Any] = {"filter": wanted, "opened": opened, "why": opened and why_served(opened)}
    if request.htmx.target == "suggestions":
        return show(request, "memories/_suggestions.html", {"keywords": _suggestions(request, wanted)})
    if request.htmx.target == "preview":
        return show(request, "memories/_preview.html", context)

    found = ledger.narrow(everything, **wanted.model_dump(include={"state", "kind", "scope", "key", "source", "actor"}))
    if wanted.tag:
        found = found.filter(tags__contains=[wanted.tag])
    if wanted.unjudged:
        found = ledger.unjudged(found)
    if wanted.as_of:
        found = ledger.served_at(found, datetime.combine(wanted.as_of, time.max, UTC))
    if wanted.q.strip():
        listed = paging.Page(browse(request.space, wanted.q, found), None)
    else:
        order = wanted.sort.lstrip("-")
        if order != "created":
            found = found.filter(score__space=request.space)
        if wanted.sort == "utility":  # Worst first, and no outcome is not a bad outcome.
            found = found.filter(score__utility_order__gte=0)
        listed = paging.page(
            found, _ORDERS[order], cursor=wanted.cursor, limit=PAGE_SIZE, descending=order != wanted.sort
        )
    context |= {
        "page": listed,
        "states": [state for state in State.values if state != State.ERASED],
        "kinds": Kind.values,
        "space_is_empty": not listed.items and not everything.exists(),
    }
    return show(request, "memories/list.html", context)


def _suggestions(request: Visit, wanted: Filter) -> list[Keyword]:
    scopes = None if wanted.scope is None else [wanted.scope]
    typed = wanted.q.casefold().split()
    keywords = associate(request.space, wanted.q, scopes, SUGGESTIONS + len(typed))
    return [found for found in keywords if found.kind != "term" or found.keyword.casefold() not in typed][:SUGGESTIONS]


@action
def add(request: Visit) -> HttpResponse:
    kind: dict[str, Any] = {"kind": Kind.EXPERIENCE} if request.POST.get("execution") else {}
    written = write_one(request.space, parse(Write, request.POST, **kind), actor=request.actor)
    if written.result in _WRITTEN:
        messages.info(request, _WRITTEN[written.result])
    else:
        announce(request, "Added the memory.", written.memory.decided_in)
    return go(request, url(request, "memory", written.memory.id))


@action
def bulk(request: Visit) -> HttpResponse:
    asked = parse(Bulk, request.POST, lists=("ids",))
    decision = rule_many(request.space, asked.verb, asked.ids, actor=request.actor, reason=asked.reason)
    done = len(set(decision.changed) & set(asked.ids))
    left = f" Left {len(asked.ids) - done:,} that it does not apply to." if done < len(asked.ids) else ""
    announce(request, f"{DONE[asked.verb]} {counted(done, 'memory')}.{left}", decision.batch_id)
    return go_back(request)
