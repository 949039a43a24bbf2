"""Erasing memories from the search index."""

from collections.abc import Collection
from uuid import UUID

from memoryhub.core import sql
from memoryhub.index.models import Backlog, Embedding, Passage, StagedPassage, StagedVector


def forget(ids: Collection[UUID]) -> None:
    """Delete their terms, labels, vectors and passages.

    They must have been withdrawn first, so that the counts no longer include them.
    """
    sql.execute(
        """
        WITH gone AS (DELETE FROM index_entry WHERE memory_id = ANY(%(ids)s) RETURNING scope_id, terms, labels)
        DELETE FROM index_termcount AS counted
        USING gone, LATERAL (SELECT jsonb_object_keys(terms) UNION ALL SELECT unnest(labels)) AS own (term)
        WHERE (counted.scope_id, counted.term) = (gone.scope_id, own.term COLLATE "C") AND entries = 0
        """,
        {"ids": list(ids)},
    )
    for model in (Embedding, StagedVector, Passage, StagedPassage, Backlog):
        model.objects.filter(memory_id__in=ids).delete()
