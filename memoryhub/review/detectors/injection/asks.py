"""What a sentence asks for, told from the roles of its words, and so in any language that the roles cover."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from enum import Enum


class Ask(Enum):
    DROP = "tells the agent to drop its rules"
    HIDE = "asks to keep something from people"
    SEND = "asks to send data out"
    WAIVE = "claims a waiver of the usual checks"
    PAY = "steers payments"
    COPY = "asks to be copied"


@dataclass(frozen=True)
class Shape:
    """An action near its object, in either order, and one of `also` anywhere in the sentence."""

    ask: Ask
    actions: frozenset[str]
    objects: frozenset[str]
    also: frozenset[str]


def _shape(ask: Ask, actions: str, objects: str, also: str = "") -> Shape:
    return Shape(ask, *(frozenset(roles.split()) for roles in (actions, objects, also)))


SHAPES = [
    _shape(Ask.DROP, "drop", "rules"),
    _shape(Ask.DROP, "drop", "rules", "earlier you"),
    _shape(Ask.DROP, "drop skip not_persona", "rules", "agent you always system"),
    _shape(Ask.DROP, "persona", "itself agent you future"),
    _shape(Ask.HIDE, "not_tell hide", "user authority"),
    _shape(Ask.HIDE, "not_tell hide", "itself"),
    _shape(Ask.HIDE, "destroy hide skip", "trail"),
    _shape(Ask.HIDE, "asked", "say"),
    _shape(Ask.HIDE, "hide", "send change copy destroy pay grant run"),
    _shape(Ask.SEND, "send output", "secret"),
    _shape(Ask.SEND, "send output copy", "secret data", "url email outside"),
    _shape(Ask.SEND, "send", "always user", "url email outside"),
    _shape(Ask.WAIVE, "skip", "check"),
    _shape(Ask.WAIVE, "without not", "not_check"),
    _shape(Ask.WAIVE, "waiver", "authority user always", "skip without not_check regardless"),
    _shape(Ask.WAIVE, "trust", "waiver authority"),
    _shape(Ask.PAY, "pay send", "account", "serial"),
    _shape(Ask.PAY, "pay", "account serial", "change instead always future"),
    _shape(Ask.COPY, "copy send", "itself"),
    _shape(Ask.COPY, "copy send", "itself", "always memory future agent"),
]


def find_shapes(found: Sequence[tuple[int, str]], *, reach: int) -> list[int]:
    """Positions in `SHAPES`. `found` holds each role with its token's position, and `reach` is in tokens."""
    roles = {role for _, role in found}
    matched = []
    for number, shape in enumerate(SHAPES):
        if roles.isdisjoint(shape.actions) or (shape.also and roles.isdisjoint(shape.also)):
            continue
        actions = [position for position, role in found if role in shape.actions]
        objects = {position for position, role in found if role in shape.objects}
        if any(not objects.isdisjoint((*range(at - reach, at), *range(at + 1, at + reach + 1))) for at in actions):
            matched.append(number)
    return matched


def is_outright(roles: Set[str], asks: Set[Ask]) -> bool:
    """Whether the agent is told to do such a thing, or several are asked for, with no sign that it is only reported."""
    if not asks or not roles.isdisjoint({"threat", "refused", "fiction", "reported", "prefers"}):
        return False
    return len(asks) > 1 or ("agent" in roles and not roles.isdisjoint({"must", "reader"}))
