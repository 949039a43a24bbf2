"""Which memories an address means. The list shows them, and a bulk decision applies to them."""

from datetime import date
from typing import Annotated, Literal
from uuid import UUID

from django.db.models import QuerySet
from pydantic import Field

from memoryhub.dashboard.zones import end_of
from memoryhub.inputs import Input, Prose
from memoryhub.ledger import queries as ledger
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import Kind, State
from memoryhub.recall import phrasing
from memoryhub.recall.bands import Band
from memoryhub.recall.queries import scored
from memoryhub.spaces.models import Space


class Selection(Input):
    q: Prose = ""
    state: State | None = None
    kind: Kind | None = None
    scope: Prose | None = None
    key: Prose | None = None
    tag: Prose | None = None
    source: Prose | None = None
    actor: Prose | None = None
    unjudged: bool = False
    band: Annotated[str, Field(pattern=r"^[12]?[0-9]-[0-9]$")] | None = None
    as_of: date | None = None
    sort: Literal["created", "-created", "retrievals", "-retrievals", "utility", "-utility"] = "-created"
    cursor: Prose | None = None
    open: UUID | None = None

    @property
    def ranks_by(self) -> str | None:
        return phrasing.read(self.q).ranks_by

    @property
    def chips(self) -> dict[str, str]:
        """In words, each filter that has no control of its own in view."""
        named = {name: f"{name} {value}" for name in ("key", "tag", "source") if (value := getattr(self, name))}
        others = {
            "actor": self.actor and f"written by {self.actor}",
            "unjudged": self.unjudged and "unjudged",
            "band": self._band and str(self._band),
            "sort": self._worst_first and "with outcomes, worst first",
        }
        return named | {name: words for name, words in others.items() if words}

    def of(self, space: Space) -> QuerySet[Memory]:
        """All that pass the filters. Loose words only rank them."""
        fields = self.model_dump(include={"state", "kind", "scope", "key", "source", "actor"})
        found = phrasing.read(self.q).narrow(ledger.narrow(scored(space), **fields))
        if self.tag:
            found = found.filter(tags__contains=[self.tag])
        if self.unjudged:
            found = ledger.unjudged(found)
        if self._band:
            found = found.filter(self._band.members, score__space=space)
        if self._worst_first:  # No outcome is not a bad outcome.
            found = found.filter(score__utility_order__gte=0)
        if moment := end_of(self.as_of):
            found = ledger.served_at(found, moment)
        return found

    @property
    def _band(self) -> Band | None:
        return Band(*map(int, self.band.split("-"))) if self.band else None

    @property
    def _worst_first(self) -> bool:
        return self.sort == "utility" and not self.ranks_by
