"""Groups memories by retrievals and utility, for the overview's chart when there are too many to draw one by one."""

from typing import NamedTuple

from django.db.models import Q

from memoryhub.core import sql
from memoryhub.spaces.models import Space

STEPS = 10


class Band(NamedTuple):
    """Retrievals double from one band to the next, and utility goes up by tenths."""

    doublings: int
    step: int

    @property
    def retrievals(self) -> tuple[int, int]:
        return 2**self.doublings, 2 ** (self.doublings + 1) - 1

    @property
    def utility(self) -> tuple[float, float]:
        return self.step / STEPS, (self.step + 1) / STEPS

    @property
    def members(self) -> Q:
        low, high = self.utility
        under = Q() if self.step == STEPS - 1 else Q(score__utility_order__lt=high)
        return Q(score__retrievals__range=self.retrievals, score__utility_order__gte=low) & under

    def __str__(self) -> str:
        (fewest, most), (low, high) = self.retrievals, self.utility
        served = "1 retrieval" if most == 1 else f"{fewest:,} to {most:,} retrievals"
        return f"{served}, utility {low:.1f} to {high:.1f}"


def sizes(space: Space) -> dict[Band, int]:
    counted = sql.rows(
        """
        SELECT width_bucket(retrievals, %(doublings)s::int[]) - 1, width_bucket(utility_order, %(steps)s::float[]) - 1,
               count(*)
        FROM recall_score WHERE space_id = %(space)s AND utility_order >= 0 AND retrievals > 0 GROUP BY 1, 2
        """,
        {"space": space.pk, "doublings": [2**n for n in range(31)], "steps": [n / STEPS for n in range(STEPS)]},
    )
    return {Band(doublings, step): count for doublings, step, count in sorted(counted)}
