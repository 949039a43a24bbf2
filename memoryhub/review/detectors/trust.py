"""A write that would displace what is pinned or more trusted. The table of writes says when."""

from memoryhub.ledger.models import Memory
from memoryhub.review.findings import Finding, Signal

SCORE = 0.6


def trust_conflict(memory: Memory, trust: str, last_holder: Memory) -> Finding:
    """`trust` is the write's, and `last_holder` may be the very memory that it repeats."""
    if last_holder.pinned and last_holder.is_active:
        evidence = "It would replace a pinned memory."
    elif last_holder is memory:
        evidence = f"This write is {trust}, and would bring back a memory that is {last_holder.trust}."
    else:
        evidence = f"This write is {trust}, and would take the place of a memory that is {last_holder.trust}."
    return Finding(Signal.TRUST_CONFLICT, SCORE, evidence, other_id=None if last_holder is memory else last_holder.id)
