from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    """`itertools.batched`, which came after Python 3.11."""
    return (items[start : start + size] for start in range(0, len(items), size))
