"""`habit`'s features against their plain definitions."""

import math
from itertools import groupby

import numpy as np
import pytest
import torch
from apps_logs import timeline_of, typed

import habitcast
from habitcast import InputError, apps
from habitcast.apps.data.blocks import blocks
from habitcast.apps.data.inputs import WINDOW
from habitcast.apps.data.queries import Queries
from habitcast.apps.methods.habit.facts import FACTS, LONGEST_MS, moments
from habitcast.apps.methods.habit.features import SPREAD, TRAITS, Describe
from habitcast.apps.methods.habit.weightings import WEIGHTINGS
from habitcast.apps.methods.neural.network import tensors
from habitcast.apps.methods.neural.vectors import invent
from habitcast.apps.prediction import top_apps


def padded_moments(launches, queries):
    return moments(torch.nn.functional.pad(launches, (0, 0, 2, 0), value=-1), queries, queries.shape[1])


def test_facts_of_a_hand_worked_query():
    timeline = timeline_of(typed(u="c a screen_on: headset_on: b b x"), timezone="Asia/Tokyo")
    [block] = blocks(timeline, Queries.before(timeline, np.array([4])))
    past = padded_moments(*tensors(block.inputs())[:2])
    assert past.roles[0, :, -1].tolist() == [2, 1, 0]
    assert dict(zip(FACTS, past.facts[0, :, -1].tolist(), strict=True)) == {
        "last": 2,
        "second": 1,
        "repeated": 1,
        "position": 2,
        "headset": 1,
        "wifi": -1,
        "weekend": 0,
        "gap": math.floor(0.7 * math.log(61)),
        "fine_gap": math.floor(2.9 * math.log(61)),
        "last_gap": math.floor(0.4 * math.log(61)),
        "lit": math.floor(1.3 * math.log(241)),
        "daypart": 3,  # 18:06 on a Monday in Tokyo
        "hours": 9,
        "quarter": 72,
    }


def test_every_key_is_exact_in_float32():
    assert max(math.prod(FACTS[fact] for fact in weighting.same) for weighting in WEIGHTINGS) < 2**24


@pytest.mark.parametrize("count", [1, 7])
def test_shares_equal_a_loop_over_launches(count):
    history, slots = 90, 5
    launches, queries, table = tensors(invent(history, slots, users=2, queries=count))
    past = padded_moments(launches, queries)
    shares = (Describe()(launches, queries, table).apps - SPREAD).exp()
    for user, query in np.ndindex(2, count):
        seen = history - count + 1 + query
        facts = dict(zip(FACTS, past.facts[user, :, 2:].tolist(), strict=True))
        sums = np.zeros((len(WEIGHTINGS), slots))
        for row, weighting in zip(sums, WEIGHTINGS, strict=True):
            for launch, (time, *_, app) in enumerate(launches[user, :seen].tolist()):
                if all(facts[fact][launch] == facts[fact][history + query] for fact in weighting.same):
                    age = int(queries[user, query, 0]) - time
                    row[app] += math.exp(-(seen - 1 - launch) / weighting.launches - age / weighting.ms)
        prior = (sums[0] + 0.1) / (seen + 2.2)
        expected = (sums + 0.2 * prior) / (sums.sum(1, keepdims=True) + 0.2)
        np.testing.assert_allclose(shares[user, query, :, : len(WEIGHTINGS)].T, expected, rtol=1e-4)


@pytest.mark.parametrize("count", [1, 7])
def test_traits_equal_a_loop_over_launches(count):
    history, slots = 60, 5
    launches, queries, table = tensors(invent(history, slots, queries=count))
    times, opened = launches[0, :, 0].tolist(), launches[0, :, -1].tolist()
    gaps = np.log1p(np.diff(times, prepend=-np.inf).clip(0, LONGEST_MS) / 1000)
    imagined, scale, shift = np.array(TRAITS).T
    traits = Describe()(launches, queries, table).apps[0, :, :, -len(TRAITS) :].numpy()
    for query in range(count):
        seen = history - count + 1 + query
        sums = np.zeros((slots, len(TRAITS)))
        for launch, app in enumerate(opened[: seen - 1]):
            roles = [earlier for earlier, _ in groupby(reversed(opened[:launch]))] + [None] * 3
            sums[app] += [*(app == role for role in roles[:3]), gaps[launch], gaps[launch + 1]]
        expected = (sums + imagined) / (np.bincount(opened[:seen], minlength=slots)[:, None] + 1)
        np.testing.assert_allclose(np.exp((traits[query] + shift) / scale), expected, rtol=1e-4)


def test_a_block_equals_single_queries_where_the_window_moves():
    log = habitcast.simulate(1, 20, settings={"launches_per_day": 300, "active_rate": 1, "lifecycle": 0})
    timeline, model = timeline_of(log), apps.Model.load(None).forecaster
    targets = np.arange(WINDOW - 5, WINDOW + 140)
    together = top_apps(model, timeline, Queries.before(timeline, targets), 3)
    for place in [0, 4, 5, 6, 7, 70, 133, 134, 135]:
        alone = top_apps(model, timeline, Queries.before(timeline, targets[[place]]), 3)
        np.testing.assert_allclose(alone["probability"], together.filter(query=place)["probability"], atol=1e-5)


def test_training_can_start_from_the_built_in_weights():
    log = typed(u="a b c d " * 40)
    frozen = apps.train(log, settings={"start": "built-in", "learning_rate": 0})
    np.testing.assert_allclose(
        apps.predict(log, model=frozen)["probability"], apps.predict(log)["probability"], atol=1e-4
    )
    with pytest.raises(InputError, match="set start=scratch"):
        apps.train(log, settings={"start": "built-in", "hidden": 8})
