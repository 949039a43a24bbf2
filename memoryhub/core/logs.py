"""Keeping memory text and secrets out of the logs.

An exception's message may quote a memory: a failed constraint shows the row, and a `KeyError` shows the key. So a
logged traceback keeps its frames and the exception's type, and only those details that are known to be safe.
"""

import logging
import re
import traceback
from collections.abc import Iterator

import psycopg

_SECRETS = {
    re.compile(r"(mh_[0-9a-f]{10})_[0-9a-f]+"): r"\1_...",  # What is left is the key's handle.
    re.compile(r"(/sign-in/)[\w-]+"): r"\1...",
    re.compile(r"(/v2/entities/\w+/).+"): r"\1...",  # Mem0's client names a scope in this path.
    re.compile(r"(?<=\S)\?\S+"): "?...",  # A query string holds what someone searched for.
}


class RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        plain = logging.makeLogRecord(vars(record) | {"exc_info": None, "exc_text": None})
        if isinstance(record.args, dict) and "exc" in record.args:  # Celery quotes a failed task's error.
            plain.args = record.args | {"exc": type(error).__name__ if error else "an error", "traceback": ""}
        line = super().format(plain)
        for secret, replacement in _SECRETS.items():
            line = secret.sub(replacement, line)
        return line + ("\n" + "\nWhich led to:\n".join(reversed(list(_tracebacks(error)))) if error else "")


def _tracebacks(error: BaseException | None) -> Iterator[str]:
    if error and isinstance(error.__cause__, psycopg.OperationalError) and error.__cause__.pgconn:
        # Connecting failed. During an outage, a full traceback for every request would fill the disk.
        yield _summary(error.__cause__)
        return
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        frames = "".join(traceback.format_tb(error.__traceback__))
        yield f"Traceback (most recent call last):\n{frames}{_summary(error)}"
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _summary(error: BaseException) -> str:
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    match error:
        case psycopg.Error(sqlstate=str(code), diag=diagnosis):
            return f"{name}: SQLSTATE {code} {diagnosis.constraint_name or diagnosis.table_name or ''}".rstrip()
        case psycopg.OperationalError() | ImportError():  # These never quote a row.
            return f"{name}: {error}"
        case OSError(strerror=str(cause)):
            return f"{name}: {cause}"
    return name
