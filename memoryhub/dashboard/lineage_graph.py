"""Laying out a memory's parents, children and grandchildren as columns joined by lines."""

from dataclasses import dataclass
from uuid import UUID

from memoryhub.cascades import lineage
from memoryhub.cascades.lineage import Edge
from memoryhub.cascades.models import Descent
from memoryhub.core import paging
from memoryhub.ledger.models import Memory

ROWS = 6
LINKS = 1000
"""At most this many links are read for a column. Two memories may have several links between them."""


@dataclass(frozen=True)
class Line:
    start: int
    """The row at which it starts, in the column to the left."""
    end: int
    how: str


@dataclass(frozen=True)
class Column:
    title: str
    memories: list[Memory]
    more: int
    lines: list[Line]
    """The lines that come from the column to the left."""


def columns(memory: Memory) -> list[Column]:
    """The list is empty for a memory without parents or children."""
    above, below = lineage.edges("child_id", [memory.id], LINKS), lineage.edges("parent_id", [memory.id], LINKS)
    children = [edge.child_id for edge in below]
    merely_served = {edge.child_id for edge in below if edge.how == Descent.SERVED}
    further = [
        edge
        for edge in lineage.edges("parent_id", children[:ROWS], LINKS)
        if not (edge.how == Descent.SERVED and edge.parent_id in merely_served)
        and edge.child_id not in {memory.id, *children[:ROWS]}
    ]
    further.sort(key=lambda edge: children.index(edge.parent_id))  # So that few lines cross.
    generations = {
        "Parents": [edge.parent_id for edge in above],
        "This memory": [memory.id],
        "Children": children,
        "Grandchildren": list(dict.fromkeys(edge.child_id for edge in further)),
    }
    memories = Memory.objects.in_bulk([id for ids in generations.values() for id in ids[:ROWS]])
    found: list[Column] = []
    before: list[UUID] = []
    for (title, ids), edges in zip(generations.items(), ([], above, below, further), strict=True):
        if shown := ids[:ROWS]:
            more = paging.capped(len(ids) - len(shown), LINKS // 2)
            found.append(Column(title, [memories[id] for id in shown], more, _lines(edges, before, shown)))
        before = shown
    return found if len(found) > 1 else []


def _lines(edges: list[Edge], left: list[UUID], right: list[UUID]) -> list[Line]:
    joined = (edge for edge in edges if edge.parent_id in left and edge.child_id in right)
    return [Line(left.index(edge.parent_id), right.index(edge.child_id), edge.how) for edge in joined]
