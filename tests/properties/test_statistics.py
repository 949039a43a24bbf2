"""The claims that take thousands of seeded runs to check, on the pure functions behind them."""

import random
import uuid

import numpy as np
import pytest
from scipy import sparse

from memoryhub.outcomes import regression
from memoryhub.pruning.trials import Comparison, Half
from memoryhub.pruning.withholding import arm_of
from memoryhub.spaces.policy import EvidencePolicy
from memoryhub.writes.falsification import Tally, falsified


def lifetime(luck, right, tally=None, limit=100):
    tally = tally or Tally()
    for observations in range(limit):
        tally = tally.after(luck.random() < right)
        if falsified(EvidencePolicy(), tally):
            return observations + 1
    return None


def test_a_holder_that_is_right_four_times_in_five_usually_survives_100_observations():
    luck = random.Random(0)
    assert sum(lifetime(luck, 0.8) is None for _ in range(1000)) > 600


def test_a_holder_that_has_turned_wrong_goes_within_a_few():
    luck = random.Random(0)
    assert [lifetime(luck, 0, Tally(supports, conflicts)) for supports, conflicts in ((98, 2), (80, 20), (0, 0))] == [
        2,
        4,
        5,
    ]


@pytest.mark.parametrize("gain", [0, 0.15])
@pytest.mark.parametrize("kind", ["all or nothing", "graded"])
def test_a_trials_interval_covers_the_truth_95_times_in_100(gain, kind):
    luck, covered = random.Random(0), 0
    for _ in range(1000):
        trial, halves = uuid.UUID(int=luck.getrandbits(128)), ([], [])
        for task in range(100):
            withheld = arm_of(trial, str(task)).withholds
            mean = 0.6 + gain * withheld
            halves[withheld].append(
                luck.betavariate(5 * mean, 5 - 5 * mean) if kind == "graded" else luck.random() < mean
            )
        low, high = Comparison(*(Half(len(half), sum(half), sum(x * x for x in half)) for half in halves)).interval
        covered += low <= gain <= high
    assert 930 <= covered <= 970


def blamed(served, outcomes):
    matrix, outcomes = sparse.csr_array(served.astype(np.float32)), outcomes.astype(np.float32)
    effects = regression.estimate_effects(
        regression.Tasks(matrix, matrix, np.ones_like(outcomes), outcomes, outcomes**2)
    )
    return effects.estimate + effects.margin < 0


@pytest.mark.parametrize("steps", [1, regression.MAX_STEPS])
def test_a_memory_is_not_blamed_for_one_that_it_is_almost_never_apart_from(steps, monkeypatch):
    monkeypatch.setattr(regression, "MAX_STEPS", steps)
    luck = np.random.default_rng(0)
    served = luck.random((3000, 12)) < 0.3
    served[2:, 1] = served[2:, 0]
    served[:2, :2] = [[True, False], [True, False]]
    verdicts = blamed(served, luck.random(3000) < np.where(served[:, 0] | served[:, 5], 0.4, 0.8))
    assert (verdicts[1], verdicts[5]) == (False, steps > 1), "a solver that is cut short blames fewer, not more"
