"""Sources, and decisions that reach all that came of one memory or one source.

Each page shows a count first. Its form sends back a digest of the memories that were counted, and the decision is
refused if the set has changed since, unless the person chose to include newer ones.
"""

import heapq
from collections import Counter
from datetime import datetime, time
from typing import Any, Literal
from uuid import UUID

from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse

from memoryhub.cascades import actions as cascades
from memoryhub.cascades import sources as origins
from memoryhub.cascades.actions import Counted, Outdated, Reach
from memoryhub.core.inputs import Input, Moment, Name, Prose
from memoryhub.dashboard.decision_messages import keys_without_answer
from memoryhub.dashboard.large_spaces import counts_later
from memoryhub.dashboard.pages import (
    PageRequest,
    action,
    go_to,
    page,
    parse,
    redirect_back,
    redirect_to,
    render_page,
    show_notice,
    url,
)
from memoryhub.dashboard.template_filters import counted
from memoryhub.dashboard.time_zones import DayOrMoment, moment_of
from memoryhub.ledger.models import Memory
from memoryhub.ledger.queries import get_memory
from memoryhub.ledger.states import LIVE, State
from memoryhub.ledger.verbs import Verb
from memoryhub.search.queries import memories_with_scores

ROWS_SHOWN = 50
SOURCES_SHOWN = 100


class Confirmation(Input):
    reason: Prose | None = None
    expected: Name
    and_newer: bool = False
    """Skips the check of the digest, which would always fail while a bad memory is still spreading."""


class OfCascade(Confirmation):
    verb: Literal["revoke", "quarantine"]


class OfSource(Confirmation):
    counted_since: Moment | None = None
    counted_alone: bool = False


class SourceFilter(Input):
    by: origins.By = "source"
    q: Prose = ""


class Since(origins.Origin):
    since: DayOrMoment | None = None
    since_time: time | None = None
    alone: bool = False

    @property
    def moment(self) -> datetime | None:
        return moment_of(self.since, self.since_time, time.min)


@page()
def impact(request: PageRequest, id: UUID) -> HttpResponse:
    memory = get_memory(memories_with_scores(request.space), id)
    reach = Reach.of(request.space, [id])
    context = {"memory": memory, "may_quarantine": memory.state in {*LIVE, State.QUARANTINED}}
    return render_page(request, "impact/memory.html", context | _summary(reach, reach.descendants))


@action
def cascade(request: PageRequest, id: UUID) -> HttpResponse:
    asked = parse(OfCascade, request.POST)
    verb = Verb(asked.verb)
    try:
        decision = cascades.cascade(
            request.space,
            verb,
            id,
            actor=request.actor,
            reason=asked.reason,
            expected=None if asked.and_newer else asked.expected,
            confirm_flags=verb == Verb.REVOKE,
        )
    except Outdated as outdated:
        return _ask_to_reload(request, outdated)
    held = counted(len(set(decision.changed) - {id}), "descendant")
    done = f"Revoked the memory, and quarantined {held}." if verb == Verb.REVOKE else f"Quarantined it and {held}."
    show_notice(request, done + keys_without_answer(decision.batch_id), decision.batch_id)
    return go_to(request, "memory", id)


@page()
def sources(request: PageRequest) -> HttpResponse:
    wanted = parse(SourceFilter, request.GET)
    if counts_later(request):
        return render_page(request, "sources.html", {"filter": wanted, "counts_later": True})
    records = origins.records(request.space, wanted.by, containing=wanted.q, limit=SOURCES_SHOWN)
    context = {
        "filter": wanted,
        "records": records,
        "is_cut": len(records) == SOURCES_SHOWN,
        "space_is_empty": not records and not memories_with_scores(request.space).exists(),
    }
    return render_page(request, "sources.html", context)


@page()
def source(request: PageRequest) -> HttpResponse:
    wanted = parse(Since, request.GET)
    if counts_later(request):
        return render_page(request, "impact/source.html", {"wanted": wanted, "counts_later": True})
    reach = cascades.reach_of_source(request.space, wanted, wanted.moment, cascade=not wanted.alone)
    return render_page(request, "impact/source.html", {"wanted": wanted} | _summary(reach, reach.ids))


@action
def quarantine_source(request: PageRequest) -> HttpResponse:
    wanted, asked = parse(Since, request.POST), parse(OfSource, request.POST)
    try:
        decision = cascades.quarantine_source(
            request.space,
            wanted,
            wanted.moment,
            cascade=not wanted.alone,
            actor=request.actor,
            reason=asked.reason,
            counted=None if asked.and_newer else Counted(asked.counted_since, not asked.counted_alone, asked.expected),
        )
    except Outdated as outdated:
        return _ask_to_reload(request, outdated)
    done = f"Quarantined {counted(len(decision.changed), 'memory')}.{keys_without_answer(decision.batch_id)}"
    show_notice(request, done, decision.batch_id)
    return redirect_to(request, url(request, "sources") + ("?by=actor" if wanted.actor else ""))


def _summary(reach: Reach, listed: list[UUID]) -> dict[str, Any]:
    first = memories_with_scores(reach.space).filter(pk__in=heapq.nsmallest(ROWS_SHOWN, listed))
    states: Counter[str] = Counter()
    pinned = 0
    groups = Memory.objects.filter(pk__in=listed).values_list("state", "pinned").annotate(count=Count("*"))
    for state, is_pinned, count in groups:
        states[state] += count
        pinned += count * (is_pinned and state in LIVE)
    return {
        "reach": reach,
        "states": [(state, states[state]) for state in State.values if states[state]],
        "live": sum(states[state] for state in LIVE),
        "pinned": pinned,
        "listed": first.order_by("created_at", "id"),
        "unlisted": max(len(listed) - ROWS_SHOWN, 0),
        "retrievals": reach.count_retrievals(),
        "datasets": reach.datasets,
    }


def _ask_to_reload(request: PageRequest, outdated: Outdated) -> HttpResponse:
    if request.htmx:  # A reload would lose the reason.
        raise Outdated(f"{outdated} Reload the page to see them, or include the newer ones.")
    messages.warning(request, str(outdated))
    return redirect_back(request)
