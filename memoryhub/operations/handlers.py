"""What each kind of job does. A job's id is also the id of what it makes, so a second run makes nothing."""

from datetime import datetime
from typing import Any
from uuid import UUID

from memoryhub.accounts.actors import Actor
from memoryhub.dashboard import census
from memoryhub.embedding.backlog import embed_backlog
from memoryhub.embedding.reembedding import reembed
from memoryhub.erasure.actions import erase_scope
from memoryhub.index.hnsw_indexes import build_graphs
from memoryhub.jobs.models import Job, JobKind
from memoryhub.jobs.runner import Handler, Progress
from memoryhub.jobs.taking_turns import give_way
from memoryhub.jobs.webhooks import deliver
from memoryhub.judging import scoring
from memoryhub.judging.gate import hear
from memoryhub.ledger.verbs import Verb
from memoryhub.pruning import actions as prunings
from memoryhub.pruning.queries import get_pruning
from memoryhub.review.scan_job import detect, scan
from memoryhub.rulings.actions import rule_in_chunks
from memoryhub.spaces.policy import Rules
from memoryhub.training import datasets, examples
from memoryhub.training.queries import get_dataset, get_evaluator
from memoryhub.training.recipes import Recipe

Result = dict[str, Any]


def _collect(job: Job, progress: Progress) -> Result:
    return {"examples": examples.collect(job.space, datetime.fromisoformat(job.arguments["since"]))}


def _preview(job: Job, progress: Progress) -> Result:
    rules = Rules.model_validate(job.arguments["rules"])
    pruning = prunings.preview(job.space, job.id, rules, job.arguments["kinds"], actor=job.actor)
    return {"pruning_id": str(pruning.id), "count": pruning.count, **pruning.summary}


def _scheduled_pruning(job: Job, progress: Progress) -> Result:
    pruning = prunings.run_scheduled(job.space, job.id, progress)
    return {"pruning_id": str(pruning.id), "count": pruning.count}


def _apply(job: Job, progress: Progress) -> Result:
    pruning = get_pruning(job.space, job.arguments["pruning_id"])
    count = prunings.apply(pruning, actor=Actor(job.actor), progress=progress)
    return {"batch_id": str(pruning.batch_id), "count": count}


def _rule(job: Job, progress: Progress) -> Result:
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


def _erase(job: Job, progress: Progress) -> Result:
    receipt = erase_scope(job.space, batch_id=job.id, actor=Actor(job.actor), progress=progress, **job.arguments)
    return receipt.model_dump(mode="json")


def _dataset(job: Job, progress: Progress) -> Result:
    recipe = Recipe.model_validate(job.arguments)
    return {"dataset_id": str(datasets.build(job.space, job.id, recipe, actor=job.actor, progress=progress).id)}


def _score(job: Job, progress: Progress) -> Result:
    evaluator = get_evaluator(job.space, job.arguments["evaluator_id"])

    def after_each_row(share: float) -> None:
        progress(share)
        give_way()

    return scoring.score(evaluator, get_dataset(job.space, job.arguments["dataset_id"]), job.id, after_each_row)


HANDLERS: dict[str, Handler] = {
    JobKind.EMBED: lambda job, progress: {"embedded": embed_backlog(job.space, progress)},
    JobKind.REEMBED: lambda job, progress: {"finished": reembed(job.space, progress)},
    JobKind.BUILD_GRAPH: lambda job, _: {"built": build_graphs(job.space)},
    JobKind.SCAN: lambda job, progress: scan(job.space, progress, **job.arguments),
    JobKind.DETECT: lambda job, progress: detect(job.space, progress),
    JobKind.COLLECT: _collect,
    JobKind.PREVIEW: _preview,
    JobKind.SCHEDULED_PRUNING: _scheduled_pruning,
    JobKind.APPLY: _apply,
    JobKind.RULE: _rule,
    JobKind.DATASET: _dataset,
    JobKind.ERASE: _erase,
    JobKind.SCORE: _score,
    JobKind.DELIVER: lambda job, _: {"delivered": deliver(job.space)},
    JobKind.CENSUS: lambda job, progress: {"counted": census.take(job.space, progress)},
    JobKind.JUDGE: lambda job, _: {"closed": hear(job.space)},
}
