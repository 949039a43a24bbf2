from datetime import date
from typing import Any
from uuid import UUID

from django.db.models import BooleanField, ExpressionWrapper, Q
from django.http import HttpResponse, HttpResponseBase, QueryDict

from memoryhub.accounts.actors import Permission
from memoryhub.core import paging
from memoryhub.core.errors import Invalid
from memoryhub.core.inputs import Input, Prose
from memoryhub.dashboard import census
from memoryhub.dashboard.pages import DEFAULT_SCOPE, Visit, action, go, page, parse, show, url, wants_whole
from memoryhub.dashboard.zones import end_of, start_of
from memoryhub.judging import prompts
from memoryhub.search.queries import scored
from memoryhub.training import downloads, queries, recipes
from memoryhub.training.datasets import request as request_dataset
from memoryhub.training.datasets import require_rows
from memoryhub.training.models import Dataset, Side
from memoryhub.training.recipes import Recipe

SHOWN = 20


class Narrowing(Input):
    """The fields of a recipe that a form spells in its own way."""

    scope_lines: Prose = ""
    first_day: date | None = None
    last_day: date | None = None


@page()
def datasets(request: Visit) -> HttpResponse:
    built, taints = Dataset.objects.filter(space=request.space), census.TAINTS.kept(request.space)
    if taints:
        tainted = [id for id, taint in taints.value.items() if taint.count]
        built = built.annotate(is_tainted=ExpressionWrapper(Q(pk__in=tainted), BooleanField()))
    else:
        built = queries.with_taint(request.space)
    listed = paging.page(built, ["version"], cursor=request.GET.get("cursor"), limit=SHOWN, descending=True)
    context = {"page": listed, "datasets": listed.items, "rubric": prompts.RUBRIC, "checked_at": taints and taints.at}
    if request.actor.may(Permission.CURATE):
        context |= _preview(request, Recipe(purpose="evaluator", format="chat"))
    return show(request, "training/datasets.html", context)


@action
def preview(request: Visit) -> HttpResponse:
    try:
        context = _preview(request, _recipe(request.POST))
    except Invalid as fault:  # In its place, since a form that is being filled in is often wrong for a moment.
        context = {"fault": str(fault)}
    return show(request, "training/_preview.html", context)


@action
def build(request: Visit) -> HttpResponse:
    recipe = _recipe(request.POST)
    require_rows(request.space, recipe)
    job = request_dataset(request.space, recipe, actor=request.actor)
    return go(request, url(request, "job", job.id))


@page()
def dataset(request: Visit, id: UUID) -> HttpResponse:
    found = queries.get_dataset(request.space, id)
    kept = None if wants_whole(request) else census.TAINTS.kept(request.space)
    # One that is newer than the census was clean when it was built.
    taint = kept.value.get(id, census.Taint()) if kept else census.Taint.of(found)
    context = {
        "dataset": found,
        "tainted": taint.count,
        "checked_at": kept and kept.at and max(kept.at, found.created_at),
        "caught": scored(request.space).filter(pk__in=taint.first),
        "adapters": found.adapters.order_by("-created_at")[:SHOWN],
        "has_rubric": found.makes_evaluator,
    }
    return show(request, "training/dataset.html", context)


@page(Permission.CURATE)
def download(request: Visit, id: UUID, part: str) -> HttpResponseBase:
    found = queries.get_dataset(request.space, id)
    if part in Side.values:
        return downloads.download(found, part)
    return downloads.download_card(found) if part == "card" else downloads.download_manifest(found)


def _recipe(form: QueryDict) -> Recipe:
    narrowing = parse(Narrowing, form)
    scopes = [line for line in narrowing.scope_lines.split("\n") if line.strip()]
    return parse(
        Recipe,
        form,
        label_sources=form.getlist("label_sources"),
        scopes=["" if line.strip() == DEFAULT_SCOPE else line for line in scopes] or None,
        since=start_of(narrowing.first_day),
        until=end_of(narrowing.last_day),
    )


def _preview(request: Visit, recipe: Recipe) -> dict[str, Any]:
    examples = None if wants_whole(request) else census.EXAMPLES.kept(request.space)
    contents = (
        recipes.estimate(request.space, recipe, examples.value) if examples else recipes.preview(request.space, recipe)
    )
    return {"contents": contents, "excluded": contents.excluded.most_common()}
