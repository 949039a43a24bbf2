"""Vectors are stored at length 1, so an inner product is a cosine."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]


def unit(values: Sequence[float] | NDArray[np.floating]) -> Vector:
    """Raises ValueError for what has no direction."""
    wide = np.asarray(values, dtype=np.float64)
    if wide.ndim != 1 or not np.isfinite(wide).all() or not wide.any():
        raise ValueError("not a finite, non-zero vector")
    wide = wide / np.abs(wide).max()  # Or the squares of very large and very small numbers would be lost.
    return np.asarray(wide / np.linalg.norm(wide), dtype=np.float32)


def literal(vector: Vector) -> str:
    """pgvector's text form. Nine digits hold a float32 exactly."""
    return "[" + ("%.9g," * len(vector) % tuple(vector.tolist()))[:-1] + "]"
