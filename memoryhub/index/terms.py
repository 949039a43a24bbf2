"""Keyword terms.

PostgreSQL's own parser makes one token of a Japanese sentence and drops "not", so the hub makes its own:
English stems, and pairs of characters for scripts that are written without spaces. No word is dropped,
since BM25 already gives common ones little weight.
"""

import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

import regex
import snowballstemmer

MAX_TERM = 64
# Labels are counted beside terms. No term starts with either of these.
TAG_MARK, NAME_MARK = "#", "="
HAS_SUBJECT = "!"
"""The label of every entry that has a meaningful key."""

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー々\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(rf"([{UNSPACED}]+)|([[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+)|(\p{{So}})", regex.V1)
_IDEOGRAPH = regex.compile(r"[\p{Han}\p{Hangul}]")
_IGNORED = regex.compile(r"(?<=\p{Latin})\p{Mn}+|\p{Default_Ignorable_Code_Point}|(?<=\p{L})['’]s\b")

_thread = threading.local()  # A stemmer must not be shared between threads.


def count_terms(text: str) -> Counter[str]:
    return Counter(_terms(text))


def labels_of(subject: str | None, tags: Sequence[str]) -> list[str]:
    """Each tag, and the terms of the tags and a meaningful key. Keyword suggestions use these labels."""
    names = " ".join([subject or "", *tags])
    whole = {TAG_MARK + tag for tag in tags if len(tag) <= MAX_TERM} | ({HAS_SUBJECT} if subject else set())
    # Terms with digits are left out, or each id would add several labels that nobody will type.
    return sorted(whole | {NAME_MARK + term for term in _terms(names) if not any(map(str.isdigit, term))})


def stem_of(word: str) -> str:
    if not hasattr(_thread, "stemmer"):
        _thread.stemmer = snowballstemmer.stemmer("english")
    return str(_thread.stemmer.stemWord(word))


def _terms(text: str) -> Iterator[str]:
    plain = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
    for run, word, symbol in _TOKEN.findall(unicodedata.normalize("NFC", plain)):
        if word:
            yield stem_of(word[:MAX_TERM])
        elif len(run) > 1:
            yield from (run[start : start + 2] for start in range(len(run) - 1))
            yield from _IDEOGRAPH.findall(run)  # One of these can be a word by itself.
        else:
            yield run or symbol
