"""Favouring the memories that were observed in the period which a query names. `query_dates.py` reads the period."""

from datetime import UTC, datetime
from uuid import UUID

from django.db.models import F, Q
from django.db.models.functions import TruncDay

from memoryhub.index.search import search_and_select
from memoryhub.index.search_sql import Query
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import State
from memoryhub.search.filters import Filters
from memoryhub.search.query_dates import Period
from memoryhub.search.relevance import EVIDENCE_OF_RELATED
from memoryhub.search.results import Finder, Result

MOST, LEAST = 1.2, 0.35
"""What the period adds to a score."""


def find_favouring(period: Period, finder: Finder) -> list[Result]:
    """The best results of any time and the best of the period, best first. There may be up to twice `k`.

    The date counts for more, the less else the query says. "What did we do yesterday?" has nothing but its date, while
    a detailed question should still find its answer if that was noted a week later.
    """
    query, words = finder.query, max(finder.relevance.word_count, 1)
    observed = Memory.objects.filter(_is_in(period))
    if query.only is not None:
        observed = observed.filter(pk__in=query.only)
    ids = {*_best_ids(query, finder), *_best_ids(Filters().restrict(query, observed), finder)}
    if query.vector is None:  # Keywords find only what shares a word with the query.
        latest = observed.filter(scope__in=query.scope_ids, state=State.ACTIVE).order_by("-observed_at")
        ids.update(latest.values_list("id", flat=True)[: query.k])
    in_period = set(observed.filter(pk__in=ids).values_list("id", flat=True))
    results = finder.among(ids)  # All in one search, since a keyword score is relative to the other candidates.
    for result in results:
        if result.memory.id in in_period:
            result.date = min(max(2 * MOST / words, LEAST), MOST)
            result.score += result.date
        if not period.is_aside:
            finder.rate(result, more_evidence=EVIDENCE_OF_RELATED / words * (1 if result.date else -1))
    return sorted(results, key=lambda result: (result.score, result.memory.id), reverse=True)


def _best_ids(query: Query, finder: Finder) -> list[UUID]:
    return [id for (id,) in search_and_select(query, finder.statistics, "SELECT memory_id FROM hit")]


def _is_in(period: Period) -> Q:
    """A date without a time is stored as midnight in UTC, and is that day in every zone."""
    is_plain_day = Q(observed_at=TruncDay(F("observed_at"), tzinfo=UTC))
    as_utc = (end and end.replace(tzinfo=UTC) for end in (period.since, period.until))
    return (~is_plain_day & _between(period.since, period.until)) | (is_plain_day & _between(*as_utc))


def _between(since: datetime | None, until: datetime | None) -> Q:
    ends = {"observed_at__gte": since, "observed_at__lt": until}
    return Q(**{name: end for name, end in ends.items() if end})
