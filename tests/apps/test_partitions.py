"""Training and ranking on a log that is too large for memory."""

import datetime as dt

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import habitcast
from habitcast import apps


@pytest.fixture(scope="module")
def log():
    return habitcast.simulate(users=40, days=2, settings={"launches_per_day": 10}).sort("time", maintain_order=True)


NOON = dt.datetime(2025, 1, 7, 12)
ASKED = pl.DataFrame({"user": ["u40", "nobody", "u01", "u40", "u17"], "time": NOON})


@pytest.mark.parametrize("at", [None, NOON, ASKED], ids=["next", "moment", "table"])
def test_rankings_and_notices_are_those_of_the_whole_log(log, in_partitions, caplog, at):
    whole = apps.predict(log, at=at)
    said = list(caplog.messages)
    with in_partitions(1000):
        assert_frame_equal(apps.predict(log, at=at), whole)
    assert whole.height >= 10
    assert caplog.messages == 2 * said


def test_training_draws_the_same_users_and_nothing_after_until(log, in_partitions, monkeypatch, caplog):
    monkeypatch.setattr("habitcast.apps.training.TRAINING_ROWS", 500)
    whole = apps.train(log.filter(pl.col("time").dt.replace_time_zone(None) <= NOON), method="markov")
    with in_partitions(1000):
        split = apps.train(log, method="markov", until=NOON)
    assert 5 < len(whole.learned) < 30
    assert (split.learned == whole.learned).all()
    assert "% of the users" in caplog.text
