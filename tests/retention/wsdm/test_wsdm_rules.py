import numpy as np
import polars as pl
import pytest

import habitcast
from habitcast.retention.data.preparing import prepare
from habitcast.retention.methods.wsdm import postprocess


@pytest.fixture(scope="module")
def stages():
    """The stages on day 40 for a user last seen on `day`, given each library's prediction."""

    def run(*predictions, day=40, amount=1.0, amounts=True):
        log = pl.DataFrame(
            {"user": "ann", "time": [1, day], "amount": [amount, None]}, schema_overrides={"amount": float}
        )
        task = prepare(habitcast.read(log), as_of=40)
        named = {str(number): np.array([value]) for number, value in enumerate(predictions)}
        return {name: days.item() for name, days in postprocess.average(named, task, task.rows, amounts).items()}

    return run


def test_the_harmonic_mean_of_clipped_predictions(stages):
    assert stages(1, 2, 4, 9)["harmonic mean"] == pytest.approx(4 / (1 + 1 / 2 + 1 / 4 + 1 / 7), abs=1e-4)
    assert 0 < stages(-0.2, 5, 5, 5)["harmonic mean"] <= 4e-5


@pytest.mark.parametrize(("day", "expected"), [(11, 3), (10, 0)])
def test_thirty_days_away_give_zero(stages, day, expected):
    assert stages(3, day=day)["30-day rule"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("amount", "predictions", "expected"),
    [(None, (0.49, 3), 0), (None, (0.5, 0.5), 0.5), (0.0, (0.49, 0.49), 0.49)],
)
def test_never_having_played_zeroes_a_small_prediction_of_any_library(stages, amount, predictions, expected):
    assert stages(*predictions, amount=amount)["never-played rule"] == pytest.approx(expected, abs=1e-4)


def test_the_never_played_rule_needs_a_log_with_amounts(stages):
    found = stages(0.45, amount=None, amounts=False)
    assert "never-played rule" not in found
    assert found[postprocess.ENDS] == pytest.approx(0.45, abs=1e-4)


@pytest.mark.parametrize(("prediction", "expected"), [(0.39, 0), (0.41, 0.41), (6.49, 6.49), (6.51, 7)])
def test_the_ends(stages, prediction, expected):
    assert stages(prediction)[postprocess.ENDS] == pytest.approx(expected, abs=1e-4)


def test_the_intervals_are_open_and_leave_their_gaps():
    inside = np.array([[0, 0.49], [0.61, 1.39], [1.56, 2.39], [2.56, 3.39], [3.56, 4.39], [4.56, 5.19], [5.56, 6.19]])
    assert postprocess.snap(inside).tolist() == [[days, days] for days in range(7)]
    bounds = [0.5, 0.6, 1.4, 1.55, 2.4, 2.55, 3.4, 3.55, 4.4, 4.55, 5.2, 5.55, 6.2, 7]
    assert postprocess.snap(np.array(bounds) - 0.004).tolist() == bounds


def test_the_second_cnn_overrides_the_first():
    scores = np.array([[1, 1, -1, -1], [1, -1, 1, -1]])
    zero, full = postprocess.overridden(np.full(4, 3.0), scores, [0.0, 0.0]).values()
    assert (zero.tolist(), full.tolist()) == ([0, 0, 3, 3], [7, 0, 7, 3])
    assert postprocess.overridden(np.full(4, 3.0), scores, [None, None])["six-or-more CNN"].tolist() == [3] * 4


def test_the_published_shares_give_the_contests_counts():
    scores = np.stack([np.arange(35_000.0), -np.arange(35_000.0)])
    zero, full = postprocess.published_thresholds(scores)
    assert ((scores[0] > zero).sum(), (scores[1] > full).sum()) == (4500, 1200)


def test_validation_finds_the_shares_that_help_and_none_that_harm():
    label, order = np.repeat([0, 3, 7], [300, 600, 100]), np.arange(1000.0)
    scores = np.stack([-order, order])
    thresholds = postprocess.validated_thresholds(np.full(1000, 3.0), scores, label)
    assert list(postprocess.overridden(np.full(1000, 3.0), scores, thresholds)["six-or-more CNN"]) == list(label)
    assert postprocess.validated_thresholds(np.full(1000, 3.0), -scores, label) == [None, None]
