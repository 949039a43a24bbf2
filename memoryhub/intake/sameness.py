"""When two writes are the same memory. Similar vectors never make them so: a negation is very similar."""

import hashlib
import json
import unicodedata
from uuid import UUID

from memoryhub.intake.writes import Write

FIELDS = ("scope", "kind", "key", "value", "text", "execution")


def text_print(write: Write) -> UUID:
    return _print(write, _folded(write.text))


def value_print(write: Write) -> UUID | None:
    return None if write.value is None else _print(write, _folded(write.value))


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _print(write: Write, content: str) -> UUID:
    parts = [write.scope, write.kind, write.key, _folded(write.execution or ""), content]
    return UUID(bytes=hashlib.sha256(json.dumps(parts).encode()).digest()[:16])
