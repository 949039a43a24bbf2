"""What a format's reader yields."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from memoryhub.ledger.states import Cause


@dataclass(frozen=True)
class Row:
    line: int
    fields: dict[str, Any]
    places: Mapping[str, str] | None = None
    """For each field of a write, the one of `fields` that fills it. None leaves that to the usual column names."""
    part: str | None = None
    """The sheet of a workbook, or the file of a folder, that the line is in."""
    is_history: bool = False
    """The row describes the past, so it adds nothing to a memory that has been observed since."""
    ended: Cause | None = None
    """Why the system that the row comes from had stopped serving it, if it had."""

    def error(self, message: str) -> "RowError":
        return RowError.at(self.part, self.line, message)


@dataclass(frozen=True)
class RowError:
    line: int
    message: str

    @classmethod
    def at(cls, part: str | None, line: int, message: str) -> "RowError":
        return cls(line, f"in {part}: {message}" if part else message)


def is_fence(line: str) -> bool:
    """Whether the line is a code fence, as stands around a file that was copied out of a chat."""
    return bool(re.fullmatch(r"```\w*", line.strip()))
