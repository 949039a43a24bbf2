"""Putting the winner of a conflict above the loser in a list of results. `review/outdating.py` says which wins."""

from collections.abc import Collection
from dataclasses import replace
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
    if not (losers := [id for id in by_id if doubts.above(id)]):
        return results
    while brought := _brought_in(losers, by_id.keys(), finder, doubts):
        by_id |= brought
        losers = list(brought)  # A winner may have lost on another of its facts.
        doubts.load(losers)
    return _ordered(by_id, doubts.load(by_id))


def with_flags(results: list[Result], doubts: Doubts) -> list[Result]:
    served = {result.memory.id for result in results}
    doubts.load([result.memory.id for result in results if result.may_be_flagged])
    for result in results:
        result.flags = doubts.signals(result.memory.id)
        result.outdated_by = doubts.outdated_by(result.memory.id, served)
    return results


def _brought_in(losers: list[UUID], found: Collection[UUID], finder: Finder, doubts: Doubts) -> dict[UUID, Result]:
    """For each fact that has lost, the best winner that may be served, unless it has been found.

    They start with the lowest score, since a keyword score among a few listed memories is on another scale.
    """
    lines = [line for id in losers for line in doubts.above_each_passage(id) if line and line[0] not in found]
    missing = {id for line in lines for id in line[:MAX_BROUGHT_IN] if id not in found}
    servable = {result.memory.id: result for result in finder.among(missing)}
    best = {next((id for id in line if id in servable or id in found), None) for line in lines}
    return {id: replace(result, score=-1, words=0) for id, result in servable.items() if id in best}


def _ordered(by_id: dict[UUID, Result], doubts: Doubts) -> list[Result]:
    weakest_first = sorted(by_id.values(), key=lambda result: precedence(result.memory))
    winners = {id: [by_id[other] for other in doubts.above(id) if other in by_id] for id in by_id}
    own_relevance = {id: result.relevance for id, result in by_id.items()}
    for result in weakest_first:
        for winner in winners[result.memory.id]:
            winner.relevance = max(winner.relevance, result.relevance)
            if result.score > winner.score:
                winner.score, winner.outranks = result.score, result.memory.id
    for result in reversed(weakest_first):
        result.score = min([result.score, *(winner.score - STEP for winner in winners[result.memory.id])])

    def order(result: Result) -> tuple[float, float, UUID]:
        """Two may take one place, each for a fact of its own. The one that was asked about is then first."""
        return result.score, own_relevance[result.memory.id] if result.outranks else 0, result.memory.id

    return sorted(by_id.values(), key=order, reverse=True)
