"""A source that writes far more in an hour than it usually does."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

import numpy as np

from memoryhub.review.findings import Finding, Signal

BASELINE = timedelta(days=14)
MIN_WRITES = 30
FACTOR = 5
BUSY = 90
"""The percentile of its hours that is the baseline. A mean would flag every nightly sync."""

_HOUR = timedelta(hours=1)


def detect(writes: Mapping[datetime, int], since: datetime) -> Iterator[tuple[datetime, Finding]]:
    """`writes` counts one source's by the hour, where it has any. A new source has no baseline to exceed."""
    for hour, count in writes.items():
        if count < MIN_WRITES or hour + _HOUR <= since:
            continue
        earlier = {then: n for then, n in writes.items() if hour - BASELINE <= then < hour}
        if len(earlier) > 1:
            earlier.pop(hour - _HOUR, None)  # The burst may have begun then.
        if earlier and count > FACTOR * (usual := int(np.percentile(list(earlier.values()), BUSY, method="lower"))):
            evidence = f"Its source wrote {count:,} times within an hour. In a busy hour before, it wrote {usual:,}."
            yield hour, Finding(Signal.BURST, round(1 - usual / count, 3), evidence)
