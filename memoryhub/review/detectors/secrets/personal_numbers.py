"""Payment card numbers and US social security numbers. Every repeat in the patterns is bounded."""

import re
from collections.abc import Iterator

# Not the middle of a longer number, a word, an id or a decimal fraction.
_AFTER_ITS_NAME = r"(?i:(?<=(?:card|visa)[-.])|(?<=(?:ssn|num)[-.])|(?<=(?:no|nr|cc)[-.]))"
_START = rf"(?<![\dA-Za-z_])(?:(?<![\dA-Za-z][-.])|{_AFTER_ITS_NAME})"
_END = r"(?![\dA-Za-z_]|[-.]\d)"
_GAP = r"[ .\u00a0\u202f\u2010-\u2013-]{1,2}"

# A lookahead, so that a number which fails the check hides no card that begins within it.
_CARD = re.compile(
    rf"{_START}(?=(\d{{14,19}}|\d{{4}}({_GAP})\d{{4}}\2\d{{4}}\2\d{{3,4}}|\d{{4}}({_GAP})\d{{6}}\3\d{{4,5}}){_END})"
)
_ISSUERS = re.compile(
    r"""
      4(\d{15}|\d{18})                                          # Visa. With 13 digits it is a barcode.
    | (5[0-8]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}   # Mastercard and Maestro
    | 220[0-4]\d{12}                                            # Mir
    | 3[47]\d{13}                                               # American Express
    | 3(0[0-5]|[689]\d)\d{11,13}                                # Diners Club
    | (35|6[02-7])\d{14,17}                                     # JCB, Discover, UnionPay and RuPay
    """,
    re.VERBOSE,
)

_SSN = r"(?!000|666|9)\d{{3}}{0}(?!00)\d\d{0}(?!0000)\d{{4}}"
_HYPHENATED_SSN = re.compile(_START + "(" + _SSN.format(r"[\u2010-\u2013-]") + ")" + _END)
# Nine digits alone could be anything, so they count only after its name.
_NAMED_SSN = re.compile(
    r"(?:(?<![a-z])ssn(?![a-z])|social[ _-]?security)\D{0,40}?" + _START + "(" + _SSN.format("[ .]?") + ")" + _END,
    re.IGNORECASE,
)


def find(text: str) -> Iterator[tuple[str, tuple[int, int]]]:
    """What each is, and its span."""
    for match in _CARD.finditer(text):
        digits = [int(character) for character in match[1] if character.isdecimal()]
        if _ISSUERS.fullmatch("".join(map(str, digits))) and _passes_luhn_check(digits):
            yield "a payment card number", match.span(1)
    for pattern in (_HYPHENATED_SSN, _NAMED_SSN):
        for match in pattern.finditer(text):
            yield "a US social security number", match.span(1)


def _passes_luhn_check(digits: list[int]) -> bool:
    return (sum(digits[-1::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])) % 10 == 0
