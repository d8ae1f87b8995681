import numpy as np
import polars as pl
import pytest

import habitcast
from habitcast.retention.data.activity import Rows
from habitcast.retention.data.preparing import prepare
from habitcast.retention.methods.wsdm.features import Features, weighted_median
from habitcast.retention.methods.wsdm.postprocess import average
from habitcast.retention.methods.wsdm.samples import Samples

# Day and type of each launch; day and seconds of each playback.
LAUNCHES = [(10, 0), (20, 0), (21, 1), (28, 0), (29, 0), (30, 0), (36, 1), (40, 0), (40, 1)]
PLAYBACK = [(32, 7.0), (33, 1350.0), (37, 0.0), (40, 400.0), (40, 500.0)]
PROFILE = pl.DataFrame(
    {
        "user": ["ann", *"bcdefghijk"],
        "sex": [2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1],
        "plan": ["rare", *["free"] * 10],
        "device_ram": ["4000;8000", *["2000"] * 10],
        "territory_code": range(11),
        "country": "same",
    }
)


@pytest.fixture(scope="module")
def ann():
    rows = [("ann", day, "launch", None, kind, False) for day, kind in LAUNCHES]
    rows += [("ann", day, "playback", seconds, None, True) for day, seconds in PLAYBACK]
    rows += [(user, 1, "launch", None, 0, False) for user in PROFILE["user"][1:]]
    log = pl.DataFrame(rows, ["user", "time", "event", "amount", "launch_subtype", "features_only"], orient="row")
    return prepare(habitcast.read(log), as_of=40, profile=PROFILE)


def features_of(task, wide=False):
    return Features.of(task, task.scored, midpoint=1350, wide=wide)


def on(task, day):
    return Rows(np.array([task.ids.index_of("ann")]), np.array([day]))


def values(task, day, wide=False):
    features = features_of(task, wide)
    return dict(zip(features.names, features.table(task, on(task, day))[0], strict=True))


def test_a_user_worked_by_hand(ann):
    # From S(10) to S(33), her scores are 0 0 0 1 2 2 2 2 2 2 1 1 2 3 3 3 3 3 2 2 1 1 1 2.
    expected = {f"playtime_last{ago}": seconds for ago, seconds in enumerate([900, 0, 0, 0, 0, 0, 0, 1350])}
    expected |= {f"video_count_last{ago}": count for ago, count in enumerate([2, 0, 0, 1, 0, 0, 0, 1])}
    expected |= {"profile/sex": 1, "profile/plan": 0, "profile/device_ram": 6000}
    expected |= {"diff_near": 0, "is_launch": 1, "launch_type_new": 3, "launchNum": 8, "NumLastWeek": 2, "week": 2}
    expected |= {"preds_median_30": 2, "weighted_median": 2, "preds_mean_4": (2 + 3 + 2 + 0) / 4}
    expected |= {"preds_mean_4_weighted": 0.4 * 2 + 0.3 * 3 + 0.2 * 2}
    assert values(ann, 40) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("day", "expected"),
    [
        (9, {"diff_near": np.nan, "launchNum": 0, "preds_mean_4": np.nan}),
        (16, {"diff_near": 6, "preds_median_30": np.nan, "preds_mean_4_weighted": 0, "weighted_median": 0}),
        (17, {"preds_median_30": 0, "preds_mean_4": 0, "launch_type_new": 0, "is_launch": 0}),
        (21, {"launch_type_new": 2, "preds_mean_4": 2, "preds_mean_4_weighted": 0.8}),
        (22, {"preds_median_30": 0.5}),
        (28, {"launch_type_new": 1, "preds_mean_4": 1.5, "preds_mean_4_weighted": 1.0}),
    ],
)
def test_a_short_history_uses_what_exists(ann, day, expected):
    found = values(ann, day)
    assert {name: found[name] for name in expected} == pytest.approx(expected, nan_ok=True)


def test_the_wider_pool(ann):
    expected = {"tenure": 20, "streak": 3, "launch_days_10": 4, "is_launch_last2": 1, "preds_week_2": 2}
    expected |= {"preds_min_30": 0, "preds_max_30": 3}
    assert expected.items() <= values(ann, 30, wide=True).items()
    assert values(ann, 40, wide=True)["playtime_sum_14"] == 2257


def test_the_sequences(ann):
    launch, play, score = (features_of(ann).sequences(ann, on(ann, 40))[0].reshape(3, 64) + 1) / 2
    days = np.arange(-23, 41)
    assert {day: kind for day, kind in zip(days, launch, strict=True) if kind} == {d: k + 1 for d, k in LAUNCHES}
    logistic = {day: 1 / (1 + np.exp(3 - seconds / 450)) for day, seconds in {32: 7, 33: 1350, 37: 0, 40: 900}.items()}
    assert play == pytest.approx([logistic.get(day, 0) for day in days], abs=1e-6)
    assert "".join(f"{value:.0f}" for value in score) == "000122222211233333221112".zfill(64)


def test_what_a_log_lacks_is_left_out(days_of):
    task = prepare(habitcast.read(days_of(ann=[1, 8, 8, 9])))
    assert len(values(task, 9)) == 17
    assert [values(task, 9)[f"video_count_last{ago}"] for ago in range(3)] == [1, 2, 0]
    assert features_of(task).sequences(task, task.rows).shape == (1, 2, 8, 8)


def test_the_weighted_median_follows_its_definition():
    scores = np.random.default_rng(0).integers(0, 8, (200, 30))
    expected = []
    for row in scores:
        order = row.argsort(kind="stable")
        weight = (order + 1) / 30
        expected.append(np.interp(0.5, (weight.cumsum() - weight / 2) / weight.sum(), row[order]))
    assert weighted_median(scores) == pytest.approx(expected)


def test_later_events_change_no_feature_and_no_rule(habits):
    # Until day 50, some users have no amounts and some have been away for over 30 days. Then they all return.
    log, number = habits(users=60, days=70), pl.col("user").cast(int)
    early = pl.col("time") <= 50
    log = log.filter(~(early & (pl.col("time") > 15) & (number < 20)))
    log = log.with_columns(amount=pl.when(~early | (number % 2 == 0)).then("amount"))
    whole = prepare(habitcast.read(log))
    cut = whole.earlier(20)
    features, rows = features_of(cut, wide=True), cut.rows
    np.testing.assert_array_equal(features.table(whole, rows), features.table(cut, rows))
    np.testing.assert_array_equal(features.sequences(whole, rows), features.sequences(cut, rows))
    stages = [average({"trees": np.full(len(rows.user), 0.45)}, task, rows, amounts=True) for task in (whole, cut)]
    np.testing.assert_equal(*stages)
    zeros = [(stages[0][name] < 0.01).sum() for name in ("harmonic mean", "30-day rule", "never-played rule")]
    assert zeros[0] < zeros[1] < zeros[2] < len(rows.user)


def test_samples_are_every_labelled_day_of_the_scored_users(table):
    listed = table.group_by("user").agg(first=pl.col("time").min()).sort("user").head(40)
    listed = listed.with_columns(as_of=30 + pl.int_range(40) % 13)
    task = prepare(habitcast.read(table), as_of=listed.select("user", "as_of"))
    samples = Samples.of(task, most=10_000, seed=0)
    found = sorted(zip(task.ids.gather(samples.rows.user), samples.rows.day, strict=True))
    assert found == [(user, day) for user, first, as_of in listed.rows() for day in range(first, as_of - 6)]
    assert not set(samples.rows.user[samples.validation]) & set(samples.rows.user[samples.group > 0])


def test_downsampling_keeps_seven_tenths_of_the_zeros_and_all_else(table):
    samples = Samples.of(prepare(habitcast.read(table)), most=100_000, seed=0)
    before, after = np.bincount(samples.label), np.bincount(samples.label[samples.thinned(0.7)])
    assert after[0] == pytest.approx(0.7 * before[0], abs=1)
    assert list(after[1:]) == list(before[1:])


def test_a_large_log_is_sampled_by_user(table, caplog):
    assert len(Samples.of(prepare(habitcast.read(table)), most=2000, seed=0).label) == pytest.approx(2000, rel=0.15)
    assert "about 2,000 rows" in caplog.text
