"""Telling a key that says what a memory is about from one that a program made up as an address."""

import re

_ID = re.compile(
    r"""
      [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}                # a UUID
    | (?![a-f]{1,3}[0-9]+$)(?=[0-9]*[a-f])(?=[a-f]*[0-9])[0-9a-f]{8,}   # a hash, but not A1234567
    | [0-7][0-9a-hjkmnp-tv-z]{25}                                # a ULID
    | 1[5-9][0-9]{11} | [0-9]{16,}                               # milliseconds, or a number as long as a snowflake id
    | \d{4}-\d\d-\d\d[T\ ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?   # a time to the second
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SEPARATOR = re.compile(r"[-_:/.#]")
_POSITION = re.compile(r"[:#/_.-]\d{1,4}$")
_WORD_FOR_A_MEMORY = re.compile(
    r"m|mem0?|memory|memories|(?:fact|note|msg|message|turn|chunk|episode|observation|experience|id)s?|entry|entries|uuid",
    re.IGNORECASE,
)
_ONE_TOKEN = re.compile(r"(?=.*[a-z])[A-Za-z0-9_+=-]{12,}")  # In capitals it is a serial number, such as a parcel's.
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_VOWEL = re.compile(r"[aeiouy]", re.IGNORECASE)
_UNPRONOUNCEABLE = re.compile(r"[^aeiouy]{4}|q[^u]|[jx][^aeiouypt]", re.IGNORECASE)

_MAX_WORDS = 4


def is_generated(key: str) -> bool:
    """Whether the key is a random id alone, or an id or a number after a word for "memory", as in `mem_3f9a1c22`.

    Any other word names a subject, so `order/3f9a1c22` is not generated.
    """
    if _is_id(key) or _ID.fullmatch(_POSITION.sub("", key)):
        return True
    for separator in list(_SEPARATOR.finditer(key))[:_MAX_WORDS]:
        words, rest = _SEPARATOR.split(key[: separator.start()]), key[separator.end() :]
        if _is_id(rest) and any(map(_WORD_FOR_A_MEMORY.fullmatch, (words[0], words[-1]))):
            return True
        if rest.isdecimal() and _WORD_FOR_A_MEMORY.fullmatch(words[-1]):
            return True
    return False


def _is_id(text: str) -> bool:
    return bool(_ID.fullmatch(text)) or (bool(_ONE_TOKEN.fullmatch(text)) and _looks_random(text))


def _looks_random(token: str) -> bool:
    """Random letters and digits change their kind or case often, and seldom spell anything that can be said."""
    runs = _RUN.findall(token)
    changes = len(runs) - len(re.findall(r"[A-Za-z0-9]+", token))
    words = [run for run in runs if len(run) >= 4 and _VOWEL.search(run) and not _UNPRONOUNCEABLE.search(run)]
    is_named = len(words) > 0 and token.startswith((f"{words[0]}-", f"{words[0]}_"))
    return changes >= 4 and 2 * sum(map(len, words)) < len(token) and not is_named
