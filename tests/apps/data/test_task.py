"""Targets, candidates, splits, moments and the rules, on logs small enough to work by hand."""

import datetime as dt

import numpy as np
import pytest
from apps_logs import START, lifelike, timeline_of, typed

from habitcast import apps
from habitcast.apps.data.blocks import blocks
from habitcast.apps.data.inputs import FIELDS, Vocabulary
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.task import Split, Task


def order(method, words):
    log = typed(u=words)
    return " ".join(apps.predict(log, model=apps.train(log, method=method), top=9)["app"])


@pytest.mark.parametrize(
    ("method", "words", "expected"),
    [
        ("mfu", "a a a b c b c d", "a c b d"),
        ("mru", "a a a b c b c d", "d c b a"),
        ("previous", "a a a b c b c d", "c d b a"),
        ("previous", "a a", "a"),
        ("markov", "x a b y a c y a c x a b x a b y a", "c b a y x"),
        ("frecency", "a a b", "a b"),
        ("frecency", "a " * 30 + "b " * 20, "b a"),  # 0.60 x 0.97^20 = 0.33 against 0.46
        ("frecency", "a " * 30 + "b " * 12, "a b"),  # 0.42 against 0.31
    ],
)
def test_rule_order(method, words, expected):
    assert order(method, words) == expected


def test_candidates_are_apps_launched_or_installed_and_not_removed():
    words = "a b install:c update:d uninstall:b e uninstall:e e uninstall:x install:f uninstall:f"
    assert order("mru", words) == "e a c"


def test_the_last_fifth_is_tested_and_a_new_app_is_a_miss():
    evaluation = apps.evaluate(typed(u="a b a b a b a b new b", v="a a a"), methods="mru")
    assert evaluation.ranks["user", "app", "mru"].rows() == [("u", "new", None), ("u", "b", 2), ("v", "a", 1)]
    scores = evaluation.scores.row(0, named=True)
    assert [scores[name] for name in ("top1", "top3", "mrr")] == pytest.approx([100 / 3, 200 / 3, 0.5])


def test_a_task_holds_no_test_row():
    timeline = timeline_of(lifelike())
    for split in (Split.by_share(timeline), Split.holding_out(timeline, timeline.column("user") == 2)):
        task = split.task
        assert len(task.train) + len(task.valid) + len(split.test) == len(timeline.launch_rows)
        assert len(task.timeline.launch_rows) == len(task.train) + len(task.valid)
    assert set(task.timeline.launched("user")).isdisjoint(timeline.launched("user")[split.test])


def test_test_from_tests_every_later_launch():
    start = START + dt.timedelta(minutes=2)
    ranks = apps.evaluate(typed(u="a b c a", v="a b a"), methods="mru", test_from=start).ranks
    assert ranks["user", "app"].rows() == [("u", "c"), ("u", "a"), ("v", "a")]


def test_merged_repeats_are_neither_targets_nor_history():
    timeline = apps.evaluate(typed(u="a a b screen_on: b a a"), methods="mru", test_from=START, merge_repeats=True)
    assert timeline.ranks["app"].to_list() == ["a", "b", "a"]


@pytest.mark.parametrize(("time_known", "minute"), [(True, 6), (False, 5)])
def test_a_query_has_the_context_before_its_launch(time_known, minute):
    timeline = timeline_of(
        typed(u="a headset_on: wifi_off: install:b screen_on: update:a b headset_off:"), timezone="Asia/Kolkata"
    )
    [block] = blocks(timeline, Queries.before(timeline, np.array([1]), time_known))
    inputs, zero = block.inputs(), int(START.timestamp() * 1000)
    assert dict(zip(FIELDS["queries"], inputs.queries[0, 0], strict=True)) == {
        "time": zero + minute * 60_000,
        "utc_offset": 19_800_000,
        "screen_on": zero + 4 * 60_000,
        "screen_off": -1,
        "headset": 1,
        "wifi": 0,
        "install_app": 0,
        "install_kind": 1,
        "time_known": time_known,
        **dict.fromkeys(("charging", "notified", "notified_app"), -1),
    }
    assert inputs.launches.tolist() == [[[zero, 19_800_000, -1, -1, -1, -1, 0, -1, -1, -1]]]
    assert inputs.apps[0, 0].tolist() == [[1, -1, 0, -1], [1, zero + 3 * 60_000, 0, -1]]


def test_each_user_hands_out_spare_ids_and_reuses_the_oldest():
    timeline = timeline_of(typed(u="x a y z", v="z a"))
    assert timeline.app_ids(Vocabulary(["b", "a"], spares=2)).tolist() == [2, 1, 3, 2, 2, 1]


def test_a_sample_is_bounded():
    task = Task.of(timeline_of(lifelike()))
    sample = task.sample(task.train, 200, np.random.default_rng(0))
    assert 200 <= len(sample) < 200 + 130 < len(task.train)
    assert set(sample) < set(task.train)
