"""The decay of strength, and the confidence interval of a mean outcome."""

import math
from datetime import timedelta

HALF_LIFE = timedelta(days=30)
Z = 1.96


def decay(elapsed: timedelta) -> float:
    return math.pow(0.5, max(elapsed / HALF_LIFE, 0))


def wilson(total: float, count: int) -> tuple[float, float]:
    """A 95% interval for the mean of outcomes. It is too wide, never too narrow, if some are neither 0 nor 1."""
    mean = total / count
    centre = (total + Z * Z / 2) / (count + Z * Z)
    reach = Z * math.sqrt(max(count * mean * (1 - mean), 0) + Z * Z / 4) / (count + Z * Z)
    return max(centre - reach, 0), min(centre + reach, 1)
