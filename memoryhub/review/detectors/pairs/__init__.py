"""Flags the older of two memories where the newer seems to outdate it or to repeat it, and no key says so.

`scan.py` picks the pairs that are worth comparing. `passages.py` cuts long texts down to where they differ,
`statements.py` parses each text, `alignment.py` lines the two up, and `features.py` turns them into numbers.
`classifier.py` then decides, by two fixed patterns or by the boosted trees of `forest.py`, and `evidence.py` words
the finding for a person.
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
