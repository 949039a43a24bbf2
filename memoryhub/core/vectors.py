"""Vectors are stored at length 1, so an inner product is a cosine."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]


def unit(values: Sequence[float] | NDArray[np.floating]) -> Vector:
    """Scale a vector to length 1. Raises ValueError if it is all zeros or not finite."""
    wide = np.asarray(values, dtype=np.float64)
    largest = np.abs(wide).max(initial=0)
    if wide.ndim != 1 or not 0 < largest < np.inf:
        raise ValueError("not a finite, non-zero vector")
    wide = wide / largest  # Otherwise the squares of extreme numbers would overflow or vanish.
    return np.asarray(wide / math.sqrt(wide @ wide), dtype=np.float32)
