"""Telling a key that says what a memory is about from one that a program made up as an address."""

import re

_ID = re.compile(
    r"""
      [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}   # a UUID
    | (?=[0-9]*[a-f])(?=[a-f]*[0-9])[0-9a-f]{8,}    # a hash, or the start of one
    | [0-7][0-9a-hjkmnp-tv-z]{25}                   # a ULID
    | 1[5-9][0-9]{11} | [0-9]{16,}                  # the time in milliseconds, or a number as long as a snowflake id
    """,
    re.IGNORECASE | re.VERBOSE,
)
_PREFIX = re.compile(r"[A-Za-z][A-Za-z0-9]{0,15}[-_:/.]")
_ONE_TOKEN = re.compile(r"[A-Za-z0-9_+=-]{12,}")
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_VOWEL = re.compile(r"[aeiouy]", re.IGNORECASE)
_UNPRONOUNCEABLE = re.compile(r"[^aeiouy]{4}|q[^u]|[jx][^aeiouypt]", re.IGNORECASE)


def is_generated(key: str) -> bool:
    """Whether the key is a random id, alone or after one word, as in `mem_3f9a1c22`.

    A word after the id names a subject, so `order/3f9a1c22/status` is not generated.
    """
    prefix = _PREFIX.match(key)
    return _is_id(key) or (prefix is not None and _is_id(key[prefix.end() :]))


def _is_id(text: str) -> bool:
    return bool(_ID.fullmatch(text)) or (bool(_ONE_TOKEN.fullmatch(text)) and _looks_random(text))


def _looks_random(token: str) -> bool:
    """Random letters and digits change their kind or case often, and seldom spell anything that can be said."""
    runs = _RUN.findall(token)
    changes = len(runs) - len(re.findall(r"[A-Za-z0-9]+", token))
    words = [run for run in runs if len(run) >= 4 and _VOWEL.search(run) and not _UNPRONOUNCEABLE.search(run)]
    return changes >= 4 and 2 * sum(map(len, words)) < len(token)
