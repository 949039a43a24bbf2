"""Reading another system's SQLite file, without changing it. A row's position stands for its line."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from memoryhub.core.errors import Invalid
from memoryhub.importers.runs import Run
from memoryhub.importers.source import Source

MAX_VALUE = 16 << 20


def has_table(source: Source, table: str, columns: set[str]) -> bool:
    if source.container != "sqlite":
        return False
    with _opened(source) as database:
        found = database.execute(
            "SELECT info.name FROM sqlite_master AS own, pragma_table_info(own.name) AS info "
            "WHERE own.type = 'table' AND own.name = ?",
            [table],
        )
        return columns <= {name for (name,) in found}


def read_table(source: Source, run: Run, table: str, order: str = "rowid") -> Iterator[tuple[int, dict[str, Any]]]:
    """The rows of a table, with any bytes decoded as text."""
    with _opened(source) as database:
        [total] = database.execute(f"SELECT count(*) FROM {table}").fetchone()
        rows = database.execute(f"SELECT rowid, * FROM {table} ORDER BY {order}")
        names = [name for name, *_ in rows.description[1:]]
        for done, (line, *values) in enumerate(rows):
            if done % 100 == 0:
                run.progress(done / total)
            yield line, {name: _text(v) if isinstance(v, bytes) else v for name, v in zip(names, values, strict=True)}


def _text(value: bytes) -> str:
    return value.decode(errors="surrogateescape")


@contextmanager
def _opened(source: Source) -> Iterator[sqlite3.Connection]:
    path = source.path.resolve()
    with path.open("rb") as file:
        keeps_a_log = file.read(19)[18:] == b"\x02"
    # Even a reader makes such a database's log if it has none, which a read-only folder does not allow.
    at_rest = keeps_a_log and not path.with_name(f"{path.name}-wal").exists()
    uri = f"{path.as_uri()}?{'immutable=1' if at_rest else 'mode=ro'}"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as database:
            database.text_factory = _text
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE)
            database.execute("PRAGMA trusted_schema = OFF")
            yield database
    except sqlite3.Error as error:
        raise Invalid(f"{source.name} cannot be read as a database ({error}).") from None
