"""Zip files, and so workbooks, within limits on what they unpack to."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from memoryhub.errors import Invalid
from memoryhub.exchange.source import Source

MAX_UNPACKED = 512 << 20
MAX_FILES = 50_000

DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, UnicodeDecodeError)


@contextmanager
def opened(source: Source) -> Iterator[zipfile.ZipFile]:
    """The sizes that it declares can be relied on, since zipfile gives no more than those."""
    try:
        archive = zipfile.ZipFile(source.path)
    except DAMAGE:
        raise Invalid(f"{source.name} is not a whole zip file or workbook. Was it cut short?") from None
    with archive:
        members = archive.infolist()
        if len(members) > MAX_FILES:
            raise Invalid(f"{source.name} holds more than {MAX_FILES:,} files.")
        if sum(member.file_size for member in members) > MAX_UNPACKED:
            raise Invalid(
                f"{source.name} unpacks to more than {MAX_UNPACKED >> 20} MiB. Split it, or use CSV or JSONL."
            )
        if any(member.flag_bits & 1 for member in members):
            raise Invalid(f"{source.name} has a password. Unpack it first.")
        # The other methods unpack a whole block before its size is looked at.
        if any(member.compress_type not in {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED} for member in members):
            raise Invalid(f"{source.name} is not compressed in the usual way (deflate). Unpack it first.")
        yield archive
