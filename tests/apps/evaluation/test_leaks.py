"""No figure comes unawares from weights that have seen the test launches."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from apps_logs import START, lifelike, timeline_of, typed

import habitcast
from habitcast import apps
from habitcast.apps.data.task import Split
from habitcast.apps.learned import learned_from
from habitcast.apps.methods import METHODS

QUICK = {"epochs": 1}


@pytest.fixture(autouse=True)
def shipped_weights_learned_from_the_log(monkeypatch):
    record, load = learned_from(Split.by_share(timeline_of(lifelike())).task.timeline), apps.Model.load
    monkeypatch.setattr(
        apps.Model, "load", lambda model: replace(load(None), learned=record) if model is None else load(model)
    )


@pytest.mark.parametrize("arguments", [{"split": "user"}, {"test_from": "2025-01-12"}])
def test_by_default_nothing_starts_from_weights_that_know_test_launches(arguments, caplog):
    evaluation = apps.evaluate(lifelike(), settings=QUICK, **arguments)
    assert list(evaluation.outcomes) == ["habit", *METHODS.rules]
    assert "from scratch" in evaluation.notes[0] in caplog.text
    scratch = apps.evaluate(lifelike(), methods="habit", settings={**QUICK, "start": "scratch"}, **arguments)
    assert np.array_equal(evaluation.outcomes["habit"][0].chance, scratch.outcomes["habit"][0].chance)
    assert not scratch.notes


def test_shipped_weights_that_are_asked_for_are_tested_with_a_note():
    evaluation = apps.evaluate(lifelike(), methods="built-in", split="user")
    assert "`built-in` are therefore too high" in evaluation.to_dict()["notes"][0] in repr(evaluation)


@pytest.mark.parametrize("options", [{}, {"timezone": "Asia/Tokyo"}, {"as_of": "2025-01-12"}])
def test_the_log_is_known_again_in_another_zone_or_cut_short(options):
    log = lifelike().with_columns(pl.col("time").dt.replace_time_zone(None))
    assert "The shipped weights learned from" in apps.evaluate(log, methods="built-in", **options).notes[0]


def test_later_launches_of_known_users_are_a_fair_test_but_not_of_transfer():
    assert "no test launch" in apps.evaluate(lifelike(), methods="built-in").notes[0]


def test_other_people_with_the_same_ids_on_the_same_days_raise_no_note(caplog):
    assert not apps.evaluate(habitcast.simulate(6, 12, seed=4), methods="built-in", split="user").notes
    apps.predict(habitcast.simulate(6, 12, seed=4), at="2025-01-12")
    assert "learned from" not in caplog.text


def test_a_trained_model_has_not_learned_from_an_older_log_with_its_ids():
    model = apps.train(typed(u="a b " * 10), method="mfu")
    older = typed(u="x y " * 5).with_columns(pl.col("time").dt.offset_by("-1y"))
    assert apps.evaluate(older, model=model).targets["time"].lt(START).sum() == 2


def test_a_test_launch_at_the_time_of_the_last_one_learned_is_no_leak(monkeypatch):
    log = typed(u="a b c d e " * 2).with_columns(pl.col("time").dt.truncate("3m"))
    shipped = replace(apps.Model.load(None), learned=learned_from(timeline_of(log.head(8))))
    monkeypatch.setattr(apps.Model, "load", lambda _: shipped)
    assert "no test launch" in apps.evaluate(log, methods="built-in").notes[0]
