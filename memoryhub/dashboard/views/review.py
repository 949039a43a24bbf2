from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django_htmx.http import push_url

from memoryhub.curation import decisions
from memoryhub.dashboard.pages import Place, Visit, action, announce, go, page, parse, show, url
from memoryhub.errors import Conflict
from memoryhub.inputs import Input, Prose
from memoryhub.ledger.models import Memory
from memoryhub.ledger.queries import derived_from, last_holder_ids
from memoryhub.ledger.states import WAITING, State
from memoryhub.recall.queries import scored
from memoryhub.review import queries

QUEUE_SHOWN = 100


class Verdict(Input):
    keep: bool
    reason: Prose | None = None
    seen: UUID | None = None
    next: UUID | None = None


@page()
def review(request: Visit) -> HttpResponse:
    return _queue(request, parse(Place, request.GET).item)


@action
def decide(request: Visit, id: UUID) -> HttpResponse:
    verdict = parse(Verdict, request.POST)
    try:
        decision = decisions.review(
            request.space,
            id,
            keep=verdict.keep,
            actor=request.actor,
            reason=verdict.reason,
            seen=verdict.seen,
        )
    except Conflict as conflict:
        messages.warning(request, str(conflict))
    else:
        kept = "Approved the memory." if decision.changed else "Dismissed the flag."
        announce(request, kept if verdict.keep else "Revoked the memory.", decision.batch_id, item=id)
    address = url(request, "review") + (f"?item={verdict.next}" if verdict.next else "")
    return push_url(_queue(request, verdict.next), address) if request.htmx else go(request, address)


def _queue(request: Visit, item_id: UUID | None) -> HttpResponse:
    waiting = queries.queue(request.space).select_related("scope", "score")
    queue = list(waiting[:QUEUE_SHOWN])
    item = (waiting.filter(pk=item_id).first() if item_id else None) or next(iter(queue), None)
    if item is None:
        return show(request, "review.html", {"space_is_empty": not scored(request.space).exists()})
    following = queue[queue.index(item) + 1 :] if item in queue else []
    flags = list(queries.open_flags(request.space).filter(memory=item).order_by("-score"))
    precision = queries.precision(request.space)
    context = {
        "queue": queue,
        "item": item,
        "next": next((memory for memory in [*following, *queue] if memory != item), None),
        "flags": flags,
        "reasons": [(flag, precision.get(flag.signal)) for flag in flags],
        "is_held": item.state in WAITING,
        "other": _other(request, item, [flag.other_id for flag in flags if flag.other_id]),
        "children": derived_from(scored(request.space), item).count(),
    }
    return show(request, "review.html", context)


def _other(request: Visit, item: Memory, flagged_with: list[UUID]) -> Memory | None:
    """What approving the item would replace, or else the other of its pair."""
    memories = scored(request.space).exclude(pk=item.pk)
    holder = memories.filter(pk__in=last_holder_ids([item.slot]), state=State.ACTIVE).first()
    return holder or memories.filter(pk__in=flagged_with).first()
