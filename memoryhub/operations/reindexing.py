"""Rebuilding a space's index from its ledger. Vectors are kept, since those that callers sent cannot be remade."""

from itertools import islice

from django.db import transaction
from django.db.models import Exists, OuterRef

from memoryhub.core import sql
from memoryhub.embedding.pieces import await_passages
from memoryhub.index import actions as index
from memoryhub.index import passage_vectors
from memoryhub.index.hnsw_indexes import drop_hnsw_indexes
from memoryhub.index.models import Backlog, Corpus, Embedding, Entry, Reindexing, StagedVector, TermCount
from memoryhub.jobs.kinds import Progress, no_progress
from memoryhub.ledger import locks
from memoryhub.ledger.change import document
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import State
from memoryhub.spaces.models import Space

CHUNK = 1000


def reindex(space: Space, progress: Progress = no_progress) -> int:
    """Returns the number of entries. Searches go on meanwhile, and writes wait. Workers then build the graphs."""
    kept = Memory.objects.filter(space=space).exclude(state=State.ERASED)
    with sql.session_lock(sql.Lock.HNSW_INDEXES, space.pk):
        drop_hnsw_indexes(space)
        with transaction.atomic():
            locks.hold(space)
            space.refresh_from_db()
            for model in (Entry, TermCount, Corpus):
                model.objects.filter(scope__space=space).delete()
            memories, total, done = kept.iterator(CHUNK), kept.count(), 0
            while chunk := list(islice(memories, CHUNK)):
                index.add([document(memory) for memory in chunk])
                index.await_missing_vectors(space, ids := [memory.id for memory in chunk])
                await_passages(space, ids)
                done += len(chunk)
                progress(done / total)
            _align_vectors(space)
            passage_vectors.realign(space)
            Reindexing.objects.filter(space=space).delete()
    return done


def _align_vectors(space: Space) -> None:
    entry = Entry.objects.filter(pk=OuterRef("pk"))
    vectors = Embedding.objects.filter(scope__space=space)
    staged, awaited = StagedVector.objects.filter(reembedding__space=space), Backlog.objects.filter(space=space)
    for rows in (vectors, staged, awaited):
        rows.filter(~Exists(entry)).delete()
    for active in (False, True):
        vectors.filter(Exists(entry.filter(active=active)), active=not active).update(active=active)
