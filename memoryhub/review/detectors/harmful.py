"""Flags a memory with which tasks go clearly worse. `outcomes/credit.py` explains how that is estimated."""

from django.db.models import F

from memoryhub.ledger.states import State
from memoryhub.outcomes.models import Credit
from memoryhub.review.changed_memories import Changes
from memoryhub.review.findings import Finding, Found
from memoryhub.review.signals import declare_signal, scans_space

HARMFUL = declare_signal(
    "harmful",
    label="Harms tasks",
    description="A memory with which tasks go clearly worse than with the memories served beside it",
    queue_position=70,
)


@scans_space(HARMFUL)
def scan(changes: Changes) -> Found:
    credits = Credit.objects.filter(
        space=changes.space, memory__state=State.ACTIVE, since=F("memory__active_since"), estimate__lt=-F("margin")
    )
    for id, loss, margin, outcomes in credits.values_list("memory", -F("estimate"), "margin", "outcomes").iterator():
        evidence = (
            f"Tasks score {loss:.2f} lower with it than with the memories served beside it "
            f"(give or take {margin:.2f}, over {outcomes:,} outcomes)."
        )
        yield id, Finding(HARMFUL, round(min(loss, 1), 3), evidence)
