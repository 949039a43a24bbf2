"""Any service that speaks OpenAI's embeddings API."""

import json
import re
import time
from collections.abc import Sequence
from datetime import timedelta

import httpx

from memoryhub.core import outbound
from memoryhub.core.inputs import MAX_DIMENSIONS
from memoryhub.index.embedders.errors import EmbedderDown, MaybeTooLarge, TextRefused
from memoryhub.index.vectors import Vector, unit
from memoryhub.spaces.policy import OpenAIEmbedder

MAX_BYTES = 8000  # A token is at least a byte, so this stays under the usual limit of 8,192 tokens.
WAIT_AFTER_RATE_LIMIT = timedelta(seconds=5)

_MEANINGS = {
    401: "It does not accept the API key.",
    402: "The account has no credit.",
    403: "The API key may not use this model.",
    404: "It does not know this model or this URL.",
    429: "The account is over its rate limit or its quota.",
}


def embed(embedder: OpenAIEmbedder, texts: Sequence[str], *, timeout: float) -> list[Vector]:
    url = outbound.route_url(embedder.url, "embeddings")
    content = _post(url, embedder, [first_bytes(text, MAX_BYTES) for text in texts], timeout)
    try:
        by_index = {item.get("index", n): item["embedding"] for n, item in enumerate(json.loads(content)["data"])}
        vectors = [unit(by_index[position]) for position in range(len(texts))]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise MaybeTooLarge(f"{url} did not answer with a vector for each text.") from error
    if any(len(vector) > MAX_DIMENSIONS for vector in vectors):
        raise EmbedderDown(f"{url} answered with more than {MAX_DIMENSIONS} dimensions.")
    if len({len(vector) for vector in vectors}) > 1:
        raise EmbedderDown(f"{url} answered with vectors of different widths.")
    return vectors


def first_bytes(text: str, count: int) -> str:
    return text.encode()[:count].decode(errors="ignore")


def _post(url: str, embedder: OpenAIEmbedder, texts: list[str], timeout: float) -> bytes:
    body, headers = {"model": embedder.model, "input": texts}, outbound.key_headers(embedder.url, embedder.api_key)
    deadline, content = time.monotonic() + timeout, bytearray()
    try:
        with outbound.client().stream("POST", url, json=body, headers=headers, timeout=timeout) as response:
            for part in response.iter_bytes():
                content += part
                if time.monotonic() > deadline:  # httpx times each read, so a trickle would never end.
                    raise httpx.ReadTimeout("")
    except httpx.ReadTimeout as error:
        raise MaybeTooLarge(f"{url} did not answer within {timeout:g} seconds.") from error
    except (httpx.RemoteProtocolError, httpx.ReadError) as error:
        raise MaybeTooLarge(f"{url} closed the connection without answering.") from error
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise EmbedderDown(f"{url} cannot be reached ({type(error).__name__}).") from error
    if not response.is_success:
        raise _failure(url, response, bytes(content))
    return bytes(content)


def _failure(url: str, response: httpx.Response, content: bytes) -> EmbedderDown:
    """Services disagree on how to say "too long": llama.cpp answers 500, and OpenAI 400 or 429."""
    status, wait = response.status_code, outbound.retry_after(response)
    message = f"{url} answered {status}. {_MEANINGS.get(status, '')}".strip()
    if status in {400, 413, 422}:
        return TextRefused(message)
    if status != 429 and not response.is_server_error:
        return EmbedderDown(message, retry_after=wait)
    if re.search(rb"(?i)\b(input|request|text|prompt)\b.{0,40}too (large|long)", content):
        return TextRefused(message)
    if status == 429 and re.search(rb"(?i)rate.limit", content):
        wait = wait or WAIT_AFTER_RATE_LIMIT
    return MaybeTooLarge(message, retry_after=wait)
