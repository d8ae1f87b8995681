"""CTR-RAD's equations on cases worked by hand, its samples, and its export."""

import datetime as dt
import functools
import math

import numpy as np
import polars as pl
import pytest
import torch
from apps_logs import START, assert_same, forecasts, lifelike, timeline_of, typed

import habitcast
from habitcast import InputError, apps
from habitcast.apps.data.blocks import blocks
from habitcast.apps.data.inputs import WINDOW, Vocabulary
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.task import Task
from habitcast.apps.methods.ctr_rad import network
from habitcast.apps.methods.ctr_rad.calibration import Calibration
from habitcast.apps.methods.ctr_rad.encoders import Bst, Dien, Din
from habitcast.apps.methods.ctr_rad.examples import Batch, Examples
from habitcast.apps.methods.ctr_rad.features import describe, pair
from habitcast.apps.methods.ctr_rad.method import ClickLesson, CtrRad, click_loss
from habitcast.apps.methods.neural.network import tensors
from habitcast.apps.methods.neural.vectors import invent

BARE = dict.fromkeys(["time_of_day", "headset", "wifi", "install", "screen", "gap", "affinity"], False)


def last_target(log, time_known=True, timezone=None, **settings):
    """The features for the last launch of a log, or of `typed` words."""
    timeline = timeline_of(typed(u=log) if isinstance(log, str) else log, timezone=timezone)
    [block] = blocks(timeline, Queries.before(timeline, np.array([len(timeline.launch_rows) - 1]), time_known))
    return describe(CtrRad(**settings), *tensors(block.inputs())[:2], block.slots)


def clicks(features):
    """Slots, gaps and screen positions."""
    return features.clicks[0, : features.length[0]].T.tolist()


def launched(*launches):
    """One user's log, from (app, minutes after the start)."""
    rows = [("u", START + dt.timedelta(minutes=minutes), app) for app, minutes in launches]
    return pl.DataFrame(rows, ["user", "time", "app"], orient="row")


def test_the_window_holds_m_clicks_with_the_target():
    assert clicks(last_target("a b c d e f", window=4))[0] == [2, 3, 4]


def test_the_window_ends_d_minutes_back_and_gaps_follow_eq_1():
    log = launched(("a", 0), ("b", 1), ("c", 12), ("a", 12.5), ("b", 15), ("c", 16))
    assert clicks(last_target(log))[:2] == [[1, 2, 0, 1], [7, 2, 1, 0]]  # 15, 4, 3.5 and 1 minutes, in twos


def test_the_window_is_empty_after_a_pause_unless_the_time_is_unknown():
    log = launched(("a", 0), ("b", 3), ("a", 60))
    assert last_target(log).length.tolist() == [0]
    assert clicks(last_target(log, time_known=False))[:2] == [[0, 1], [1, 0]]
    assert last_target(log, time_known=False).moment[0, 0] != last_target(log).moment[0, 0]


def test_screen_positions_follow_eq_2_and_3():
    features = last_target("a screen_on: a b c screen_off: screen_on: b a")
    assert clicks(features)[2] == [0, 1, 2, 3, 1]
    assert features.moment[0, 1] == 2


def test_a_screen_position_counts_clicks_from_before_the_window():
    assert clicks(last_target("screen_on: a b a b a b", window=3))[2] == [4, 5]


def test_a_launch_after_the_screen_went_dark_will_be_the_first():
    assert last_target("screen_on: a b screen_off: a", time_known=False).moment[0, 1] == 1


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("a a", [0, 0, 0]),
        ("a headset_on: wifi_on: wifi_off: install:b a", [2, 1, 1]),
        ("a headset_on: headset_off: wifi_on: install:b update:a uninstall:b a", [1, 2, 2]),
    ],
)
def test_context_is_the_latest_event_of_each_kind_as_in_eq_4_to_6(words, expected):
    assert last_target(words).moment[0, 3:].tolist() == expected


def test_only_the_app_that_was_installed_last_is_marked():
    pairs = pair(last_target("a install:b install:c a"), torch.tensor([[0, 1, 2]]), lambda slot: slot + 10)
    assert pairs.candidates[0].tolist() == [[10, 1, 0], [11, 0, 0], [12, 0, 1]]


def test_affinity_follows_eq_7_over_seven_days_and_leaves_out_the_target():
    week = 7 * 1440
    counts = {"one": 1, "two": 2, "three": 3, "four": 4, "seven": 7, "eight": 8}
    log = launched(
        ("stale", 0), *((app, 1) for app, count in counts.items() for _ in range(count)), ("seven", week + 1)
    )
    log = log.with_columns(pl.col("time") + pl.duration(seconds=pl.int_range(pl.len()) % (pl.len() - 1)))
    assert last_target(log).affinity.tolist() == [[0, 1, 2, 2, 3, 3, 4]]


def test_the_time_slot_is_local():
    log = launched(("a", 0), ("a", 25))
    assert last_target(log).moment[0, 2] == 9 * 6 + 2
    assert last_target(log, timezone="Asia/Shanghai", slot_minutes=60).moment[0, 2] == 17


def test_features_that_are_switched_off_say_nothing():
    features = last_target("screen_on: headset_on: wifi_on: install:a a b c d a", **BARE)
    pairs = pair(features, torch.tensor([[0, 1, 2, 3]]), lambda slot: slot * 0)
    assert not any(part.any() for part in (pairs.clicks, pairs.moment, pairs.candidates))


def test_suppression_follows_eq_8_and_9():
    """`a` has 90% of the launches, so (3 + 1) / 9 of its samples are kept. `b` keeps all."""
    task = Task.of(timeline_of(typed(u="a a a a a a a a a b " * 400)))
    lesson = ClickLesson(CtrRad(unknown_time=0.001), task, seed=0)
    kept = np.bincount(lesson.train.slot[np.concatenate(lesson.batches(np.random.default_rng(0)))])
    assert kept / np.bincount(lesson.train.slot) == pytest.approx([4 / 9, 1], abs=0.03)


def test_the_loss_is_eq_10_over_the_pairs_that_count():
    rates = torch.tensor([[0.8, 0.5, 0.1]])
    loss = click_loss(lambda _: rates.logit(), Batch(None, torch.tensor([[1, 0, 1]])))
    assert float(loss) == pytest.approx(-(math.log(0.8) + math.log(0.9)) / 2)


def examples_of(timeline, targets, config):
    vocabulary = Vocabulary(timeline.apps.to_list(), config.spares)
    return Examples(config, timeline, vocabulary, np.array(targets), np.ones(len(targets), bool))


def test_negatives_are_drawn_afresh_from_the_users_other_candidates():
    timeline = timeline_of(typed(other="x y", u="a b c d uninstall:c install:e b f"))
    examples, rng = examples_of(timeline, [6, 7], CtrRad()), np.random.default_rng(0)
    assert examples.usable.tolist() == [0]  # `f` was no candidate
    pairs, counts = examples.batch(np.zeros(50, int), rng, examples.disguises(0, rng))
    names = np.array(examples.vocabulary.names)[pairs.candidates[..., 0]]
    assert set(names[:, 0]) == {"b"}
    assert set(names[:, 1:][counts[:, 1:] == 1]) == {"a", "d", "e"}


def test_an_app_keeps_its_spare_id_throughout_a_sample():
    examples, rng = examples_of(timeline_of(typed(u="a b a")), [2], CtrRad(spares=5)), np.random.default_rng(0)
    pairs = examples.batch(np.zeros(500, int), rng, examples.disguises(0.5, rng)).pairs
    assert pairs.clicks[:, 0, 0].equal(pairs.candidates[:, 0, 0])
    assert set(pairs.candidates[:, 0, 0].tolist()) == {0, 2, 3, 4, 5, 6}


def test_training_samples_score_as_the_exported_network_does():
    timeline, rng = timeline_of(lifelike()), np.random.default_rng(0)
    lesson = ClickLesson(CtrRad(), Task.of(timeline), seed=0)
    targets, whole = np.arange(len(timeline.launch_rows)), network.CtrNetwork(CtrRad(), lesson.network())
    examples = Examples(CtrRad(), timeline, lesson.vocabulary, targets, np.ones(len(targets), bool))
    expected = np.zeros(len(targets))
    with torch.no_grad():
        for block in blocks(timeline, Queries.before(timeline, targets)):
            logits = whole.logits(*tensors(block.inputs(lesson.vocabulary))).numpy()
            expected[block.index[block.real]] = (logits * block.holds(examples.slot)).sum(-1)[block.real]
        for rows in examples.batches(examples.usable, rng):
            logits = whole.model(examples.batch(rows, rng, examples.disguises(0, rng)).pairs)
            np.testing.assert_allclose(logits[:, 0], expected[rows], atol=1e-5)


def plain_dien(dien, history, target):
    interests, state = dien.gru(history)[0], torch.zeros(dien.width)
    for interest, attention in zip(interests, (dien.attention(interests) @ target).softmax(0), strict=True):
        (r, u, c), (rs, us, cs) = (
            [layer(x) for layer in layers] for layers, x in ((dien.from_input, interest), (dien.from_state, state))
        )
        update = attention * (u + us).sigmoid()
        state = (1 - update) * state + update * (c + (r + rs).sigmoid() * cs).tanh()
    return state


def plain_din(din, history, target):
    return (din.weight(din.click(history) + din.target(target) + din.product(history * target)) * history).sum(0)


def plain_bst(bst, history, target):
    tokens = torch.cat([history, target[None]])
    heads = (
        layer(tokens).view(len(tokens), bst.heads, -1).transpose(0, 1) for layer in (bst.query, bst.key, bst.value)
    )
    read = torch.nn.functional.scaled_dot_product_attention(*heads)[:, -1].flatten()
    token = bst.attended(target + bst.mix(read))
    return bst.fed(token + bst.narrow(torch.nn.functional.leaky_relu(bst.widen(token))))


@pytest.mark.parametrize(
    ("build", "plain"), [(Dien, plain_dien), (Din, plain_din), (functools.partial(Bst, heads=2), plain_bst)]
)
def test_an_encoder_equals_its_textbook_form_pair_by_pair(build, plain):
    torch.manual_seed(0)
    encoder, length = build(6, 4), torch.tensor([5, 3, 3, 1])
    history, targets = torch.randn(4, 5, 6), torch.randn(4, 2, 6)
    expected = [[plain(encoder, history[row, : length[row]], target) for target in targets[row]] for row in range(4)]
    torch.testing.assert_close(encoder(history, length, targets), torch.stack([torch.stack(row) for row in expected]))


def test_the_auxiliary_loss_counts_each_real_next_click_and_changes_training():
    dien = Dien(6, 4)
    torch.nn.init.zeros_(dien.expected.weight)
    loss = dien.auxiliary_loss(torch.randn(2, 5, 6), torch.tensor([3, 1]), torch.randn(2, 5, 6))
    assert loss.item() == pytest.approx(2 * math.log(2))
    helped = apps.train(lifelike(), method="ctr-rad", settings={"epochs": 1, "auxiliary": 1})
    assert not forecasts(helped.forecaster, lifelike()).equals(forecasts(trained("ctr-rad").forecaster, lifelike()))


def test_calibration_recovers_sharpness_and_the_share_of_other_apps():
    torch.manual_seed(0)
    logits, known = torch.randn(6000, 5), torch.arange(6000) % 2
    truth = torch.cat([logits * (1 + known[:, None]), torch.zeros(6000, 1)], 1).softmax(1)
    right = torch.multinomial(truth, 1) == torch.arange(5)
    calibration, candidate = Calibration(), torch.ones(6000, 5)
    calibration.fit(logits, candidate, known, right)
    torch.testing.assert_close(calibration(logits, candidate, known).softmax(1), truth, atol=0.04, rtol=0)


@functools.cache
def trained(method):
    return apps.train(lifelike(), method=method, settings={"epochs": 1})


@pytest.mark.parametrize("method", ["ctr-rad", "ctr-rad-din", "ctr-rad-bst"])
def test_the_export_agrees_at_every_size(method, tmp_path):
    trained(method).save(tmp_path / "model")
    model, loaded = trained(method).forecaster, apps.Model.load(tmp_path / "model").forecaster
    for launches, slots, users, queries in [
        (0, 1, 1, 1),
        (0, 500, 3, 1),
        (1, 2, 2, 2),
        (17, 60, 1, 1),
        (200, 1, 2, 128),
        (WINDOW, 500, 1, 3),
        (WINDOW, 7, 5, 40),
    ]:
        inputs = invent(launches, slots, model.vocabulary, users, queries)
        for table in inputs[:2]:
            table[1::2, :, 0] //= 50  # Every other user clicks fast enough to fill the window.
        np.testing.assert_allclose(loaded.run(inputs), model.run(inputs), atol=1e-4)


def test_a_large_vocabulary_is_trained_by_sparse_updates(tmp_path):
    settings = {"epochs": 1, "spares": network._SPARSE_FROM}
    model = apps.train(lifelike(), method="ctr-rad", settings=settings, out=tmp_path / "model").forecaster
    frozen = apps.train(lifelike(), method="ctr-rad", settings={**settings, "learning_rate": 0}).forecaster
    moved = (model.network.model.apps.weight != frozen.network.model.apps.weight).any(1)
    assert moved[: len(model.vocabulary.names)].float().mean() > 0.9
    assert moved.float().mean() < 0.1
    assert_same(
        forecasts(apps.Model.load(tmp_path / "model").forecaster, lifelike()), forecasts(model, lifelike()), 1e-4
    )


def test_an_app_that_training_never_saw_is_ranked_by_its_use():
    model = apps.train(lifelike(), method="ctr-rad", settings={"batch": 64})
    ranking = apps.predict(typed(u="messages browser rare " + "novel " * 30), model=model)
    chance = dict(ranking["app", "probability"].rows())
    assert chance["novel"] > 1.3 * chance["rare"]


def test_train_days_keeps_each_users_last_days():
    task = Task.of(timeline_of(launched(*(("a", 60 * hour) for hour in range(100)))))
    assert CtrRad(train_days=1).targets(task).tolist() == list(range(65, 90))


def test_a_log_in_which_no_app_is_opened_twice_is_refused():
    with pytest.raises(InputError, match="all of apps new to their user"):
        apps.train(launched(*((f"app{minute}", minute) for minute in range(200))), method="ctr-rad")


@pytest.mark.parametrize(
    ("feature", "rival"), [("headset", {"wifi": 4}), ("wifi", {"screen": 20}), ("screen", {"wifi": 4}), ("install", {})]
)
def test_a_feature_helps_if_and_only_if_its_signal_is_planted(feature, rival):
    """A signal that favours one app makes it the best guess at all times, unless a `rival` favours another."""

    def gain(strength):
        sizes = {"apps": 12, "apps_per_user": 12, "launches_per_day": 20, "active_rate": 1, "turnover": 0.6}
        log = habitcast.simulate(40, 8, seed=1, settings={**habitcast.NOISE, **sizes, **rival, feature: strength})
        settings = {**BARE, "epochs": 4, "window": 2, "batch": 150}
        off, on = apps.study(log, vary={feature: [False, True]}, settings=settings, split="user")["top1"]
        return on - off

    assert gain(8) > 4
    assert abs(gain(0)) < 2
