"""Batches and jobs."""

from uuid import UUID

from django.db.models import Count, OuterRef, Q, Subquery
from django.http import HttpResponse

from memoryhub import paging
from memoryhub.curation import decisions
from memoryhub.dashboard.display import counted
from memoryhub.dashboard.pages import Place, Visit, action, announce, go, go_back, page, parse, show, url
from memoryhub.jobs.models import Job, JobKind, Status
from memoryhub.jobs.queries import get_job
from memoryhub.ledger import queries as ledger
from memoryhub.ledger.models import Event

PAGE_SIZE = 50

_AFTER_JOB: dict[str, str] = {JobKind.SCORE: "evaluators", JobKind.SCAN: "review"}


@page()
def activity(request: Visit) -> HttpResponse:
    events = Event.objects.filter(batch=OuterRef("pk"))
    batches = ledger.with_undone(ledger.decisions(request.space)).annotate(
        size=Subquery(events.values("batch").annotate(size=Count("memory", distinct=True)).values("size")),
        memory_id=Subquery(events.order_by("-id").values("memory")[:1]),
        memory_text=Subquery(events.order_by("-id").values("memory__text")[:1]),
    )
    jobs = Job.objects.filter(Q(routine=False) | ~Q(status=Status.DONE), space=request.space)
    context = {
        "page": paging.page(batches, ["at", "id"], cursor=request.GET.get("cursor"), limit=PAGE_SIZE, descending=True),
        "jobs": jobs.order_by("-created_at")[:10],
    }
    return show(request, "activity.html", context)


@page()
def job(request: Visit, id: UUID) -> HttpResponse:
    """Polls until the job ends, then moves on to what it made."""
    found = get_job([request.space], id)
    result = found.result or {}
    if found.status != Status.DONE:
        return show(request, "job.html", {"job": found})
    if found.kind == JobKind.APPLY:
        announce(request, f"Pruned {counted(result['count'], 'memory')}.", result["batch_id"])
    if found.kind == JobKind.DATASET:
        return go(request, url(request, "dataset", result["dataset_id"]))
    if pruning_id := result.get("pruning_id") or found.arguments.get("pruning_id"):
        return go(request, url(request, "pruning-run", pruning_id))
    return go(request, url(request, _AFTER_JOB.get(found.kind, "activity")))


@action
def undo(request: Visit, id: UUID) -> HttpResponse:
    batch = ledger.get_batch(request.space, id)
    decision = decisions.undo(request.space, batch, actor=request.actor)
    message = f"Undid the {batch.verb}."
    if decision.changed or decision.skipped:
        message += f" Put back {counted(len(decision.changed), 'memory')}."
    if decision.skipped:
        message += f" Skipped {len(decision.skipped):,} that had changed since, lost their key, or are under embargo."
    announce(request, message, decision.batch_id)
    if parse(Place, request.GET).item:
        return go(request, f"{url(request, 'review')}?{request.GET.urlencode()}")
    return go_back(request)
