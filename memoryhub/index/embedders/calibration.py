"""Putting any embedder's cosines on the default model's scale, so that one threshold serves them all.

Unrelated texts have a cosine near 0.05 with the default model, but near 0.7 with e5. So the hub embeds a few questions
and their answers, once in each process, and takes two means: of each question with its own answer, and with the others.
A straight line then maps those two onto the default model's.

The hub cannot run the model of a space whose callers send their own vectors. There it takes the least alike of some
stored vectors for unrelated.
"""

import hashlib
from typing import NamedTuple

import numpy as np
from django.core.cache.backends.locmem import LocMemCache

from memoryhub.index.embedders import embed, prefixes
from memoryhub.index.models import Embedding
from memoryhub.llm.errors import ModelUnavailable
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import ClientEmbedder, LocalEmbedder

MIN_SAMPLE, MAX_SAMPLE = 10, 64
KEPT_SECONDS = 300
"""For a scale that may still improve."""

# Each answer has few of its question's words, so a match at this level is one by meaning alone.
_ANSWERS = {
    "Where do I park?": "Staff leave their cars behind the warehouse.",
    "What can't she eat?": "Nora is allergic to peanuts.",
    "How are releases published?": "A tag on the main branch uploads the package to the registry.",
    "Who looks after the garden?": "Our neighbour waters the plants and mows the lawn.",
    "When is the rent due?": "The landlord must be paid by the fifth of each month.",
    "Which sport does he play?": "Tom has tennis practice on Tuesdays.",
    "Why did the server crash?": "The database ran out of memory during the backup.",
    "What is our refund policy?": "Customers get their money back if they return an item within 30 days.",
    "Where are they going on holiday?": "The family has booked two weeks in Portugal.",
    "What does the doctor advise?": "He should take the tablets twice a day and rest.",
    "What is she reading?": "Priya has started a novel about a lighthouse keeper.",
    "How should replies be written?": "The user prefers short answers in plain language.",
    "What does he do for a living?": "Luis works as an electrician.",
    "Will it be cold tomorrow?": "Snow and frost are forecast for the rest of the week.",
    "Which school do the children attend?": "Both girls are pupils at the primary on Mill Lane.",
    "How do I log in?": "Enter your email address and the code from the authenticator app.",
}

_cache = LocMemCache(__name__, {"OPTIONS": {"MAX_ENTRIES": 5000}})


class Scale(NamedTuple):
    """An embedder's usual cosines."""

    unrelated: float
    related: float

    def to_default(self, cosine: float) -> float:
        share = (cosine - self.unrelated) / (self.related - self.unrelated)
        return DEFAULT.unrelated + share * (DEFAULT.related - DEFAULT.unrelated)


DEFAULT = Scale(0.045, 0.4)


def scale_of(space: Space) -> Scale:
    if space.embedder == LocalEmbedder():
        return DEFAULT
    name = f"{space.pk} {space.generation} {hashlib.sha256(space.embedder.model_dump_json().encode()).hexdigest()}"
    if (scale := _cache.get(key := name.replace(" ", ":"))) is None:
        is_callers = isinstance(space.embedder, ClientEmbedder)
        scale = _from_stored_vectors(space) if is_callers else _from_questions(space)
        if scale or not is_callers:
            _cache.set(key, scale or DEFAULT, None if scale and not is_callers else KEPT_SECONDS)
    return scale or DEFAULT


def _from_questions(space: Space) -> Scale | None:
    """A failure here says nothing of the embedder's health, since it has just answered the query."""
    prefix = prefixes.of_space(space)
    texts = [prefix.query + question for question in _ANSWERS] + [prefix.memory + text for text in _ANSWERS.values()]
    try:
        questions, answers = np.split(np.stack(embed(space.embedder, texts, patient=False)), 2)
    except ModelUnavailable:
        return None
    cosines, is_own = questions @ answers.T, np.eye(len(_ANSWERS), dtype=bool)
    scale = Scale(float(cosines[~is_own].mean()), float(cosines[is_own].mean()))
    # A model that cannot tell the answers apart, such as one for another language, gives no scale.
    return scale if scale.related - scale.unrelated > max(float(cosines[~is_own].std()), 0.001) else None


def _from_stored_vectors(space: Space) -> Scale | None:
    stored = Embedding.objects.filter(scope__space=space, active=True, generation=space.generation)
    if len(sample := list(stored.values_list("vector", flat=True)[:MAX_SAMPLE])) < MIN_SAMPLE:
        return None
    vectors = np.stack(sample)
    lowest = float(np.quantile(vectors @ vectors.T, 0.05))
    # The memories of one space have something in common, which an unrelated query lacks.
    unrelated = max(lowest - 0.06 * (1 - lowest), DEFAULT.unrelated)
    return Scale(unrelated, unrelated + (1 - unrelated) * 0.37) if unrelated < 0.99 else DEFAULT
