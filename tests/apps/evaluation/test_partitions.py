"""Training, ranking and evaluating on a log that is too large for memory."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import habitcast
from habitcast import apps
from habitcast.apps.data.timeline import Timeline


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


class OwnFavourite:
    """Learns by user number, which is right only if every partition numbers its users alike."""

    def fit(self, task, seed):
        self.counts = np.zeros((len(task.timeline.users), len(task.timeline.apps)))
        np.add.at(self.counts, tuple(task.timeline.launched(name)[task.train] for name in ("user", "app")), 1)
        return self

    def predict(self, block):
        return self.counts[block.user[:, None], block.app][:, None] * block.candidates / 1000


@pytest.mark.parametrize(
    "arguments",
    [{}, {"split": "user"}, {"test_from": NOON}, {"sample": 200, "as_of": "2025-01-06"}],
    ids=["share", "user", "time", "sample"],
)
def test_an_evaluation_is_that_of_the_whole_log(log, in_partitions, monkeypatch, arguments):
    def tables():
        evaluation = apps.evaluate(log, methods=["markov", OwnFavourite()], **arguments)
        return evaluation.ranks, evaluation.targets, evaluation.row, evaluation.guesses("markov", [9, 0])

    monkeypatch.setattr("habitcast.apps.training.TRAINING_ROWS", 900)
    whole = tables()
    with in_partitions(1000):
        sizes, build = [], Timeline.of
        monkeypatch.setattr(Timeline, "of", lambda part, merge: sizes.append(part.events.height) or build(part, merge))
        apps.evaluate(log, methods="markov", **arguments)
        assert max(sizes) < 0.8 * log.height
        for actual, expected in zip(tables(), whole, strict=True):
            assert_frame_equal(actual, expected)
