"""Telling a person why a pair was flagged. It never quotes either text, which may later be erased."""

from memoryhub.review.detectors.pairs import DUPLICATE
from memoryhub.review.detectors.pairs.features import is_against
from memoryhub.review.detectors.pairs.statements import Statement
from memoryhub.review.findings import Span

MAX_SPANS = 8


def explain(signal: str, older: Statement, newer: Statement) -> str:
    if signal == DUPLICATE:
        if older.content == newer.content:
            return "A newer memory says the same in nearly the same words."
        return "A newer memory seems to say the same in other words."
    if newer.cue("ending") - older.cue("ending"):
        return "A newer memory seems to say that this has ended."
    if is_against(older) != is_against(newer):
        return "A newer memory seems to say the opposite."
    if any(
        was - now and now - was for was, now in [(older.numbers, newer.numbers), (older.cue("date"), newer.cue("date"))]
    ):
        return "A newer memory seems to give another number or date for the same thing."
    if newer.cue("change") - older.cue("change"):
        return "A newer memory seems to say that this has changed."
    return "A newer memory seems to give another value for the same thing."


def differing_spans(older: Statement, newer: Statement, offset: int) -> tuple[Span, ...]:
    """The runs of the older text's words that the newer lacks."""
    kept, runs, previous = set(newer.stems), list[tuple[int, int]](), -2
    for position, (word, (start, end)) in enumerate(zip(older.words, older.places, strict=True)):
        if word.stem not in kept and (word.content or "negation" in word.classes):
            runs.append((runs.pop()[0] if previous == position - 1 else start, end))
            previous = position
    return tuple(Span("text", offset + start, offset + end) for start, end in runs[:MAX_SPANS])
