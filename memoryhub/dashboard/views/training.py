"""The pages on which people label examples as right or wrong."""

from typing import Annotated
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django_htmx.http import push_url
from pydantic import Field

from memoryhub.core import paging
from memoryhub.core.errors import Conflict
from memoryhub.core.inputs import Prose
from memoryhub.dashboard.pages import PageRequest, Place, action, page, parse, redirect_to, render_page, url
from memoryhub.training import labelling
from memoryhub.training.duplicate_examples import distinct_examples
from memoryhub.training.models import Dataset, Example

_WORDS = {True: "right", False: "wrong"}


class InQueue(Place):
    skip: Annotated[int, Field(ge=0, le=1_000_000)] = 0
    """How many examples the person has skipped. They stay at the head of the queue."""


class Label(InQueue):
    label: bool
    rationale: Prose | None = None
    overrule: bool = False
    """True if the page showed an earlier label, which this one then replaces."""
    showed_rationale: bool = False
    """An empty field clears the stored rationale only if the page showed it."""


@page()
def training(request: PageRequest) -> HttpResponse:
    return _page(request, parse(InQueue, request.GET))


@page()
def labelled(request: PageRequest) -> HttpResponse:
    examples = distinct_examples(request.space).filter(human_label__isnull=False)
    listed = paging.page(examples, ["labelled_at", "id"], cursor=request.GET.get("cursor"), limit=50, descending=True)
    return render_page(request, "training/labelled.html", {"page": listed})


@action
def label(request: PageRequest, id: UUID) -> HttpResponse:
    given = parse(Label, request.POST)
    rationale = given.rationale or ("" if given.showed_rationale else None)
    try:
        example = labelling.label(
            request.space, id, given.label, rationale=rationale, actor=request.actor, overrule=given.overrule
        )
    except Conflict as conflict:
        messages.warning(request, str(conflict))
    else:
        # The judge's answer is revealed only now, so that it cannot sway the person's.
        judge = "" if example.model_label is None else f" The judge said {_WORDS[example.model_label]}."
        undo = "" if given.overrule else url(request, "unlabel", id)
        messages.success(request, f"Labelled as {_WORDS[given.label]}.{judge}", extra_tags=undo)
    address = url(request, "training") + (f"?skip={given.skip}" if given.skip else "")
    return push_url(_page(request, given), address) if request.htmx else redirect_to(request, address)


@action
def unlabel(request: PageRequest, id: UUID) -> HttpResponse:
    labelling.label(request.space, id, None, actor=request.actor, overrule=False)
    messages.success(request, "Took the label back.")
    return redirect_to(request, f"{url(request, 'training')}?item={id}")


def _page(request: PageRequest, place: InQueue) -> HttpResponse:
    examples = Example.objects.filter(space=request.space)
    so_far = labelling.progress(request.space)
    item = examples.filter(pk=place.item).first() if place.item else None
    if item is None and (queue := labelling.queue(request.space, so_far)):
        item = examples.get(pk=queue[place.skip % len(queue)])
    context = {
        "item": item,
        "skip": place.skip,
        "labelling": so_far,
        "dataset": Dataset.objects.filter(space=request.space).order_by("version").last(),
    }
    return render_page(request, "training/labels.html", context)
