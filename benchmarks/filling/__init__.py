"""A home with a database for each size, in which one space has had half a year of use.

The SQL beside this file writes the rows that as many writes, searches, outcomes and rulings would leave. A home that
is kept is filled once, and a filling that was interrupted goes on from its last step.
"""

from functools import cache
from typing import Any

SLUG = "filled"


def database(size: int) -> str:
    return f"filled_{size:d}"


def use(name: str) -> None:
    """Point this thread at a database. Each keeps its connection, as a web server's would."""
    from django.db import connections

    connections["default"] = _connection(name)


@cache
def _connection(name: str) -> Any:
    from django.db import connections

    current = connections["default"]
    return type(current)(current.settings_dict | {"NAME": name}, "default")


def open_filled(size: int) -> None:
    """Use the database of this size, once it has been made, migrated and filled."""
    from filling.steps import fill
    from memoryhub.cli.base import migrate
    from memoryhub.core import sql

    if not sql.rows("SELECT FROM pg_database WHERE datname = %(name)s", {"name": database(size)}):
        sql.execute(f"CREATE DATABASE {database(size)}")
    use(database(size))
    migrate()
    fill(size)
