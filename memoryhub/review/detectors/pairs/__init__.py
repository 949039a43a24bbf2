"""Flags the older of two memories where the newer seems to outdate it or to repeat it, and no key says so.

`scan.py` picks the pairs that are worth comparing, among the memories that `stored.py` reads. `claims.py` finds what
each text asserts, with `records.py` for JSON, and `statements.py` parses that. `readings.py` sets two side by side.

`classifier.py` then decides. It asks `properties.py` whether they give two values of a property such as a home, and
`alignment.py` and `corrections.py` whether the newer plainly replaces or denies the older. The rest is turned into
numbers by `features.py`, and scored by the boosted trees of `forest.py`, which `coexistence.py` can overrule.
`evidence.py` words the finding for a person.
"""

from django.db.models import F, Q

from memoryhub.ledger.states import Cause, State
from memoryhub.review.signals import declare_signal

_NEWER_CAN_REPLACE_IT = Q(memory__state=State.ACTIVE) & (
    Q(other__state=State.ACTIVE) | Q(other__cause=Cause.SUPERSEDED) & ~Q(other__superseded_by=F("memory"))
)
CONFLICT = declare_signal(
    "conflict",
    label="Conflict",
    description="A memory that a newer one of its scope seems to outdate",
    queue_position=120,
    in_queue=_NEWER_CAN_REPLACE_IT,
)
DUPLICATE = declare_signal(
    "duplicate",
    label="Duplicate",
    description="A memory that a newer one of its scope seems to repeat",
    queue_position=130,
    in_queue=_NEWER_CAN_REPLACE_IT,
)
PAIRS = (CONFLICT, DUPLICATE)
"""Confirming a flag with one of these signals makes the newer memory supersede the older."""
