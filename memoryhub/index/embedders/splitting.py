"""Getting a vector for every text from a service whose limits the hub does not know.

When a request fails, either it was too large or the service is down. A one-word probe tells which. If the probe works,
the request is split in two, and a single text that still fails is cut to half its length, until it is accepted.

A service that names a time to wait is not probed. The failure is remembered instead, and the next run starts with a
smaller request. A text is never cut unless it has failed while the probe worked.
"""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from memoryhub.core.vectors import Vector
from memoryhub.index.passages import Piece
from memoryhub.llm.embeddings import MAX_BYTES, first_bytes
from memoryhub.llm.errors import MaybeTooLarge, RequestRefused

MIN_BYTES = 128
"""Every model takes a text of this length, so a shorter one has been refused for some other reason."""
TRIES_BEFORE_CUTTING = 3
"""Splitting a request loses nothing, but cutting a text does, so a passing fault must not cause it."""

Send = Callable[[Sequence[str]], list[Vector]]

logger = logging.getLogger(__name__)
_failures: dict[str, Counter[bytes]] = defaultdict(Counter)
"""For each embedder, how often each request has failed, by its digest."""


def shorter(text: str) -> str | None:
    """The first half of the text as it was sent, or None if it is too short for its length to be the problem."""
    size = min(len(text.encode()), MAX_BYTES)
    return first_bytes(text, max(size // 2, MIN_BYTES)) if size > MIN_BYTES else None


def embed_in_parts(name: str, send: Send, texts: Mapping[Piece, str]) -> Iterator[dict[Piece, Vector]]:
    """The vectors, a request at a time. A text that is refused at any length gets none. An outage is raised."""
    failures = _failures[name]
    parts = [dict(sorted(texts.items(), key=lambda item: len(item[1])))] if texts else []
    while parts:
        part = parts.pop()
        digest = hashlib.sha256(repr(part).encode()).digest()
        if failures[digest] >= (1 if len(part) > 1 else TRIES_BEFORE_CUTTING) and (smaller := _smaller(part)):
            parts += smaller
            continue
        if failures[digest] == TRIES_BEFORE_CUTTING - 1:
            send(["Hello"])  # Probe first, so that an outage cannot use up the last try.
        try:
            vectors = send(list(part.values()))
        except MaybeTooLarge as error:
            if error.retry_at:
                failures[digest] += 1
                raise
            send(["Hello"])
            failures[digest] += TRIES_BEFORE_CUTTING if isinstance(error, RequestRefused) else 1
            if failures[digest] < TRIES_BEFORE_CUTTING or _smaller(part):
                parts.append(part)
            else:
                logger.warning("No vector for memory %s: %s", next(iter(part)).memory_id, error)
        else:
            yield dict(zip(part, vectors, strict=True))
    failures.clear()


def _smaller(part: dict[Piece, str]) -> list[dict[Piece, str]]:
    """Smaller requests to replace a failed one. The last has the shorter texts, and is sent first."""
    items = list(part.items())
    if len(items) > 1:
        return [dict(items[len(items) // 2 :]), dict(items[: len(items) // 2])]
    return [{piece: cut} for piece, text in items if (cut := shorter(text))]
