"""Counting the rows of a file of any size."""

import sqlite3
from typing import Self


class Occurrences:
    """A number for each digest, in a nameless temporary file, so that memory does not grow with the rows."""

    def __enter__(self) -> Self:
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE seen (digest BLOB PRIMARY KEY, times INTEGER) WITHOUT ROWID")
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def add(self, digest: bytes) -> int:
        """Count the digest once more, and return how often it has been counted."""
        self.set(digest, times := (self.get(digest) or 0) + 1)
        return times

    def get(self, digest: bytes) -> int | None:
        found = self._database.execute("SELECT times FROM seen WHERE digest = ?", [digest]).fetchone()
        return int(found[0]) if found else None

    def set(self, digest: bytes, number: int) -> None:
        self._database.execute("REPLACE INTO seen VALUES (?, ?)", [digest, number])
