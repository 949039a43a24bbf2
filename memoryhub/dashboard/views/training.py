from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django_htmx.http import push_url

from memoryhub.accounts.actors import Permission
from memoryhub.dashboard.pages import Place, Visit, action, go, page, parse, show, url
from memoryhub.inputs import Input, Prose
from memoryhub.jobs.actions import enqueue
from memoryhub.jobs.models import JobKind
from memoryhub.training import downloads, examples, queries
from memoryhub.training.datasets import Recipe
from memoryhub.training.models import Dataset


class Label(Input):
    label: bool
    rationale: Prose | None = None
    next: UUID | None = None


@page()
def training(request: Visit) -> HttpResponse:
    return _page(request, parse(Place, request.GET).item)


@action
def label(request: Visit, id: UUID) -> HttpResponse:
    given = parse(Label, request.POST)
    examples.label(request.space, id, given.label, rationale=given.rationale, actor=request.actor, overrule=False)
    messages.success(
        request, f"Labelled as {'right' if given.label else 'wrong'}.", extra_tags=url(request, "unlabel", id)
    )
    address = url(request, "training") + (f"?item={given.next}" if given.next else "")
    return push_url(_page(request, given.next), address) if request.htmx else go(request, address)


@action
def unlabel(request: Visit, id: UUID) -> HttpResponse:
    examples.label(request.space, id, None, actor=request.actor, overrule=False)
    messages.success(request, "Took the label back.")
    return go(request, f"{url(request, 'training')}?item={id}")


@action
def build(request: Visit) -> HttpResponse:
    recipe = parse(Recipe, request.POST, label_sources=request.POST.getlist("label_sources"))
    job = enqueue(request.space, JobKind.DATASET, actor=request.actor, **recipe.model_dump(mode="json"))
    return go(request, url(request, "job", job.id))


@page(Permission.CURATE)
def download(request: Visit, id: UUID, side: str) -> HttpResponseBase:
    return downloads.download(queries.get_dataset(request.space, id), side)


def _page(request: Visit, item_id: UUID | None) -> HttpResponse:
    # Ids are random, so this order mixes the tasks.
    queue = queries.to_label(request.space).order_by("id")
    item = (queue.filter(id__gte=item_id).first() if item_id else None) or queue.first()
    following = item and (queue.filter(id__gt=item.id).first() or queue.exclude(pk=item.pk).first())
    datasets = Dataset.objects.filter(space=request.space).order_by("-version")[:20]
    context = {
        "item": item,
        "next": following,
        "labelling": queries.labelling(request.space),
        "datasets": queries.with_taint(datasets),
    }
    return show(request, "training.html", context)
