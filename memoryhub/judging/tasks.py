from memoryhub.core import clock
from memoryhub.jobs.kinds import Progress, Result, job_kind
from memoryhub.jobs.models import Job
from memoryhub.jobs.taking_turns import give_way
from memoryhub.judging import scoring
from memoryhub.judging.gate import judge_waiting
from memoryhub.review.queries import open_pending_judgements
from memoryhub.training.queries import get_dataset, get_evaluator


@job_kind("score", label="Scoring")
def score_evaluator(job: Job, progress: Progress) -> Result:
    evaluator = get_evaluator(job.space, job.arguments["evaluator_id"])

    def after_each_row(share: float) -> None:
        progress(share)
        give_way()

    return scoring.score(evaluator, get_dataset(job.space, job.arguments["dataset_id"]), job.id, after_each_row)


@job_kind("judge", label="Judging", waiting_rows=lambda: open_pending_judgements().filter(due_at__lte=clock.now()))
def judge(job: Job, progress: Progress) -> Result:
    return {"closed": judge_waiting(job.space)}
