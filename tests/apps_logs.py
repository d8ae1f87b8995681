"""Small logs, and a way to ask a model about them, for the next-app tests."""

import datetime as dt
import functools

import numpy as np
import polars as pl

import habitcast
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.prediction import top_apps

START = dt.datetime(2026, 3, 2, 9, tzinfo=dt.UTC)


def typed(**users):
    """A log with a minute between rows. "mail" is a launch, "install:maps" and "screen_on:" are other events."""
    rows = []
    for user, words in users.items():
        for minute, word in enumerate(words.split()):
            event, app = word.split(":") if ":" in word else ("launch", word)
            rows.append((user, START + dt.timedelta(minutes=minute), event, app or None))
    return pl.DataFrame(rows, ["user", "time", "event", "app"], orient="row")


@functools.cache
def lifelike():
    """Six users with every kind of event."""
    return habitcast.simulate(6, 12, seed=3, settings={"apps": 30, "apps_per_user": 12, "launches_per_day": 25})


def timeline_of(table, **options):
    return Timeline.of(habitcast.read(table, **options))


def forecasts(model, table, time_known=True):
    """Every candidate's probability before every launch: `user, launch, app, rank, probability`."""
    timeline = timeline_of(table)
    launch = np.arange(len(timeline.launch_rows))
    user = timeline.launched("user")
    asked = pl.DataFrame({"user": timeline.users.gather(user), "launch": launch - timeline.first_launch[user]})
    found = top_apps(model, timeline, Queries.before(timeline, launch, time_known), top=10_000)
    return asked[found["query"]].hstack(found.drop("query")).sort("user", "launch", "app")


def assert_same(actual, expected, tolerance=1e-5):
    assert actual.height > 0
    assert actual.drop("rank", "probability").equals(expected.drop("rank", "probability"))
    np.testing.assert_allclose(actual["probability"], expected["probability"], atol=tolerance)
