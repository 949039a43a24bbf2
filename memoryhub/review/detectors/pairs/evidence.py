"""Telling a person why a pair was flagged. It never quotes either text, which may later be erased."""

from memoryhub.review.detectors.pairs import DUPLICATE
from memoryhub.review.detectors.pairs.corrections import is_against
from memoryhub.review.detectors.pairs.properties import Fact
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


def explain_fact(fact: Fact) -> str:
    return f"A newer memory gives another {fact.property.replace('_', ' ')}, and there is usually only one at a time."


def whole_span(statement: Statement) -> tuple[Span, ...]:
    starts, ends = zip(*statement.places, strict=True)
    return (Span("text", min(starts), max(ends)),)


def differing_spans(statement: Statement, other: Statement) -> tuple[Span, ...]:
    """The runs of a statement's words that the other lacks, or all of it if there are none."""
    kept, runs, previous = set(other.stems), list[tuple[int, int]](), -2
    for position, (word, (start, end)) in enumerate(zip(statement.words, statement.places, strict=True)):
        if word.stem not in kept and (word.content or "negation" in word.classes):
            runs.append((runs.pop()[0] if previous == position - 1 and runs[-1][0] < end else start, end))
            previous = position
    return tuple(Span("text", *run) for run in sorted(runs[:MAX_SPANS])) or whole_span(statement)
