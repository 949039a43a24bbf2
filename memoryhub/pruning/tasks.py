from memoryhub.accounts.actors import Actor
from memoryhub.jobs.kinds import Lane, Progress, Result, job_kind
from memoryhub.jobs.models import Job
from memoryhub.pruning import actions as prunings
from memoryhub.pruning import schedule
from memoryhub.pruning.queries import get_pruning
from memoryhub.pruning.rules import Rules


@job_kind("preview", label="Pruning preview", lane=Lane.DECISIONS)
def preview(job: Job, progress: Progress) -> Result:
    rules = Rules.model_validate(job.arguments["rules"])
    pruning = prunings.preview(job.space, job.id, rules, job.arguments["kinds"], actor=job.actor)
    return {"pruning_id": str(pruning.id), "count": pruning.count, **pruning.summary}


@job_kind("scheduled_pruning", label="Scheduled pruning", is_due=schedule.is_due)
def run_schedule(job: Job, progress: Progress) -> Result:
    pruning = prunings.run_scheduled(job.space, job.id, progress)
    return {"pruning_id": str(pruning.id), "count": pruning.count}


@job_kind("apply", label="Pruning", lane=Lane.DECISIONS)
def apply(job: Job, progress: Progress) -> Result:
    pruning = get_pruning(job.space, job.arguments["pruning_id"])
    count = prunings.apply(pruning, actor=Actor(job.actor), progress=progress)
    return {"batch_id": str(pruning.batch_id), "count": count}
