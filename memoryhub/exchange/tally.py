import sqlite3
from typing import Self


class Tally:
    """Counts digests in a nameless temporary file, so that memory does not grow with the rows."""

    def __enter__(self) -> Self:
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE tally (digest BLOB PRIMARY KEY, times INTEGER) WITHOUT ROWID")
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def add(self, digest: bytes) -> int:
        """How often it has now been added."""
        [times] = self._database.execute("SELECT times FROM tally WHERE digest = ?", [digest]).fetchone() or [0]
        self._database.execute("REPLACE INTO tally VALUES (?, ?)", [digest, times + 1])
        return int(times) + 1
