from memoryhub.importers import uploads
from memoryhub.jobs.kinds import Lane, Progress, Result, job_kind
from memoryhub.jobs.models import Job


@job_kind("dry_run", label="Dry run", lane=Lane.DECISIONS)
def dry_run(job: Job, progress: Progress) -> Result:
    return uploads.dry_run(job, progress)


@job_kind("import", label="Import", lane=Lane.IMPORTS)
def import_upload(job: Job, progress: Progress) -> Result:
    return uploads.import_upload(job, progress)
