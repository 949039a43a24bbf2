"""Flags credentials and personal numbers in a write, since they would be served to whoever searches for them.

detect-secrets is not used. It is made for lines of source code: it finds no password in prose, it reports no
positions, and several of its patterns have open repeats that take quadratic time on one long line. Here every
repeat is bounded.
"""

import re
from collections.abc import Iterator

from memoryhub.review.detectors.secrets import personal_numbers
from memoryhub.review.findings import Finding, Span
from memoryhub.review.signals import UNTIL_A_PERSON_REVOKES, Fields, declare_signal, screens_writes

SECRET = declare_signal(
    "secret",
    label="Secret",
    description="A credential, a payment card number or a US social security number",
    queue_position=20,
    in_queue=UNTIL_A_PERSON_REVOKES,
)
MAX_SPANS = 20

_ISSUED_SCORE = 0.9
_NAMED_SCORE = 0.6

_FORMATS = {
    "an AWS access key": r"(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,255}|github_pat_\w{40,255}",
    "a GitLab token": r"gl(?:pat|dt|rt|ptt)-[\w-]{20,255}",
    "a Slack token": r"(?:xox[abeprs]|xapp)-\d[\w-]{15,255}",
    "a webhook's secret address": r"hooks\.slack\.com/services/[\w/]{30,100}|discord\.com/api/webhooks/[\w/-]{60,150}",
    "a Stripe key": r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,255}",
    "a Google credential": r"AIza[\w-]{35}|GOCSPX-[\w-]{28}|ya29\.[\w-]{30,255}",
    "an API key": r"(?:sk-|gsk_|xai-)(?=[\w-]{0,60}[A-Za-z0-9]{16})(?=[\w-]{0,60}\d)[\w-]{20,255}",
    "an access token": r"(?:hf_|npm_|dop_v1_|shpat_|dapi|hvs\.)[A-Za-z0-9]{24,255}|pypi-AgE[\w-]{50,255}",
    "a SendGrid key": r"SG\.[\w-]{22}\.[\w-]{43}",
    "a Telegram bot's token": r"\d{8,10}:AA[\w-]{33}",
    "a JSON web token": r"eyJ[\w-]{10,1000}\.eyJ[\w-]{8,8000}\.[\w-]{16,1000}",
    # A header with no key after it is only talk about keys. Line ends may be escaped, as they are in JSON.
    "a private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----[\s\S]{0,160}?[A-Za-z0-9+/]{40,100}",
}
_KINDS = list(_FORMATS)
_ISSUED = re.compile(r"(?<![\w-])(?:" + "|".join(f"({pattern})" for pattern in _FORMATS.values()) + ")", re.ASCII)

_VALUE = r"""(?P<quote>["'`“「『])?(?P<value>[!#-&(-_a-~]{4,200}+)(?![文桁日年回]|か月)"""
_IS = (
    r"""["'`]?\s{0,3}(?:=>|:=|[:=：]|(?:is|was)(?: now| still| set to)?:?\s|(?:(?:re)?set|changed) to\s"""
    r"|[はが]|を(?=\S{4,60}に))\s{0,3}"
)
_OF = r"(?: (?:for|to|of|on) (?:[\w.@'-]{1,40} ){0,3}?[\w.@'-]{1,40})??"
_PASSWORD = r"pass(?:word|wd|phrase|code)|(?<=_)(?:pass|pwd)|\bpwd|パスワード|パスフレーズ|暗証番号|\bpin(?: code)?"
_KEY = r"(?:api|access|secret|account|private)[ _-]?key|secret|token|apiキー|アクセスキー|トークン|シークレット"
_NAMED = {
    "a password in a URL": r"://[^\s:/@]{0,100}:(?P<value>[^\s/@]{3,200})@[\w\[]",
    "an authorization header": r"\b(?:bearer|authorization: basic) (?P<value>[\w+/=.~-]{16,500})",
    "a password": f"(?:{_PASSWORD}){_OF}{_IS}{_VALUE}",
    "a key or token": f"(?:{_KEY}){_OF}{_IS}{_VALUE}",
}
_NAMED_PATTERNS = {kind: re.compile(pattern, re.IGNORECASE | re.ASCII) for kind, pattern in _NAMED.items()}

_PLACEHOLDER = re.compile(r"example|placeholder|redacted|your[_-]|changeme|dummy|x{5}|\*{3}|\.{3}|0{12}", re.IGNORECASE)
_REFERENCE = re.compile(
    r"^(?:[<{\[(%/~]|\$[{(A-Z_]|[a-z]+://|(?i:pass(?:word)?|pwd|secret|token)$)"  # a template, a path, its own name
    r"|^[A-Za-z_][\w.]*[(\[]|^[A-Za-z_]+(?:\.[A-Za-z_]+)+$|^[A-Z]+(?:_[A-Z]+)+$"  # code
    r"|^(?i:required|optional|string|text|hidden|none|null|true|false|invalid|missing|incorrect|wrong|expired)$"
    r"|^\d+(?:\+|-\d{1,2}|-?[a-z]{3,10})$|^\d{4}-\d\d-\d\d"  # "12-character", a date
    r"|^(?i:1password|argon2\w*|pbkdf2|base64|(?:sha|aes|utf)-?\d+|md5)(?:-\w+)?$"  # how it is kept
)
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_DOUBTFUL = "what may be a password"
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)


@screens_writes(SECRET)
def detect(fields: Fields) -> Finding | None:
    """The finding is strong, and so quarantines the write, unless everything found may well be something else."""
    found = list(_in_fields(fields))
    if not found:
        return None
    *others, last = kinds = dict.fromkeys(kind for kind, _ in found)
    listed = f"{', '.join(others)} and {last}" if others else last
    score = _ISSUED_SCORE if kinds.keys() - {*_NAMED, _DOUBTFUL} else _NAMED_SCORE
    spans = tuple(span for _, span in found[:MAX_SPANS])
    return Finding(SECRET, score, f"It seems to hold {listed}.", spans, strong=list(kinds) != [_DOUBTFUL])


def secrets_in(fields: Fields) -> set[str]:
    """The text of each secret that `detect` would find."""
    return {(fields[field] or "")[start:end] for _, (field, start, end) in _in_fields(fields)}


def _in_fields(fields: Fields) -> Iterator[tuple[str, Span]]:
    for field, text in fields.items():
        # A key such as `wifi/password` says what a bare text is.
        name = f"{fields['key']}: " if field in {"text", "value"} and fields.get("key") else ""
        for kind, (start, end) in _find(name + _ESCAPED_SPACE.sub("  ", text)) if text else ():
            if start >= len(name):
                yield kind, Span(field, start - len(name), end - len(name))


def _find(text: str) -> Iterator[tuple[str, tuple[int, int]]]:
    yield from personal_numbers.find(text)
    starts = set()
    for match in _ISSUED.finditer(text):
        if match.lastindex and not _PLACEHOLDER.search(match[0]):
            starts.add(match.start())
            yield _KINDS[match.lastindex - 1], match.span()
    for kind, pattern in _NAMED_PATTERNS.items():
        for match in pattern.finditer(text):
            start, value = match.start("value"), match["value"].rstrip(".,;:)]}")
            if start not in starts and not _PLACEHOLDER.search(match["value"]) and _is_real(kind, value, match):
                starts.add(start)
                is_doubtful = kind == "a password" and _is_doubtful(value, match)
                yield _DOUBTFUL if is_doubtful else kind, (start, start + len(value))


def _is_doubtful(value: str, match: re.Match[str]) -> bool:
    """Code, electronics and Indian addresses have "pass" and "pin" in other senses."""
    before = match.string[match.start() : match.start("value")].lower()
    if before.startswith("pin"):
        return not value.isdecimal() or (before.startswith("pin code") and len(value) == 6)
    if re.match(r"(?:pass|pwd)\b", before) and re.fullmatch(r"[\d.]+", value):
        return True
    is_variable = value.isidentifier() and value.islower() and not match["quote"]
    return is_variable and before.endswith(" = ") and bool(re.search("pass|pwd", value))


def _is_real(kind: str, value: str, match: re.Match[str]) -> bool:
    """Whether it is the credential, and not the next word of a sentence or the name of where it is kept."""
    if len(value) < 3 or _REFERENCE.search(value):
        return False
    if kind == "a password in a URL":
        return True
    if kind == "a password":
        return bool(match["quote"] or re.search(r"[\d@#$%^&*+]|!.|[a-z][A-Z].*[a-z][A-Z]|(?:-[a-z]+){3}", value))
    mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    # Many things are called a token, so a UUID counts only when it is called a key.
    return len(value) >= 16 and bool(mixed) and not (_UUID.fullmatch(value) and "key" not in match[0].lower())
