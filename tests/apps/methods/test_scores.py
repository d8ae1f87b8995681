"""A method of the caller's own is ranked by whatever scores it gives, or is refused."""

from dataclasses import dataclass

import numpy as np
import pytest
from apps_logs import forecasts, typed

from habitcast import InputError
from habitcast.apps.methods.ctr_rad.method import CtrRad
from habitcast.apps.methods.habit.method import Habit
from habitcast.apps.methods.rules import Frecency


@dataclass
class Fixed:
    values: object

    def predict(self, block):
        return np.array(self.values)


def last_forecast(values):
    return forecasts(Fixed(values), typed(u="a b c d a")).filter(launch=4)


@pytest.mark.parametrize(
    "values",
    [
        [-3, -1, -4, -2],
        [20, 4000, 10, 30],
        [-3e6, -1e6, -4e6, -2e6],
        [-2, -0.5, -np.inf, -1],
        [0.7, 0.9, 0.6, 0.8],
        [5 + 1e-12, 5 + 3e-12, 5, 5 + 2e-12],
    ],
)
def test_scores_keep_their_order_and_become_probabilities(values):
    found = last_forecast(values)
    assert found["rank"].to_list() == [3, 1, 4, 2]
    assert found["probability"].min() >= 0
    assert found["probability"].sum() <= 1 + 1e-5


def test_log_probabilities_are_taken_as_such():
    shares = [0.1, 0.4, 0.05, 0.2]
    assert last_forecast(np.log(shares))["probability"].to_list() == pytest.approx(shares)


@pytest.mark.parametrize(
    ("values", "message"),
    [([0.1, np.nan, 0, 0], "not a finite number"), ([np.inf, 0, 0, 0], "not a finite number"), ([0.1, 0.2], "shape")],
)
def test_what_cannot_be_ranked_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        last_forecast(values)


@pytest.mark.parametrize(("method", "setting"), [(Habit, "hidden"), (CtrRad, "epochs"), (Frecency, "rate")])
def test_a_method_checks_its_settings_when_it_is_made(method, setting):
    with pytest.raises(InputError, match=f"Setting '{setting}' must lie between"):
        method(**{setting: 0})
