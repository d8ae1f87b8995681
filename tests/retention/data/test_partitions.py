"""Training, forecasting and backtesting on a log that is too large for memory."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from quick_settings import QUICK

import habitcast
from habitcast import retention
from habitcast.retention.methods.habit.method import Habit

METHOD = Habit(sample=3000, **QUICK["habit"])
ASKED = pl.DataFrame({"user": ["399", "stranger", "0", "!", "250"], "day": [38, 36, 36, 37, 40]})
PROFILE = pl.DataFrame({"user": np.arange(0, 400, 2), "age": np.arange(200) % 50})


@pytest.fixture(scope="module")
def log():
    """Large enough for an outage, on day 20, that no partition could see alone. Only one user has amounts."""
    random = np.random.default_rng(0)
    day, user = np.nonzero(random.random((40, 400)) < random.random(400))
    table = pl.DataFrame({"user": user, "time": day + 1}).filter(pl.col("time") != 20)
    return table.with_columns(amount=pl.when(pl.col("user") == 7).then(2.5), plan=pl.col("user") % 3)


@pytest.mark.parametrize(
    "arguments",
    [{"profile": PROFILE, "keep": ["plan"]}, {"as_of": ASKED}, {"as_of": 33, "top": 25}],
    ids=["everyone", "table", "win-back"],
)
def test_forecasts_and_notices_are_those_of_the_whole_log(log, in_partitions, caplog, arguments):
    whole = retention.predict(log, method=METHOD, **arguments)
    said = list(caplog.messages)
    with in_partitions(4000):
        assert_frame_equal(retention.predict(log, method=METHOD, **arguments), whole, check_exact=True)
    assert any("quiet" in line for line in said)
    assert caplog.messages == 2 * said


def test_training_draws_the_same_users(log, in_partitions, monkeypatch, caplog):
    everyone = retention.train(log, method=METHOD, profile=PROFILE)
    monkeypatch.setattr("habitcast.retention.data.partitions.TRAINING_DAYS", 4000)
    whole = retention.train(log, method=METHOD, profile=PROFILE)
    with in_partitions(4000):
        split = retention.train(log, method=METHOD, profile=PROFILE)
    assert split.forecaster.contents() == whole.forecaster.contents() != everyone.forecaster.contents()
    assert split.facts == everyone.facts
    assert "% of the users" in caplog.text


def test_backtests_and_summaries_are_those_of_the_whole_log(log, in_partitions):
    def run():
        return retention.evaluate(log, methods="four-weeks", as_of=ASKED).forecasts("four-weeks"), habitcast.inspect(
            log
        )

    forecasts, facts = run()
    with in_partitions(4000):
        in_parts = run()
    assert_frame_equal(in_parts[0], forecasts)
    assert in_parts[1] == facts
