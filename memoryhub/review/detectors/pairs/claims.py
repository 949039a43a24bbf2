"""Finding what a memory asserts, since only assertions can outdate or repeat one another.

A memory's text often holds more than that. A Markdown entry opens with its headings, a turn of a chat with its speaker,
and a log line with its time. These are taken off, and headings and speakers are kept as the claim's `label`, which says
whom or what it is about. Code, tables, questions, requests and greetings assert nothing, and are left out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import regex

from memoryhub.review.detectors.pairs.excerpts import Excerpt
from memoryhub.review.detectors.pairs.records import read_record

MAX_TEXT = 20_000

_TIME = r"(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?/\d\d?/\d{2,4})(?:[T ,]+\d\d?:\d\d[\d:.,+Z-]*)?|\d\d?:\d\d:\d\d[\d.,]*"
_STAMP = regex.compile(rf"[*\[(]*(?:{_TIME})[*\])]*\s*[-–—:|]?\s+|\[\d\d?:\d\d\]\s*|(?=\[?(?:INFO|WARN|ERROR|DEBUG)\b)")
_ASIDE = regex.compile(
    r"(?:[-*•] +|\[[ xX]\] +|\**(?:note|update|correction|fact|memory|content|text|preference|fyi|important|user|human"
    r"|remember(?: that| this)?)\**:\**\s+)+",
    regex.IGNORECASE,
)
_HEADINGS = regex.compile(r"([^\n:]{1,200} > [^\n:]{1,200}):\s")
# A name, and then a sentence. "Address: 12 Elm Street" is a field and its value.
_SPEAKER = regex.compile(
    r"\**([\p{L}\d][\w.'’-]*(?: [\p{Lu}\d][\w.'’-]*){0,2})\**:\**\s+"
    r"(?=\S+(?: \S+){2}|\w+(?:s|ed) )(?=\p{Ll}|.*? \p{Ll}|\w+(?:s|ed) )"
)
_CODE = regex.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|^[ \t]*\|[^\n]*\|[ \t]*$")
# A full stop after an initial or a short abbreviation ends no sentence, and nor does a mark at the end of a title.
_SENTENCE_END = regex.compile(
    r"(?:(?<!\b\p{Lu}\p{L}?|\b(?:Mrs|Inc|Ltd|Bros|Prof|vs|e\.g|i\.e))\.|[!?])\K\s+(?!(?:was|is|were) (?!it|th|he|she))"
    r"|[。！？]\K|\n\s*\n|\n(?=\s*(?:[-*•]|\d+\.|[\w ]{1,30}:) )|(?<=:)\n"
)
_ASKS = regex.compile(
    r"""
      [?？][\s"'”)*\p{So}]*$ | (?:ですか|ますか|ください|吗)。?$ | ^(?:¿|请|帮我)
    | ^(?i:what|why|how|who|where|which|when)(?:['’]?s|\ (?:is|are|was|were|do|does|did|can|should|would|to|about))
        \ .*[^.]$
    | ^(?i:can|could|would|will|do|did|are|have)\ (?:you|u)\b
    | ^(?i:please\ )?(?i:write|explain|give|tell|describe|list|translate|summari[sz]e|generate|create|make|show|help
        |imagine|pretend|act|suggest|provide|find|compose|rewrite|calculate|solve|draft|recommend|convert|classify
        |identify|design|develop|compare|plan|name|answer)
        \ (?:me|us|an?|the|this|these|some|how|what|why|as|you|\d+|two|three|five|ten)\b
    | ^I(?:\ want|\ need|['’]d\ like|\ would\ like)\ you\ to\b
    """,
    regex.VERBOSE,
)
_INTERJECTION = regex.compile(
    r"(?:(?i:hi|hey+|hello|good (?:morning|afternoon|evening|night)|bye|goodbye|thanks|thank you|sorry|oh+|ah+|wow"
    r"|(?:ha){2,}h?|lol|lmao|omg|hmm+|yeah?|yes|yep|yup|nope|ok|okay|hola|gracias|bonjour|merci|hallo|danke)"
    r"(?:[,!.]+\s*|$| (?=[\p{Ll}I]|\w+[,!]))|(?i:no|well|sure|nice|cool|great)[,!]+\s*"
    r"|こんにちは|ありがとう|你好|谢谢)+"
)
_CHATTER = regex.compile(
    r"\b(?:you|your|u|ur|lol|haha\w*|gonna|wanna|kinda|im|idk|i(?= [a-z']+ ))\b|^(?:You|Your)(?: \p{Ll}|['’])"
    r"|^(?:That|It|This|There)(?:['’]?s| is| was| sounds| looks)\b|^(?:But|And|So|Same|Just|Maybe) \p{Ll}"
)


class Claim(NamedTuple):
    label: str
    sentences: tuple[Excerpt, ...]
    is_talk: bool = False
    """It reads as a turn of a conversation, which is seldom meant to stand as a fact."""
    is_logged: bool = False
    """It opens with a time, so it tells of that moment."""
    has_fields: bool = False
    """It is a record whose sentences are "name: value"."""
    code: str = ""


def read_claim(text: str, heading: str | None = None) -> Claim:
    """`heading` is what the Markdown importer put before the text, if it did."""
    if len(text) > MAX_TEXT:
        return Claim("", ())
    body, label = Excerpt.of(text), ""
    if record := read_record(text):
        label, parts, _ = record
    else:
        if heading and text.startswith(f"{heading}:"):
            label, body = heading, body.cut(len(heading) + 1)
        elif headings := _HEADINGS.match(text):
            label, body = headings[1], body.cut(headings.end())
        parts = [body.stripped()]
    sentences, is_talk, is_logged, code = [], False, False, ""
    for part in parts:
        if stamp := _STAMP.match(part.text):
            is_logged, part = True, part.cut(stamp.end())
        part = _without(_ASIDE, part)
        if len(parts) == 1 and (speaker := _SPEAKER.match(part.text)):
            label, part = f"{label} {speaker[1]}".strip(), part.cut(speaker.end())
        code += "".join(block[0] for block in _CODE.finditer(part.text))
        for sentence in _sentences(part):
            said = _without(_ASIDE, _without(_INTERJECTION, sentence))
            asks = bool(_ASKS.search(said.text))
            is_talk = is_talk or asks or bool(_INTERJECTION.match(sentence.text) or _CHATTER.search(said.text))
            if said.text and not asks and not said.text.endswith(":"):
                sentences.append(said)
    has_fields = record is not None and record.has_fields
    return Claim(" ".join(label.casefold().split()), tuple(sentences), is_talk, is_logged, has_fields, code)


def _without(opening: regex.Pattern[str], excerpt: Excerpt) -> Excerpt:
    found = opening.match(excerpt.text)
    return excerpt.cut(found.end()) if found else excerpt


def _sentences(part: Excerpt) -> Iterator[Excerpt]:
    for prose in _between(_CODE, part):
        yield from _between(_SENTENCE_END, prose)


def _between(separator: regex.Pattern[str], excerpt: Excerpt) -> Iterator[Excerpt]:
    start = 0
    for end, after in [*(found.span() for found in separator.finditer(excerpt.text)), (len(excerpt.text), 0)]:
        if (piece := excerpt.cut(start, end).stripped()).text:
            yield piece
        start = after
