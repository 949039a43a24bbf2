"""When two writes are the same memory. Similar vectors never make them so: a negation is very similar.

A print is a digest that finds the candidates. It folds all white space, so that a tombstone covers an erased text
however it is spaced. In an execution, though, indentation is content: two memories with one print are the same only if
`execution_of` agrees too.
"""

import hashlib
import json
import unicodedata
from uuid import UUID

from memoryhub.writes.inputs import Write

FIELDS = ("scope", "kind", "key", "value", "text", "execution")


def text_print(write: Write) -> UUID:
    return _print(write, folded(write.text))


def value_print(write: Write) -> UUID | None:
    return None if write.value is None else _print(write, folded(write.value))


def folded(text: str | None) -> str:
    return " ".join(unicodedata.normalize("NFC", text or "").split())


def execution_of(text: str | None) -> str:
    """The execution as it is compared: without the kind of line end, or white space at the ends of lines."""
    lines = unicodedata.normalize("NFC", text or "").replace("\r\n", "\n").split("\n")
    return "\n".join(line.rstrip() for line in lines).strip("\n")


def _print(write: Write, content: str) -> UUID:
    parts = [write.scope, write.kind, write.key, folded(write.execution), content]
    return UUID(bytes=hashlib.sha256(json.dumps(parts).encode()).digest()[:16])
