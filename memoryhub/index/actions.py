"""Changes to the index. The caller holds the ledger's lock on the scopes concerned."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

import pgvector

from memoryhub.core import sql
from memoryhub.core.vectors import Vector
from memoryhub.index.models import Backlog, Embedding, Entry
from memoryhub.index.terms import count_terms, labels_of
from memoryhub.jobs.actions import queue_routine_job
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import ClientEmbedder

# Each HNSW insert holds the lock for about a millisecond, so restoring more vectors than this is left to a worker.
MAX_GRAPH_RETURNS = 100


@dataclass(frozen=True)
class Document:
    memory_id: UUID
    scope_id: int
    kind: str
    key: str | None
    subject: str | None
    """The key, if it is a meaningful one."""
    tags: list[str]
    text: str
    active: bool
    expires_at: datetime | None


def add(documents: Sequence[Document]) -> None:
    if not documents:
        return
    rows = [
        vars(document)
        | {"text": None, "terms": count_terms(document.text), "labels": labels_of(document.subject, document.tags)}
        for document in documents
    ]
    sql.execute(
        """
        INSERT INTO index_entry (memory_id, scope_id, active, expires_at, kind, key, tags, labels, terms, length)
        SELECT memory_id, scope_id, active, expires_at, kind, key, tags, labels, terms,
               (SELECT coalesce(sum(value::int), 0) FROM jsonb_each(terms))
        FROM jsonb_populate_recordset(NULL::index_entry, %(rows)s)
        """,
        {"rows": json.dumps(rows, default=str)},
    )
    _adjust_counts([document.memory_id for document in documents if document.active], +1)


def withdraw(ids: Collection[UUID]) -> None:
    if ids:
        sql.execute(
            """
            WITH entries AS (UPDATE index_entry SET active = false WHERE memory_id = ANY(%(ids)s::uuid[]))
            UPDATE index_embedding SET active = false WHERE memory_id = ANY(%(ids)s::uuid[]) AND active
            """,
            {"ids": list(ids)},
        )
        _adjust_counts(ids, -1)


def restore(space: Space, ids: Collection[UUID]) -> None:
    if not ids:
        return
    Entry.objects.filter(pk__in=ids).update(active=True)
    _adjust_counts(ids, +1)
    returning = Embedding.objects.filter(pk__in=ids)
    in_graphs = list(returning.filter(scope__corpus__graph_dimensions__isnull=False).values_list("pk", flat=True))
    if len(in_graphs) > MAX_GRAPH_RETURNS:
        _add_to_backlog(space, in_graphs)
        returning = returning.exclude(pk__in=in_graphs)
    returning.update(active=True)


def set_tags(id: UUID, subject: str | None, tags: list[str]) -> None:
    counted = list(Entry.objects.filter(pk=id, active=True).values_list("pk", flat=True))
    _adjust_counts(counted, -1)
    Entry.objects.filter(pk=id).update(tags=tags, labels=labels_of(subject, tags))
    _adjust_counts(counted, +1)


def set_expiry(expiries: Mapping[UUID, datetime | None]) -> None:
    entries = [Entry(memory_id=id, expires_at=expires_at) for id, expires_at in expiries.items()]
    Entry.objects.bulk_update(entries, ["expires_at"])


def store_vectors(space: Space, vectors: Mapping[UUID, Vector]) -> None:
    """A memory that already has a vector of this generation keeps it."""
    if not vectors:
        return
    # Each vector is a parameter of its own, since pgvector's adapter sends single vectors in binary, and not arrays.
    each = {f"vector_{number}": pgvector.Vector(vector) for number, vector in enumerate(vectors.values())}
    array = ", ".join(f"%({name})s::vector" for name in each)
    sql.bound_rows(
        f"""
        INSERT INTO index_embedding AS stored (memory_id, scope_id, active, vector, generation)
        SELECT memory_id, scope_id, active, vector, %(generation)s::int
        FROM unnest(%(ids)s::uuid[], ARRAY[{array}]) AS given (memory_id, vector) JOIN index_entry USING (memory_id)
        ON CONFLICT (memory_id) DO UPDATE SET vector = excluded.vector, generation = excluded.generation
        WHERE stored.generation < excluded.generation RETURNING memory_id
        """,
        {"ids": list(vectors), "generation": space.generation, **each},
    )


def replace_vectors(space: Space, ids: Collection[UUID]) -> None:
    """Replace old vectors with staged ones. A memory that has no staged vector goes into the backlog."""
    Embedding.objects.filter(pk__in=ids, generation__lt=space.generation).delete()
    sql.execute(
        """
        WITH staged AS (DELETE FROM index_stagedvector WHERE memory_id = ANY(%(ids)s) RETURNING memory_id, vector)
        INSERT INTO index_embedding (memory_id, scope_id, active, vector, generation)
        SELECT memory_id, scope_id, active, vector, %(generation)s FROM staged JOIN index_entry USING (memory_id)
        ON CONFLICT DO NOTHING
        """,
        {"ids": list(ids), "generation": space.generation},
    )
    clear_backlog(ids)
    await_missing_vectors(space, ids)


def await_missing_vectors(space: Space, ids: Collection[UUID]) -> None:
    await_vectors(space, set(ids) - set(Embedding.objects.filter(pk__in=ids).values_list("pk", flat=True)))


def await_vectors(space: Space, ids: Collection[UUID]) -> None:
    """Ask a worker to embed these memories, unless the space's callers send their own vectors."""
    if ids and not isinstance(space.embedder, ClientEmbedder):
        _add_to_backlog(space, ids)


def clear_backlog(ids: Collection[UUID]) -> None:
    """Take these memories out of the backlog, and make the vectors of the active ones searchable."""
    active = Entry.objects.filter(pk__in=ids, active=True)
    Embedding.objects.filter(pk__in=active.values("pk"), active=False).update(active=True)
    Backlog.objects.filter(pk__in=ids).delete()


def _add_to_backlog(space: Space, ids: Collection[UUID]) -> None:
    Backlog.objects.bulk_create([Backlog(memory_id=id, space=space) for id in ids], ignore_conflicts=True)
    queue_routine_job(space, "embed")


def _adjust_counts(ids: Collection[UUID], sign: int) -> None:
    if ids:
        sql.execute(
            """
            WITH changed AS (
                SELECT scope_id, terms, labels, length FROM index_entry WHERE memory_id = ANY(%(ids)s)
            ), corpus AS (
                INSERT INTO index_corpus AS corpus (scope_id, entries, length)
                SELECT scope_id, %(sign)s * count(*), %(sign)s * sum(length) FROM changed GROUP BY scope_id
                ON CONFLICT (scope_id) DO UPDATE
                SET entries = corpus.entries + excluded.entries, length = corpus.length + excluded.length
            )
            INSERT INTO index_termcount AS counted (scope_id, term, entries)
            SELECT scope_id, term, %(sign)s * count(*)
            FROM changed, LATERAL (SELECT jsonb_object_keys(terms) UNION ALL SELECT unnest(labels)) AS own (term)
            GROUP BY scope_id, term ORDER BY scope_id, term COLLATE "C"
            ON CONFLICT (scope_id, term) DO UPDATE SET entries = counted.entries + excluded.entries
            """,
            {"ids": list(ids), "sign": sign},
        )
