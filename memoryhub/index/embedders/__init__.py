"""Turning text into vectors with a space's embedder.

A request never fails or waits long for an embedder. If it cannot have a vector at once, a search goes by keywords
alone, and a write leaves the vector to a worker. A job waits, and splits what the service refuses (see `splitting.py`).
"""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext

from memoryhub.core.errors import Invalid
from memoryhub.core.vectors import Vector, unit
from memoryhub.index.embedders import health, local, prefixes
from memoryhub.index.embedders.splitting import embed_in_parts, shorter
from memoryhub.index.embedders.thread_limits import SLOW_AFTER_SECONDS, embedder_slot
from memoryhub.index.passages import Piece, Span, distinct_passages, ends_of
from memoryhub.llm import embeddings
from memoryhub.llm.endpoint import Endpoint
from memoryhub.llm.errors import MaybeTooLarge, ModelUnavailable, RequestRefused
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import ClientEmbedder, EmbedderSettings, LocalEmbedder, OpenAIEmbedder

REST_AFTER_FAILURE = 10
LOCAL_BYTES_AT_ONCE = 16_000
"""The longest text whose passages a write waits for, a second or two. A service gets what one text may have."""

logger = logging.getLogger(__name__)
_down_until: dict[tuple[int, str], float] = {}
"""For each space and embedder that has failed, when requests may try it again."""


def embed(embedder: EmbedderSettings, texts: Sequence[str], *, patient: bool) -> list[Vector]:
    """A patient caller, such as a job, waits for a slow service or a model's download."""
    match embedder:
        case LocalEmbedder():
            if patient:
                local.download(embedder.model)
            return local.embed(embedder.model, texts)
        case OpenAIEmbedder():
            return embeddings.embed(
                Endpoint(embedder.url, embedder.model, embedder.api_key, 60 if patient else 5), texts
            )
        case ClientEmbedder():
            raise ModelUnavailable("This space's callers send their own vectors.")


def embed_each(embedder: EmbedderSettings, texts: Mapping[Piece, str]) -> Iterator[dict[Piece, Vector]]:
    """Embed memories for a job, and yield the vectors in batches. A text that is refused at any length is left out."""
    return embed_in_parts(embedder.model_dump_json(), lambda part: embed(embedder, part, patient=True), texts)


def embed_queries(space: Space, queries: Sequence[str]) -> list[Vector] | None:
    """Embed queries during a request, or return None. A query that is too long is cut."""
    prefix = prefixes.of_space(space).query
    texts = [prefix + query for query in queries]
    while True:
        try:
            return _embed_now(space, texts)
        except MaybeTooLarge:
            texts = [shorter(text) or text for text in texts]


def embed_memories(space: Space, texts: Sequence[str]) -> list[Vector] | None:
    """Embed memories during a request, or return None to leave them to a worker. No text is cut."""
    prefix = prefixes.of_space(space).memory
    try:
        return _embed_now(space, [prefix + text for text in texts])
    except MaybeTooLarge:
        return None


def embed_query(space: Space, query: str) -> Vector | None:
    vectors = embed_queries(space, [query])
    return vectors[0] if vectors else None


def embed_query_and_ends(space: Space, query: str) -> tuple[Vector | None, list[Vector]]:
    """The query's vector and, if it is long, the vectors of the sentences at its ends."""
    vectors = embed_queries(space, [query, *ends_of(query)])
    return (vectors[0], vectors[1:]) if vectors else (None, [])


def embed_passages(space: Space, text: str) -> dict[Span, Vector]:
    """Embed all of a memory's passages during a request, or none to leave them to a worker."""
    at_once = LOCAL_BYTES_AT_ONCE if isinstance(space.embedder, LocalEmbedder) else embeddings.MAX_BYTES
    passages = distinct_passages(text) if len(text.encode()) <= at_once else {}
    vectors = embed_memories(space, list(passages.values())) if passages else None
    return dict(zip(passages, vectors, strict=True)) if vectors else {}


def embed_memory(space: Space, text: str) -> Vector | None:
    vectors = embed_memories(space, [text])
    return vectors[0] if vectors else None


def _embed_now(space: Space, texts: Sequence[str]) -> list[Vector] | None:
    """Raises `MaybeTooLarge` if shorter texts might work. After a failure, requests skip the embedder for a while."""
    embedder = space.embedder
    name, started = (space.pk, embedder.model_dump_json()), time.monotonic()
    is_resting = started < _down_until.get(name, 0) or health.remaining_wait(space)
    if not texts or isinstance(embedder, ClientEmbedder) or is_resting:
        return None
    try:
        with embedder_slot(space.pk) if isinstance(embedder, OpenAIEmbedder) else nullcontext(True) as has_slot:
            if not has_slot:
                return None
            vectors = embed(embedder, texts, patient=False)
        health.record_answer(space, vectors[0])
    except ModelUnavailable as error:
        can_ask_again = not error.retry_at and time.monotonic() - started < SLOW_AFTER_SECONDS
        if isinstance(error, MaybeTooLarge) and can_ask_again and any(map(shorter, texts)):
            raise
        logger.warning("Going by keywords alone: %s", error)
        if len(texts) == 1 or not isinstance(
            error, RequestRefused
        ):  # A service that only refuses a batch as too large is not failing.
            health.record_failure(space, error)
        if not isinstance(error, RequestRefused) and not error.retry_at:
            _down_until[name] = time.monotonic() + REST_AFTER_FAILURE
        return None
    return vectors


def accept(embedder: EmbedderSettings, embedding: Sequence[float], *, field: str) -> Vector:
    """Check a vector that a caller sent."""
    if not isinstance(embedder, ClientEmbedder):
        raise Invalid("is taken only by a space whose embedder is of the kind `client`", field=field)
    if len(embedding) != embedder.dimensions:
        raise Invalid(f"has {len(embedding)} dimensions, and this space has {embedder.dimensions}", field=field)
    return unit(embedding)
