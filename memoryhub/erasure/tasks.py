from memoryhub.accounts.actors import Actor
from memoryhub.erasure.actions import erase_scope
from memoryhub.jobs.kinds import Lane, Progress, Result, job_kind
from memoryhub.jobs.models import Job


@job_kind("erase", label="Erase", lane=Lane.DECISIONS)
def erase(job: Job, progress: Progress) -> Result:
    receipt = erase_scope(job.space, batch_id=job.id, actor=Actor(job.actor), progress=progress, **job.arguments)
    return receipt.model_dump(mode="json")
