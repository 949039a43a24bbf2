"""Logistic regression, for the trainers of the detectors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

Floats = NDArray[np.float64]


def fit_logistic(rows: Any, labels: Any, *, penalty: float, importance: Floats | None = None) -> tuple[Floats, float]:
    """The weights and the bias. `rows` is a dense or sparse matrix, and `penalty` is the L2 penalty on the weights."""
    signs = np.where(labels, 1.0, -1.0)
    counts = np.ones(len(signs)) if importance is None else importance

    def loss(parameters: Floats) -> tuple[float, Floats]:
        weights = parameters[:-1]
        margins = signs * (rows @ weights + parameters[-1])
        slopes = -counts * signs * expit(-margins)
        value = counts @ np.logaddexp(0, -margins) + penalty / 2 * weights @ weights
        return float(value), np.append(rows.T @ slopes + penalty * weights, slopes.sum())

    fitted = minimize(loss, np.zeros(rows.shape[1] + 1), jac=True, method="L-BFGS-B", options={"maxiter": 500}).x
    return fitted[:-1], float(fitted[-1])
