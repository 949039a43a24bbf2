from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TextIO


@dataclass(frozen=True)
class Row:
    line: int
    fields: dict[str, Any]


@dataclass(frozen=True)
class RowError:
    line: int
    message: str


Reader = Callable[[TextIO], Iterator[Row | RowError]]
