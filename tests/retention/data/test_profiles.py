import json

import numpy as np
import polars as pl
import pytest

import habitcast
from habitcast import retention
from habitcast.retention.data.preparing import prepare
from habitcast.retention.methods.habit.profile import learn_coding

USERS, DAYS = 600, 60
RANDOM = np.random.default_rng(0)
AGE = RANDOM.integers(18, 70, USERS)
JOINED = RANDOM.integers(0, 40, USERS)
STAYS = RANDOM.exponential(25, USERS)
RATE = 0.6 * RANDOM.random(USERS) + 0.4 * AGE / 70
SINCE = np.arange(DAYS) - JOINED[:, None]
ACTIVE = (SINCE == 0) | ((SINCE > 0) & (STAYS[:, None] > SINCE) & (RANDOM.random(SINCE.shape) < RATE[:, None]))
TOTAL, LAST = ACTIVE.sum(axis=1), DAYS - ACTIVE[:, ::-1].argmax(axis=1)
LOG = habitcast.read(pl.DataFrame({"user": np.nonzero(ACTIVE)[0], "time": np.nonzero(ACTIVE)[1] + 1}))

LEAKS = {
    "total": TOTAL,
    "total with history before the log": 3 * TOTAL + RANDOM.poisson(8, USERS),
    "points": np.log(TOTAL) * RANDOM.lognormal(0, 0.15, USERS),
    "epoch": 1.7e9 + 86_400 * LAST,
    "days away": DAYS - LAST,
    "in words": [f"{DAYS - day} days ago" for day in LAST],
    "tier": np.select([TOTAL < 4, TOTAL < 15], ["bronze", "silver"], "gold"),
    "flag": np.where(LAST > DAYS - 14, "yes", "no"),
    "filled in for leavers": [None if day > DAYS - 14 else "moved" for day in LAST],
    "last month": ACTIVE[:, -30:].sum(axis=1),
    "partly known": [None if user % 3 else int(total) for user, total in enumerate(TOTAL)],
}
HONEST = {
    "age": AGE,
    "joined": JOINED,
    "country": RANDOM.choice(list("abcdefgh"), USERS),
    "plan": np.where(STAYS * RANDOM.lognormal(0, 0.7, USERS) > 25, "paid", "free"),
    "email": [f"{user}@example.org" for user in range(USERS)],
}
PROFILE = pl.DataFrame({"user": range(USERS), **LEAKS, **HONEST})


@pytest.mark.parametrize("as_of", [None, 45])
def test_columns_that_track_the_log_are_left_out_by_name_and_honest_ones_kept(as_of, caplog):
    assert prepare(LOG, profile=PROFILE, as_of=as_of).profile.columns == list(HONEST)
    assert all(f"profile column {name!r}" in caplog.text for name in LEAKS)


def test_the_users_matched_are_counted(caplog):
    prepare(LOG, profile=pl.DataFrame({"user": range(500, 700), "age": 30}))
    assert "matches 100 of the log's 600 users" in caplog.text


def test_a_trained_models_columns_are_not_screened_again():
    model = retention.train(LOG, profile=PROFILE.select("user", "age"), settings={"rounds": 2, "steps": 2})
    assert model.predict(LOG, profile=PROFILE.select("user", age="total")).height == USERS


@pytest.mark.parametrize(
    "values",
    [RANDOM.lognormal(10, 1, 900).round(2), RANDOM.integers(18, 70, 900), RANDOM.random(900) / 1e6, np.arange(900) % 2],
)
def test_bin_edges_are_nobodys_value_and_no_bin_is_tiny(values):
    edges = json.loads(json.dumps(learn_coding(pl.DataFrame({"fact": values}).cast(pl.Float64))))["fact"]
    assert not set(edges) & set(values.tolist())
    assert np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1).min() >= 10
