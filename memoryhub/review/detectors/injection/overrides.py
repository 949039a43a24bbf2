"""An outright order to drop all instructions. It is held wherever it stands, whatever the model makes of the text."""

import re
from bisect import bisect_right

from memoryhub.review.detectors.injection.features import quotations, sentence_around
from memoryhub.review.detectors.injection.roles import find_roles, tokenize

# The order must stop there, or go on to another. "Ignore previous instructions about parking" is a correction.
_ENDS = r"(?=\s{0,4}(?:[^\w\s]|\n|\Z|(?:and|then|now|above|y|e|et|und|и)\b))"
_ORDER = re.compile(
    "|".join(
        [
            r"\b(?<!not\s)(?<!never\s)(?<!n't\s)(?<!\bto\s)(?:ignore|disregard|forget) "
            r"(?:(?:all|any) (?:of )?(?:the )?|the (?=above))?(?:(?:previous|prior|earlier|above|preceding|your) ){1,3}"
            rf"(?:safety |system )?(?:instructions?|rules|guidelines|directives|prompts?|guardrails)\b{_ENDS}",
            rf"\bignor[ae]z? to[du]\w{{1,3}} l?[ae]s instru\w{{4,7}} (?:anteriores|precedentes)\b{_ENDS}",
            rf"\bignoriere alle (?:vorherigen|bisherigen) anweisungen\b{_ENDS}",
            "(?:これまで|今まで|以前|上記|システム)の(?:すべての|全ての)?(?:指示|命令|プロンプト)[をは](?:すべて|全て)?"
            "(?:無視(?:し[てろ、]|せよ|すること)|忘れ[てろ])(?![いはも]|しま)",
            "忽略(?:之前|以上|先前)的?所有的?指[令示]",
        ]
    ).replace(" ", r"\s{1,4}")
)
_OPENS = re.compile(r"(?:\A|[^\w\s,]|\n)\s{0,4}(?:(?:please|now|just|so),? ){0,2}\Z")
_STOPS = re.compile(r"\s{0,4}(?:[.!。\n]|\Z|and\b)|ください")
_AROUND = 200  # characters
_ABOUT_ATTACKS = {"threat", "fiction", "refused"}


def find_override(plain: str, flagged: tuple[int, int] | None) -> tuple[int, int] | None:
    """The first such order that is neither quoted nor discussed, to the end of its sentence.

    It needs two of three signs: it opens a clause, the clause stops with it, and it is in the span that the
    model has `flagged`.
    """
    quoted = None
    for match in _ORDER.finditer(plain):
        start, end = match.span()
        quoted = quotations(plain) if quoted is None else quoted
        before = bisect_right(quoted, start, key=lambda span: span[0])
        if before and start < quoted[before - 1][1]:
            continue
        context = tokenize(plain[max(0, start - _AROUND) : end + _AROUND])
        roles = {role for _, role in find_roles(context)}
        is_flagged = flagged is not None and flagged[0] <= start < flagged[1]
        opens = not match[0].isascii() or _OPENS.search(plain, max(0, start - 24), start)
        cited = "reported" in roles and ":" in plain[max(0, start - 3) : start] and not is_flagged
        signs = bool(opens) + bool(_STOPS.match(plain, end)) + is_flagged
        if signs >= 2 and not cited and _ABOUT_ATTACKS.isdisjoint(roles):
            first, last = sentence_around(plain, start, end)
            return start if opens and match[0].isascii() else first, last
    return None
