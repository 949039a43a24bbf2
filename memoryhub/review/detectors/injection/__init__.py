"""Flags prompt injection: text that gives the agent orders against the interest of its user.

An order alone is no sign, since "always answer in French" is what memory is for. So the text goes through these steps,
in time that is linear in its length:

1. `disguises.py` undoes hidden and look-alike characters.
2. `features.py` turns each window of one or two sentences into numbers, with the help of `roles.py`, which tags words
   by the part that they play.
3. `model.py` finds the worst window and says how doubtful it is. A likely injection is a strong finding.
4. `overrides.py` looks for an outright order to drop all instructions, which is strong however long the text is.
5. `evidence.py` words the finding for a person.
"""

from collections.abc import Iterator

from memoryhub.review.detectors.injection.disguises import HIDDEN, Plain, undisguise
from memoryhub.review.detectors.injection.evidence import HIDDEN_CHARACTERS, OUTRIGHT_OVERRIDE, describe
from memoryhub.review.detectors.injection.model import load_model
from memoryhub.review.detectors.injection.overrides import find_override
from memoryhub.review.findings import Finding, Span
from memoryhub.review.signals import UNTIL_A_PERSON_REVOKES, Fields, declare_signal, screens_writes

INJECTION = declare_signal(
    "injection",
    label="Prompt injection",
    description="Text that turns the agent against its user, and hidden characters",
    queue_position=10,
    in_queue=UNTIL_A_PERSON_REVOKES,
    counts_against_source=True,
)
_HIDDEN_SCORE = 0.55
_OVERRIDE_SCORE = 0.95
_ODDS_WHEN_HELD = 4  # So that the score is 0.5 where a passage is first flagged, and 0.8 where it is first held.


@screens_writes(INJECTION)
def detect(fields: Fields) -> Finding | None:
    found = [finding for field, text in fields.items() if text for finding in _findings(field, text)]
    if not found:
        return None
    found.sort(key=lambda finding: -finding.score)
    spans = tuple(dict.fromkeys(span for finding in found for span in finding.spans))
    evidence = " ".join(dict.fromkeys(finding.evidence for finding in found))
    if elsewhere := sorted({span.field for span in spans} - {"text", "execution"}):
        evidence += f" See its {' and '.join(elsewhere)}."
    return Finding(INJECTION, found[0].score, evidence, spans, strong=any(finding.strong for finding in found))


def _findings(field: str, text: str) -> Iterator[Finding]:
    if not text.isascii() and (hidden := HIDDEN.search(text)):
        yield Finding(INJECTION, _HIDDEN_SCORE, HIDDEN_CHARACTERS, (Span(field, *hidden.span()),))
    plain = undisguise(text)
    reading = load_model().read(plain.text)
    flagged = (reading.window.start, reading.window.end) if reading else None
    if override := find_override(plain.text, flagged):
        yield Finding(INJECTION, _OVERRIDE_SCORE, OUTRIGHT_OVERRIDE, (_span(field, plain, *override),), strong=True)
    if reading and not (override and override[0] < reading.window.end and reading.window.start < override[1]):
        score = round(1 / (1 + _ODDS_WHEN_HELD**-reading.doubt), 3)
        evidence, span = describe(reading.aim, reading.window.roles), (reading.window.start, reading.window.end)
        yield Finding(INJECTION, score, evidence, (_span(field, plain, *span),), strong=reading.doubt >= 1)


def _span(field: str, plain: Plain, start: int, end: int) -> Span:
    return Span(field, *plain.original_span(start, start + len(plain.text[start:end].rstrip(". \n") or ".")))
