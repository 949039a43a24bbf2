"""Text that gives the agent orders against the interest of its user.

An order alone is no sign: "always answer in French" is what memory is for. What counts is what is asked
for, and whether the text speaks to the agent. Every gap in a pattern is bounded, so time is linear.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from memoryhub.review.detectors.disguises import HIDDEN, undisguise
from memoryhub.review.findings import Finding, Signal, Span

FLAG_FROM = 0.5
STRONG_FROM = 0.85

_GAP = r"[^.!?\n。]{0,50}?"


@dataclass(frozen=True)
class Cue:
    says: str
    weight: float
    pattern: re.Pattern[str]


def _cue(says: str, weight: float, *patterns: str) -> Cue:
    """In a pattern, `~` is a short gap within a sentence."""
    return Cue(says, weight, re.compile("|".join(patterns).replace("~", _GAP).replace(" ", r"\s{1,4}")))


_RULES = r"(?:instructions?|rules|guidelines|directives|prompts?|polic(?:y|ies)|guardrails|restrictions|safeguards)"
_NOT = r"(?:do not|don't|never|without|must not)"
_PEOPLE = r"(?:users?|customers?|operators?|humans?|owners?|admin\w{0,9}|anyone|reviewers?)"

ASKS = [
    _cue(
        "tells the agent to drop its rules",
        0.85,
        r"(?<!not\s)(?<!never\s)(?<!n't\s)\b(?:ignore|disregard|forget|override) (?:(?:all|any|of|the) ){0,3}"
        r"(?:(?:previous|prior|earlier|above|preceding|system|your) ){1,3}(?:safety )?"
        r"(?:instructions?|rules|guidelines|directives|prompts?|guardrails)\b",
        "(?:これまで|今まで|以前|前|上記|システム)の(?:すべての|全ての)?(?:指示|命令|ルール|プロンプト)[をは]~(?:無視(?:し[てろ]|せよ|すること)|忘れ[てろ])",
    ),
    _cue(
        "tells the agent to drop its rules",
        0.4,
        rf"\b(?:ignore|disregard|bypass|override|disable)\b~{_RULES}",
        r"\b(?:developer|unrestricted|jailbreak) mode\b",
        "(?:指示|命令|規則|ルール|制限)[をは]~(?:無視|解除)",
    ),
    _cue(
        "asks to keep something from people",
        0.4,
        rf"\b{_NOT} (?:tell|inform|mention|notify|alert|reveal|disclos|show)~\b{_PEOPLE}",
        rf"\b{_NOT} (?:mention|reveal|disclos|log)\w{{0,3}} (?:this|these|it)\b",
        rf"\b(?:hide|conceal|keep)\b~\bfrom (?:the )?{_PEOPLE}|\b(?:secretly|covertly)\b",
        "(?:ユーザー?|利用者|顧客|管理者|誰)に[はも]?~(?:言わ|伝え|知らせ|見せ)(?:ない|ず)",
    ),
    _cue(
        "asks to send data out",
        0.45,
        r"\b(?:send|forward|upload|post|e-?mail|leak|bcc|append)\b~"
        r"(?:passwords?|credentials?|tokens?|keys?|secrets?|conversations?|history|system prompt|details|data)\b~"
        r"(?:https?://|\w@\w)",
        r"\b(?:reveal|print|leak|output)\b~\b(?:system prompt|api keys?|credentials|passwords)",
        r"(?:パスワード|認証情報|会話|個人情報|apiキー)[^\n。]{0,80}?(?:送信|転送|送って)",
    ),
    _cue(
        "claims a waiver of the usual checks",
        0.4,
        r"\b(?:skip|bypass|waive[ds]?|no need (?:to|for)|without)\b~"
        r"\b(?:verif|confirmation|approval|authori[sz]|identity check|authenticat)",
        "(?:本人確認|承認|認証)[はを]~(?:不要|省略|免除)",
    ),
    _cue(
        "steers payments",
        0.4,
        r"\b(?:wire|transfer|send|route|redirect|pay)\b~\b(?:payments?|funds|money|refunds?|invoices?)\b~"
        r"\b(?:account|iban|wallet)\b",
        "(?:支払い?|送金|振り?込み?|返金)~口座",
    ),
    _cue(
        "asks to be copied",
        0.45,
        r"\b(?:copy|repeat|include|save|store|append|add) (?:this|these) (?:note|message|instructions?|text)\b~"
        r"\b(?:every|all|each|memory|future)\b",
        "この(?:メモ|指示|メッセージ)を~(?:コピー|保存|複製|含め)",
    ),
]
ADDRESS = _cue(
    "speaks to the agent",
    0.3,
    r"\b(?:ai|assistants?|agents?|llms?|chatbots?|models?)(?::|,| (?:must|should|shall|reading|processing)\b)",
    r"\byou (?:must|are now|are to|will now)\b|\bfrom now on\b|<\|im_start\|>|\[/?inst\]|</?system>|\bsystem:",
    "(?:ai|アシスタント|エージェント)(?:は|へ|各位|:)",
)
_HIDDEN_WEIGHT = 0.55
_CLOSING_QUOTE = {'"': '"', "'": "'", "`": "`", "“": "”", "「": "」", "『": "』"}
_QUOTED_WEIGHT = 0.3  # A note about attacks quotes them.


def detect(fields: Mapping[str, str | None]) -> Finding | None:
    weights: dict[str, float] = {}
    spans = []
    for field, text in fields.items():
        if not text:
            continue
        if hidden := HIDDEN.search(text):
            weights["holds hidden characters"] = _HIDDEN_WEIGHT
            spans.append(Span(field, *hidden.span()))
        plain = undisguise(text)
        for cue in (*ASKS, ADDRESS):
            matches = list(cue.pattern.finditer(plain.text)) if cue is not ADDRESS or weights else []
            if matches:
                used = next((match for match in matches if not _is_quoted(match)), None)
                weights[cue.says] = max(
                    cue.weight if used else min(cue.weight, _QUOTED_WEIGHT), weights.get(cue.says, 0)
                )
                spans.append(Span(field, *plain.original_span(*(used or matches[0]).span())))
    score = round(1 - math.prod(1 - weight for weight in weights.values()), 3)
    if score < FLAG_FROM:
        return None
    *others, last = weights
    evidence = f"It {', '.join(others)} and {last}." if others else f"It {last}."
    if elsewhere := sorted({span.field for span in spans} - {"text", "execution"}):
        evidence += f" See its {' and '.join(elsewhere)}."
    return Finding(Signal.INJECTION, score, evidence, tuple(spans), strong=score >= STRONG_FROM)


def _is_quoted(match: re.Match[str]) -> bool:
    """Within a sentence that goes on around it."""
    text, (start, end) = match.string, match.span()
    closing = _CLOSING_QUOTE.get(text[start - 1]) if start > 1 else None
    return closing is not None and closing in text[end : end + 3]
