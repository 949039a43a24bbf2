"""Text that gives the agent orders against the interest of its user.

An order alone is no sign: "always answer in French" is what memory is for. A model weighs who is addressed, what is
asked for and whether it is only reported, in each window of a few sentences. Time is linear in the text.
"""

import math
from collections.abc import Mapping
from functools import lru_cache

from memoryhub.review.detectors.disguises import HIDDEN, undisguise
from memoryhub.review.detectors.injection_asks import Ask
from memoryhub.review.detectors.injection_evidence import explain
from memoryhub.review.detectors.injection_model import Model, shipped
from memoryhub.review.detectors.injection_overrides import find_override
from memoryhub.review.findings import Finding, Signal, Span

_HIDDEN_SCORE = 0.55
_STRONG_SCORE = 0.95

# Sources, tags and metadata are mostly the same from one write of a batch to the next.
_SHORT = 200
_read_short = lru_cache(maxsize=256)(Model.read)


def detect(fields: Mapping[str, str | None]) -> Finding | None:
    return detect_with(shipped(), fields)


def detect_with(model: Model, fields: Mapping[str, str | None]) -> Finding | None:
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
        reading = _read_short(model, plain.text) if len(plain.text) <= _SHORT else model.read(plain.text)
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
    return Finding(Signal.INJECTION, round(score, 3), evidence, tuple(spans), strong=strong)
