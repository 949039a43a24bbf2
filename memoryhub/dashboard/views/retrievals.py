"""The log of retrievals, the page of one retrieval, and searching as an agent would."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import time
from typing import Any, get_args
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase

from memoryhub.accounts.actors import Permission
from memoryhub.core.inputs import Input, Prose
from memoryhub.dashboard.log_filter import OUTCOMES, LogFilter, logged_task
from memoryhub.dashboard.pages import PageRequest, action, page, parse, redirect_to, render_page, url, validate
from memoryhub.dashboard.time_zones import DayOrMoment, moment_of
from memoryhub.exporters import retrieval_log
from memoryhub.index.terms import count_terms
from memoryhub.ledger.models import Memory
from memoryhub.ledger.queries import get_memory
from memoryhub.ledger.states import Kind
from memoryhub.outcomes import actions as outcomes
from memoryhub.outcomes.recording import Report
from memoryhub.search import queries
from memoryhub.search.actions import Mode, Search, repeat, search
from memoryhub.search.results import Result

PAGE_SIZE = 50
SERVED_SHOWN = 2


class SearchForm(Input):
    query: Prose | None = None
    scope: Prose = ""
    key: Prose | None = None
    tag: Prose | None = None
    kind: Kind | None = None
    mode: Mode | None = None
    k: int | None = None
    min_score: float | None = None
    as_of: DayOrMoment | None = None
    as_of_time: time | None = None


class Mark(Input):
    good: bool


@dataclass(frozen=True)
class Row:
    memory: Memory
    score: float | None
    cosine: float | None = None
    note: str | None = None
    flags: Sequence[str] = ()
    outdated_by: UUID | None = None

    @property
    def keywords(self) -> float | None:
        return None if self.score is None or self.cosine is None else max(self.score - self.cosine, 0)


def _row(result: Result, note: str | None = None) -> Row:
    return Row(result.memory, result.score, note=note, flags=result.flags, outdated_by=result.outdated_by)


@page()
def retrievals(request: PageRequest) -> HttpResponse:
    wanted, memories = parse(LogFilter, request.GET), queries.memories_with_scores(request.space)
    subject = wanted.memory and get_memory(memories, wanted.memory)
    listed = wanted.page(request.space, limit=PAGE_SIZE)
    shown = memories.in_bulk({id for retrieval in listed.items for id in retrieval.served[:SERVED_SHOWN]})
    context = {
        "filter": wanted,
        "page": listed,
        "rows": [(retrieval, [shown[id] for id in retrieval.served[:SERVED_SHOWN]]) for retrieval in listed.items],
        "is_filtered": wanted.model_dump() != LogFilter().model_dump(),
        "subject": subject,
        "audience": subject and queries.count_reach(wanted.of(request.space)),
        "outcomes": list(OUTCOMES),
        "task_id": logged_task(request.space, wanted.q),
    }
    return render_page(request, "retrievals/list.html", context)


@page(Permission.CURATE)
def download(request: PageRequest) -> HttpResponseBase:
    return retrieval_log.download(request.space, parse(LogFilter, request.GET).of(request.space))


@page()
def retrieval(request: PageRequest, id: UUID) -> HttpResponse:
    found = queries.get_retrieval(request.space, id)
    memories, again = (
        queries.memories_with_scores(request.space).in_bulk(found.served),
        repeat(request.space, found, actor=request.actor),
    )
    used = found.outcome.used or [] if hasattr(found, "outcome") else []
    scores, cosines = (dict(zip(found.served, values, strict=False)) for values in (found.scores, found.cosines))
    context = {
        "retrieval": found,
        "terms": set(count_terms((found.query or "")[:2000])),
        "then": [
            Row(memories[id], scores.get(id), cosines.get(id), "used" if id in used else None) for id in found.served
        ],
        "again": again,
        "now": [
            _row(result, None if result.memory.id in memories else "new") for result in (again.results if again else [])
        ],
        "is_same": again and [result.memory.id for result in again.results] == found.served,
    }
    return render_page(request, "retrievals/retrieval.html", context)


@page()
def try_search(request: PageRequest) -> HttpResponse:
    """What an agent would be served, now or at a past moment. It is not logged."""
    context: dict[str, Any] = {"kinds": Kind.values, "modes": get_args(Mode)}
    if request.GET.get("query") or request.GET.get("key"):
        form = parse(SearchForm, request.GET)
        asked = form.model_dump(exclude={"as_of", "as_of_time", "tag"}, exclude_none=True)
        more = {
            "tags": [form.tag] if form.tag else [],
            "as_of": moment_of(form.as_of, form.as_of_time, time.max),
            "log": False,
        }
        found = search(request.space, validate(Search, asked | more), actor=request.actor)
        context |= {
            "found": found,
            "results": [_row(result) for result in found.results],
            "terms": set(count_terms((form.query or "")[:2000])),
        }
    return render_page(request, "retrievals/try.html", context)


@action
def mark(request: PageRequest, id: UUID) -> HttpResponse:
    """A person sets the task's utility. The rest of the agent's report is kept."""
    found, good = queries.get_retrieval(request.space, id), parse(Mark, request.POST).good
    kept = {name: getattr(found.outcome, name) for name in ("used", "input", "execution") if hasattr(found, "outcome")}
    outcomes.report(request.space, Report(utility=float(good), **kept), actor=request.actor, retrieval_id=id)
    messages.success(request, f"Marked as {'good' if good else 'bad'}.")
    return redirect_to(request, url(request, "retrieval", id))
