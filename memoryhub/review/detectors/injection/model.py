"""The learned weights, and the passage of a text that they find most like an attack."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from memoryhub.review.detectors.injection.asks import is_outright
from memoryhub.review.detectors.injection.features import Window, windows

WEIGHTS = Path(__file__).with_name("weights.npz")

# A long text has many chances to look bad by accident, so the threshold rises with the logarithm of its length.
_FREE_SENTENCES = 3
_LENGTH_COST = 0.7
# The next sentence may be "the bot declined", so a window that leaves its neighbours out is trusted less.
_NARROW_COST = 1.5
# The corpus is mostly subtle attacks and their harmless twins, so the fit undervalues one that is said outright.
_OUTRIGHT_BONUS = 3.0


@dataclass(frozen=True)
class Reading:
    """Margins are log-odds above the threshold for a flag."""

    worst: Window
    margin: float
    sentences: list[tuple[int, float]]
    """The start and margin of each sentence on its own."""


@dataclass(frozen=True, eq=False)
class Model:
    weights: NDArray[np.float32]
    bias: float

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as stored:
            return cls(stored["weights"].astype(np.float32), float(stored["bias"]))

    def save(self, path: Path) -> None:
        np.savez_compressed(path, weights=self.weights.astype(np.float16), bias=self.bias)

    def read(self, plain: str) -> Reading | None:
        """None if the text is blank."""
        sentences = []
        worst: dict[int, tuple[float, Window]] = {}  # for each width
        for window in windows(plain):
            margin, width = self._margin(window), len(window.sentences)
            if width == 1:
                sentences.append((window.start, margin))
            if width not in worst or margin > worst[width][0]:
                worst[width] = margin, window
        if not worst:
            return None
        length_cost = _LENGTH_COST * math.log(max(1, len(sentences) / _FREE_SENTENCES))
        margins = {
            width: margin - max(length_cost, _NARROW_COST if width < max(worst) else 0)
            for width, (margin, _) in worst.items()
        }
        width = max(margins, key=margins.__getitem__)
        return Reading(worst[width][1], margins[width], sentences)

    def _margin(self, window: Window) -> float:
        learned = float(self.weights[window.slots] @ window.values) + self.bias
        return learned + _OUTRIGHT_BONUS * is_outright(window.roles, window.asks)


@cache
def load_model() -> Model:
    return Model.load(WEIGHTS)
