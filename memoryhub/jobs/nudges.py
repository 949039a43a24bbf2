"""Telling workers that a job waits. A lost nudge costs two seconds, when the schedule sends the next."""

import logging
import time
from functools import cache
from typing import Any

from django.conf import settings

RUN_JOBS_TASK = "memoryhub.run_jobs"
SILENCE_AFTER_FAILURE = 10

logger = logging.getLogger(__name__)
_silent_until = 0.0


@cache
def _producer() -> Any:
    from celery import Celery  # Slow to import, and most commands send nothing.

    app = Celery(broker=settings.REDIS_URL, set_as_current=False)
    app.conf.broker_transport_options = {"max_retries": 0, "socket_timeout": 1, "socket_connect_timeout": 1}
    return app


def nudge() -> None:
    from kombu.exceptions import OperationalError

    global _silent_until
    if time.monotonic() < _silent_until:
        return
    try:
        _producer().send_task(RUN_JOBS_TASK, retry=False, ignore_result=True, expires=60)
    except OperationalError as error:
        _silent_until = time.monotonic() + SILENCE_AFTER_FAILURE
        logger.info("Redis cannot be reached (%s). Jobs wait in PostgreSQL.", error)


def redis_answers() -> bool:
    from kombu.exceptions import OperationalError

    try:
        with _producer().connection_for_write(settings.REDIS_URL) as link:
            link.ensure_connection(max_retries=0)
    except OperationalError:
        return False
    return True
