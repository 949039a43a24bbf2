from datetime import datetime
from uuid import UUID

from memoryhub.accounts.actors import Actor
from memoryhub.jobs.kinds import Lane, Progress, Result, job_kind
from memoryhub.jobs.models import Job
from memoryhub.ledger.verbs import Verb
from memoryhub.rulings.actions import rule_in_chunks


@job_kind("rule", label="Bulk decision", lane=Lane.DECISIONS)
def rule_on_many(job: Job, progress: Progress) -> Result:
    count = rule_in_chunks(
        job.space,
        Verb(job.arguments["verb"]),
        [UUID(id) for id in job.arguments["ids"]],
        batch_id=job.id,
        since=datetime.fromisoformat(job.arguments["since"]),
        actor=Actor(job.actor),
        reason=job.arguments["reason"],
        progress=progress,
    )
    return {"batch_id": str(job.id), "count": count}
