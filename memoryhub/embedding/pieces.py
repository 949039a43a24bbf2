"""What a worker has to embed: each memory as a whole, and each passage of a long one.

A worker stores each batch as it comes, and on every run asks only for what is missing. So it can be stopped in the
middle of a long memory, and a memory that lacks nothing costs no call to the embedder.
"""

from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from uuid import UUID

from django.db.models import Func, IntegerField

from memoryhub.core.vectors import Vector
from memoryhub.index import actions as index
from memoryhub.index import embedders, passages
from memoryhub.index.models import Embedding, Passage, StagedPassage, StagedVector
from memoryhub.index.passages import Piece
from memoryhub.ledger.models import Memory
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import EmbedderSettings

BATCH = 128


def missing_pieces(texts: Mapping[UUID, str], *, staged: bool = False) -> dict[Piece, str]:
    """The text of each piece of these memories that has no vector, or no `staged` one. Whole memories come first."""
    wholes, parts = (StagedVector, StagedPassage) if staged else (Embedding, Passage)
    made = set(wholes.objects.filter(pk__in=list(texts)).values_list("pk", flat=True))
    missing = {Piece(id): text for id, text in texts.items() if id not in made}
    long = [id for id, text in texts.items() if passages.is_long(text)]
    starts = set(parts.objects.filter(memory_id__in=long).values_list("memory_id", "start"))
    for id in long:
        for span, passage in passages.distinct_passages(texts[id]).items():
            if (id, span.start) not in starts:
                missing[Piece(id, span)] = passage
    return missing


def embed_pieces(embedder: EmbedderSettings, prefix: str, texts: Mapping[Piece, str]) -> Iterator[dict[Piece, Vector]]:
    """Yields the vectors in batches. A piece that the embedder refuses at any length is left out."""
    left = iter(texts.items())
    while batch := {piece: prefix + text for piece, text in islice(left, BATCH)}:
        yield from embedders.embed_each(embedder, batch)


def of_whole_memories(vectors: Mapping[Piece, Vector]) -> dict[UUID, Vector]:
    return {id: vector for (id, span), vector in vectors.items() if span is None}


def await_passages(space: Space, ids: Collection[UUID]) -> None:
    """Ask a worker to make whatever passages the long ones among these memories lack."""
    sized = Memory.objects.alias(size=Func("text", function="octet_length", output_field=IntegerField()))
    index.await_vectors(
        space, list(sized.filter(pk__in=ids, size__gt=passages.LONG_ABOVE).values_list("pk", flat=True))
    )
