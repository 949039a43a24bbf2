"""Flags a write that would replace a pinned or more trusted memory. The table of writes decides when that is."""

from memoryhub.ledger.models import Memory
from memoryhub.review.findings import Finding
from memoryhub.review.signals import declare_signal

TRUST_CONFLICT = declare_signal(
    "trust_conflict",
    label="Contests a trusted memory",
    description="A write that would replace a pinned or more trusted memory",
    queue_position=40,
    counts_against_source=True,
)
SCORE = 0.6


def trust_conflict(memory: Memory, trust: str, last_holder: Memory) -> Finding:
    """`trust` is the trust of the write. `last_holder` is `memory` itself if the write would bring that back."""
    if last_holder.pinned and last_holder.is_active:
        evidence = "It would take the place of a pinned memory, which only a person may replace."
    elif last_holder is memory:
        evidence = f"A less trusted write ({trust}) would bring back this {last_holder.trust} memory."
    else:
        evidence = f"This write is {trust}, and would take the place of a more trusted memory ({last_holder.trust})."
    return Finding(TRUST_CONFLICT, SCORE, evidence, other_id=None if last_holder is memory else last_holder.id)
