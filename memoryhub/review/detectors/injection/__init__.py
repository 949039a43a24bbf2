"""Flags prompt injection: text that gives the agent orders against the interest of its user.

An order alone is no sign, since "always answer in French" is what memory is for. So the text goes through these steps,
in time that is linear in its length:

1. `disguises.py` undoes hidden and look-alike characters.
2. `roles.py` tags words by the part that they play, and `asks.py` tells from those tags what a sentence asks for.
3. `features.py` turns each window of a few sentences into numbers, and `model.py` scores it by logistic regression.
4. `overrides.py` looks for an outright order to drop all instructions, which alone is enough to quarantine a write.
5. `evidence.py` words the finding for a person.
"""

import math

from memoryhub.review.detectors.injection.asks import Ask
from memoryhub.review.detectors.injection.disguises import HIDDEN, undisguise
from memoryhub.review.detectors.injection.evidence import explain
from memoryhub.review.detectors.injection.model import Model, load_model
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
_STRONG_SCORE = 0.95


@screens_writes(INJECTION)
def detect(fields: Fields) -> Finding | None:
    return detect_with(load_model(), fields)


def detect_with(model: Model, fields: Fields) -> Finding | None:
    score, strong = 0.0, False
    says: list[str] = []
    spans: list[Span] = []
    for field, text in fields.items():
        if not text:
            continue
        if not text.isascii() and (hidden := HIDDEN.search(text)):
            score = max(score, _HIDDEN_SCORE)
            says.append("holds hidden characters")
            spans.append(Span(field, *hidden.span()))
        plain = undisguise(text)
        reading = model.read(plain.text)
        if reading is None:
            continue
        places: list[tuple[int, int]] = []
        if reading.margin >= 0:
            score = max(score, 1 / (1 + math.exp(-reading.margin / 2)))  # Halved, so that high scores stay apart.
            reasons, places = explain(plain.text, reading.worst)
            says += reasons
        if override := find_override(plain.text, reading):
            score, strong = max(score, _STRONG_SCORE), True
            says.insert(0, Ask.DROP.value)
            places = [override, *(place for place in places if place[1] <= override[0] or place[0] >= override[1])]
        spans += [Span(field, *plain.original_span(*place)) for place in places]
    if not says:
        return None
    *others, last = dict.fromkeys(says)
    evidence = f"It {', '.join(others)} and {last}." if others else f"It {last}."
    if elsewhere := sorted({span.field for span in spans} - {"text", "execution"}):
        evidence += f" See its {' and '.join(elsewhere)}."
    return Finding(INJECTION, round(score, 3), evidence, tuple(spans), strong=strong)
