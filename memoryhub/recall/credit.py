"""Reading the log into the regression, and storing what comes out."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import count, islice
from typing import Any
from uuid import UUID

import numpy as np
from django.db import transaction
from numpy.typing import NDArray
from scipy import sparse

from memoryhub import sql
from memoryhub.ledger.models import Memory
from memoryhub.recall.models import Credit
from memoryhub.recall.regression import Effects, Tasks, estimate_effects
from memoryhub.spaces.models import Space

CHUNK = 5000

# One row for each task. Ids travel as one string, which is many times quicker to take apart than an array.
_TASKS = """
    WITH reported AS NOT MATERIALIZED (
        SELECT task_id, retrieval.at, outcome.at AS reported_at, utility, used IS NOT NULL AS narrowed,
               array_to_string(coalesce(used, served), ' ') AS counted, array_to_string(served, ' ') AS served
        FROM recall_outcome AS outcome JOIN recall_retrieval AS retrieval ON retrieval.id = retrieval_id
        WHERE outcome.space_id = %(space)s
    ), tasks AS (
        SELECT at, utility, counted, CASE WHEN narrowed THEN served END AS served FROM reported WHERE task_id IS NULL
        UNION ALL
        SELECT min(at), (array_agg(utility ORDER BY reported_at DESC))[1], string_agg(counted, ' '),
               CASE WHEN bool_or(narrowed) THEN string_agg(served, ' ') END
        FROM reported WHERE task_id IS NOT NULL GROUP BY task_id COLLATE "C"
    )
    SELECT date_part('epoch', at), 1, utility, utility * utility, counted, served FROM tasks
    UNION ALL
    SELECT date_part('epoch', since), tasks, utility_sum, utility_squares,
           array_to_string(counted, ' '), CASE WHEN served <> counted THEN array_to_string(served, ' ') END
    FROM recall_foldedtasks WHERE space_id = %(space)s
"""


@transaction.atomic
def update_credit(space: Space) -> None:
    sql.lock(sql.Lock.CREDIT, space.pk)
    active_since = _Spells(space)
    tasks = _read_tasks(space, active_since)
    Credit.objects.filter(space=space).delete()
    if tasks is not None:
        credits = _credits(space, active_since, estimate_effects(tasks))
        while chunk := list(islice(credits, CHUNK)):
            sql.insert(chunk)


class _Spells:
    """Numbers the memories in the log, and knows when each last became active."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.numbers: dict[str, int] = defaultdict(count().__next__)
        self.since: dict[str, datetime] = {}

    def load(self) -> NDArray[np.float64]:
        """By number, in seconds."""
        memories = Memory.objects.filter(space=self.space, active_since__isnull=False)
        known = ((str(id), since) for id, since in memories.values_list("id", "active_since").iterator(CHUNK))
        self.since = {id: since for id, since in known if since and id in self.numbers}
        return np.array([self.since[id].timestamp() for id in self.numbers])


class _Lists:
    """A list of memories for each task, in the compact form of a sparse matrix."""

    def __init__(self) -> None:
        self.members, self.ends = array("i"), array("i", [0])

    def add(self, ids: str | None, spells: _Spells) -> None:
        if ids:
            self.members.extend(map(spells.numbers.__getitem__, ids.split()))
        self.ends.append(len(self.members))

    def matrix(self, at: NDArray[np.float64], since: NDArray[np.float64]) -> sparse.csr_array:
        """Column n is memory n since it last became active. Its earlier life is a column apart, after all those."""
        columns, ends = np.frombuffer(self.members, np.int32), np.frombuffer(self.ends, np.int32)
        earlier = np.repeat(at, np.diff(ends)) < since[columns] - 5e-7  # Two roundings of one microsecond differ.
        columns[earlier] += len(since)
        matrix = sparse.csr_array((np.ones(len(columns), np.float32), columns, ends), (len(at), 2 * len(since)))
        matrix.sum_duplicates()
        return matrix.sign()


def _read_tasks(space: Space, spells: _Spells) -> Tasks | None:
    numbers, counted, served = array("d"), _Lists(), _Lists()
    for *row, counted_ids, served_ids in sql.stream(_TASKS, {"space": space.pk}):
        if (served_ids or counted_ids).strip():  # A task that was served nothing says nothing of any memory.
            numbers.extend(row)
            counted.add(counted_ids, spells)
            served.add(served_ids, spells)
    if not counted.members:
        return None
    at, *sums = np.frombuffer(numbers).reshape(-1, 4).T
    since = spells.load()
    matrix = counted.matrix(at, since)
    beside = matrix.maximum(served.matrix(at, since)) if served.members else matrix
    return Tasks(matrix, beside, *(column.astype(np.float32) for column in sums))


def _credits(space: Space, spells: _Spells, effects: Effects) -> Iterator[Credit]:
    for id, number in spells.numbers.items():
        if effects.outcomes[number]:
            estimate: Any = effects.estimate[number]
            yield Credit(
                memory_id=UUID(id),
                space_id=space.pk,
                since=spells.since[id],
                outcomes=round(effects.outcomes[number]),
                estimate=None if np.isnan(estimate) else float(estimate),
                margin=float(effects.margin[number]),
                inseparable=int(effects.inseparable[number]),
            )
