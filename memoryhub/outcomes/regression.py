"""Estimating each memory's own effect on outcomes, apart from that of its companions, the memories served beside it.

A plain mean blames a good memory for bad companions and for hard tasks. So outcomes are regressed on the memories that
they counted for, by ridge regression, and each memory's coefficient is compared with those of its companions. A hard
topic lowers all of those coefficients alike, so it cancels out.

An exact standard error would need the inverse of a matrix as wide as the space. So the same system is solved again
for simulated outcomes whose true effects are known, and the errors are measured. Memories that are seldom served apart
get wide intervals that way, as they should.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

CONFIDENCE = 2.5
"""How far an interval reaches each way, in standard errors."""
RIDGE = 2.0
EFFECT_SIZE = 0.35
"""The spread of the simulated effects."""
MIN_NOISE = 0.05
SUSPECTS_WEIGHT = 0.1

# These bound the time. With fewer draws or steps, intervals come out wider, never narrower.
BLOCK = 8
MIN_DRAWS, MAX_DRAWS = 16, 400
DRAWS_BUDGET = 100_000_000
MAX_STEPS = 30

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Tasks:
    """A row is one task, or `count` tasks that were served the same memories. A column is a memory."""

    counted: sparse.csr_array
    served: sparse.csr_array
    count: Floats
    total: Floats
    squares: Floats


@dataclass(frozen=True)
class Effects:
    """A value for each memory. `estimate` is NaN for one that has no companion, or cannot be told from one."""

    estimate: Floats
    margin: Floats
    outcomes: Floats
    inseparable: NDArray[np.intp]
    """How many others were in exactly the same tasks."""


def estimate_effects(tasks: Tasks) -> Effects:
    random = np.random.default_rng(0)
    counted, count = tasks.counted, tasks.count
    outcomes = counted.T @ count
    mean = tasks.total.sum(dtype=np.float64) / count.sum(dtype=np.float64)
    solve = _solver(tasks, outcomes)

    centred = (tasks.total - np.float32(mean) * count)[:, None]
    coefficients = solve(counted.T @ centred, np.zeros((len(outcomes), 1), np.float32))
    noise = _noise(tasks, outcomes, np.float32(mean) + (counted @ coefficients)[:, 0])

    # Harmful memories would hide one another by lowering the comparison. A first pass finds them, to weigh them less.
    contrast, has_companions = _contrast(tasks, (outcomes > 0).astype(np.float32))
    rough_error = (counted.T @ (count * noise)) / np.maximum(outcomes, 1) ** 1.5
    suspect = contrast(coefficients)[:, 0] < -CONFIDENCE * rough_error
    contrast, _ = _contrast(tasks, np.where(suspect, SUSPECTS_WEIGHT, outcomes > 0).astype(np.float32))

    draws = int(np.clip(DRAWS_BUDGET // max(counted.nnz + len(outcomes), 1), MIN_DRAWS, MAX_DRAWS)) // BLOCK * BLOCK
    variance = np.zeros(len(outcomes), np.float32)
    for _ in range(draws // BLOCK):
        effects = EFFECT_SIZE * random.standard_normal((len(outcomes), BLOCK), np.float32)
        simulated_noise = random.standard_normal((len(count), BLOCK), np.float32) * (noise * np.sqrt(count))[:, None]
        # The solver starts from the whole error, so whatever it has no steps left to remove widens the interval.
        errors = solve(counted.T @ simulated_noise + RIDGE * effects, effects)
        variance += np.square(contrast(errors)).sum(axis=1) / draws
    reach = np.float32(special.stdtrit(draws, special.ndtr(CONFIDENCE)))  # The variance is itself an estimate.

    _, group, sizes = np.unique(counted.T @ random.random(len(count)), return_inverse=True, return_counts=True)
    inseparable = sizes[group] - 1
    estimate = np.where(has_companions & (inseparable == 0), contrast(coefficients)[:, 0], np.nan)
    return Effects(estimate, reach * np.sqrt(variance), outcomes, inseparable)


def _solver(tasks: Tasks, outcomes: Floats) -> Callable[[Floats, Floats], Floats]:
    """Conjugate gradients on the ridge system, for many right-hand sides in each pass. SciPy's takes only one."""
    diagonal = (outcomes + RIDGE)[:, None]

    def multiply(vectors: Floats) -> Floats:
        by_task = tasks.counted @ vectors
        by_task *= tasks.count[:, None]
        return np.asarray(tasks.counted.T @ by_task + RIDGE * vectors)

    def dot(left: Floats, right: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", left, right) + np.float32(1e-20))

    def solve(right: Floats, start: Floats) -> Floats:
        solution, residual = start.copy(), right - multiply(start)
        direction = residual / diagonal
        size = dot(residual, direction)
        for _ in range(MAX_STEPS):
            if size.max() < 1e-5 * len(outcomes):
                break
            pushed = multiply(direction)
            step = size / dot(direction, pushed)
            solution += step * direction
            residual -= step * pushed
            scaled = residual / diagonal
            last, size = size, dot(residual, scaled)
            direction = scaled + size / last * direction
        return solution

    return solve


def _contrast(tasks: Tasks, weights: Floats) -> tuple[Callable[[Floats], Floats], NDArray[np.bool_]]:
    """A function that subtracts from each coefficient its companions' weighted mean, and which memories have any."""
    weight = weights[:, None]
    servings = (tasks.served.T @ tasks.count)[:, None]

    def beside(values: Floats) -> Floats:
        return np.asarray(tasks.served.T @ (tasks.count[:, None] * (tasks.served @ values)) - servings * values)

    companions = np.maximum(beside(weight), SUSPECTS_WEIGHT)
    return lambda values: values - beside(weight * values) / companions, companions[:, 0] > 0.5


def _noise(tasks: Tasks, outcomes: Floats, fitted: Floats) -> Floats:
    """The spread of each row's outcome about the fit: the space's, or its memories' own where that is larger."""
    counted, count = tasks.counted, tasks.count
    squared_errors = np.maximum(tasks.squares - 2 * fitted * tasks.total + count * fitted**2, 0)
    # A fit to few outcomes understates the noise, so this corrects for the degrees of freedom.
    freedom = count * np.maximum(1 - counted @ (1 / (outcomes + RIDGE)), 0.25)
    pooled = max(float(squared_errors.sum() / freedom.sum()), MIN_NOISE**2)
    by_memory = (counted.T @ squared_errors) / np.maximum(counted.T @ freedom, 1e-6)
    local = (counted @ by_memory) / np.maximum(np.diff(counted.indptr), 1)
    return np.asarray(np.sqrt(np.clip(local, pooled, max(pooled, 0.25))), np.float32)
