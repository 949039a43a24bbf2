"""Adding and scoring evaluators, and choosing one as the judge."""

from typing import Any, Literal
from uuid import UUID

from django.db.models import F, Q, QuerySet
from django.http import HttpResponse

from memoryhub.core import paging
from memoryhub.core.errors import or_not_found
from memoryhub.core.inputs import Input, Name
from memoryhub.dashboard.large_spaces import counts_later
from memoryhub.dashboard.pages import (
    PageRequest,
    action,
    admin_action,
    go_to,
    page,
    parse,
    render_page,
)
from memoryhub.judging import actions as judging
from memoryhub.judging import scoring
from memoryhub.judging.actions import EvaluatorPatch, NewEvaluator, Settings
from memoryhub.judging.models import Evaluator, Judgement, PendingJudgement, Scoring
from memoryhub.training import formats, queries
from memoryhub.training.models import Dataset

PAGE_SIZE = 25
LATEST_REFUSALS = 5


class FromScoreboard(Input):
    seen_judge: Name | None = None


class Appointing(FromScoreboard):
    mode: Literal["shadow", "gate", "off"]
    override: bool = False


class ScoreRequest(Input):
    dataset_id: UUID


@page()
def scoreboard(request: PageRequest) -> HttpResponse:
    space = request.space
    datasets = Dataset.objects.filter(space=space, recipe__purpose="evaluator", withdrawn=False)
    later = counts_later(request)
    records = {} if later else queries.scoreboard(space).in_bulk()
    judge = space.policy.judge
    evaluators = list(queries.with_scores(space).select_related("trained_on").order_by("-created_at"))
    current_judge = next((each for each in evaluators if judge and each.pk == judge.evaluator), None)
    context = {
        "evaluators": [(each, records.get(each.pk)) for each in evaluators],
        "counts_later": later,
        "judge": judge,
        "seen_judge": judging.described(judge),
        "refusals": current_judge and _refusals(current_judge).order_by("-memory")[:LATEST_REFUSALS],
        "awaits_score": judge and current_judge and queries.awaits_score(current_judge, override=judge.override),
        "last_judge": queries.last_judge(space),
        "held": paging.capped_count(PendingJudgement.objects.filter(space=space, holds=True, memory__state="pending")),
        "datasets": list(datasets.exclude(recipe__format="dpo").order_by("-version")[:PAGE_SIZE]),
        "withdrawn": {str(dataset.id) for dataset in Dataset.objects.filter(space=space, withdrawn=True).only("id")},
        "defaults": Settings(),
    }
    return render_page(request, "training/evaluators.html", context)


@page()
def disagreements(request: PageRequest, id: UUID) -> HttpResponse:
    found = Scoring.objects.filter(evaluator__space=request.space, pk=id, result__isnull=False).first()
    found = or_not_found(found, "There is no such score.")
    wrong = found.answers.filter(Q(answer=None) | ~Q(answer=F("row__label"))).select_related("row")
    listed = paging.page(wrong, ["row"], cursor=request.GET.get("cursor"), limit=PAGE_SIZE)
    rows = [(answer, formats.cases(answer.row.line)[0]) for answer in listed.items]
    return render_page(request, "training/disagreements.html", {"scoring": found, "page": listed, "rows": rows})


@page()
def refusals(request: PageRequest, id: UUID) -> HttpResponse:
    evaluator = queries.get_evaluator(request.space, id)
    cursor = request.GET.get("cursor")
    listed = paging.page(_refusals(evaluator), ["memory"], cursor=cursor, limit=PAGE_SIZE, descending=True)
    return render_page(request, "training/refusals.html", {"evaluator": evaluator, "page": listed})


@admin_action
def add(request: PageRequest) -> HttpResponse:
    evaluator = judging.add(request.space, parse(NewEvaluator, request.POST), actor=request.actor)
    return go_to(request, "evaluators", message=f"Added {evaluator.name}. Score it on a dataset, or let it shadow.")


@admin_action
def edit(request: PageRequest, id: UUID) -> HttpResponse:
    evaluator, form = queries.get_evaluator(request.space, id), request.POST
    cleared: dict[str, Any] = {}
    if form.get("remove_key") and not form.get("api_key"):
        cleared["api_key"] = None
    if form.get("trained_on") == "":
        cleared["trained_on"] = None
    said = judging.edit(evaluator, parse(EvaluatorPatch, form, **cleared), actor=request.actor)
    return go_to(request, "evaluators", message=said)


@admin_action
def remove(request: PageRequest, id: UUID) -> HttpResponse:
    said = judging.remove(queries.get_evaluator(request.space, id), actor=request.actor)
    return go_to(request, "evaluators", message=said)


@action
def score(request: PageRequest, id: UUID) -> HttpResponse:
    dataset = queries.get_dataset(request.space, parse(ScoreRequest, request.POST).dataset_id)
    job = scoring.request(queries.get_evaluator(request.space, id), dataset, actor=request.actor)
    return go_to(request, "job", job.id)


@admin_action
def appoint(request: PageRequest, id: UUID) -> HttpResponse:
    asked, evaluator = parse(Appointing, request.POST), queries.get_evaluator(request.space, id)
    said = judging.choose(evaluator, asked.mode, override=asked.override, actor=request.actor, seen=asked.seen_judge)
    return go_to(request, "evaluators", message=said)


@admin_action
def go_back(request: PageRequest) -> HttpResponse:
    seen = parse(FromScoreboard, request.POST).seen_judge
    said = judging.restore_previous_judge(request.space, actor=request.actor, seen=seen)
    return go_to(request, "evaluators", message=said)


def _refusals(evaluator: Evaluator) -> QuerySet[Judgement]:
    return queries.judgements_of(evaluator).filter(answer=False).select_related("memory")
