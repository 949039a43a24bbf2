"""What the schedule does. Each step looks at the database for its work, so none depends on a message."""

from django.db.models import Exists, OuterRef

from memoryhub.jobs import temporary_folders, webhook_outbox
from memoryhub.jobs.actions import forget_routine_jobs, queue_routine_job
from memoryhub.jobs.kinds import job_kinds
from memoryhub.jobs.models import Job
from memoryhub.ledger.expiry import expire_due
from memoryhub.outcomes.scores import fold_all
from memoryhub.pruning import trials
from memoryhub.spaces.models import Space


def every_two_seconds() -> None:
    fold_all()
    expire_due()
    for kind in job_kinds().values():
        if kind.waiting_rows:
            waiting = kind.waiting_rows().filter(space=OuterRef("pk"))
            under_way = Job.objects.filter(space=OuterRef("pk"), kind=kind.name, finished_at=None)
            for space in Space.objects.filter(Exists(waiting), ~Exists(under_way)):
                queue_routine_job(space, kind.name)


def every_minute() -> None:
    forget_routine_jobs()
    webhook_outbox.forget_old()
    temporary_folders.sweep()
    for space in Space.objects.all():
        queue_due_jobs(space)


def queue_due_jobs(space: Space) -> None:
    trials.end_if_disturbed(space)
    due = [kind.name for kind in job_kinds().values() if kind.is_due and kind.is_due(space)]
    for name in due:
        queue_routine_job(space, name)
