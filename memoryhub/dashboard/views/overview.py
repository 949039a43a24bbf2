from datetime import timedelta
from functools import partial

from django.http import HttpResponse
from django.utils import timezone

from memoryhub.core import bounds
from memoryhub.dashboard import census, charts
from memoryhub.dashboard.pages import Visit, page, public_url, show, url
from memoryhub.embedding.languages import suggested_embedder
from memoryhub.index.queries import count_unembedded
from memoryhub.jobs import queries as jobs
from memoryhub.judging.models import Evaluator
from memoryhub.ledger import queries as ledger
from memoryhub.ledger.chains import latest_changes
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import State
from memoryhub.outcomes.models import Following
from memoryhub.pruning import trials
from memoryhub.pruning.queries import get_pruning, waiting_preview
from memoryhub.review.queue import groups
from memoryhub.search.queries import went_badly_since
from memoryhub.training import labelling

COMING_BACK_WITHIN = timedelta(days=14)
LATELY = timedelta(days=7)
SHOWN = 4


@page()
def overview(request: Visit) -> HttpResponse:
    space, link = request.space, partial(url, request)
    if request.htmx.target == "first-memory":
        first = Memory.objects.filter(space=space).order_by("created_at").first()
        return show(request, "parts/first_memory.html", {"first": first}) if first else HttpResponse(status=204)
    trials.end_if_disturbed(space)
    judge = space.policy.judge
    totals = census.TOTALS.of(space)
    following = Following.objects.filter(space=space).exclude(points=[]).first()
    context = {
        "following": following,
        "following_chart": following and charts.following(following, link),
        "simulation": space.simulations.exclude(report=None).first(),
        "trial": space.trial_id and census.trial(get_pruning(space, space.trial_id)).value,
        "counts": {state: totals.value.states[state] for state in State.values},
        "counted_at": totals.at,
        "total": sum(totals.value.states.values()),
        "groups": groups(space, most=bounds.FEW),
        "preview": waiting_preview(space),
        "unjudged": totals.value.unjudged,
        "coming_back": ledger.coming_back(space, timezone.now() - COMING_BACK_WITHIN)[:5],
        "failing_judge": judge and Evaluator.objects.filter(pk=judge.evaluator, error__isnull=False).first(),
        "labelling": labelling.progress(space, census.EXAMPLES.of(space).value),
        "outcomes_chart": charts.outcomes_by_day(space, link),
        "utility_chart": charts.retrievals_against_utility(space, dict(totals.value.bands), link),
        "days": charts.DAYS,
        "max_points": charts.MAX_POINTS,
        "heartbeats": jobs.heartbeats(),
        "waiting_jobs": jobs.waiting().filter(space=space).count(),
        "unembedded": count_unembedded(space),
        "failed_jobs": jobs.failed_since(space, timezone.now() - LATELY).count(),
        "suggests_multilingual": suggested_embedder(space) is not None,
        "changes": latest_changes(space).order_by("-changed_at", "-id")[:SHOWN],
        "mishaps": went_badly_since(space, timezone.now() - LATELY)[:SHOWN],
        "base_url": public_url(request),
    }
    return show(request, "overview.html", context)
