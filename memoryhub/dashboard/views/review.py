"""The queue of memories that wait for a person."""

from typing import Annotated, Any
from urllib.parse import urlencode
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django_htmx.http import push_url
from pydantic import AfterValidator, Field

from memoryhub.cascades.lineage import count_descendants
from memoryhub.core import clock
from memoryhub.core.errors import Conflict
from memoryhub.core.inputs import Moment, Prose
from memoryhub.core.paging import AtLeast
from memoryhub.dashboard import decision_messages
from memoryhub.dashboard.pages import PageRequest, Place, Shown, action, page, parse, redirect_to, render_page, url
from memoryhub.dashboard.ranking_notice import ranking_of
from memoryhub.dashboard.sentences import key_has_no_answer
from memoryhub.dashboard.template_filters import counted
from memoryhub.dashboard.undo_offers import announce_in_review
from memoryhub.jobs.actions import enqueue
from memoryhub.ledger.models import Memory
from memoryhub.ledger.queries import last_holder_ids, roots_over
from memoryhub.ledger.states import WAITING, State
from memoryhub.review import decisions
from memoryhub.review import queue as waiting
from memoryhub.review.decisions import CLEAREST_FIRST, Choice, protection
from memoryhub.review.detectors.pairs import DUPLICATE, PAIRS
from memoryhub.review.duplicate_groups import duplicate_group
from memoryhub.review.models import Flag
from memoryhub.review.queries import signal_records
from memoryhub.review.quotations import quote
from memoryhub.search.queries import memories_with_scores

QUEUE_SHOWN = 100
FLAGS_SHOWN = 5
MAX_AT_ONCE = 10_000
DUPLICATES_COUNTED = 1000


def _known(group: str) -> str:
    if group not in waiting.group_names():
        raise ValueError("is not a signal")
    return group


class InQueue(Place):
    group: Annotated[str, AfterValidator(_known)] | None = None


class DecisionForm(InQueue, Shown):
    """A decision on one memory. `seen` and `flags` are what the page showed of it, and `item` is the next to show."""

    choice: Choice
    reason: Prose | None = None
    flags: Annotated[list[UUID], Field(max_length=FLAGS_SHOWN)] = []
    overrule: list[Choice] = []
    """The choices of which the page said that they replace a pinned or more trusted memory."""


class BulkDecisionForm(InQueue):
    """A decision on the ticked `ids`, or else on all that were in a `group` when the page was shown."""

    choice: Choice
    reason: Prose | None = None
    ids: Annotated[list[UUID], Field(max_length=QUEUE_SHOWN)] = []
    ticked: bool = False
    expected: int | None = None
    shown_at: Moment | None = None


@page()
def review(request: PageRequest) -> HttpResponse:
    place = parse(InQueue, request.GET)
    if place.item and not _waits(request, place):  # To show another in its place would invite a wrong decision.
        return render_page(request, "review/queue.html", {"gone": place.item, "group": place.group})
    return _queue(request, place)


@page()
def signals(request: PageRequest) -> HttpResponse:
    return render_page(request, "review/signals.html", {"signals": signal_records(request.space)})


@action
def scan(request: PageRequest) -> HttpResponse:
    job = enqueue(request.space, "scan", actor=request.actor, again="again" in request.POST)
    return redirect_to(request, url(request, "job", job.id))


@action
def decide(request: PageRequest, id: UUID) -> HttpResponse:
    form = parse(DecisionForm, request.POST, lists=("flags", "overrule"))
    shown = decisions.Shown(form.seen, form.flags, form.shown_at) if form.seen else None
    typed = None
    try:
        decision = decisions.review(
            request.space,
            id,
            form.choice,
            actor=request.actor,
            reason=form.reason,
            shown=shown,
            overrule=form.choice in form.overrule,
        )
    except Conflict as conflict:
        messages.warning(request, str(conflict))
        if _waits(request, InQueue(item=id, group=form.group)):
            form.item, typed = id, form.reason
    else:
        done = {
            Choice.CONFIRM: "Revoked the memory.",
            Choice.KEEP: "Approved the memory." if decision.changed else "Dismissed the flag.",
            Choice.REVERSE: "Revoked the newer memory.",
        }
        message = done[form.choice] + decision_messages.keys_without_answer(decision.batch_id)
        if form.choice != Choice.CONFIRM and _waits(request, InQueue(item=id, group=form.group)):
            form.item, message = id, f"{message} The same memory has another flag."
        announce_in_review(request, message, decision.batch_id, item=id, group=form.group)
    address = queue_address(request, form)
    return push_url(_queue(request, form, typed), address) if request.htmx else redirect_to(request, address)


@action
def decide_many(request: PageRequest) -> HttpResponse:
    form = parse(BulkDecisionForm, request.POST, lists=("ids",))
    ids = form.ids
    if form.shown_at and form.group and not form.ticked:
        matching = waiting.queue(request.space, form.group).filter(since__lte=form.shown_at)
        ids = list(matching.values_list("id", flat=True)[:MAX_AT_ONCE])
        if form.expected is not None and len(ids) > form.expected:
            raise Conflict("More are in this group than were counted. Reload the page to count them again.")
    decision = decisions.review_many(
        request.space, ids, form.choice, actor=request.actor, reason=form.reason, shown_at=form.shown_at
    )
    decided, batch_id = len(ids) - len(decision.skipped), decision.batch_id
    if form.choice == Choice.KEEP:
        replaced = decision_messages.count_replaced_by_each_other(batch_id, ids)
        message = f"Kept {counted(decided - replaced, 'memory')}."
        message += decision_messages.replaced_versions(batch_id, ids, replaced)
    else:
        message = f"Revoked {counted(decided, 'memory')}.{decision_messages.keys_without_answer(batch_id)}"
    if decision.protected:
        message += f" Left {len(decision.protected):,} pinned or more trusted than the newer, to decide one by one."
    if changed := len(decision.skipped) - len(decision.protected):
        message += f" Left {changed:,} that had changed meanwhile."
    if decided:
        announce_in_review(request, message, batch_id, group=form.group)
    else:
        messages.warning(request, message)
    return redirect_to(request, queue_address(request, form))


def queue_address(request: PageRequest, place: InQueue) -> str:
    query = urlencode(place.model_dump(include={"group", "item"}, exclude_none=True))
    return url(request, "review") + (f"?{query}" if query else "")


def _waits(request: PageRequest, place: InQueue) -> bool:
    return waiting.queue(request.space, place.group, only=place.item).exists()


def _queue(request: PageRequest, place: InQueue, reason: str | None = None) -> HttpResponse:
    shown_at, groups = clock.now(), waiting.groups(request.space, first=QUEUE_SHOWN, limit=waiting.COUNT_LIMIT)
    if place.group in groups and isinstance(groups[place.group].size, AtLeast):
        # A decision on a group shows how many it takes.
        groups |= waiting.groups(request.space, first=QUEUE_SHOWN, limit=MAX_AT_ONCE, only=place.group)
    context: dict[str, Any] = {"reason": reason, "shown_at": shown_at, "groups": groups, "group": place.group}
    queue = _first_in_queue(request, groups, place.group)
    item = next((memory for memory in queue if memory.id == place.item), None)
    if place.item and not item:
        item = waiting.queue(request.space, place.group, only=place.item).select_related("scope", "score").first()
    item = item or next(iter(queue), None)
    if item is None:
        return render_page(
            request, "review/queue.html", context | {"space_is_empty": not memories_with_scores(request.space).exists()}
        )
    following = queue[queue.index(item) + 1 :] if item in queue else []
    context |= {
        "queue": queue,
        "group_size": int(groups[place.group].size) if place.group in groups else 0,
        "item": item,
        "next": next((memory for memory in [*following, *queue] if memory != item), None),
    }
    return render_page(request, "review/queue.html", context | _card(request, item))


def _card(request: PageRequest, item: Any) -> dict[str, Any]:
    """What the page shows of the open item. Of a memory's pairs it shows one at a time, since each is a decision."""
    flags = list(waiting.unsettled(request.space).filter(memory=item).order_by(*CLEAREST_FIRST))
    flags.sort(key=lambda flag: flag.signal != item.group)
    records = {record.signal: record for record in signal_records(request.space)}
    is_pair = item.is_active and all(flag.signal in PAIRS for flag in flags)
    shown = flags[:1] if is_pair else flags[:FLAGS_SHOWN]
    other = _other(request, item, shown)
    return {
        "flags": shown,
        "more_flags": len(flags) - len(shown),
        "reasons": [(quoted, records[quoted.flag.signal]) for quoted in quote(shown)],
        "marks": [span for flag in shown for span in flag.spans],
        "other_marks": [span for flag in shown if other and flag.other_id == other.id for span in flag.other_spans],
        "is_held": item.state in WAITING,
        "is_pair": is_pair,
        "older_is": is_pair and other and protection(item, other),
        "newer_is": is_pair and other and protection(other, item),
        "duplicates": _count_duplicates(request, item) if any(flag.signal == DUPLICATE for flag in flags) else 0,
        "ranking": ranking_of(item),
        "other_ranking": is_pair and other and ranking_of(other),
        "key_has_no_answer": key_has_no_answer(item),
        "other": other,
        "descendants": count_descendants(item.id),
        "roots": roots_over(item) if item.returns_to else [],
    }


def _count_duplicates(request: PageRequest, item: Memory) -> int:
    count = duplicate_group(request.space, item.id, DUPLICATES_COUNTED).count()
    return AtLeast(count) if count == DUPLICATES_COUNTED else count


def _first_in_queue(request: PageRequest, groups: dict[str, waiting.Group], group: str | None) -> list[Any]:
    """The memories to list, each with its `group`."""
    places = waiting.first_in_queue(request.space, groups, group, QUEUE_SHOWN)
    memories: dict[UUID, Any] = memories_with_scores(request.space).in_bulk(list(places))
    for id, name in places.items():
        memories[id].group = name
    return [memories[id] for id in places]


def _other(request: PageRequest, item: Memory, flags: list[Flag]) -> Memory | None:
    """The memory to show beside the item: the one that approving it would replace, or else one that a flag names."""
    memories = memories_with_scores(request.space).exclude(pk=item.pk)
    holder = memories.filter(pk__in=last_holder_ids([item.slot]), state=State.ACTIVE).first()
    return holder or memories.filter(pk__in=[flag.other_id for flag in flags if flag.other_id][:1]).first()
