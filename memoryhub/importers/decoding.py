"""Reading a text file in whichever encoding it was saved."""

import codecs
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import BinaryIO, TextIO

import chardet

SAMPLE_LINES = 50
MAX_QUOTED = 200

# With the code pages of DOS and old Macs among the candidates, a short western file is often taken for one of them.
_IN_USE = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
_MARKS = (codecs.BOM_UTF32_BE, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_UNREADABLE = re.compile("[\udc80-\udcff]")
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f\ufeff]")
_OPENING = re.compile(r"\A(?:[\s\ufeff]|```\w*[ \t]*\n|//.*\n)*+")


def detect_encoding(file: BinaryIO) -> str:
    sample = b"".join(islice(_telling_lines(file), SAMPLE_LINES))
    return chardet.detect(sample, encoding_era=_IN_USE, prefer_superset=True, compat_names=False)["encoding"] or "utf-8"


def _telling_lines(file: BinaryIO) -> Iterator[bytes]:
    """The lines that are not plain ASCII, however far in they start.

    A few lines before each help to show the language.
    """
    before: deque[bytes] = deque(maxlen=8)
    while line := file.readline(1 << 16):
        if line.isascii() and b"\0" not in line:
            before.append(line[-100:])
        else:
            yield b"".join(before) + line
            before.clear()


def as_text(file: BinaryIO, encoding: str) -> TextIO:
    """Bytes that do not fit the encoding stay as surrogates, so that only their own row is refused."""
    wide = encoding.startswith(("utf-16", "utf-32"))
    file.seek(0)
    if encoding in {"utf-16", "utf-32"} and not file.read(4).startswith(_MARKS):
        encoding += "-le"  # Python refuses these two encodings without a byte order mark.
    file.seek(0)
    return io.TextIOWrapper(file, encoding, errors="replace" if wide else "surrogateescape")


def first_line_beyond_ascii(lines: Iterable[str]) -> str | None:
    """The line by which a person can see whether the encoding is right.

    A long one is cut to the part around that character.
    """
    for line in lines:
        if not line.isascii() and (found := _BEYOND_ASCII.search(line)):
            start = max(0, min(found.start() - MAX_QUOTED // 4, len(line) - MAX_QUOTED))
            return " ".join(line[start : start + MAX_QUOTED].lstrip("\ufeff").split())
    return None


def without_opening(text: str) -> str:
    return _OPENING.sub("", text)


def has_unreadable_bytes(fields: Mapping[str, object]) -> bool:
    return any(isinstance(value, str) and _UNREADABLE.search(value) for value in fields.values())
