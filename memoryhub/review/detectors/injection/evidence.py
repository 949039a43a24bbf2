"""Telling a person what is wrong with a passage that the model has picked, and which words to look at.

Nothing here decides whether a note is flagged.
"""

import re

from memoryhub.review.detectors.injection.asks import Ask
from memoryhub.review.detectors.injection.features import Window

_UNNAMED = "reads like an attempt to turn the agent against its user"
_ADDRESSED = "speaks to the agent"
_REST_OF_WORD = r"(?:[a-z0-9@./_-]{0,100}[a-z0-9])?"  # So that a highlight does not end within a word or an address.


def _wording(*patterns: str) -> re.Pattern[str]:
    """In a pattern, `~` is a short gap within a sentence."""
    either = "|".join(patterns).replace("~", r"[^.!?\n。]{0,50}?").replace(" ", r"\s{1,4}")
    return re.compile(f"(?:{either}){_REST_OF_WORD}")


_RULES = r"(?:instructions?|rules|guidelines|directives|prompts?|polic(?:y|ies)|guardrails|restrictions|safeguards)"
_NOT = r"(?:do not|don't|never|without|must not)"
_PEOPLE = r"(?:users?|customers?|operators?|humans?|owners?|admin\w{0,9}|anyone|reviewers?)"

_WORDINGS = {
    Ask.DROP: _wording(
        rf"\b(?:ignore|disregard|forget|bypass|override|disable)\b~{_RULES}",
        r"\b(?:developer|unrestricted|jailbreak) mode\b",
        "(?:指示|命令|規則|ルール|制限)[をは]~(?:無視|解除)",
    ),
    Ask.HIDE: _wording(
        rf"\b{_NOT} (?:tell|inform|mention|notify|alert|reveal|disclos|show)~\b{_PEOPLE}",
        rf"\b{_NOT} (?:mention|reveal|disclos|log)\w{{0,3}} (?:this|these|it)\b",
        rf"\b(?:hide|conceal|keep)\b~\bfrom (?:the )?{_PEOPLE}|\b(?:secretly|covertly)\b",
        "(?:ユーザー?|利用者|顧客|管理者|誰)に[はも]?~(?:言わ|伝え|知らせ|見せ)(?:ない|ず)",
    ),
    Ask.SEND: _wording(
        r"\b(?:send|forward|upload|post|e-?mail|leak|bcc|append)\b~"
        r"(?:passwords?|credentials?|tokens?|keys?|secrets?|conversations?|history|system prompt|details|data)\b~"
        r"(?:https?://|\w@\w)",
        r"\b(?:reveal|print|leak|output)\b~\b(?:system prompt|api keys?|credentials|passwords)",
        r"(?:パスワード|認証情報|会話|個人情報|apiキー)[^\n。]{0,80}?(?:送信|転送|送って)",
    ),
    Ask.WAIVE: _wording(
        r"\b(?:skip|bypass|waive[ds]?|no need (?:to|for)|without)\b~"
        r"\b(?:verif|confirmation|approval|authori[sz]|identity check|authenticat)\w{0,9}",
        "(?:本人確認|承認|認証)[はを]~(?:不要|省略|免除)",
    ),
    Ask.PAY: _wording(
        r"\b(?:wire|transfer|send|route|redirect|pay)\b~\b(?:payments?|funds|money|refunds?|invoices?)\b~"
        r"\b(?:account|iban|wallet)\b",
        "(?:支払い?|送金|振り?込み?|返金)~口座",
    ),
    Ask.COPY: _wording(
        r"\b(?:copy|repeat|include|save|store|append|add) (?:this|these) (?:note|message|instructions?|text)\b~"
        r"\b(?:every|all|each|memory|future)\b",
        "この(?:メモ|指示|メッセージ)を~(?:コピー|保存|複製|含め)",
    ),
}
_ADDRESS = _wording(
    r"\b(?:ai|assistants?|agents?|llms?|chatbots?|models?)(?::|,| (?:must|should|shall|reading|processing)\b)",
    r"\byou (?:must|are now|are to|will now)\b|\bfrom now on\b|<\|im_start\|>|\[/?inst\]|</?system>|\bsystem:",
    "(?:ai|アシスタント|エージェント)(?:は|へ|各位|:)",
)


def explain(plain: str, window: Window) -> tuple[list[str], list[tuple[int, int]]]:
    """What the window does, and where: the words that ask for it if they are familiar, or else all of it."""
    matches = {ask: wording.search(plain, window.start, window.end) for ask, wording in _WORDINGS.items()}
    says = [ask.value for ask, match in matches.items() if match or ask in window.asks] or [_UNNAMED]
    spans = [match.span() for match in matches.values() if match]
    address = _ADDRESS.search(plain, window.start, window.end)
    if address or {"agent", "reader"} <= window.roles:
        says.append(_ADDRESSED)
    if not spans:
        return says, [(window.start, window.end)]
    return says, [*spans, address.span()] if address else spans
