"""The figures of an evaluation, on logs small enough to work by hand."""

import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from apps_logs import START, lifelike, typed

import habitcast
from habitcast import InputError, apps


class Alphabetical:
    """A researcher's own method."""

    def fit(self, task, seed):
        return self

    def predict(self, block):
        return np.broadcast_to(0.5 ** (block.app[:, None] + 1), block.candidates.shape)


def test_a_method_can_be_any_class():
    evaluation = apps.evaluate(typed(u="c b a c b a c b a c"), methods=[Alphabetical(), "mru"])
    assert evaluation.ranks["app", "Alphabetical", "mru"].rows() == [("a", 1, 3), ("c", 3, 3)]
    assert evaluation.scores["calibration_error"][0] == 0


def test_slices_count_their_own_targets():
    log = typed(u="a b a b " * 4 + "a a screen_on: b new")
    slices = apps.evaluate(log, methods="mru").slices
    assert slices["slice", "targets", "top1"].rows() == [
        ("not a resume", 4, 25),
        ("non-repeat", 3, 0),
        ("first after screen-on", 1, 0),
        ("unseen app", 1, 0),
    ]


def test_seeds_give_a_spread_and_users_an_interval():
    scores = apps.evaluate(lifelike(), methods=["habit", "mfu"], seeds=3, settings={"start": "scratch"}).scores
    assert scores["top1_sd"][0] > 0 == pytest.approx(scores["top1_sd"][1])
    assert ((scores["top1_low"] < scores["top1"]) & (scores["top1"] < scores["top1_high"])).all()


def test_an_app_that_comes_back_at_unlock_is_left_out_of_the_second_top1():
    log = typed(u="a b " * 8 + "screen_on: b b screen_on: a b")
    scores = apps.evaluate(log, methods="mru").headline
    assert scores["top1", "top1_no_resumes"].row(0) == pytest.approx((50, 100 / 3))
    assert "top1_no_resumes" not in apps.evaluate(log.filter(event="launch"), methods="mru").headline.columns


def test_ndcg_and_any_k():
    scores = apps.evaluate(typed(u="a b c d " * 4 + "d c a new"), methods="mru", top=np.int64(2)).scores.row(
        0, named=True
    )
    # The ranks are 1, 2, 4 and a miss.
    assert scores["top2"] == 50
    assert scores["ndcg3"] == pytest.approx((1 + 1 / np.log2(3)) / 4)
    assert scores["ndcg"] == pytest.approx((1 + 1 / np.log2(3) + 1 / np.log2(5)) / 4)


@pytest.mark.parametrize(
    "arguments", [{"top": 0}, {"top": 10**30}, {"top": [3, 2.5]}, {"budget": "5"}, {"sample": 0}, {"seeds": 0}]
)
def test_counts_are_whole_numbers(arguments):
    with pytest.raises(InputError, match=f"for --{next(iter(arguments))}"):
        apps.evaluate(lifelike(), methods="mru", **arguments)


def test_a_paired_interval_cancels_what_two_methods_share():
    evaluation = apps.evaluate(habitcast.simulate(30, 6), methods=["frecency", "mfu"])
    scores, (lead, low, high) = evaluation.scores, evaluation.difference("frecency", "mfu")
    assert evaluation.resampled == "users"
    assert low < lead == pytest.approx(scores["top1"][0] - scores["top1"][1])
    assert 0 < high - low < scores["top1_high"][0] - scores["top1_low"][0]
    assert evaluation.difference("mfu", "mfu", top=3) == (0, 0, 0)
    assert evaluation.differences.rows() == [("frecency", "mfu", lead, low, high)]
    with pytest.raises(InputError, match="no method 'markov'"):
        evaluation.difference("mfu", "markov")


def test_one_phone_gets_its_interval_from_days():
    evaluation = apps.evaluate(habitcast.simulate(1, 40, settings={"lifecycle": 0}), methods=["markov", "mfu"])
    lead, low, high = evaluation.difference("markov", "mfu")
    assert evaluation.resampled == "days"
    assert low < lead < high
    assert apps.evaluate(typed(u="a b " * 9), methods=["mru", "previous"]).difference("previous", "mru") == (
        100,
        None,
        None,
    )


def test_rows_and_preloading_by_hand():
    evaluation = apps.evaluate(typed(u="a b c d " * 5), methods=[Alphabetical(), "mru"], budget=[2, 4], top=2)
    assert evaluation.row.filter(size=2)["method", "hits", "moved", "sorted_moved"].rows() == [
        ("Alphabetical", 50, 0, 0),
        ("mru", 0, 1, 2),
    ]
    # With room for two, a is preloaded beside d. Then b is preloaded beside a, and c and d start cold.
    assert evaluation.preloading.filter(pl.col("method") != "mru").drop("targets").rows() == [
        ("keep latest", 2, 100, 0, 1),
        ("keep latest", 4, 0, 0, 0),
        ("Alphabetical", 2, 50, 0.5, 1),
        ("Alphabetical", 4, 0, 0, 0),
    ]


def test_preloading_never_knows_the_launch_time():
    at_launch, before = (apps.evaluate(lifelike(), methods="built-in", moment=m) for m in ("launch", "previous-event"))
    assert at_launch.preloading.equals(before.preloading)
    assert not at_launch.row.equals(before.row)
    assert at_launch.row["sorted_hits"].to_list() == pytest.approx(at_launch.scores["top3", "top5"].row(0))


def test_policies_are_played_on_a_sample_of_many_targets(monkeypatch):
    monkeypatch.setattr("habitcast.apps.evaluation.replay.MOST_TARGETS", 30)
    monkeypatch.setattr("habitcast.apps.evaluation.replay._SHORTEST_STRETCH", 10)
    evaluation = apps.evaluate(lifelike(), methods="mru")
    assert 30 <= evaluation.row["targets"][0] < 40 < evaluation.targets.height


def test_guesses_are_those_that_were_scored():
    evaluation = apps.evaluate(lifelike(), methods="built-in")
    rows = [-1, 3, 3, 40]
    for target, (guesses, chances) in zip(
        evaluation.ranks[rows].rows(), evaluation.guesses("built-in", rows, 99).rows(), strict=True
    ):
        assert guesses.index(target[2]) + 1 == target[3]
        assert chances == sorted(chances, reverse=True)


def test_as_of_cuts_each_user_at_their_own_day_before_the_split():
    days = {"u1": dt.date(2025, 1, 15), "u2": dt.date(2025, 1, 11)}
    last = pl.col("user").replace_strict(days, default=days["u2"])
    expected = apps.evaluate(lifelike().filter(pl.col("time").dt.date() <= last), methods="markov").ranks
    table = pl.DataFrame({"user": list(days), "as_of": list(days.values())})
    assert apps.evaluate(lifelike(), methods="markov", as_of=table).ranks.equals(expected)
    assert apps.evaluate(lifelike(), methods="mru", as_of="2025-01-11").targets["time"].max().date() == days["u2"]


def test_a_sample_holds_whole_users():
    whole, some = (apps.evaluate(lifelike(), methods="mru", sample=sample) for sample in (None, 300))
    assert 0 < some.users < some.of_users == whole.users == 6
    assert some.ranks.equals(whole.ranks.filter(pl.col("user").is_in(some.ranks["user"].implode())))


def test_integer_ids_come_back_as_integers():
    log = typed(**{"7": "a b a b a", "10": "a b a b b"}).with_columns(pl.col("user").cast(pl.Int32))
    evaluation = apps.evaluate(log, methods="mru")
    at = pl.DataFrame({"user": [10], "time": [START]})
    for table in (evaluation.ranks, evaluation.by("user"), apps.predict(log), apps.predict(log, at=at)):
        assert table.schema["user"] == pl.Int32
    assert evaluation.row["targets"][0] == len(evaluation.guesses("mru", [0, 1])) == 2


def test_models_and_evaluations_show_themselves_briefly():
    evaluation, model = apps.evaluate(lifelike(), methods="mru"), apps.train(lifelike(), method="mru")
    assert "6 users" in repr(model)
    assert len(repr(model)) + len(repr(evaluation)) < 400
    assert "<td>mru</td>" in evaluation._repr_html_()
    assert json.dumps(evaluation.to_dict(), allow_nan=False)


class Spy:
    """Notes what it is told of the column `place`."""

    def fit(self, task, seed):
        self.told = {}
        return self

    def predict(self, block):
        self.told |= dict(zip(block.index[block.real].tolist(), block.kept("place")[block.real], strict=True))
        return block.candidates / 100


def test_a_kept_column_reaches_a_method_up_to_the_row_before_the_target():
    log = typed(u="a b a screen_on: b a", v="install:a a").with_columns(
        place=pl.Series(["home", "bus", None, "shop", "work", "gym", None, "park"])
    )
    apps.evaluate(log, methods=(spy := Spy()), keep=["place"], test_from=START)
    assert spy.told == {1: "home", 2: "bus", 3: "shop", 4: "work", 5: None}
    with pytest.raises(InputError, match="--keep"):
        apps.evaluate(log, methods=Spy())
