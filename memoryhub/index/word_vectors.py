"""Vectors for single words. None is stored: a process keeps those it has lately used, by embedder and by digest."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Iterable

from memoryhub.index import embedders
from memoryhub.index.vectors import Vector
from memoryhub.index.words import Word
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import LocalEmbedder

KEPT = 5000

_kept: OrderedDict[bytes, Vector] = OrderedDict()
_lock = threading.Lock()


def word_vectors(space: Space, texts: Iterable[str]) -> dict[str, Vector]:
    """Without the texts that cannot be embedded now."""
    # To the default model, any two words of another script look alike.
    latin_only = space.embedder == LocalEmbedder()
    name = f"{space.embedder.model_dump_json()} {space.generation}"
    digests = {
        text: hashlib.sha256(f"{name}\n{text}".encode()).digest()
        for text in texts
        if not latin_only or Word(text).is_latin
    }
    with _lock:
        found = {text: _kept[digest] for text, digest in digests.items() if digest in _kept}
    if missing := [text for text in digests if text not in found]:
        found.update(zip(missing, embedders.embed_queries(space, missing) or [], strict=False))
    with _lock:
        for text, vector in found.items():
            _kept[digests[text]] = vector
            _kept.move_to_end(digests[text])
        while len(_kept) > KEPT:
            _kept.popitem(last=False)
    return found
