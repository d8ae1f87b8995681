"""What a query knows of notifications, charging and kept columns, and who has a slot past the limit."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from apps_logs import START, timeline_of, typed

from habitcast import InputError, apps
from habitcast.apps.data.blocks import blocks
from habitcast.apps.data.inputs import CHARGING, LATER, MAX_APPS, NOTIFIED, NOTIFIED_APP, POSTED
from habitcast.apps.data.queries import Queries

ZERO = int(START.timestamp() * 1000)


def at_minutes(words, minutes):
    return typed(u=words).with_columns(time=pl.Series([START + dt.timedelta(minutes=minute) for minute in minutes]))


def heard(timeline, queries):
    """The minute and slot of the latest notification, and the minute of each slot's."""
    [block] = blocks(timeline, queries)
    inputs = block.inputs()
    query, times = inputs.queries[0, 0], [inputs.queries[0, 0, NOTIFIED], *inputs.apps[0, 0, :, POSTED]]
    latest, *posted = (None if time < 0 else (time - ZERO) // 60_000 for time in times)
    return latest, query[NOTIFIED_APP], posted


def test_a_notification_counts_only_for_later_moments():
    timeline = timeline_of(at_minutes("a b notification:a notification:b notification:a b a", [0, 1, 2, 3, 3, 3, 4]))
    assert heard(timeline, Queries.before(timeline, np.array([2]))) == (2, 0, [2, None])
    assert heard(timeline, Queries.before(timeline, np.array([3]))) == (3, 0, [3, 3])
    assert heard(timeline, Queries.before(timeline, np.array([2]), time_known=False)) == (3, 0, [3, 3])
    asked = Queries.at(timeline, np.array([0]), pl.Series([START + dt.timedelta(minutes=3)]))
    assert heard(timeline, asked) == (2, 0, [2, None])
    assert timeline.launches[2, LATER].tolist() == [-1, ZERO + 120_000, 0]


def test_a_notification_of_an_app_with_no_slot_is_not_heard():
    timeline = timeline_of(typed(t="x notification:x", u="a notification:b b notification: a"))
    assert heard(timeline, Queries.before(timeline, np.array([3]))) == (None, -1, [None, None])


def test_charging_is_a_state_of_each_user():
    timeline = timeline_of(typed(u="a charging_on: a charging_off: a", v="a"))
    assert timeline.launches[:-1, CHARGING].tolist() == [-1, 1, 0, -1]


@pytest.mark.parametrize("learn", [False, True])
def test_the_shipped_weights_expect_the_app_that_has_just_notified(learn):
    habits, moment = "a b c b a c c a b " * 5, START + dt.timedelta(minutes=46, seconds=5)
    quiet, notified = (
        dict(apps.predict(typed(u=habits + words), at=moment, learn=learn)["app", "probability"].rows())["c"]
        for words in ("screen_off: wifi_on:", "screen_off: notification:c")
    )
    assert notified > quiet + 0.05


def test_a_block_has_the_kept_text_from_before_each_query():
    log = typed(u="a b a b").with_columns(place=pl.Series(["home", None, "work", "shop"]))
    timeline = timeline_of(log, keep=["place"])
    [block] = blocks(timeline, Queries.before(timeline, np.arange(1, 4)))
    assert block.kept("place").tolist() == [["home", "home", "work"]]
    with pytest.raises(InputError, match="'mood', which was not read"):
        block.kept("mood")


#: `p0` is used again, so `p1` is the stalest when `new` comes, and `p2` when `p1` comes back.
CROWDED = " ".join(
    ["p0 p1 p1 p1 notification:p1", *(f"p{n}" for n in range(2, MAX_APPS)), "p0 new notification:p1 p1 p0"]
)


def test_past_the_limit_the_stalest_app_gives_up_its_slot():
    log = typed(u=CROWDED, v="a b")
    timeline = timeline_of(log)
    assert timeline.launched("slot")[-6:].tolist() == [0, 1, 2, 0, 0, 1]
    ranked = apps.predict(log, top=5000, learn=False).filter(user="u")["app"]
    assert len(ranked) == MAX_APPS
    assert set(log["app"]) - set(ranked) == {"p2", "a", "b"}
    latest, slot, posted = heard(timeline, Queries.before(timeline, np.array([timeline.first_launch[1] - 1])))
    assert (latest, slot, set(posted)) == (4, 1, {None})


def test_an_app_that_takes_over_a_slot_is_a_miss_and_starts_with_no_count():
    log = typed(u=CROWDED)
    ranks = apps.evaluate(log, methods="mfu", test_from=log["time"][-4]).ranks
    assert ranks["app", "mfu"].rows() == [("new", None), ("p1", None), ("p0", 1)]
