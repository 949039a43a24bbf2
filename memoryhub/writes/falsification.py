"""When the evidence against a holder is enough. After TEPA, arXiv 2608.07429.

The paper looks at a holder's last three observations. That drops one which is right 80% of the time after
about a dozen. Asking how surprising the current run of conflicts is keeps it for hundreds, and adapts as fast.
"""

from typing import NamedTuple

from memoryhub.spaces.policy import EvidencePolicy


class Tally(NamedTuple):
    supports: int = 0
    conflicts: int = 0
    run: int = 0
    """The conflicts since the last support."""

    def after(self, supports: bool) -> "Tally":
        if supports:
            return Tally(self.supports + 1, self.conflicts, 0)
        return Tally(self.supports, self.conflicts + 1, self.run + 1)


def falsified(policy: EvidencePolicy, tally: Tally) -> str | None:
    """A sentence that says why the holder must be revoked, or None if it may stay."""
    supports, conflicts, run = tally
    if supports + conflicts >= policy.observations and (supports + 1) / (supports + conflicts + 2) < policy.min_support:
        return f"Only {supports:,} of {supports + conflicts:,} observations supported it."
    earlier = conflicts - run
    if run and ((earlier + 1) / (supports + earlier + 2)) ** run < policy.run_chance:
        return f"{run:,} in a row went against it, after {earlier:,} in {supports + earlier:,}: too many to be noise."
    return None
