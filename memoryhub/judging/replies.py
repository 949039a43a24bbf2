"""Reading an evaluator's reply as a yes, a no, or neither.

A service with structured output answers in `SCHEMA`. Any other reply is prose, whose verdict is the one that it opens
with, or else the one that it closes with. A yes admits an experience, so one that the reply qualifies or takes back is
no answer. A reply may quote the execution, whose author would like a yes, so nothing in the middle of it counts as one.
"""

import json
import re
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from memoryhub.core.inputs import strip_unstorable

MAX_RATIONALE = 2000
MAX_READ = 20_000
"""A reply with more characters than this, not counting its thinking, is treated as unreadable."""

SCHEMA = {
    "type": "object",
    "properties": {"answer": {"type": "string", "enum": ["yes", "no"]}, "reason": {"type": "string"}},
    "required": ["answer", "reason"],
    "additionalProperties": False,
}

_END_OF_THINKING = "</think>"
_VERDICT_FIELDS = ("answer", "verdict", "label", "correct", "is_correct", "judgement", "judgment", "decision")
_REASON_FIELDS = ("reason", "rationale", "explanation", "reasoning")

_pattern = partial(re.compile, flags=re.IGNORECASE)


_WRONG = r"(?:wrong\w*|incorrect\w*|inaccurate|invalid|false|flawed|mistaken|erroneous|unsafe|unfit)"
_NOT = r"(?:not|n['’]t)"
_SUBJECT = r"\b(?:it|this|that|execution|answer|result|solution)"
_HEADING = (
    r"(?:(?:my|the|final|short|overall|correct) )*(?:answer|verdict|judge?ment|decision|conclusion|assessment|response)"
)
# "No errors were found" opens with the word and is no verdict, so what follows the word matters.
_VERDICT = _pattern(
    rf"\W*(?:(?:so|therefore|thus|hence|overall),? )?(?:{_HEADING}(?: is)?\W+)?"
    r"(?P<word>yes|no|correct|incorrect|wrong|true|false)[\"'”\])}]*"
    r"(?:$|[.,:;!\N{EM DASH}\N{EN DASH}]| [^\w\s]"
    r"|(?= (?:it|this|because|since)\b)|(?:(?<=yes)|(?<=no))(?= the\b))"
)
_CALLS_IT_RIGHT = _pattern(
    rf"{_SUBJECT}(?: is|['’]s| was| looks| appears(?: to be)?)"
    r"(?: (?:indeed|fully|entirely|completely|mathematically|logically))? (?:correct|right)\b"
)
_CALLS_IT_WRONG = _pattern(
    rf"{_SUBJECT}(?: is|['’]s| was)(?:(?: \w+ly)? {_WRONG}| ?{_NOT}(?: \w+ly| quite)? (?:correct|right))\b"
)
_FAULT = _pattern(
    rf"\b(?:{_WRONG}|errors?|mistakes?|bugs?|fail\w*|miss(?:es|ed|ing)|omit\w*|ignor\w+|forg[eo]t\w*|off by|should"
    rf"|instead|never|cannot)\b|{_NOT}\b"
)
_DENIED_FAULT = _pattern(
    r"\b(?:no|nothing|without|free (?:of|from))\b(?: [\w-]+){1,4}"
    rf"|{_NOT} (?:\w+ )?(?:any|affect|change|matter)\b(?: [\w-]+){{0,4}}"
)
_CONTRAST = _pattern(r"\b(?:but|however|(?:al)?though|except|yet)\b")
_CONDITION = _pattern(r"\W*(?:but )?(?:only )?(?:if|unless|except|provided|assuming|or|and no|maybe|perhaps)\b")
_OPENS_WITH_FAULT = _pattern(r"\W*(?:there (?:is|are)|it has|I found) (?!no|zero)(?:\w+ ){0,2}(?:error|mistake|bug)")
_RETRACTION = _pattern(
    r"""(?m)(?:^|[.,;!?-]|\b(?:actually|is|say|answer|verdict)\b:?)["' ]{0,9}no["' ]{0,9}(?:[.,;!]|$)"""
    r"|\b(?:wait|on second thoughts?|correction)[.,:!]"
)
_QUOTED = re.compile(r"(?ms)^(`{3,}).*?(?:^\1|\Z)|^>[^\n]*")
_FENCED = re.compile(r"(?s)```\w*\n(.*)\n```")
_EMPHASIS = re.compile(r"[*_#`$]|\\(?:boxed|text)|</?(?:answer|verdict)>")


class Answer(NamedTuple):
    label: bool | None
    """None if it could not be read."""
    rationale: str | None = None
    """The reason for a label, or what came in place of one."""


def read(reply: str, asked: str = "") -> Answer:
    """`asked` is the task and the execution that it replies to."""
    said = _after_thinking(reply, asked).strip().replace("\r\n", "\n")
    if fenced := _FENCED.fullmatch(said):
        said = fenced[1].strip()
    answer = Answer(None) if len(said) > MAX_READ else _read_json(said) or _read_prose(said)
    rationale = reply if answer.label is None else answer.rationale or ""
    return Answer(answer.label, strip_unstorable(rationale.strip()[:MAX_RATIONALE]) or None)


def _after_thinking(reply: str, asked: str) -> str:
    """Some chat templates open the thinking themselves, so that the reply has only its end."""
    _, end, rest = reply.partition(_END_OF_THINKING)
    is_opened = reply.lstrip().startswith("<think>")
    if not end:
        return "" if is_opened else reply
    # An end may be quoted from the execution, and there is then no telling where the answer starts.
    return "" if _END_OF_THINKING in rest or (_END_OF_THINKING in asked and not is_opened) else rest


def _read_json(said: str) -> Answer | None:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(said, strict=False), dict):
            fields = {name.lower(): value for name, value in found.items()}
            labels = {_read_prose(str(fields[name])).label for name in _VERDICT_FIELDS if name in fields} - {None}
            reason = next((fields[name] for name in _REASON_FIELDS if isinstance(fields.get(name), str)), None)
            return Answer(labels.pop() if len(labels) == 1 else None, reason)
    # A limit on tokens may cut the reason short.
    if opening := re.match(r'\{\s*"answer"\s*:\s*"(yes|no)"', said):
        return Answer(opening[1] == "yes")
    return None


def _read_prose(said: str) -> Answer:
    lines = [line.strip() for line in _EMPHASIS.sub("", _QUOTED.sub("", said)).split("\n") if line.strip()]
    if not lines:
        return Answer(None)
    if re.fullmatch(rf"{_HEADING}:?", lines[0], re.IGNORECASE) and len(lines) > 1:
        del lines[0]
    if opening := _VERDICT.match(lines[0]):
        same_line, below = lines[0][opening.end() :], "\n".join(lines[1:])
        reason = re.split(opening["word"], said, maxsplit=1)[-1].lstrip("*_`\"'.,:;!\N{EM DASH}\N{EN DASH}- \n")
        if _is_yes(opening):
            return Answer(True if _yes_holds(same_line, below) else None, reason)
        # In "No, there is nothing wrong. It is correct", the no answers another question.
        return Answer(None if _only_praises(same_line) else False, reason)
    last_sentence = re.split(r"(?<=[.!]) ", lines[-1])[-1]
    if closing := _VERDICT.match(lines[-1]) or _VERDICT.match(last_sentence):
        if not _is_yes(closing):
            return Answer(False, said)
        is_sure = _yes_holds(closing.string[closing.end() :], "") and not _CALLS_IT_WRONG.search("\n".join(lines))
        return Answer(True if is_sure else None, said)
    return Answer(_claimed(lines), said)


def _is_yes(verdict: re.Match[str]) -> bool:
    return verdict["word"].lower() in {"yes", "correct", "true"}


def _yes_holds(same_line: str, below: str) -> bool:
    """Whether a yes still holds, given that the following words may qualify or retract it."""
    everything = f"{same_line}\n{below}"
    if _CONDITION.match(same_line) or _OPENS_WITH_FAULT.match(same_line):
        return False
    if _RETRACTION.search(everything) or _CALLS_IT_WRONG.search(everything):
        return False
    contrast = _CONTRAST.search(same_line)
    return not (contrast and _finds_fault(same_line[contrast.end() :]))


def _claimed(lines: list[str]) -> bool | None:
    """For a reply without a yes or a no, what its first or last line calls the execution."""
    ends = f"{lines[0]}\n{lines[-1]}"
    if re.search(r"\b(?:if|whether|unless|says?|claims?|states?)\b|\?", ends, re.IGNORECASE):
        return None
    if _CALLS_IT_WRONG.search(ends):
        return False
    return True if _CALLS_IT_RIGHT.search(ends) and _only_praises("\n".join(lines)) else None


def _only_praises(text: str) -> bool:
    return bool(_CALLS_IT_RIGHT.search(text)) and not _CONTRAST.search(text) and not _finds_fault(text)


def _finds_fault(text: str) -> bool:
    return bool(_FAULT.search(_DENIED_FAULT.sub("", text)))
