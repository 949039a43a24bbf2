"""Suggesting stored keywords that are related to a text.

The text and its chunks are used to find a few active memories, by vector, by spelling and by tag. The tags, keys and
words of those memories are then scored against the text. So the work is bounded at any size of scope, no list of
keywords has to be maintained, and a keyword disappears with its last memory.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple
from uuid import UUID

from django.db.models.functions import Left
from pydantic import Field

from memoryhub.core import clock
from memoryhub.core.inputs import Input, Text
from memoryhub.index import search as index
from memoryhub.index import vocabulary
from memoryhub.index.models import Corpus
from memoryhub.index.queries import count_active
from memoryhub.index.search_sql import Query
from memoryhub.index.statistics import read_statistics
from memoryhub.index.terms import MAX_TERM, NAME_MARK, TAG_MARK
from memoryhub.index.word_vectors import word_vectors
from memoryhub.index.words import Word, words_of
from memoryhub.ledger.models import Memory
from memoryhub.ledger.queries import served_now
from memoryhub.search.actions import UNRELATED_BELOW
from memoryhub.search.inputs import Scopes
from memoryhub.spaces.models import Scope, Space

MAX_TEXT = 4000
MAX_MEMORY_TEXT = 600
CHUNKS = 5
SPELT_WORDS = 6
"""How many of the text's last words are also looked up as prefixes and as misspellings."""
EXACT_TERMS = 24
TAGS = 64
EMBEDDED = 64
CLOSE_FROM = 0.35  # A cosine. Unrelated single words reach about 0.3.
CONTEXT_WEIGHT = 0.5
"""The most that a keyword can score merely by occurring in a memory that fits the text."""
MIN_SCORE = 0.1
LARGE_SPACE = 10_000
"""With more active memories than this, keywords for a whole space come from its largest scopes."""
LARGEST_SCOPES = 20

KeywordKind = Literal["tag", "key", "term"]


class KeywordRequest(Input):
    text: Text
    scope: Scopes = [""]
    limit: Annotated[int, Field(strict=True, ge=1, le=100)] = 20


class Keyword(NamedTuple):
    keyword: str
    kind: KeywordKind
    score: float


@dataclass
class _Candidate:
    word: Word
    kind: KeywordKind
    spelling: float
    context: float = 0
    """How well the best of its memories fits the text."""
    rarity: float = 1

    def score(self, closeness: float = 0) -> float:
        """Either kind of evidence is enough, and both are better."""
        direct = max(self.spelling, closeness)
        return (1 - (1 - direct) * (1 - CONTEXT_WEIGHT * self.context)) * (0.6 + 0.4 * self.rarity)


def suggest_keywords(space: Space, text: str, scopes: Sequence[str] | None, limit: int) -> list[Keyword]:
    """Returns the best first. If `scopes` is None, all scopes are used, or the largest ones of a large space."""
    found = Scope.objects.filter(space=space).values_list("pk", flat=True)
    if scopes is None and count_active(space) > LARGE_SPACE:
        scope_ids = _largest_scopes(space)
    else:
        scope_ids = list(found if scopes is None else found.filter(name__in=scopes))
    return _KeywordSearch(space, scope_ids, text[:MAX_TEXT].strip()).keywords()[:limit] if scope_ids else []


def _largest_scopes(space: Space) -> list[int]:
    """Each chunk scans the scopes that have no HNSW index, so the number of entries in those is limited."""
    corpora = Corpus.objects.filter(scope__space=space).order_by("-entries", "scope")[:LARGEST_SCOPES]
    chosen: list[int] = []
    scanned = 0
    for corpus in corpora:
        scanned += 0 if corpus.graph_dimensions else corpus.entries
        if scanned > LARGE_SPACE // CHUNKS and chosen and not corpus.graph_dimensions:
            break
        chosen.append(corpus.scope_id)
    return chosen


class _KeywordSearch:
    def __init__(self, space: Space, scope_ids: list[int], text: str) -> None:
        self.space, self.scope_ids, self.text, self.now = space, scope_ids, text, clock.now()
        # The text so far may be only a stop word, as "the" is on the way to "theatre".
        self.words = words_of(text) or [word for word in [Word(text.split()[-1])] if word.terms] if text else []
        size = max(math.ceil(len(self.words) / CHUNKS), 1)
        chunks = [" ".join(word.text for word in self.words[n : n + size]) for n in range(0, len(self.words), size)]
        self.probes = word_vectors(space, [text, *chunks]) if self.words else {}
        self._own_terms = {word.terms for word in self.words}
        self._typed = self.words[-EXACT_TERMS:]
        self._spellings: dict[str, float] = {}

    def keywords(self) -> list[Keyword]:
        if not self.words:
            return []
        candidates = self._distinctive(self._candidates())
        candidates.sort(key=lambda candidate: candidate.score(), reverse=True)
        closeness = self._closeness([candidate.word.text for candidate in candidates[:EMBEDDED]])
        scored = [Keyword(c.word.text, c.kind, round(c.score(closeness.get(c.word.text, 0)), 4)) for c in candidates]
        return sorted((k for k in scored if k.score >= MIN_SCORE), key=lambda k: (-k.score, k.keyword))

    def _closeness(self, texts: Sequence[str]) -> dict[str, float]:
        """Each word's cosine, mostly to the nearest chunk and partly to the whole text, which separates a word's
        senses.
        """
        merged = {}
        for text, vector in word_vectors(self.space, texts if self.probes else []).items():
            cosines = {probe: min(float(vector @ other), 1) for probe, other in self.probes.items()}
            if (best := max(cosines.values())) >= CLOSE_FROM:
                merged[text] = 0.7 * best + 0.3 * max(cosines.get(self.text, best), 0)
        return merged

    def _by_vector(self) -> dict[UUID, float]:
        fits: dict[UUID, float] = {}
        for probe, vector in self.probes.items():
            k = 10 if probe == self.text else 4
            query = Query(self.scope_ids, k, self.now, vector=vector, generation=self.space.generation)
            for hit in index.search(query):
                if hit.cosine is not None:
                    fit = hit.cosine if hit.cosine >= UNRELATED_BELOW else 0
                    fits[hit.memory_id] = min(max(fit, fits.get(hit.memory_id, 0)), 1)
        return fits

    def _terms_to_look_up(self) -> list[str]:
        """The terms and labels whose memories are worth reading."""
        own = [mark + term for word in self.words for term in word.terms for mark in ("", NAME_MARK)]
        counts = read_statistics(self.scope_ids, own).frequencies
        leads = sorted((term for term in counts if counts[term]), key=counts.__getitem__)[:EXACT_TERMS]
        for word in self.words[-SPELT_WORDS:]:
            leads += vocabulary.similar_spellings(self.scope_ids, word)
        # A tag may say what its memories' texts do not.
        tags = self._closeness(vocabulary.commonest_tags(self.scope_ids, TAGS)) if self.probes else {}
        leads += [TAG_MARK + tag for tag in sorted(tags, key=tags.__getitem__, reverse=True)[:10]]
        return list(dict.fromkeys(leads))

    def _candidates(self) -> list[_Candidate]:
        fits = self._by_vector()
        ids = [*fits, *vocabulary.entries_with_terms(self.scope_ids, self._terms_to_look_up(), each=3, now=self.now)]
        memories = served_now(Memory.objects.filter(pk__in=ids), self.now).order_by("id")
        rows = memories.values_list("id", "key", "tags", Left("text", MAX_MEMORY_TEXT + 1))
        candidates: dict[tuple[str, ...], _Candidate] = {}
        for id, key, tags, text in rows:
            own = [_Candidate(word, kind, self._spelling(word, kind)) for word, kind in _keywords(key, tags, text)]
            fit = max(fits.get(id, 0), self._share_spelt(own))
            for candidate in own:
                kept = candidates.setdefault(candidate.word.terms, candidate)
                if _preference(candidate) > _preference(kept):
                    kept.word, kept.kind = candidate.word, candidate.kind
                kept.spelling, kept.context = max(kept.spelling, candidate.spelling), max(kept.context, fit)
        return list(candidates.values())

    def _share_spelt(self, own: Sequence[_Candidate]) -> float:
        """How well a memory fits by spelling. One word in common means less, the more the text has."""
        spelt = sum({candidate.word.terms: candidate.spelling for candidate in own}.values())
        best = max((candidate.spelling for candidate in own), default=0)
        return min(best, spelt / math.sqrt(2 * len(self.words)))

    def _spelling(self, word: Word, kind: KeywordKind) -> float:
        if word.text not in self._spellings:
            same = word.terms in self._own_terms
            self._spellings[word.text] = 1 if same else max(word.spelt_like(typed) for typed in self._typed)
        parts = [] if kind == "term" else [self._spelling(part, "term") for part in words_of(word.text)]
        return max(self._spellings[word.text], 0.6 * max(parts) + 0.35 * sum(parts) / len(parts) if parts else 0)

    def _distinctive(self, candidates: list[_Candidate]) -> list[_Candidate]:
        """Drop the terms that most memories have, unless the text contains them. Tags and keys are always kept."""
        terms = [candidate for candidate in candidates if candidate.kind == "term"]
        statistics = read_statistics(self.scope_ids, [term for candidate in terms for term in candidate.word.terms])
        for candidate in terms:
            count = max(min(statistics.frequencies[term] for term in candidate.word.terms), 1)
            common = count > max(statistics.entries / 2, 5)
            candidate.rarity = 0 if common else 1 - math.log(count) / math.log(statistics.entries + 2)
        return [candidate for candidate in candidates if candidate.rarity > 0 or candidate.spelling]


def _keywords(key: str | None, tags: Sequence[str], text: str) -> Iterator[tuple[Word, KeywordKind]]:
    named: list[tuple[Word, KeywordKind]] = [(Word(tag), "tag") for tag in tags if len(tag) <= MAX_TERM]
    if key and len(key) <= 2 * MAX_TERM and not _is_serial(key):
        named.append((Word(key), "key"))
    yield from ((word, kind) for word, kind in named if word.terms)
    words = words_of(text)
    for word in words[:-1] if len(text) > MAX_MEMORY_TEXT else words:  # The last one may have been cut.
        if word.terms and not word.text.isdigit() and not _is_serial(word.text):
            yield word, "term"


def _is_serial(name: str) -> bool:
    """Whether it looks like an id, a hash or a token, which is useless as a keyword."""
    return len(name) >= 16 and sum(map(str.isdigit, name)) > len(name) / 4


def _preference(candidate: _Candidate) -> tuple[bool, bool, float, bool]:
    """Which of a word's forms to show."""
    return candidate.kind == "tag", candidate.kind == "key", candidate.spelling, candidate.word.text.islower()
