"""JSONL, and JSON that is a list of objects."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from memoryhub.errors import Invalid
from memoryhub.exchange.rows import Row, RowError, is_fence

MAX_LINE = 4 * 1024 * 1024
MAX_JSON = 64 * 1024 * 1024

_BETWEEN_ITEMS = re.compile(r"[\s,]*")


def read_jsonl(file: TextIO) -> Iterator[Row | RowError]:
    number = 0
    while line := file.readline(MAX_LINE):
        number += 1
        if len(line) == MAX_LINE and not line.endswith("\n"):
            while line and not line.endswith("\n"):
                line = file.readline(MAX_LINE)
            yield RowError(number, f"is longer than {MAX_LINE >> 20} MiB")
        elif (line := line.strip().strip("\ufeff\x1a")) and not is_fence(line):  # Joined files keep their marks.
            try:
                yield _row(number, json.loads(line))
            except (ValueError, RecursionError) as error:
                yield _not_json(number, error)


def read_json(file: TextIO) -> Iterator[Row | RowError]:
    """Item by item, so that a file which is cut short keeps its good rows."""
    text = file.read(MAX_JSON + 1)
    if len(text) > MAX_JSON:
        raise Invalid(f"A JSON file may have up to {MAX_JSON >> 20} MiB. JSONL has no limit.")
    if not text.lstrip().startswith("["):
        raise Invalid("A JSON file must be a list of objects.")
    position, line, counted = text.index("[") + 1, 1, 0
    while True:
        gap = _BETWEEN_ITEMS.match(text, position)
        position = gap.end() if gap else position
        line, counted = line + text.count("\n", counted, position), position
        if text.startswith("]", position):
            if text[position + 1 :].strip():
                yield RowError(line, "has more text after the end of the list")
            return
        try:
            item, position = json.JSONDecoder().raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            yield RowError(line, f"{_not_json(line, error).message}, so the rest of the file was not read")
            return
        yield _row(line, item)


def _row(line: int, item: Any) -> Row | RowError:
    return Row(line, item) if isinstance(item, dict) else RowError(line, "is not a JSON object")


def _not_json(line: int, error: Exception) -> RowError:
    cause = (
        f"{error.msg}, column {error.colno}"
        if isinstance(error, json.JSONDecodeError)
        else "nested or long beyond reading"
    )
    return RowError(line, f"is not valid JSON ({cause})")
