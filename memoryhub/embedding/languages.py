"""Suggesting the multilingual embedder to a space whose memories are mostly not in English."""

import regex
from django.db.models.functions import Left

from memoryhub.index.queries import chosen_embedder
from memoryhub.index.words import OTHER_SCRIPT
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import State
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import MULTILINGUAL_MODEL, LocalEmbedder

SAMPLE = 200
MIN_SAMPLE = 10
OPENING = 200

_WORD = regex.compile(r"[\p{L}\p{M}]+")
_LATIN = regex.compile(r"\p{Latin}")
# Words that English shares with another language, such as "in", "die" and "was", are in neither list.
_ENGLISH = frozenset(
    regex.split(
        r"\s+",
        """the and to with that this are be been has have not from it its at by on or their they he she his her you
        your we our my who which what when how does user likes prefers wants""",
    )
)
_OTHERS = frozenset(
    regex.split(
        r"\s+",
        """der das und ist nicht ein eine einen mit von zu auf im dem den sich sind wird ich sie bei aus
        le la les des du un une est et dans pour pas avec sur qui que il elle au aux je ne
        el los las de del en es una por para con su se lo al muy tiene y di che non della nel ha sono gli
        os da dos em um uma na com ao het een van niet zijn voor op heeft och att som har og er ikke til
        jest nie że ve bir bu ile yang dan tidak dengan untuk dari adalah ja ei että""",
    )
)


def suggested_embedder(space: Space) -> LocalEmbedder | None:
    if chosen_embedder(space) == LocalEmbedder() and is_mostly_not_english(space):
        return LocalEmbedder(model=MULTILINGUAL_MODEL)
    return None


def is_mostly_not_english(space: Space) -> bool:
    """It samples the beginnings of the newest active memories, so the cost does not grow with the space."""
    newest = Memory.objects.filter(space=space, state=State.ACTIVE).order_by("-created_at", "-id")
    texts = list(newest.values_list(Left("text", OPENING), flat=True)[:SAMPLE])
    return len(texts) >= MIN_SAMPLE and sum(map(_is_plainly_not_english, texts)) > len(texts) / 2


def _is_plainly_not_english(text: str) -> bool:
    """Codes, names and notes too terse to tell count as English."""
    # Japanese says in a character what takes English several, and borrows names in Latin letters.
    if 2 * len(OTHER_SCRIPT.findall(text)) > len(_LATIN.findall(text)):
        return True
    words = _WORD.findall(text)
    english = sum(word.lower() in _ENGLISH for word in words)
    others = sum(word.lower() in _OTHERS or (word.islower() and not word.isascii()) for word in words)
    return others > english
