"""Vectors are stored at length 1, so an inner product is a cosine."""

import math
import struct
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from memoryhub.core.prepared import Packed

Vector = NDArray[np.float32]

_REAL = 700  # The type's oid.


def unit(values: Sequence[float] | NDArray[np.floating]) -> Vector:
    """Raises ValueError for what has no direction."""
    wide = np.asarray(values, dtype=np.float64)
    largest = np.abs(wide).max(initial=0)
    if wide.ndim != 1 or not 0 < largest < np.inf:
        raise ValueError("not a finite, non-zero vector")
    wide = wide / largest  # Or the squares of very large and very small numbers would be lost.
    return np.asarray(wide / math.sqrt(wide @ wide), dtype=np.float32)


def packed(vector: Vector, *, half: bool = False) -> Packed:
    """As pgvector's `vector`, or its `halfvec`."""
    return Packed(struct.pack(">HH", len(vector), 0) + vector.astype(">f2" if half else ">f4").tobytes())


def packed_together(vectors: Sequence[Vector]) -> Packed:
    """End to end, as one `real[]`. In that form, each number follows its length in bytes."""
    numbers = np.concatenate(vectors)
    elements = np.empty(len(numbers), dtype=[("length", ">i4"), ("value", ">f4")])
    elements["length"], elements["value"] = 4, numbers
    dimensions, has_nulls, first_index = 1, 0, 1
    return Packed(struct.pack(">5i", dimensions, has_nulls, _REAL, len(numbers), first_index) + elements.tobytes())
