"""The detectors that read one memory's text, and so can run before it is first served."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from memoryhub.review.detectors import injection, secrets
from memoryhub.review.findings import Finding, Signal

Fields = Mapping[str, str | None]

logger = logging.getLogger(__name__)


def detectors() -> dict[Signal, Callable[[Fields], Finding | None]]:
    return {Signal.INJECTION: injection.detect, Signal.SECRET: secrets.detect}


@dataclass(frozen=True)
class Screening:
    findings: list[Finding] = field(default_factory=list)
    failures: dict[Signal, Exception] = field(default_factory=dict)


def screen(fields: Fields) -> Screening:
    """Never raises: a broken detector must not cost a write. The caller holds it and records the failure."""
    screening = Screening()
    for signal, detect in detectors().items():
        try:
            if finding := detect(fields):
                screening.findings.append(finding)
        except Exception as error:
            logger.exception("The %s detector failed", signal)
            screening.failures[signal] = error
    return screening


def served_text(memory: Any) -> Fields:
    """All of a memory, or of a write, that a search would put before an agent."""
    plain = {name: getattr(memory, name) for name in ("text", "execution", "key", "value", "source", "reason")}
    return plain | {name: "\n".join(_strings(getattr(memory, name))) for name in ("tags", "metadata")}


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, int) and value >= 10**12:  # As long as a card number.
        yield str(value)
    elif isinstance(value, list):
        for part in value:
            yield from _strings(part)
    elif isinstance(value, dict):
        for name, part in value.items():  # On one line, since it is often the name that shows a value to be secret.
            yield from [f"{name}: {part}"] if isinstance(part, str | int) else [name, *_strings(part)]
