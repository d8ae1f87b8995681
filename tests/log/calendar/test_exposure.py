import numpy as np
import pytest

from habitcast.log.calendar import Turnout

OFFICE = [1, 1.1, 1.1, 1, 0.8, 0.05, 0.03]


def weights(level, shares, after=7, weekdays=(1,) * 7, seed=0):
    """The weights of 70 ordinary days, days with `shares` of the users, and ordinary days again."""
    expected = level * np.array([1] * 70 + list(shares) + [1] * after)
    users = np.random.default_rng(seed).poisson(expected * np.resize(weekdays, len(expected)))
    return Turnout(0, tuple(users.tolist())).judge()[0]


@pytest.mark.parametrize("level", [40, 95, 100_000])
@pytest.mark.parametrize("shares", [[0] * 5, [0.2] * 4, [0.4] * 7])
@pytest.mark.parametrize("weekdays", [(1,) * 7, OFFICE], ids=["even", "office"])
def test_a_dip_weighs_the_share_of_users_who_came_at_any_size(level, shares, weekdays):
    found = weights(level, shares, weekdays=weekdays)
    assert found[70:74].mean() == pytest.approx(shares[0], abs=0.1)
    assert found[:68].min() == found[-1] == 1


@pytest.mark.parametrize("level", [1, 6, 30, 1000])
@pytest.mark.parametrize("weekdays", [(1,) * 7, OFFICE], ids=["even", "office"])
def test_chance_is_seldom_taken_for_a_dip(level, weekdays):
    assert np.mean([weights(level, [1] * 300, weekdays=weekdays, seed=seed) < 1 for seed in range(5)]) < 0.005


def test_a_dip_that_goes_on_becomes_the_new_level():
    latest = [weights(1000, [0.5] * days, after=0)[-1] for days in (5, 12, 21, 40)]
    assert latest == pytest.approx([0.5, 0.68, 1, 1], abs=0.07)


def test_weekdays_that_stay_low_become_usual():
    assert weights(1000, ([0.4] * 5 + [1, 1]) * 8)[-28:].min() == 1


def test_named_days_weigh_nothing_and_later_ones_are_not_yet_known():
    turnout = Turnout(1, (3,) * 20, named=(5, 18, 30))
    assert turnout.quiet() == ((5, 0), (18, 0))
    assert turnout.until(10).quiet() == ((5, 0),)
