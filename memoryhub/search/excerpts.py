"""Choosing the part of a long result that matched the query.

Each passage scores its cosine, if it has one, plus `KEYWORD_WEIGHT` times the share of the query's words that it has.
The best is widened by its neighbours, since one sentence alone often does not say what it is about.

Making terms of a whole long text would take longer than the search. So a passage is first given the words whose roots
occur in it anywhere, which can only be too many, and is read properly only while it may still be the best.
"""

import math
from collections.abc import Mapping, Sequence
from os.path import commonprefix

from memoryhub.index import passages
from memoryhub.index.passages import Span
from memoryhub.index.query_words import QueryWord
from memoryhub.index.search import passage_cosines
from memoryhub.index.search_sql import KEYWORD_WEIGHT, Query
from memoryhub.index.statistics import Statistics
from memoryhub.index.terms import STEM_MARK, without_accents
from memoryhub.ledger.models import Memory

LENGTH = 600
"""In characters. A text that is no longer is its own excerpt."""
MATCH_ENDS_BY = 300
"""What is put before the match must not push it further than this, since a caller may show only the beginning."""
MAX_LENGTH = 1000
MAX_WORDS = 32
MAX_READ = 50


def excerpts_of(memories: Sequence[Memory], query: Query, statistics: Statistics) -> list[str]:
    """A literal piece of each memory's text. If no part of the text matched, it is the opening."""
    long = [memory.id for memory in memories if len(memory.text) > LENGTH]
    cosines = passage_cosines(query, long) if long else {}
    return [_excerpt(memory.text, cosines.get(memory.id, {}), statistics) for memory in memories]


def _excerpt(text: str, cosines: Mapping[Span, float], statistics: Statistics) -> str:
    if len(text) <= LENGTH or not (spans := passages.split(text)):
        return text[:LENGTH]
    # A passage that a worker has not reached, or that repeats an earlier one, has no cosine.
    scores = dict.fromkeys(spans, min(cosines.values(), default=0)) | dict(cosines)
    return _widened(_best(text, scores, statistics), spans).of(text)[:MAX_LENGTH]


def _best(text: str, cosines: Mapping[Span, float], statistics: Statistics) -> Span:
    """Of passages that are equally good, the first."""
    plain = {span: _plain(span.of(text)) for span in cosines} if statistics.words else {}
    weights, at_most = {}, dict(cosines)
    for word in _telling_words(statistics):
        root = _root(word)
        if having := [span for span, passage in plain.items() if root in passage]:
            # A word that is all over this text says little about which part is meant.
            rarity = math.log(1 + len(plain) / len(having)) / math.log(1 + len(plain))
            weights[word] = KEYWORD_WEIGHT * rarity * statistics.word_weight(word) / statistics.query_weight
            for span in having:
                at_most[span] += weights[word]
    best = max(cosines, key=cosines.__getitem__)
    best_score = cosines[best]
    for span in sorted(at_most, key=at_most.__getitem__, reverse=True)[:MAX_READ]:
        if at_most[span] <= best_score + 1e-9:
            break
        score = cosines[span] + sum(weights.get(word, 0) for word in statistics.words_in(span.of(text)))
        if score > best_score:
            best, best_score = span, score
    return best


def _telling_words(statistics: Statistics) -> list[QueryWord]:
    def importance(word: QueryWord) -> tuple[bool, float]:
        return statistics.frequency(word) > 0, statistics.word_weight(word)

    return sorted(statistics.words, key=importance, reverse=True)[:MAX_WORDS]


def _plain(text: str) -> str:
    """Without case, accents, or the separators that an identifier's term leaves out."""
    return without_accents(text).replace("_", "").replace("-", "").replace(".", "")


def _root(word: QueryWord) -> str:
    """What the word's forms start with. A stem's last letter may not be theirs, as with "happi" and "happy"."""
    forms = [word.term, *(stem.removeprefix(STEM_MARK) for stem in word.stems), word.spelling or word.term]
    root = commonprefix([_plain(form) for form in forms])  # noqa: RUF071  These are words, not paths.
    return root[:-1] if len(root) > 2 and root.isascii() and root[-1] in "ie" else root


def _widened(match: Span, spans: Sequence[Span]) -> Span:
    start = min([match.start, *(span.start for span in spans if 0 < match.end - span.start <= MATCH_ENDS_BY)])
    end = max([match.end, *(span.end for span in spans if span.end - start <= LENGTH)])
    return Span(start, end)
