from memoryhub.jobs import webhook_outbox
from memoryhub.jobs.kinds import Progress, Result, job_kind
from memoryhub.jobs.models import Job
from memoryhub.jobs.webhooks import deliver


@job_kind("deliver", label="Calling the webhook", waiting_rows=webhook_outbox.due)
def call_webhook(job: Job, progress: Progress) -> Result:
    return {"delivered": deliver(job.space)}
