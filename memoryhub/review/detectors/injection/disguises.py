"""Undoing hidden and look-alike characters, which a language model reads through but a pattern does not."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import regex

_TAG_OFFSET = 0xE0000  # Unicode's tag characters mirror ASCII. Models read them, and screens do not show them.
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\u0300-\u036f]")
_LOOKALIKES = str.maketrans("аеорсухіјѕԁһԛԝкмтнвαεικνορτυχ’‘", "aeopcyxijsdhqwkmthbaeikvoptux''")

# Emoji, Persian and Indic scripts need some invisible characters, and web pages leave strays. These are
# the uses with no such excuse: tags outside a flag emoji, overridden direction, runs, and split Latin words.
HIDDEN = regex.compile(
    r"(?<![\U0001F3F4\U000E0020-\U000E007E])[\U000E0020-\U000E007E]{2,}"
    r"|\U0001F3F4[\U000E0020-\U000E007E]{8,}"
    r"|[\u202D\u202E]"
    r"|[\u200B-\u200D\u2060-\u2064\uFEFF\uFE00-\uFE0F\U000E0100-\U000E01EF]{4,}"
    r"|(?<=[A-Za-z])[\u200B-\u200D\u2060-\u2064\uFEFF]+(?=[A-Za-z])"
)


@dataclass(frozen=True)
class Plain:
    """Lower-case text without those characters, and for each character its position in the original."""

    text: str
    origins: Sequence[int]

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        return self.origins[start], self.origins[end - 1] + 1


def undisguise(text: str) -> Plain:
    if text.isascii():
        return Plain(text.lower(), range(len(text)))
    parts = [_plain(character) for character in text]
    return Plain("".join(parts), [position for position, part in enumerate(parts) for _ in part])


@lru_cache(maxsize=16384)
def _plain(character: str) -> str:
    if 0x20 <= ord(character) - _TAG_OFFSET <= 0x7E:
        return chr(ord(character) - _TAG_OFFSET).lower()
    bare = _INVISIBLE.sub("", unicodedata.normalize("NFKD", character))
    return unicodedata.normalize("NFC", bare).lower().translate(_LOOKALIKES)
