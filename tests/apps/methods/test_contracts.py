"""What every registered method must do."""

import functools

import numpy as np
import polars as pl
import pytest
from apps_logs import assert_same, forecasts, lifelike, timeline_of, typed

import habitcast
from habitcast import InputError, apps
from habitcast.apps.methods import METHODS

#: Settings that keep a method's tests quick.
QUICK = {name: {"epochs": 2 if name == "habit" else 1} for name, entry in METHODS.entries.items() if entry.extra}
#: Settings under which it has time to learn.
PATIENT = {
    "habit": {"batch": 64},
    **{name: {"epochs": 5, "batch": 64, "window": 2} for name in ("ctr-rad", "ctr-rad-din", "ctr-rad-bst")},
    **{name: {"epochs": 4, "batch": 64} for name in ("dnn", "rnn-attention", "appusage2vec")},
    "sgfnn": {"epochs": 6, "batch": 64, "head_size": 4, "dropout": 0},
}

every_method = pytest.mark.parametrize("method", METHODS.entries)
every_saved_method = pytest.mark.parametrize("method", [name for name, entry in METHODS.entries.items() if entry.saves])
every_learner = pytest.mark.parametrize("method", [name for name in METHODS.entries if name not in METHODS.rules])


def train(method, seed=0):
    return apps.train(lifelike(), method=method, settings=QUICK.get(method), seed=seed)


trained = functools.cache(train)


@functools.cache
def everything(method):
    return forecasts(trained(method).forecaster, lifelike())


@every_method
def test_same_seed_same_result(method):
    assert forecasts(train(method).forecaster, lifelike()).equals(everything(method))


@every_saved_method
def test_saved_and_loaded_same_result(method, tmp_path):
    trained(method).save(tmp_path / "model")
    assert_same(forecasts(apps.Model.load(tmp_path / "model").forecaster, lifelike()), everything(method), 1e-4)


@every_method
@pytest.mark.parametrize("time_known", [True, False])
def test_later_events_never_change_an_earlier_prediction(method, time_known):
    """Each user's launch 40 becomes another app, and all that follows it is removed."""
    launch = pl.col("event") == "launch"
    before = (launch.cum_sum() - launch).over("user")
    changed = lifelike().filter(before <= 40)
    changed = changed.with_columns(app=pl.when(launch & (before == 40)).then(pl.lit("aaa")).otherwise("app"))
    whole = forecasts(trained(method).forecaster, lifelike(), time_known)
    assert_same(forecasts(trained(method).forecaster, changed, time_known), whole.filter(pl.col("launch") <= 40))


@every_method
def test_one_user_alone_equals_that_user_in_a_batch(method):
    for (user,), rows in lifelike().group_by("user"):
        assert_same(forecasts(trained(method).forecaster, rows), everything(method).filter(user=user))


@every_method
def test_padding_changes_no_probability(method):
    """The two users share a block, in which the first has fewer launches and fewer apps."""
    short, longer = "a b a c b a b a c b a b a c", "a b c d e a b c d e a b c d e f a"
    together = forecasts(trained(method).forecaster, typed(short=short, longer=longer))
    assert_same(forecasts(trained(method).forecaster, typed(short=short)), together.filter(user="short"))


@every_method
def test_new_users_new_apps_and_one_event_histories_give_probabilities(method):
    log = typed(one="novel", fresh="install:novel", mixed="novel messages other screen_off:", none="screen_on:")
    ranking = apps.predict(log, model=trained(method))
    assert dict(ranking.group_by("user").len().rows()) == {"one": 1, "fresh": 1, "mixed": 3}
    assert ranking["probability"].is_between(0, 1).all()


@every_method
def test_probabilities_leave_room_for_another_app(method):
    totals = everything(method).group_by("user", "launch").agg(pl.col("probability").sum())["probability"]
    assert totals.max() <= 1 + 1e-5
    assert totals.mean() > 0.5


@every_method
def test_predict_on_a_cut_log_equals_the_evaluator(method):
    evaluation = apps.evaluate(lifelike(), methods=method, settings=QUICK.get(method))
    model = apps.Model(evaluation.outcomes[method][0].forecaster, {}, np.zeros((0, 2), np.int64))
    launch_rows = lifelike().with_row_index().filter(event="launch")
    launch_rows = launch_rows.filter((pl.int_range(pl.len()) >= pl.len() * 4 // 5).over("user"))["index"]
    for row, target in list(zip(launch_rows, evaluation.ranks.iter_rows(named=True), strict=True))[::25]:
        cut = lifelike().head(row).filter(user=target["user"])
        ranking = apps.predict(cut, model=model, at=target["time"], top=100)
        assert dict(ranking["app", "rank"].rows()).get(target["app"]) == target[method]


def top1(method, **signals):
    sizes = {"apps": 8, "apps_per_user": 8, "turnover": 0, "late_apps": 0, "launches_per_day": 40, "active_rate": 1}
    log = habitcast.simulate(4, 25, seed=1, settings={**habitcast.NOISE, **sizes, **signals})
    assert len(timeline_of(log).launch_rows) > 3000
    return apps.evaluate(log, methods=method, settings=PATIENT.get(method)).scores["top1"].item()


@every_learner
def test_finds_a_planted_signal(method):
    assert top1(method, transitions=4) > 25  # chance is 12.5


@every_learner
def test_finds_nothing_in_noise(method):
    assert top1(method) == pytest.approx(12.5, abs=4)


@every_method
def test_an_unknown_setting_is_refused(method):
    with pytest.raises(InputError, match="Unknown setting 'colour'"):
        apps.train(lifelike(), method=method, settings={"colour": 3})
