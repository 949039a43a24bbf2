from datetime import datetime

from memoryhub.jobs.kinds import Progress, Result, job_kind
from memoryhub.jobs.models import Job
from memoryhub.training import datasets, examples
from memoryhub.training.recipes import Recipe


@job_kind("collect", label="Collecting examples")
def collect_examples(job: Job, progress: Progress) -> Result:
    return {"examples": examples.collect(job.space, datetime.fromisoformat(job.arguments["since"]))}


@job_kind("dataset", label="Dataset")
def build_dataset(job: Job, progress: Progress) -> Result:
    recipe = Recipe.model_validate(job.arguments)
    return {"dataset_id": str(datasets.build(job.space, job.id, recipe, actor=job.actor, progress=progress).id)}
