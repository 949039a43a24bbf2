from datetime import timedelta
from functools import partial

from django.conf import settings
from django.http import HttpResponse
from django.utils import timezone

from memoryhub.dashboard import charts
from memoryhub.dashboard.pages import Visit, page, show, url
from memoryhub.index.queries import count_unembedded
from memoryhub.jobs import queries as jobs
from memoryhub.ledger import queries as ledger
from memoryhub.ledger.models import Memory
from memoryhub.pruning import trials
from memoryhub.pruning.queries import get_pruning, waiting_preview
from memoryhub.recall.models import Following
from memoryhub.review.queue import group_sizes
from memoryhub.training import labelling
from memoryhub.training.models import Evaluator

COMING_BACK_WITHIN = timedelta(days=14)


@page()
def overview(request: Visit) -> HttpResponse:
    space, link = request.space, partial(url, request)
    judge = space.policy.judge
    counts = ledger.count_by_state(space)
    following = Following.objects.filter(space=space).exclude(points=[]).first()
    context = {
        "following": following,
        "following_chart": following and charts.following(following, link),
        "simulation": space.simulations.exclude(report=None).first(),
        "trial": space.trial_id and trials.compare(get_pruning(space, space.trial_id)),
        "counts": counts,
        "total": sum(counts.values()),
        "groups": group_sizes(space),
        "preview": waiting_preview(space),
        "unjudged": ledger.unjudged(Memory.objects.filter(space=space)).count(),
        "coming_back": ledger.coming_back(space, timezone.now() - COMING_BACK_WITHIN)[:5],
        "failing_judge": judge and Evaluator.objects.filter(pk=judge.evaluator, error__isnull=False).first(),
        "labelling": labelling.progress(space),
        "outcomes_chart": charts.outcomes_by_day(space, link),
        "utility_chart": charts.retrievals_against_utility(space, link),
        "max_points": charts.MAX_POINTS,
        "heartbeats": jobs.heartbeats(),
        "waiting_jobs": jobs.waiting().filter(space=space).count(),
        "unembedded": count_unembedded(space),
        "base_url": settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/"),
    }
    return show(request, "overview.html", context)
