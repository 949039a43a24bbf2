"""What the schedule does. Each step looks at the database for its work, so none depends on a message."""

from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.utils import timezone

from memoryhub.core import clock
from memoryhub.dashboard import census
from memoryhub.index.hnsw_indexes import wanting_graphs
from memoryhub.index.models import Backlog, Reembedding
from memoryhub.jobs import temporary_folders, webhook_outbox
from memoryhub.jobs.actions import forget_routine_jobs, request_upkeep
from memoryhub.jobs.models import Job, JobKind
from memoryhub.jobs.queries import queued_within
from memoryhub.ledger.expiry import expire_due
from memoryhub.ledger.models import Sighting
from memoryhub.outcomes.scores import fold_all
from memoryhub.pruning import schedule, trials
from memoryhub.review.queries import failed_detectors, open_hearings
from memoryhub.spaces.models import Space

SCAN_EVERY = timedelta(hours=1)
DETECT_AFTER_WRITES_FOR = timedelta(minutes=2)


def every_moment() -> None:
    fold_all()
    expire_due()
    waiting = {
        JobKind.EMBED: Backlog.objects.filter(space=OuterRef("pk"), due_at__lte=timezone.now()),
        JobKind.REEMBED: Reembedding.objects.filter(space=OuterRef("pk"), due_at__lte=timezone.now()),
        JobKind.DELIVER: webhook_outbox.due().filter(space=OuterRef("pk")),
        JobKind.JUDGE: open_hearings().filter(space=OuterRef("pk"), due_at__lte=clock.now()),
    }
    for kind, work in waiting.items():
        under_way = Job.objects.filter(space=OuterRef("pk"), kind=kind, finished_at=None)
        for space in Space.objects.filter(Exists(work), ~Exists(under_way)):
            request_upkeep(space, kind)


def every_minute() -> None:
    forget_routine_jobs()
    webhook_outbox.forget_old()
    temporary_folders.sweep()
    for space in Space.objects.all():
        queue_due_jobs(space)


def queue_due_jobs(space: Space) -> None:
    if wanting_graphs(space).exists():
        request_upkeep(space, JobKind.BUILD_GRAPH)
    if not queued_within(space, JobKind.SCAN, SCAN_EVERY):
        request_upkeep(space, JobKind.SCAN)
    elif _was_just_written_to(space) or failed_detectors(space).exists():  # Writes wait for a detector that failed.
        request_upkeep(space, JobKind.DETECT)
    if census.due(space):
        request_upkeep(space, JobKind.CENSUS)
    trials.end_if_disturbed(space)
    if schedule.is_due(space):
        request_upkeep(space, JobKind.SCHEDULED_PRUNING)


def _was_just_written_to(space: Space) -> bool:
    return Sighting.objects.filter(space=space, at__gt=timezone.now() - DETECT_AFTER_WRITES_FOR).exists()
