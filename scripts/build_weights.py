"""Rebuild the weights that ship in the package: python scripts/build_weights.py UBIQLOG

They learn from the first 80% of each UbiqLog user's launches and from simulated logs, each also degraded in the ways
that real exports are. UBIQLOG is that data set in the plain layout (docs/device.md).
"""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

import habitcast
from habitcast.apps.data.task import Task
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.methods.habit.examples import Examples, examples
from habitcast.apps.methods.habit.method import Habit
from habitcast.apps.methods.runtime import BUILT_IN
from habitcast.apps.model import Model

METHOD = Habit(start="scratch", epochs=10, patience=10, batch=512, learning_rate=8e-3, weight_decay=0.05)
PLACE = pl.int_range(pl.len()).over("user")
GAP = pl.col("time").diff().over("user").dt.total_seconds().fill_null(10**5)
LAUNCH = pl.col("event") == "launch"
SIGNALS = [name for name in habitcast.NOISE if name not in ("popularity", "favourites", "lifecycle")]


def margin(log: pl.DataFrame, rng: np.random.Generator, *keys: str) -> pl.Expr:
    """A standard normal number for each value of `keys`, or without them, for each row."""
    draws = pl.lit(pl.Series(rng.normal(size=log.height)))
    return draws.first().over(*keys) if keys else draws


def hurried(log: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Shorten the gaps within each session, by a factor drawn for each user, app and launch.

    UbiqLog looked every ten seconds, so it lacks the quick switches that a phone's own log is full of.
    """
    factor = 0.7 * margin(log, rng, "user") + 0.5 * margin(log, rng, "user", "app") + 0.7 * margin(log, rng) - 0.7
    gap, pause = pl.col("gap"), pl.col("gap") > 300
    rows = log.with_columns(gap=GAP).with_columns(
        session=pause.cum_sum(), saved=pl.when(pause).then(0).otherwise(gap * (1 - factor.exp()).clip(0))
    )
    earlier = pl.duration(seconds=pl.col("saved").cum_sum().over("session").floor())
    return rows.with_columns(pl.col("time") - earlier).select(log.columns)


def with_screen_events(log: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Invent screen events, which UbiqLog lacks.

    A wake is likelier after a long gap. By margins drawn at random, it is also likelier before a repeat and before
    some apps, and each app follows its wake after a delay of its own, as one left open comes at once.
    """
    draw = partial(margin, log, rng)
    rows = log.with_row_index().with_columns(
        gap=GAP,
        repeat=(pl.col("app") == pl.col("app").shift()).fill_null(False),
        share=pl.Series(rng.random(log.height)),
    )
    gap, repeat = pl.col("gap"), pl.col("repeat")
    odds = 1.2 * (gap / 90).log() + 1.2 * draw("user", "app") + repeat * (1.5 + 1.5 * draw("user"))
    delay = (1 + 0.8 * draw("user", "app") + repeat * (draw("user") - 0.7) + 0.8 * draw()).exp()
    wakes = rows.with_columns(
        screen_off=gap - gap.clip(upper_bound=600) * 0.5 * pl.col("share"), screen_on=pl.min_horizontal(gap / 2, delay)
    ).filter(odds > pl.Series(rng.logistic(size=log.height)))
    added = [
        wakes.select("index", "user", pl.col("time") - pl.duration(seconds=pl.col(event).floor()), event=pl.lit(event))
        for event in ("screen_off", "screen_on")
    ]
    return pl.concat([*added, log.with_row_index()], how="diagonal").sort("index", maintain_order=True).drop("index")


def whole_minutes(log: pl.DataFrame) -> pl.DataFrame:
    """As exports that drop the seconds."""
    return log.with_columns(pl.col("time").dt.truncate("1m"))


def short_histories(log: pl.DataFrame, rows: int) -> pl.DataFrame:
    """Each stretch of so many rows becomes a user of its own."""
    return log.with_columns(user=pl.format("{}-{}", "user", PLACE // rows))


def lessons(ubiqlog: str, rng: np.random.Generator) -> Iterator[tuple[pl.DataFrame, bool, int]]:
    """Each log, whether to merge its repeats (as on a desktop), and how many launches to draw from it."""
    real = habitcast.read(ubiqlog).events.select(pl.col("user", "event", "app").cast(pl.String), "time")
    real = real.filter(pl.len().over("user") * 4 // 5 > PLACE)
    yield real, False, 130_000
    yield short_histories(real, 6), False, 8_000
    yield real, True, 30_000
    yield whole_minutes(real), False, 20_000
    yield whole_minutes(real), True, 10_000
    yield short_histories(real, 30), False, 15_000
    yield short_histories(real, 200), True, 10_000
    yield hurried(real, rng), False, 20_000
    yield with_screen_events(real, rng), False, 20_000

    def phones() -> pl.DataFrame:
        return with_screen_events(hurried(real, rng), rng)

    yield from ((phones(), False, 18_000) for _ in range(8))
    yield phones(), True, 15_000
    yield whole_minutes(phones()), False, 20_000
    yield short_histories(phones(), 150), False, 15_000
    for seed in range(24):
        sizes = {"launches_per_day": rng.integers(20, 150), "apps_per_user": rng.integers(10, 120)}
        simulated = habitcast.simulate(8, 50, seed, sizes | {name: rng.uniform(0, 3) for name in SIGNALS})
        yield simulated, seed % 6 == 0, 3_000
        degraded = [whole_minutes(simulated), simulated.filter(LAUNCH), short_histories(simulated, 120)]
        yield degraded[seed % 3], seed % 4 == 0, 1_500


def main(ubiqlog: str) -> None:
    """Train, and replace the shipped model folder."""
    rng = np.random.default_rng(0)
    train, valid = [], []
    for log, merge_repeats, count in lessons(ubiqlog, rng):
        task = Task.of(Timeline.of(habitcast.read(log), merge_repeats))
        train.append(examples(task.timeline, task.sample(task.train, count, rng), rng))
        valid.append(examples(task.timeline, task.sample(task.valid, count // 20, rng), rng))
    model = METHOD.learn(Examples.join(train), Examples.join(valid), seed=0)
    credit = "UbiqLog (Rawassizadeh et al. 2013; UCI Machine Learning Repository, set 369), and simulated logs"
    Model.of(model, "built-in", METHOD, None, learned_from=credit).save(BUILT_IN)


if __name__ == "__main__":
    main(sys.argv[1])
