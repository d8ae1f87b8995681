import numpy as np
import pytest

from habitcast.core.metrics import auc, calibration_error, calibration_table, resampled_interval


def test_calibration_tells_honest_probabilities_from_shifted_ones():
    rng = np.random.default_rng(0)
    probability = rng.random(50_000) * 0.8
    outcome = rng.random(50_000) < probability
    assert calibration_error(probability, outcome) < 0.01
    assert calibration_error(probability + 0.2, outcome) == pytest.approx(0.2, abs=0.01)
    assert calibration_table(probability, outcome)["rows"].sum() == 50_000


def test_auc_needs_both_outcomes():
    assert auc([0.1, 0.2], [1, 1]) is None


@pytest.mark.parametrize("users", [400, 10_000])
def test_interval_has_the_width_that_the_number_of_groups_implies(users):
    values = np.random.default_rng(0).normal(size=users)
    low, high = resampled_interval(np.repeat(values, 5), np.repeat(np.arange(users), 5))
    assert low < values.mean() < high
    assert high - low == pytest.approx(2 * 1.96 / users**0.5, rel=0.15)
