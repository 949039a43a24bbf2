from contextlib import suppress
from typing import Any

from celery import beat
from django.db import Error as DatabaseError
from django.db import close_old_connections

from memoryhub.jobs.actions import record_heartbeat


class Scheduler(beat.Scheduler):
    """It keeps no file. The database decides what is due, so a restart or a second beat does no harm."""

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        super().apply_entry(entry, producer)
        if entry.name == "every_two_seconds":
            close_old_connections()
            with suppress(DatabaseError):  # The missing heartbeat shows the failure.
                record_heartbeat("beat")
