"""Turning text into vectors, in whichever way a space is set to."""

import logging
import time
from collections.abc import Mapping, Sequence
from uuid import UUID

from memoryhub.errors import Invalid
from memoryhub.index.embedders import local, openai
from memoryhub.index.embedders.errors import EmbedderDown, TextRefused
from memoryhub.index.vectors import Vector, unit
from memoryhub.spaces.policy import ClientEmbedder, EmbedderSettings, LocalEmbedder, OpenAIEmbedder

REST_AFTER_FAILURE = 10

logger = logging.getLogger(__name__)
_down_until: dict[str, float] = {}


def embed(embedder: EmbedderSettings, texts: Sequence[str], *, patient: bool) -> list[Vector]:
    """A patient caller, such as a job, waits for a slow service or a model's download."""
    match embedder:
        case LocalEmbedder():
            if patient:
                local.download(embedder.model)
            return local.embed(embedder.model, texts)
        case OpenAIEmbedder():
            return openai.embed(embedder, texts, timeout=60 if patient else 5)
        case ClientEmbedder():
            raise EmbedderDown("This space's callers send their own vectors.")


def embed_each(embedder: EmbedderSettings, texts: Mapping[UUID, str]) -> tuple[dict[UUID, Vector], set[UUID]]:
    """For a job: the memories' vectors, and the ids of those that were refused, which must not hold up the rest."""
    if not texts:
        return {}, set()
    try:
        return dict(zip(texts, embed(embedder, list(texts.values()), patient=True), strict=True)), set()
    except TextRefused as error:
        if len(texts) == 1:
            logger.warning("No vector for memory %s: %s", *texts, error)
            return {}, set(texts)
    items = list(texts.items())
    (first, first_refused), (second, second_refused) = (embed_each(embedder, dict(items[half::2])) for half in (0, 1))
    return first | second, first_refused | second_refused


def embed_for_request(embedder: EmbedderSettings, text: str) -> Vector | None:
    vectors = embed_all_for_request(embedder, [text])
    return vectors[0] if vectors else None


def embed_all_for_request(embedder: EmbedderSettings, texts: Sequence[str]) -> list[Vector] | None:
    """None if they cannot be had now. After a failure, requests stop waiting for that embedder for a while."""
    name = embedder.model_dump_json()
    if isinstance(embedder, ClientEmbedder) or time.monotonic() < _down_until.get(name, 0):
        return None
    try:
        return embed(embedder, texts, patient=False)
    except EmbedderDown as error:
        logger.warning("Going by keywords alone: %s", error)
        if not isinstance(error, TextRefused):
            _down_until[name] = time.monotonic() + REST_AFTER_FAILURE
        return None


def accept(embedder: EmbedderSettings, embedding: Sequence[float], *, field: str) -> Vector:
    """Check a vector that a caller sent."""
    if not isinstance(embedder, ClientEmbedder):
        raise Invalid("is taken only by a space whose embedder is of the kind `client`", field=field)
    if len(embedding) != embedder.dimensions:
        raise Invalid(f"has {len(embedding)} dimensions, and this space has {embedder.dimensions}", field=field)
    return unit(embedding)
