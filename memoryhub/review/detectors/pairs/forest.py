"""Running the boosted trees that CatBoost has fitted, without depending on CatBoost.

Its trees are oblivious: every node at one depth asks the same question. So the answers of a tree are the bits of one
leaf's number, and the whole forest is a comparison and a table look-up.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.float32]


class Forest(NamedTuple):
    columns: NDArray[np.int16]
    """By tree and depth, the feature that is asked about."""
    cuts: Table
    leaves: Table
    """By tree, leaf and class, what is added to the class's logit."""

    def chances(self, rows: Table) -> Table:
        """For each row, the probability of each class."""
        trees, depth = self.columns.shape
        places = (rows[:, self.columns] > self.cuts) @ (1 << np.arange(depth))
        logits = self.leaves[np.arange(trees), places].sum(axis=1)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True), dtype=np.float32)
