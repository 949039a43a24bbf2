"""Statements on the agents' path, where parsing and planning would take longer than the work.

Django sends each statement as text, with its values written in. These send their values apart and in binary, so
PostgreSQL can keep a plan for the life of the connection. It infers each parameter's type, so cast them.

They go through psycopg's own wrapper of libpq, since a cursor and a transaction cost as much as a small search.
"""

import re
import select
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import psycopg
from django.db import DEFAULT_DB_ALIAS, connection, connections
from psycopg.adapt import AdaptersMap, Dumper, PyFormat, Transformer
from psycopg.errors import FeatureNotSupported, InvalidSqlStatementName, error_from_result
from psycopg.pq import ConnStatus, ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGresult
from psycopg.types.json import set_json_loads
from pydantic_core import from_json

from memoryhub.core.sql import Parameters

MAX_KEPT = 100

Settings = tuple[tuple[str, str | int], ...]
ONE_PLAN: Settings = (("plan_cache_mode", "force_generic_plan"), ("enable_seqscan", "off"), ("jit", "off"))
"""For look-ups by index. The plan may be made while a table is small, and the penalty on a scan would wake the JIT."""

_PLACEHOLDER = re.compile(r"%%|%\((\w+)\)s")
Send = Callable[[], None]
MakeRow = Callable[[Sequence[Any]], Any]


class Packed(NamedTuple):
    """A value in PostgreSQL's binary form. The statement's cast says of what type."""

    data: bytes


class _PackedDumper(Dumper):
    format = Format.BINARY

    def dump(self, obj: Packed) -> bytes:
        return obj.data


def rows(
    statement: str, parameters: Parameters, *, keep_plan: Settings | None = ONE_PLAN, make: MakeRow = tuple
) -> list[Any]:
    """Like `sql.rows`, in one round trip. `keep_plan` has the settings to run under, or is None to plan anew.

    `make` turns a row's values into what is returned. It runs while PostgreSQL commits, so it may not query.
    """
    numbered, names = _numbered(statement)
    database = connections[DEFAULT_DB_ALIAS]
    database.validate_no_broken_transaction()
    database.close_if_health_check_failed()
    database.ensure_connection()
    session = vars(database).get("prepared_session")
    if session is None or session.driver is not database.connection:
        session = vars(database)["prepared_session"] = _Session(database.connection)
    with database.wrap_database_errors:
        return session.run(numbered, [parameters[name] for name in names], keep_plan, make)


class _Session:
    """A connection, and the statements that it keeps."""

    def __init__(self, driver: psycopg.Connection[Any]) -> None:
        adapters = AdaptersMap(psycopg.adapters)
        adapters.register_dumper(Packed, _PackedDumper)
        set_json_loads(from_json, adapters)
        self.driver, self.libpq, self.codec = driver, driver.pgconn, Transformer(adapters)
        self.names: dict[tuple[bytes, Sequence[int] | None], bytes] = {}

    def run(self, statement: bytes, values: list[Any], settings: Settings | None, make: MakeRow) -> list[Any]:
        libpq, codec, is_nested = self.libpq, self.codec, not self.driver.autocommit
        if is_nested and libpq.transaction_status == TransactionStatus.IDLE:
            self.driver.execute("SELECT")  # The driver begins a transaction only with its own first statement.
        dumped = codec.dump_sequence(values, [PyFormat.AUTO] * len(values))
        sends: list[Send]
        if settings is None:
            sends = [partial(libpq.send_query_params, statement, dumped, codec.types, codec.formats, Format.BINARY)]
        else:
            if len(self.names) > MAX_KEPT:
                self.driver.execute("DEALLOCATE ALL")
                self.names.clear()
            name = self._name(statement, codec.types)
            send = partial(libpq.send_query_prepared, name, dumped, codec.formats, Format.BINARY)
            before, after = _setters(settings, is_nested)
            sends = [*map(self._sender, before), send, *map(self._sender, after)]
        if b"INSERT" in statement:
            sends.append(libpq.send_flush_request)  # So the rows arrive before the commit has reached the disk.
        return self._exchange(sends, make)

    def _sender(self, statement: bytes) -> Send:
        return partial(self.libpq.send_query_prepared, self._name(statement, None), None)

    def _name(self, statement: bytes, types: Sequence[int] | None) -> bytes:
        if (name := self.names.get((statement, types))) is None:
            name = b"kept_%d" % len(self.names)
            self._exchange([partial(self.libpq.send_prepare, name, statement, types)])
            self.names[statement, types] = name
        return name

    def _exchange(self, sends: Sequence[Send], make: MakeRow = tuple) -> list[Any]:
        """In libpq's pipeline mode, where what is sent together is one transaction, unless one is open already."""
        libpq, found, failure = self.libpq, [], None
        try:
            libpq.enter_pipeline_mode()
            for send in sends:
                send()
            libpq.pipeline_sync()
            while libpq.flush():
                self._wait(select.POLLIN | select.POLLOUT)
            while (result := self._next()).status != ExecStatus.PIPELINE_SYNC:
                if result.status == ExecStatus.FATAL_ERROR:
                    failure = failure or error_from_result(result)
                elif result.ntuples:
                    self.codec.set_pgresult(result)
                    found = self.codec.load_rows(0, result.ntuples, make)
                    self.codec.set_pgresult(None)
            libpq.exit_pipeline_mode()
        except BaseException:
            connection.close()  # Answers may still be on their way.
            raise
        if isinstance(failure, FeatureNotSupported | InvalidSqlStatementName):
            connection.close()  # A kept statement no longer fits its tables, or is gone.
        if failure:
            raise failure
        return found

    def _next(self) -> PGresult:
        while self.libpq.status == ConnStatus.OK:
            if self.libpq.is_busy():
                self._wait(select.POLLIN)
            elif result := self.libpq.get_result():
                return result
        raise psycopg.OperationalError("the connection is lost")

    def _wait(self, events: int) -> None:
        waiting = select.poll()
        waiting.register(self.libpq.socket, events)
        waiting.poll()
        self.libpq.consume_input()


@lru_cache(maxsize=32)
def _setters(settings: Settings, is_nested: bool) -> tuple[list[bytes], list[bytes]]:
    """The statements to run before and after. Outside a transaction, the settings end with the exchange."""

    def setter(values: dict[str, str]) -> bytes:
        calls = ", ".join(f"set_config('{name}', {value}, true)" for name, value in values.items())
        return f"SELECT WHERE concat({calls}) IS NULL".encode()  # It gives no row.

    wanted = setter({name: f"'{value}'" for name, value in settings})
    if not is_nested:
        return [wanted], []
    saving = setter({f"outer.{name}": f"current_setting('{name}', true)" for name, _ in settings})
    return [saving, wanted], [setter({name: f"nullif(current_setting('outer.{name}'), '')" for name, _ in settings})]


@lru_cache(maxsize=256)
def _numbered(statement: str) -> tuple[bytes, list[str]]:
    names = dict.fromkeys(filter(None, _PLACEHOLDER.findall(statement)))
    numbers = {name: f"${number}" for number, name in enumerate(names, 1)}
    return _PLACEHOLDER.sub(lambda found: numbers[found[1]] if found[1] else "%", statement).encode(), list(names)
