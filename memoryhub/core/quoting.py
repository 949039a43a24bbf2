"""Putting text into Markdown or JSONL, so that it cannot end the block or the line that holds it."""

import re

# JSON allows these three in a string, but many readers split lines at them.
_LINE_BREAK = re.compile("[\x85\u2028\u2029]")


def fence_for(text: str) -> str:
    """A code fence that is longer than any run of backticks in the text, so that the text cannot close it."""
    return "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])


def fenced(text: str) -> str:
    fence = fence_for(text)
    return f"{fence}\n{text}\n{fence}"


def escape_line_breaks(json: str) -> str:
    return json if json.isascii() else _LINE_BREAK.sub(lambda found: f"\\u{ord(found[0]):04x}", json)
