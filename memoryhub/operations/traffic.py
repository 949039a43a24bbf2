"""Counting requests. Each web process adds its counts to PostgreSQL's, so any of them can report on all."""

import math
import threading
import time
from bisect import bisect_left
from collections import defaultdict
from http import HTTPMethod

from django.core.handlers.wsgi import WSGIHandler
from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.http import HttpRequest, HttpResponseBase

BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, math.inf]
SAVE_AFTER = 5

Key = tuple[str, str, int, float]

_ADD = """
    INSERT INTO operations_requestcount AS counted (method, route, status, bucket, requests, seconds)
    VALUES (%s, %s, %s, %s, %s, %s)
    ON CONFLICT (method, route, status, bucket) DO UPDATE
    SET requests = counted.requests + excluded.requests, seconds = counted.seconds + excluded.seconds
"""


class Meter:
    """Collects counts in memory, and saves them from a timer thread, so that no request waits for that."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._unsaved: dict[Key, tuple[int, float]] = defaultdict(lambda: (0, 0.0))

    def add(self, key: Key, requests: int, seconds: float) -> None:
        with self._lock:
            if not self._unsaved:
                timer = threading.Timer(SAVE_AFTER, self.save)
                timer.daemon = True
                timer.start()
            before = self._unsaved[key]
            self._unsaved[key] = before[0] + requests, before[1] + seconds

    def save(self) -> None:
        with self._lock:
            taken = sorted(self._unsaved.items())  # Sorted, or two processes could deadlock.
            self._unsaved.clear()
        try:
            with transaction.atomic(), connection.cursor() as cursor:
                cursor.executemany(_ADD, [(*key, *sums) for key, sums in taken])
        except DatabaseError:  # Keep the counts for later, since those of an outage matter most.
            for key, sums in taken:
                self.add(key, *sums)
        finally:
            connection.close()


class CountingHandler(WSGIHandler):
    def __init__(self) -> None:
        super().__init__()
        self.meter = Meter()

    def get_response(self, request: HttpRequest) -> HttpResponseBase:
        started = time.perf_counter()
        response = super().get_response(request)
        seconds = time.perf_counter() - started
        # Callers choose the method and the path, and must not be able to make labels of them.
        method = str(request.method) if request.method in HTTPMethod.__members__ else "other"
        route = f"/{request.resolver_match.route}" if request.resolver_match else "other"
        bucket = float(BUCKETS[bisect_left(BUCKETS, seconds)])
        self.meter.add((method, route, response.status_code, bucket), 1, seconds)
        return response
