"""Asking for vectors through OpenAI's embeddings API."""

import re
from collections.abc import Sequence
from datetime import timedelta

from memoryhub.core import clock
from memoryhub.core.inputs import MAX_DIMENSIONS
from memoryhub.core.vectors import Vector, unit
from memoryhub.llm.endpoint import BLAMES_THE_REQUEST, Endpoint, Reply
from memoryhub.llm.errors import MaybeTooLarge, ModelUnavailable, RequestRefused

MAX_BYTES = 8000  # A token is at least a byte, so this stays under the usual limit of 8,192 tokens.
WAIT_AFTER_RATE_LIMIT = timedelta(seconds=5)

_MEANINGS = {
    401: "It does not accept the API key.",
    402: "The account has no credit.",
    403: "The API key may not use this model.",
    404: "It does not know this model or this URL.",
    429: "The account is over its rate limit or its quota.",
}


def embed(endpoint: Endpoint, texts: Sequence[str]) -> list[Vector]:
    """Returns a vector of length 1 for each text. An error never quotes what the service said."""
    url = endpoint.url("embeddings")
    reply = endpoint.post("embeddings", {"input": [first_bytes(text, MAX_BYTES) for text in texts]}, called=url)
    if not reply.is_success:
        raise _failure(url, reply)
    try:
        by_index = {item.get("index", n): item["embedding"] for n, item in enumerate(reply.json()["data"])}
        vectors = [unit(by_index[position]) for position in range(len(texts))]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise MaybeTooLarge(f"{url} did not answer with a vector for each text.") from error
    if any(len(vector) > MAX_DIMENSIONS for vector in vectors):
        raise ModelUnavailable(f"{url} answered with more than {MAX_DIMENSIONS} dimensions.")
    if len({len(vector) for vector in vectors}) > 1:
        raise ModelUnavailable(f"{url} answered with vectors of different widths.")
    return vectors


def first_bytes(text: str, count: int) -> str:
    return text.encode()[:count].decode(errors="ignore")


def _failure(url: str, reply: Reply) -> ModelUnavailable:
    """Services disagree on how to say "too long": llama.cpp answers 500, and OpenAI 400 or 429."""
    status, retry_at = reply.status, reply.retry_at
    message = f"{url} answered {status}. {_MEANINGS.get(status, '')}".strip()
    if status in BLAMES_THE_REQUEST:
        return RequestRefused(message)
    if status != 429 and status < 500:
        return ModelUnavailable(message, retry_at=retry_at)
    if re.search(r"(?i)\b(input|request|text|prompt)\b.{0,40}too (large|long)", reply.text):
        return RequestRefused(message)
    if status == 429 and re.search(r"(?i)rate.limit", reply.text):
        retry_at = retry_at or clock.now() + WAIT_AFTER_RATE_LIMIT
    return MaybeTooLarge(message, retry_at=retry_at)
