import re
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


def is_fence(line: str) -> bool:
    """The backticks around a file that was copied out of a chat."""
    return bool(re.fullmatch(r"```\w*", line.strip()))
