"""A phone that lives through a log gives what `predict` and `evaluate` say that it would."""

import functools
import pickle
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from apps_logs import typed

import habitcast
from habitcast import InputError, apps


@functools.cache
def log():
    return habitcast.simulate(2, 10, seed=2, settings={"lifecycle": 0, "active_rate": 1, "apps_per_user": 15})


@functools.cache
def trained():
    return apps.train(log(), until="2025-01-10", settings={"epochs": 1})


def live(events, budget, **arguments):
    """The ranker after one user's events, and for each test launch its chance, the row, and what preloading did."""
    ranker, used, resident, results = apps.Ranker(**arguments), [], None, []
    first_tested = (events["event"] == "launch").sum() * 4 // 5
    for event in events.iter_rows(named=True):
        app = event["app"]
        if event["event"] == "launch" and len(used) >= first_tested:
            resident = resident or list(dict.fromkeys(used[::-1]))[:budget][::-1]
            load, release = ranker.preload(resident, budget)
            resident = [held for held in resident if held not in release] + load
            chance = dict(ranker.rank(event["time"], 99)).get(app, 0)
            results.append((app, chance, ranker.row(event["time"]), app not in resident, len(load)))
            resident += [app] * (app not in resident)
        used += [app] * (event["event"] == "launch")
        ranker.observe(event)
    return ranker, pl.DataFrame(results, ["app", "chance", "row", "cold", "preloads"], orient="row")


@pytest.mark.parametrize(
    ("own", "learn", "method"),
    [(False, None, "personal"), (False, False, "built-in"), (True, None, "model"), (True, True, "model")],
)
def test_a_ranker_gives_the_forecasts_rows_and_preloads_of_the_verbs(own, learn, method):
    arguments = {"model": trained() if own else None, "learn": learn}
    evaluation = apps.evaluate(log(), budget=4, **({"methods": "mru", **arguments} if own else {"methods": method}))
    ranking, lives = apps.predict(log(), top=99, **arguments), []
    for (user,), events in log().group_by("user", maintain_order=True):
        ranker, results = live(events, 4, **arguments)
        assert dict(ranker.rank(k=99)) == pytest.approx(
            dict(ranking.filter(user=user)["app", "probability"].rows()), abs=1e-4
        )
        lives.append(results)
    every = pl.concat(lives)
    np.testing.assert_allclose(every["chance"], evaluation.outcomes[method][0].chance, atol=1e-4)
    moved = [np.not_equal(*pair).sum() for results in lives for pair in pairwise(results["row"].to_list())]
    hits = every.select(pl.col("row").list.contains(pl.col("app")).mean()).item()
    assert evaluation.row.filter(method=method, size=5)["hits", "moved"].row(0) == pytest.approx(
        (100 * hits, np.mean(moved))
    )
    expected = 100 * every["cold"].mean(), every["preloads"].mean()
    assert evaluation.preloading.filter(method=method)["cold_starts", "preloads"].row(0) == pytest.approx(expected)


def test_only_the_built_in_weights_learn_unless_told():
    for model, default in ((None, True), (trained(), False)):
        plain = apps.predict(log(), model=model)
        assert plain.equals(apps.predict(log(), model=model, learn=default))
        assert not plain.equals(apps.predict(log(), model=model, learn=not default))


def test_a_model_that_is_sent_to_a_cluster_still_learns():
    sent = pickle.loads(pickle.dumps(apps.Model.load(None).set_to(True)))
    assert sent.predict(log()).equals(apps.predict(log()))


def test_learning_is_refused_where_it_cannot_happen():
    with pytest.raises(InputError, match="cannot learn"):
        apps.train(typed(u="a b a"), method="mfu").predict(typed(u="a b"), learn=True)
    with pytest.raises(InputError, match="goes with --model"):
        apps.evaluate(log(), learn=False)
