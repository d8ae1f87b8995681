"""Rebuild the weights that ship in the package: python scripts/build_weights.py UBIQLOG

They learn from the first 80% of each UbiqLog user's launches and from simulated logs, each also degraded in the ways
that real exports are. UBIQLOG is that data set in the plain layout (docs/device.md).
"""

import sys
from collections.abc import Iterator

import numpy as np
import polars as pl

import habitcast
from habitcast.apps.methods.habit.examples import Examples, examples
from habitcast.apps.methods.habit.method import Habit
from habitcast.apps.runtime import BUILT_IN
from habitcast.apps.stored import Trained
from habitcast.apps.task import Task
from habitcast.apps.timeline import Timeline

METHOD = Habit(start="scratch", epochs=6, batch=512, learning_rate=8e-3, weight_decay=0.05)
PLACE = pl.int_range(pl.len()).over("user")
LAUNCH = pl.col("event") == "launch"
SIMULATIONS = [
    {},
    {"screen": 3, "repeats": 2, "transitions": 0.5},
    {"transitions": 3, "going_back": 2, "repeats": 0, "apps_per_user": 15},
    {"headset": 3, "wifi": 3, "install": 2, "rhythm": 3, "apps_per_user": 120, "turnover": 0.6},
]


def with_screen_events(log: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Invent screen events. A wake is likelier after a long gap and, by a margin drawn at random, before some apps."""

    def margin(*keys: str) -> pl.Expr:
        return pl.lit(pl.Series(rng.normal(size=log.height))).first().over(*keys)

    def share() -> pl.Series:
        return pl.Series(rng.random(log.height))

    gap = pl.col("time").diff().over("user").dt.total_seconds().fill_null(10**5)
    repeat = (pl.col("app") == pl.col("app").shift()).fill_null(False)
    odds = 1.2 * (gap / 90).log() + 1.2 * margin("user", "app") + repeat * (1.5 + 1.5 * margin("user"))
    wakes = log.with_row_index().with_columns(gap=gap, on=pl.min_horizontal(gap * 0.3, 40 * share() ** 4), off=share())
    wakes = wakes.filter(odds > pl.Series(rng.logistic(size=log.height)))
    ago = {"screen_off": pl.col("gap") - pl.min_horizontal("gap", 600) * 0.7 * pl.col("off"), "screen_on": pl.col("on")}
    added = [
        wakes.select("index", "user", pl.col("time") - pl.duration(seconds=seconds.floor()), event=pl.lit(event))
        for event, seconds in ago.items()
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
    yield real, True, 30_000
    yield whole_minutes(real), False, 20_000
    yield whole_minutes(real), True, 10_000
    yield short_histories(real, 30), False, 15_000
    yield short_histories(real, 200), True, 10_000
    yield with_screen_events(real, rng), False, 70_000
    yield with_screen_events(real, rng), True, 15_000
    yield whole_minutes(with_screen_events(real, rng)), False, 30_000
    yield short_histories(with_screen_events(real, rng), 150), False, 15_000
    for seed, settings in enumerate(SIMULATIONS):
        simulated = habitcast.simulate(30, 60, seed, {"launches_per_day": 60, **settings})
        yield simulated, False, 12_000
        yield [whole_minutes(simulated), simulated.filter(LAUNCH)][seed % 2], seed > 1, 5_000
        yield short_histories(simulated, 120), False, 3_000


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
    Trained.of(model, "built-in", METHOD, None, learned_from=credit).save(BUILT_IN)


if __name__ == "__main__":
    main(sys.argv[1])
