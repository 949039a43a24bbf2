"""Vectors for single words. They are not stored, but each process caches those that it has used lately."""

import hashlib
from collections.abc import Iterable

from django.core.cache.backends.locmem import LocMemCache

from memoryhub.core.vectors import Vector
from memoryhub.index import embedders
from memoryhub.index.words import Word
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import LocalEmbedder

_cache = LocMemCache(__name__, {"TIMEOUT": None, "OPTIONS": {"MAX_ENTRIES": 5000}})


def word_vectors(space: Space, texts: Iterable[str]) -> dict[str, Vector]:
    """A text that cannot be embedded now is left out."""
    # To the default model, any two words of another script look alike.
    latin_only = space.embedder == LocalEmbedder()
    name = f"{space.embedder.model_dump_json()} {space.generation}"
    digests = {
        text: hashlib.sha256(f"{name}\n{text}".encode()).hexdigest()
        for text in texts
        if not latin_only or Word(text).is_latin
    }
    found = {text: vector for text, digest in digests.items() if (vector := _cache.get(digest)) is not None}
    if missing := [text for text in digests if text not in found]:
        for text, vector in zip(missing, embedders.embed_queries(space, missing) or [], strict=False):
            found[text] = vector
            _cache.set(digests[text], vector)
    return found
