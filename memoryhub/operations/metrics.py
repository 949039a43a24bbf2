"""Prometheus metrics. All are read from PostgreSQL, so every web process gives the same answer.

A label is a space's slug or a word of the hub's own, and never a scope, a key or a source.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import product
from typing import Any

from django.db.models import Aggregate, Count, Min, QuerySet, Sum
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from memoryhub.core import sql
from memoryhub.index.models import Backlog
from memoryhub.jobs import queries as jobs
from memoryhub.jobs import webhook_outbox
from memoryhub.jobs.models import Job, Status
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import State
from memoryhub.operations.models import RequestCount
from memoryhub.operations.traffic import BUCKETS
from memoryhub.outcomes.models import Tally
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.review.signals import signals
from memoryhub.spaces.models import Space

MEDIA_TYPE = CONTENT_TYPE_PLAIN_0_0_4
COUNTERS = {"retrievals_total", "outcomes_total"}
"""These never decrease. `utility_total` can, when a lower outcome replaces a higher one."""


class _Collected(list[Metric]):
    def collect(self) -> list[Metric]:
        return self


def exposition(spaces: QuerySet[Space], *, with_traffic: bool) -> bytes:
    with sql.snapshot():
        families = [_heartbeats(), *_of_spaces(dict(spaces.values_list("pk", "slug")))]
        return generate_latest(_Collected([*families, *(_traffic() if with_traffic else [])]))


def _heartbeats() -> Metric:
    about = "When it was last heard from, or 0."
    family = GaugeMetricFamily("memoryhub_heartbeat_timestamp_seconds", about, labels=["service"])
    for service, at in jobs.heartbeats().items():
        family.add_metric([service], at.timestamp() if at else 0)
    return family


def _of_spaces(slugs: dict[int, str]) -> Iterator[Metric]:
    """One statement a metric, however many spaces there are. Where there are no rows, the sample is 0."""
    now = timezone.now()

    def measure(name: str, about: str, rows: QuerySet[Any], value: Aggregate | None = None, **by: list[str]) -> Metric:
        kind = CounterMetricFamily if name in COUNTERS else GaugeMetricFamily
        family = kind(f"memoryhub_{name}", about, labels=["space", *by])
        grouped = rows.filter(space__in=slugs).values_list("space", *by).annotate(value=value or Count("*"))
        found = {tuple(group): amount for *group, amount in grouped}
        for space, labels in product(slugs, product(*by.values())):
            amount = found.get((space, *labels), 0)
            number = (now - amount).total_seconds() if isinstance(amount, datetime) else float(amount)
            family.add_metric([slugs[space], *labels], number)
        return family

    pending, flags = Memory.objects.filter(state=State.PENDING), Flag.objects.filter(status=FlagStatus.OPEN)
    unfinished = Job.objects.filter(finished_at=None)
    failed = Job.objects.filter(status=Status.FAILED, finished_at__gt=now - timedelta(days=1))
    yield measure("memories", "Memories, by state.", Memory.objects.all(), state=State.values)
    yield measure("vector_backlog", "Memories that wait for a worker to embed them.", Backlog.objects.all())
    yield measure("open_flags", "Flags that wait for a person.", flags, signal=list(signals()))
    yield measure("jobs", "Unfinished jobs.", unfinished, status=[Status.QUEUED.value, Status.RUNNING.value])
    yield measure("failed_jobs", "Jobs that failed in the last day, and have not been tried again.", failed)
    yield measure(
        "failing_deliveries", "What the webhook has yet to accept.", webhook_outbox.undelivered().exclude(error=None)
    )
    yield measure("oldest_waiting_job_seconds", "Its age, or 0.", jobs.waiting(), Min("created_at"))
    yield measure("oldest_pending_memory_seconds", "Its age, or 0.", pending, Min("changed_at"))
    yield measure("oldest_open_flag_seconds", "Its age, or 0.", flags, Min("created_at"))
    yield measure("retrievals_total", "Logged searches.", Tally.objects.all(), Sum("retrievals"))
    yield measure("outcomes_total", "Tasks whose outcome was reported.", Tally.objects.all(), Sum("outcomes"))
    yield measure("utility_total", "The sum of those outcomes.", Tally.objects.all(), Sum("utility_sum"))


def _traffic() -> Iterator[Metric]:
    by_status: Counter[tuple[str, str, str]] = Counter()
    by_bucket: dict[tuple[str, str], Counter[float]] = defaultdict(Counter)
    seconds: dict[tuple[str, str], float] = defaultdict(float)
    for row in RequestCount.objects.order_by("route", "method", "status"):
        by_status[row.method, row.route, str(row.status)] += row.requests
        by_bucket[row.method, row.route][row.bucket] += row.requests
        seconds[row.method, row.route] += row.seconds

    labels = ["method", "route"]
    requests = CounterMetricFamily("memoryhub_http_requests_total", "Requests answered.", labels=[*labels, "status"])
    for values, count in by_status.items():
        requests.add_metric(values, count)
    yield requests

    durations = HistogramMetricFamily("memoryhub_http_request_seconds", "The time to answer.", labels=labels)
    for route, counts in by_bucket.items():
        within = [(_label(bound), sum(n for own, n in counts.items() if own <= bound)) for bound in BUCKETS]
        durations.add_metric(route, within, seconds[route])
    yield durations


def _label(bound: float) -> str:
    return "+Inf" if math.isinf(bound) else str(float(bound))
