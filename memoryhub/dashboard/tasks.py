from memoryhub.dashboard import census
from memoryhub.jobs.kinds import Progress, Result, job_kind
from memoryhub.jobs.models import Job


@job_kind("census", label="Counting", is_due=lambda space: bool(census.due(space)))
def count(job: Job, progress: Progress) -> Result:
    return {"counted": census.take(job.space, progress)}
