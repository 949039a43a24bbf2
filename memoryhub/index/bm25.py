"""The SQL of an entry's keyword score, which is BM25 over the words of a query.

A word may have several terms: itself, and its stems in other languages. It scores by the best of them, so a memory
gains nothing from matching one word in two ways. Its best term among the memory's names is added to that, and scores
the same however long the text is.

The SQL is a sum with a part for each word, which is several times as fast as a subquery over the terms. It reads terms
and weights from arrays, in which every word has the same number of places. An empty place adds nothing, so queries of
about the same length share one prepared statement.
"""

import math
from collections.abc import Sequence
from typing import Any

from memoryhub.index.query_words import QueryWord
from memoryhub.index.statistics import Statistics

K1, B = 1.2, 0.75
OTHER_FORM = 0.9
"""What another form of a word scores, beside the word itself."""
AS_NAME = 0.7
"""What a word scores in a tag, a key or a description. In a title, where it counts twice, that comes to nearly 1."""
MAX_PLACES = 1024
"""PostgreSQL would take longer to plan a larger sum than to run it. The commonest words are left out."""

_Places = list[tuple[str | None, float]]
_COUNT = "(entry.terms -> (%(places)s::text[])[{0}])::int"
_PART = f"(%(weights)s::float[])[{{0}}] / (1 + {{1}} / {_COUNT})"
_DAMPING = f"({K1 * (1 - B):f}::float + %(per_length)s::float * entry.length)"


class KeywordScore:
    """Its SQL reads a row of `index_entry` called `entry`, and needs `parameters`."""

    def __init__(self, statistics: Statistics, *, counted_only: bool) -> None:
        """With `counted_only`, the terms that no active entry has are left out."""
        self._statistics, self._counted_only = statistics, counted_only
        rarest_first = sorted(statistics.words, key=lambda word: statistics.frequency(word) or math.inf)
        words = [(text, names) for text, names in map(self._places, rarest_first) if text or names]
        self._text_width = max((len(text) for text, _ in words), default=0)
        self._width = self._text_width + max((len(names) for _, names in words), default=0)
        words = words[: MAX_PLACES // max(self._width, 1)]
        self._words = len(words)
        places: _Places = []
        for text, names in words:
            places += _padded(_padded(text, self._text_width) + names, self._width)
        self.terms = [term for term, _ in places if term]
        self.parameters: dict[str, Any] = {
            "terms": self.terms,
            "places": [term for term, _ in places],
            "weights": [weight * (K1 + 1) for _, weight in places],
            "per_length": K1 * B / statistics.mean_length,
            "query_weight": statistics.query_weight,
        }

    @property
    def has_names(self) -> bool:
        return self._width > self._text_width

    def total(self, *, of_rarest: int | None = None) -> str:
        words = min(self._words, of_rarest or self._words)
        in_text = self._sum(words, range(self._text_width), _DAMPING)
        return f"({in_text} + {self._in_names(words)})" if self.has_names else in_text

    def named_share(self) -> str:
        """The share of the query, from 0 to 1, that the entry's names match."""
        return f"least({self._in_names(self._words)} / %(query_weight)s::float, 1)"

    def _in_names(self, words: int) -> str:
        return self._sum(words, range(self._text_width, self._width), f"{K1}::float")

    def _sum(self, words: int, places: range, damping: str) -> str:
        sums = []
        for word in range(4 * math.ceil(words / 4) if places else 0):
            parts = [_PART.format(word * self._width + place + 1, damping) for place in places]
            sums.append(f"greatest({', '.join(parts)}, 0)")
        return f"({' + '.join(sums) or '0::float'})"

    def _places(self, word: QueryWord) -> tuple[_Places, _Places]:
        """The word's terms in a text and in names, with their weights."""
        weight = self._statistics.word_weight
        text, names = self._counted((word.term, *word.stems)), self._counted(word.names)
        return (
            [(term, weight(word) * (1 if term == word.term else OTHER_FORM)) for term in text],
            [(term, weight(word, as_name=True) * AS_NAME) for term in names],
        )

    def _counted(self, terms: Sequence[str]) -> Sequence[str]:
        return [term for term in terms if self._statistics.frequencies[term]] if self._counted_only else terms


def _padded(places: _Places, width: int) -> _Places:
    return places + [(None, 0.0)] * (width - len(places))
