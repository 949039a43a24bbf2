"""Reading a text file in whichever encoding it was saved."""

import codecs
import io
import re
from collections.abc import Mapping
from typing import BinaryIO, TextIO

import charset_normalizer

from memoryhub.errors import Invalid

SAMPLE_BYTES = 64 * 1024

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_UNREADABLE = re.compile("[\udc80-\udcff]")
_OPENING = re.compile(r"\A(?:[\s\ufeff]|```\w*[ \t]*\n|//.*\n)*+")


def as_text(file: BinaryIO, encoding: str) -> TextIO:
    """Bytes that do not fit the encoding stay as surrogates, so that only their own row is refused."""
    wide = encoding.startswith(("utf-16", "utf-32"))
    if encoding in {"utf-16", "utf-32"} and not file.read(4).startswith(tuple(_MARKS)):
        encoding += "-le"  # Python would refuse it for want of a mark.
    file.seek(0)
    return io.TextIOWrapper(file, encoding, errors="replace" if wide else "surrogateescape")


def without_opening(text: str) -> str:
    return _OPENING.sub("", text)


def has_unreadable_bytes(fields: Mapping[str, object]) -> bool:
    return any(isinstance(value, str) and _UNREADABLE.search(value) for value in fields.values())


def detect_encoding(file: BinaryIO) -> str:
    start = file.read(64)
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    if start.count(0) > len(start) // 4:
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    # Only what is beyond ASCII tells encodings apart, and it may first appear far into the file.
    file.seek(0)
    sample = bytearray()
    while len(sample) < SAMPLE_BYTES and (line := file.readline(1 << 20)):
        if not line.isascii():
            sample += line
    return _guess(bytes(sample))


def _guess(sample: bytes) -> str:
    as_utf8 = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(sample)
    unreadable = len(_UNREADABLE.findall(as_utf8))
    if 2 * unreadable <= sum(not character.isascii() for character in as_utf8):
        return "utf-8"
    # Statistics are unreliable on a few rows, so the two usual cases are told by their shape: Japanese
    # has kana or runs of kanji, and western text has few accented letters in a row.
    as_japanese = codecs.getincrementaldecoder("cp932")("replace").decode(sample)
    if "\ufffd" not in as_japanese and re.search(
        "[ぁ-ヶ]{2}|[一-鿿][ぁ-ヶ]|(?<![A-Za-z])[一-鿿]{2,}(?![A-Za-z])", as_japanese
    ):
        return "cp932"
    if not re.search(rb"[\x80-\xff]{4}", sample):
        return "cp1252"
    best = charset_normalizer.from_bytes(sample).best()
    if best is None:
        raise Invalid("The file's encoding cannot be told. Save it as UTF-8, or give --encoding.")
    return best.encoding
