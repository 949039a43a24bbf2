"""Putting the winner of a conflict above the loser in a list of results. `review/outdating.py` says which wins."""

from uuid import UUID

from memoryhub.review.outdating import Doubts, precedence
from memoryhub.search.results import Finder, Result

STEP = 1e-4
"""How much lower a loser scores than its winner, so that a caller who sorts by score keeps the order."""
MAX_BROUGHT_IN = 5
"""For each result. A long chain has many more members that beat it, and the best of them say all that is needed."""


def newer_first(results: list[Result], finder: Finder, doubts: Doubts) -> list[Result]:
    """A winner takes the score and the relevance of the best result that it beats, unless its own are better.

    A winner that the search did not find is brought in, so there may be more results than before.
    """
    doubts.load([result.memory.id for result in results if result.may_be_flagged])
    by_id = {result.memory.id: result for result in results}
    losers = {id: above for id in by_id if (above := doubts.above(id))}
    if losers:
        missing = {id for above in losers.values() if above[0] not in by_id for id in above[:MAX_BROUGHT_IN]}
        servable = by_id | {result.memory.id: result for result in finder.among(missing - by_id.keys())}
        for above in losers.values():
            if best := next((id for id in above if id in servable), None):
                by_id[best] = servable[best]
        results = _ordered(by_id, doubts.load(by_id))
    return results


def with_flags(results: list[Result], doubts: Doubts) -> list[Result]:
    served = {result.memory.id for result in results}
    doubts.load([result.memory.id for result in results if result.may_be_flagged])
    for result in results:
        result.flags = doubts.signals(result.memory.id)
        result.outdated_by = doubts.outdated_by(result.memory.id, served)
    return results


def _ordered(by_id: dict[UUID, Result], doubts: Doubts) -> list[Result]:
    weakest_first = sorted(by_id.values(), key=lambda result: precedence(result.memory))
    winners = {id: [by_id[other] for other in doubts.above(id) if other in by_id] for id in by_id}
    for result in weakest_first:
        for winner in winners[result.memory.id]:
            winner.relevance = max(winner.relevance, result.relevance)
            if result.score > winner.score:
                winner.score, winner.outranks = result.score, result.memory.id
    for result in reversed(weakest_first):
        result.score = min([result.score, *(winner.score - STEP for winner in winners[result.memory.id])])
    return sorted(by_id.values(), key=lambda result: (result.score, result.memory.id), reverse=True)
