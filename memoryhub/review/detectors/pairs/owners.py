"""Whose property a phrase gives: who it is that "lives in Leeds".

An owner is a set of stems. The user is `USER`, and a user whose name is given has that too, so that "User Ann" is the
same person as "Ann" and as "I", but not as "User Bo".
"""

from collections.abc import Sequence
from itertools import pairwise

from memoryhub.review.detectors.pairs.statements import Statement, Word

Owner = frozenset[str]

USER: Owner = frozenset({"<user>"})
PARTICLES = frozenset({"は", "が", "、", "은", "는"})
MAX_OWNER = 6

_JOINING = frozenset({"and", "but", "so", "then", "who", "und", "y", "et"})
_SELF = frozenset({"i", "user", "my", "we", "our", "me", "mi"})
_SAME_PERSON = frozenset({"he", "she", "they", "his", "her", "their"})
_BEFORE_A_VERB = frozenset({"has", "have", "having", "'ve", "'s", "ai", "hat", "habe", "se", "si", "ha", "s", "e", "a"})
_NO_PART_OF_A_NAME = frozenset({"new", "current", "home", "name", "the"})
_OF_A_CLAUSE = frozenset({"copula", "auxiliary", "negation", "verb", "event"})
_BEFORE_A_PLACE = frozenset({"in", "at", "for", "from", "of", "is", "called", "named"})


def same_owner(one: Owner, other: Owner) -> bool:
    return one == other or (USER.issubset(one | other) and (one < other or other < one))


def opens_clause(statement: Statement, at: int) -> bool:
    return statement.words[at].form in _JOINING or (at in statement.pauses and not statement.unspaced)


def owner_of(start: int, statement: Statement, earlier: Sequence[Statement]) -> Owner | None:
    """For the phrase at `start`. None if more than a subject stands before it, or if a pronoun may be someone else."""
    words = statement.words
    if statement.unspaced:
        ends = next((at for at in range(start) if words[at].form in PARTICLES), start)
        return _named([word for word in words[:ends] if not word.classes & {"recent", "change"}], statement)
    opens = max((at for at in range(start + 1) if opens_clause(statement, at)), default=0)
    lead = _lead(words[opens:start], words[start])
    if lead is None:
        return None
    forms = {word.form for word in lead}
    if lead and lead[-1].form in {"i", "we", "user"}:  # "Last month I moved"
        return USER
    if forms - _SAME_PERSON - _NO_PART_OF_A_NAME:
        is_named = any(word.content for word in lead) or forms & _SELF
        return _named(lead, statement) if is_named else None
    if not opens and not forms & _SAME_PERSON:
        return USER
    if not opens and not earlier:
        return frozenset(forms)
    # It continues an earlier clause or sentence.
    first = statement if opens and (not earlier or statement.subject) else earlier[0]
    said = [*(word for before in earlier for word in before.words[before.verb :]), *words[statement.verb : opens]]
    if _brings_in_another(said, by_name=bool(forms & _SAME_PERSON) or words[opens].form == "who"):
        return None
    return _named(first.words[: min(first.verb, opens) if first is statement else first.verb], first)


def _lead(before: Sequence[Word], first: Word) -> list[Word] | None:
    """What may be the subject among the words of a clause that come before a phrase, whose first word is given."""
    lead = [word for word in before if word.form not in _JOINING and "adverb" not in word.classes]
    while lead and ("copula" in lead[-1].classes or lead[-1].form in _BEFORE_A_VERB):
        if lead.pop().form in {"was", "were"} and first.form not in {"hired", "promoted"}:
            return None
    copula = next((at for at, word in enumerate(lead) if "copula" in word.classes), len(lead))
    described = lead[copula + 1 :]
    if first.form.endswith(("ing", "based")) and described[1:] and all(word.content for word in described[1:]):
        lead = lead[:copula] if described[0].form in {"a", "an"} else lead  # "Ann is a nurse living in Leeds"
    has_a_verb = any(word.classes & _OF_A_CLAUSE and not word.capital for word in lead)
    return None if has_a_verb or len(lead) > MAX_OWNER else lead


def _named(words: Sequence[Word], statement: Statement) -> Owner:
    named = [word for word in words if word.content and (word.capital or word.form not in _NO_PART_OF_A_NAME)]
    is_the_user = not named or (statement.names_self and all(word.capital for word in named))
    return frozenset(word.stem for word in named) | (USER if is_the_user else frozenset())


def _brings_in_another(said: Sequence[Word], *, by_name: bool) -> bool:
    return any(
        "relative" in word.classes
        or (by_name and word.capital and not before.capital and before.form not in _BEFORE_A_PLACE)
        for before, word in pairwise(said)
    )
