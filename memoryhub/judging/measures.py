"""Scoring an evaluator's answers against labels, and against baselines that never read the execution.

The measure is balanced accuracy, with a bootstrap interval. An evaluator beats the baselines if it is clearly better
both than always giving one answer and than guessing from the task's text alone.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import lsqr

from memoryhub.index.terms import count_terms
from memoryhub.outcomes.estimates import wilson

DRAWS = 2000
FEATURES = 2**16
MAJORITY = 0.5
"""The balanced accuracy of giving one answer to everything."""

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Score:
    n: int
    balanced_accuracy: float
    interval: tuple[float, float]
    unanswered: int
    false_admissions: int
    false_rejections: int
    wrong: int
    """The rows labelled no, of which `false_admissions` got a yes."""
    baselines: dict[str, float]
    beats_baselines: bool


def score(
    tasks: Sequence[str], labels: Sequence[bool], answers: Sequence[bool | None], guesses: Sequence[bool]
) -> Score:
    """`guesses` are the task-only baseline's. Both labels must occur, and an unanswered row counts as an error."""
    truth = np.array(labels)
    hits = np.array([answer is label for answer, label in zip(answers, labels, strict=True)])
    guessed = np.array(guesses) == truth
    # The executions of one task are correlated, so the bootstrap resamples whole tasks.
    _, groups = np.unique(tasks, return_inverse=True)
    count = groups.max() + 1
    weights = (
        np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), DRAWS).astype(np.float32)[:, groups]
    )
    weights = weights[(weights @ truth > 0) & (weights @ ~truth > 0)]
    drawn, drawn_baseline = (_balanced(weights, found, truth) for found in (hits, guessed))
    # A bootstrap gives a perfect score no uncertainty, however few the rows. Wilson's interval does.
    low, high = _wilson(hits, truth)
    low, high = min(low, float(np.quantile(drawn, 0.025))), max(high, float(np.quantile(drawn, 0.975)))
    said = list(zip(answers, labels, strict=True))
    return Score(
        n=len(labels),
        balanced_accuracy=balanced_accuracy(hits, truth),
        interval=(low, high),
        unanswered=answers.count(None),
        false_admissions=said.count((True, False)),
        false_rejections=said.count((False, True)),
        wrong=labels.count(False),
        baselines={"majority": MAJORITY, "task_only": balanced_accuracy(guessed, truth)},
        beats_baselines=bool(low > MAJORITY and np.quantile(drawn - drawn_baseline, 0.05) > 0),
    )


def balanced_accuracy(hits: Flags, truth: Flags) -> float:
    return float(hits[truth].mean() + hits[~truth].mean()) / 2


def guess_from_tasks(tasks: Sequence[str], labels: Sequence[bool], unseen: Sequence[str]) -> list[bool]:
    """The task-only baseline: ridge regression on a task's terms and length, which only learns what is hard."""
    truth = np.array(labels, dtype=bool)
    if truth.all() or not truth.any():
        return [bool(truth.any())] * len(unseen)
    features = _features([*tasks, *unseen])
    weight = np.sqrt(len(truth) / 2 / np.where(truth, truth.sum(), (~truth).sum()))
    fitted = lsqr(features[: len(tasks)].multiply(weight[:, None]).tocsr(), np.where(truth, weight, -weight), damp=2)[0]
    return [bool(guess > 0) for guess in features[len(tasks) :] @ fitted]


def _features(texts: Sequence[str]) -> sparse.csr_array:
    cells = [
        (row, zlib.crc32(term.encode()) % FEATURES) for row, text in enumerate(texts) for term in count_terms(text)
    ]
    rows, columns = np.array(cells, dtype=np.int64).reshape(-1, 2).T
    rarity = np.log((1 + len(texts)) / (1 + np.bincount(columns, minlength=FEATURES)))[columns] + 1
    norms = np.sqrt(np.bincount(rows, rarity**2, len(texts)))
    terms = sparse.csr_array((rarity / norms[rows], (rows, columns)), shape=(len(texts), FEATURES))
    lengths = np.log([len(text) for text in texts])
    standard = (lengths - lengths.mean()) / max(lengths.std(), 1e-6)
    return sparse.hstack([terms, sparse.csr_array(np.column_stack([standard, np.ones(len(texts))]))], format="csr")


def _balanced(weights: NDArray[np.float32], hits: Flags, truth: Flags) -> NDArray[np.float32]:
    return np.asarray(sum(weights @ (hits & side) / (weights @ side) for side in (truth, ~truth)) / 2)


def _wilson(hits: Flags, truth: Flags) -> tuple[float, float]:
    """The two classes' intervals, combined by recovering their variances."""
    classes = [(float(hits[side].mean()), *wilson(int(hits[side].sum()), int(side.sum()))) for side in (truth, ~truth)]
    centre = balanced_accuracy(hits, truth)
    below = math.hypot(*(rate - low for rate, low, _ in classes)) / 2
    above = math.hypot(*(high - rate for rate, _, high in classes)) / 2
    return centre - below, centre + above
