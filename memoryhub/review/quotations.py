"""Quoting the passage that raised a flag.

A stored flag holds none of its memory's text, so that erasure has no copy to find. It has only positions (`spans`), and
the quotation is cut from the memory whenever the flag is read. Each span is widened to its sentence, within limits, and
a flag without spans quotes the memory's opening. Secrets are masked whatever the flag is about, because a list of flags
is read in more places than the memories are.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple
from uuid import UUID

from memoryhub.ledger import content
from memoryhub.ledger.models import Event, Memory
from memoryhub.review.detectors.secrets import secrets_in
from memoryhub.review.findings import Span
from memoryhub.review.models import Flag
from memoryhub.review.screening import served_text
from memoryhub.review.signals import Fields

MAX_LENGTH = 400
"""The most characters of a memory that one quotation has."""
OPENING = 200
CONTEXT = 100
"""How far a span is widened on each side, at most."""
SECRET_REACH = 2000
"""How far around a passage secrets are looked for. A text may be so long that reading it all would slow a list."""
MASK = "••••"

_SENTENCE_END = re.compile(r"""[.!?]["'”’)]*\s+|[。！？]\s*|\n\s*""")
_SPACE = re.compile(r"\s")
_KEY_BODY = re.compile(r"[A-Za-z0-9+/]{40,}")  # The detector marks only the first line of a private key.
_SHOWS_ITS_START_FROM = 20
_START_SHOWN = 4


class Run(NamedTuple):
    text: str
    is_marked: bool = False


@dataclass(frozen=True)
class Passage:
    field: str
    runs: list[Run]

    def __str__(self) -> str:
        return "".join(run.text for run in self.runs)


@dataclass(frozen=True)
class QuotedFlag:
    flag: Flag
    passages: list[Passage]
    other_passages: list[Passage]

    @property
    def quotation(self) -> str | None:
        return _joined(self.passages)

    @property
    def other_quotation(self) -> str | None:
        return _joined(self.other_passages)

    @property
    def evidence(self) -> str:
        """The passage, what is odd in it, and the passage of the other memory if there is one."""
        own = f"“{self.quotation}” " if self.passages else ""
        other = f" The other memory: “{self.other_quotation}”" if self.other_passages else ""
        return f"{own}{self.flag.evidence}{other}"


def quote(flags: Iterable[Flag]) -> list[QuotedFlag]:
    """The flags with their passages. The caller must check that its reader may see their memories."""
    flags = list(flags)
    ids = {id for flag in flags for id in (flag.memory_id, flag.other_id) if id}
    memories = Memory.objects.filter(pk__in=ids).only(*content.NAMES, "reason")
    fields = {memory.id: served_text(memory) for memory in memories}
    edited = _edited_since(flags)
    return [
        QuotedFlag(
            flag,
            _passages(fields[flag.memory_id], [span for span in flag.spans if span[0] not in edited[flag.id]]),
            _passages(fields[flag.other_id], flag.other_spans) if flag.other_id else [],
        )
        for flag in flags
    ]


def _edited_since(flags: Sequence[Flag]) -> defaultdict[UUID, set[str]]:
    """For each flag, the fields that have been edited in place since it was raised. Its spans no longer fit them."""
    at_risk = defaultdict(list)
    for flag in flags:
        if any(field in content.IN_PLACE for field, _, _ in flag.spans):
            at_risk[flag.memory_id].append(flag)
    edited = defaultdict[UUID, set[str]](set)
    edits = Event.objects.filter(memory__in=list(at_risk), replaced__isnull=False)
    for memory_id, at, replaced in edits.values_list("memory", "at", "replaced"):
        for flag in at_risk[memory_id]:
            if at > flag.created_at:
                edited[flag.id].update(replaced or {})
    return edited


def _passages(fields: Fields, stored_spans: Iterable[Sequence[str | int]]) -> list[Passage]:
    spans = [Span(str(field), int(start), int(end)) for field, start, end in stored_spans]
    spans = [span for span in spans if 0 <= span.start < min(span.end, len(fields.get(span.field) or ""))]
    stretches = _stretches(fields, spans) or [*_opening(fields, "text"), *_opening(fields, "execution")]
    secrets = secrets_in({name: text and text[:SECRET_REACH] for name, text in fields.items()})
    for field, start, end in stretches:
        if end > SECRET_REACH // 2:
            secrets |= secrets_in({field: (fields[field] or "")[max(start - SECRET_REACH, 0) : end + SECRET_REACH]})
    return [_passage(fields[stretch.field] or "", stretch, spans, secrets) for stretch in stretches]


def _opening(fields: Fields, field: str) -> list[Span]:
    """Empty if the field is, as in an erased memory."""
    text = fields[field] or ""
    start = len(text) - len(text.lstrip())
    return [Span(field, start, _cut_after(text, start, start + OPENING))] if text else []


def _stretches(fields: Fields, spans: Sequence[Span]) -> list[Span]:
    """The spans widened, joined where they touch, and cut to `MAX_LENGTH` in all."""
    order = list(dict.fromkeys(span.field for span in spans))
    joined: list[Span] = []
    for field, start, end in sorted(spans, key=lambda span: (order.index(span.field), span.start)):
        start, end = _widened(fields[field] or "", start, end)
        if joined and joined[-1].field == field and start <= joined[-1].end:
            _, start, earlier_end = joined.pop()
            end = max(end, earlier_end)
        joined.append(Span(field, start, end))
    kept, room = [], MAX_LENGTH
    for field, start, end in joined:
        if end - start > room:
            if room <= CONTEXT:  # It might end before its span begins.
                break
            end = _cut_after(fields[field] or "", start, start + room)
        kept.append(Span(field, start, end))
        room -= end - start
    return kept


def _widened(text: str, start: int, end: int) -> tuple[int, int]:
    """To the ends of its sentences, or else to whole words within `CONTEXT`."""
    earliest, end = max(start - CONTEXT, 0), min(end, len(text))
    if before := list(_SENTENCE_END.finditer(text, earliest, start)):
        earliest = before[-1].end()
    elif earliest and (space := _SPACE.search(text, earliest, start)):
        earliest = space.end()
    after = _SENTENCE_END.search(text, end - 1, end + CONTEXT)
    return earliest, after.end() if after else _cut_after(text, end, end + CONTEXT)


def _cut_after(text: str, start: int, latest: int) -> int:
    """Where to stop: at the text's end, or else between words, if there is a space shortly before `latest`."""
    if latest >= len(text):
        return len(text)
    spaces = list(_SPACE.finditer(text, max(start, latest - CONTEXT // 3), latest))
    return spaces[-1].end() if spaces else latest


def _passage(text: str, stretch: Span, spans: Sequence[Span], secrets: set[str]) -> Passage:
    field, start, end = stretch
    end = start + len(text[start:end].rstrip())
    shown = list(text[start:end])
    for first, last in _places_of(secrets, text, start, end):
        first += _START_SHOWN if last - first >= _SHOWS_ITS_START_FROM else 0
        if (count := min(last, end) - (first := max(first, start))) > 0:
            shown[first - start : first - start + count] = [MASK, *[""] * (count - 1)]
    marked = {at for span in spans if span.field == field for at in range(max(span.start, start), min(span.end, end))}
    runs = [
        Run("".join(character for _, character in run), is_marked)
        for is_marked, run in groupby(enumerate(shown, start), lambda placed: placed[0] in marked)
    ]
    is_cut_before = text[:start].strip() and not _ends_a_sentence(text, start)
    is_cut_after = text[end:].strip() and not _ends_a_sentence(text, end)
    return Passage(field, [*([Run("…")] if is_cut_before else []), *runs, *([Run("…")] if is_cut_after else [])])


def _ends_a_sentence(text: str, at: int) -> bool:
    nearby = _SENTENCE_END.finditer(text, max(at - CONTEXT, 0), at + 2)
    return any(found.start() <= at <= found.end() for found in nearby)


def _places_of(secrets: set[str], text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Where these secrets stand in or across a stretch of the text, also where nothing names them as secrets."""
    earliest, latest = max(start - SECRET_REACH, 0), end + SECRET_REACH
    found = [body.span() for body in _KEY_BODY.finditer(text, earliest, latest)] if secrets else []
    for secret in secrets:
        at = earliest - 1
        while (at := text.find(secret, at + 1, latest)) >= 0:
            found.append((at, at + len(secret)))
    places: list[tuple[int, int]] = []
    for first, last in sorted(found):
        if places and first <= places[-1][1]:
            first, earlier_last = places.pop()
            last = max(last, earlier_last)
        places.append((first, last))
    return places


def _joined(passages: Sequence[Passage]) -> str | None:
    return " […] ".join(map(str, passages)) or None
