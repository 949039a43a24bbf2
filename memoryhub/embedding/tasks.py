from django.utils import timezone

from memoryhub.embedding.backlog import embed_backlog
from memoryhub.embedding.reembedding import reembed
from memoryhub.index.hnsw_indexes import build_hnsw_indexes, scopes_needing_an_index
from memoryhub.index.models import Backlog, Reembedding
from memoryhub.jobs.kinds import Progress, Result, job_kind
from memoryhub.jobs.models import Job


@job_kind("embed", label="Embedding", waiting_rows=lambda: Backlog.objects.filter(due_at__lte=timezone.now()))
def embed(job: Job, progress: Progress) -> Result:
    return {"embedded": embed_backlog(job.space, progress)}


@job_kind(
    "reembed",
    label="Changing the embedder",
    waiting_rows=lambda: Reembedding.objects.filter(due_at__lte=timezone.now()),
)
def change_embedder(job: Job, progress: Progress) -> Result:
    return {"finished": reembed(job.space, progress)}


@job_kind("build_graph", label="Indexing", is_due=lambda space: scopes_needing_an_index(space).exists())
def build_indexes(job: Job, progress: Progress) -> Result:
    return {"built": build_hnsw_indexes(job.space)}
