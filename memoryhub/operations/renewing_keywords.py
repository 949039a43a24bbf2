"""Giving a space's stored memories the terms of this version, after an upgrade.

An entry keeps its old terms, and is found by them, until its turn comes. The terms are worked out under no lock. Only
entries whose terms differ are then written, a few at a time, together with their counts. A cursor follows each chunk,
and a chunk that is done twice changes nothing, so the work can stop and resume anywhere.
"""

from collections.abc import Iterator, Sequence

from django.db import transaction

from memoryhub.core.paging import page
from memoryhub.index import actions as index
from memoryhub.index.models import Reindexing
from memoryhub.jobs.kinds import Progress, no_progress
from memoryhub.jobs.taking_turns import give_way
from memoryhub.ledger import locks
from memoryhub.ledger.change import document
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import State
from memoryhub.spaces.models import Space

READ_AT_ONCE = 200
TERMS_AT_ONCE = 2000
"""Writes to a scope wait while about this many terms are stored."""


def renew_keywords(space: Space, progress: Progress = no_progress) -> None:
    row = Reindexing.objects.filter(space=space)
    kept = Memory.objects.filter(space=space).exclude(state=State.ERASED)
    while reindexing := row.first():
        progress(reindexing.progress)
        ahead = page(kept, ["created_at", "id"], cursor=reindexing.cursor, limit=READ_AT_ONCE)
        documents = [document(memory) for memory in ahead.items]
        outdated = index.outdated_entries(documents)
        for chunk in _chunks([each for each in documents if each.memory_id in outdated]):
            _store(space, chunk)
        if ahead.next:
            row.update(cursor=ahead.next, done=reindexing.done + len(documents))
            give_way()
        else:
            row.delete()


def _chunks(documents: Sequence[index.Document]) -> Iterator[list[index.Document]]:
    chunk: list[index.Document] = []
    terms = 0
    for each in documents:
        chunk.append(each)
        terms += len(each.keywords["terms"])
        if terms >= TERMS_AT_ONCE or each is documents[-1]:
            yield chunk
            chunk, terms = [], 0


@transaction.atomic
def _store(space: Space, documents: Sequence[index.Document]) -> None:
    locks.hold(space, {locks.scope_lock(each.scope_id) for each in documents})
    memories = Memory.objects.filter(pk__in=[each.memory_id for each in documents])
    names = {id: (tags, metadata) for id, tags, metadata in memories.values_list("id", "tags", "metadata")}
    # A memory that was edited since it was read has got its terms from that edit.
    index.renew_keywords([each for each in documents if names[each.memory_id] == (each.tags, each.metadata)])
