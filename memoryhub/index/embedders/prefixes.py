"""The words that some models were trained to see before a query, and before what it should find.

Neither the hub's own runner nor any common service adds them. They are chosen by the model's name, which services
spell in many ways: `intfloat/e5-small-v2`, `multilingual-e5-large:f16`, `text-embedding-nomic-embed-text-v1.5`.
Giving a model another prefix for memories changes its vectors, so it needs a migration that has them made again.
"""

import re
from typing import NamedTuple

from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import ClientEmbedder, EmbedderSettings


class Prefixes(NamedTuple):
    query: str = ""
    memory: str = ""


_BY_NAME = {
    r"(?<![a-z0-9])e5[-_].*instruct": Prefixes(
        "Instruct: Given a query, retrieve the memories that answer it\nQuery: "
    ),
    r"(?<![a-z0-9])e5[-_](small|base|large)": Prefixes("query: ", "passage: "),
    r"nomic[-_]embed[-_]text": Prefixes("search_query: ", "search_document: "),
}


def of_model(embedder: EmbedderSettings) -> Prefixes:
    name = "" if isinstance(embedder, ClientEmbedder) else embedder.model.lower()
    return next((prefixes for pattern, prefixes in _BY_NAME.items() if re.search(pattern, name)), Prefixes())


def of_space(space: Space) -> Prefixes:
    """The prefixes that match the vectors which the space has now."""
    return Prefixes() if space.vectors_lack_prefixes else of_model(space.embedder)
