"""Running the examples of a page under docs/."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def run_examples(page, **names):
    """Runs the page's Python blocks in order, as one program that starts with `names`. Gives the names it ends with."""
    path = DOCS / page
    text = path.read_text(encoding="utf-8")
    blocks = list(re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    assert blocks, f"{page} has no Python example"
    names = {"__name__": "guide"} | names
    for block in blocks:
        padding = "\n" * text.count("\n", 0, block.start(1))  # So that a traceback names the page's own line.
        exec(compile(padding + block[1], path, "exec"), names)
    return names
