"""Telling a full disk from a stopped database, since the operator must fix them in different ways."""

import errno
import os

from django.conf import settings
from django.db import OperationalError
from psycopg.errors import DiskFull

DISK_IS_FULL = "The hub's disk is full, so nothing can be saved. Make room on it, and try again."


def explain(error: Exception) -> str:
    return DISK_IS_FULL if is_from_full_disk(error) else "The database is not answering. Try again."


def is_from_full_disk(error: Exception) -> bool:
    """PostgreSQL reports a table that cannot grow. If its log cannot grow it just stops, so the disk is checked too."""
    if isinstance(error, OSError):
        return error.errno in {errno.ENOSPC, errno.EDQUOT}
    if isinstance(error.__cause__, DiskFull):
        return True
    return isinstance(error, OperationalError) and _is_embedded() and settings.HOME.is_too_full_for_postgres()


def embedded_disk_is_full() -> bool:
    return _is_embedded() and settings.HOME.is_full()


def _is_embedded() -> bool:
    return not os.environ.get("DATABASE_URL")
