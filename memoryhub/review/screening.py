"""Running the detectors that screen a write, before it is first served."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from memoryhub.accounts.actors import Trust
from memoryhub.ledger import content
from memoryhub.review.detectors.injection import INJECTION
from memoryhub.review.findings import Finding
from memoryhub.review.signals import Fields, screens

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Screening:
    findings: list[Finding] = field(default_factory=list)
    failures: dict[str, Exception] = field(default_factory=dict)


def screen(fields: Fields) -> Screening:
    """A detector that raises must not lose the write, so its error is returned. The caller then holds the write."""
    screening = Screening()
    for signal, detect in screens().items():
        try:
            if finding := detect(fields):
                screening.findings.append(finding)
        except Exception as error:
            logger.exception("The %s detector failed", signal)
            screening.failures[signal] = error
    return screening


def must_hold(findings: Iterable[Finding], trust: str) -> bool:
    """Whether a write with these findings is kept out of service. An untrusted one gets no benefit of the doubt."""
    return any(finding.strong or (finding.signal == INJECTION and trust == Trust.UNTRUSTED) for finding in findings)


def served_text(memory: Any) -> Fields:
    """All the text of a memory, or of a write, that a search would show to an agent."""
    values = {name: getattr(memory, name) for name in (*content.NAMES, "reason")}
    return {name: None if value is None else "\n".join(_strings(value)) for name, value in values.items()}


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
