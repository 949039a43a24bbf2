from memoryhub.index.models import Reindexing
from memoryhub.jobs.kinds import Progress, Result, job_kind
from memoryhub.jobs.models import Job
from memoryhub.operations.renewing_keywords import renew_keywords


@job_kind("renew_keywords", label="Reindexing after an upgrade", waiting_rows=Reindexing.objects.all)
def reindex_after_upgrade(job: Job, progress: Progress) -> Result:
    renew_keywords(job.space, progress)
    return {}
