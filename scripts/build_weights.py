"""Rebuild the weights that ship in the package: python scripts/build_weights.py UBIQLOG PLACES

They learn from the first 80% of each user's launches in two open logs and from simulated logs, also degraded in the
ways that real exports are. Both logs are in the plain layout (docs/results.md). Afterwards, run
`make -C java weights`.
"""

import sys
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl
from invented_logs import (
    PLACE,
    hurried,
    routines,
    short_histories,
    steadier,
    whole_minutes,
    with_screen_events,
    with_unlocks,
)

import habitcast
from habitcast.apps.data.task import Task
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.learned import learned_from
from habitcast.apps.methods.habit.examples import Examples, examples
from habitcast.apps.methods.habit.method import FittedHabit, Habit
from habitcast.apps.methods.runtime import BUILT_IN
from habitcast.apps.model import Model

METHOD = Habit(start="scratch", epochs=6, patience=6, batch=512, learning_rate=8e-3, weight_decay=0.05)
CREDIT = (
    "UbiqLog (Rawassizadeh et al. 2013; UCI Machine Learning Repository, set 369), "
    "Foursquare check-ins (Yang, Zhang, Zheng and Yu 2015), and simulated logs"
)
#: Each log, whether to merge its repeats (as on a desktop), and how many launches to draw from it.
Lessons = Iterable[tuple[pl.DataFrame, bool, int]]
LAUNCH = pl.col("event") == "launch"
SIGNALS = [name for name in habitcast.NOISE if name not in ("popularity", "favourites", "lifecycle")]


def training_part(path: str) -> pl.DataFrame:
    """The launches that come before those that `apps evaluate` tests."""
    log = habitcast.read(path).events.select(pl.col("user", "event", "app").cast(pl.String), "time")
    return log.filter(pl.len().over("user") * 4 // 5 > PLACE)


def from_ubiqlog(real: pl.DataFrame, rng: np.random.Generator) -> Lessons:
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


def from_unlocks(real: pl.DataFrame, rng: np.random.Generator) -> Lessons:
    for copy in range(9):
        log = hurried(real, rng)
        # Each stretch gets habits of its own.
        log = with_unlocks(short_histories(steadier(log, rng) if copy else log, 3000), rng)
        yield whole_minutes(log) if copy == 8 else log, False, 48_000


def from_simulator(rng: np.random.Generator) -> Lessons:
    for seed in range(32):
        sizes = {"launches_per_day": rng.integers(20, 150), "apps_per_user": rng.integers(10, 120)}
        simulated = habitcast.simulate(8, 50, seed, sizes | {name: rng.uniform(0, 3) for name in SIGNALS})
        yield simulated, seed % 6 == 0, 3_000
        unheard = simulated.filter(pl.col("event") != "notification")
        degraded = [whole_minutes(simulated), simulated.filter(LAUNCH), short_histories(simulated, 120), unheard]
        yield degraded[seed % 4], seed % 5 == 0, 1_500


def from_routines(rng: np.random.Generator) -> Lessons:
    for merge_repeats, users in ((True, 60), (False, 20)):
        desks = [routines(rng).with_columns(user=pl.lit(user)) for user in range(users)]
        yield pl.concat(desks), merge_repeats, 600 * users


def prepared(lessons: Lessons, rng: np.random.Generator) -> tuple[Examples, Examples]:
    """Examples to train on, and to validate on."""
    train, valid = [], []
    for log, merge_repeats, count in lessons:
        # By chance, an invented app can look like a home screen.
        events = habitcast.read(log, trust=log["app"].drop_nulls().unique().sort().to_list())
        task = Task.of(Timeline.of(events, merge_repeats))
        train.append(examples(task.timeline, task.sample(task.train, count, rng), rng))
        valid.append(examples(task.timeline, task.sample(task.valid, count // 20, rng), rng))
    return Examples.join(train), Examples.join(valid)


def save(forecaster: FittedHabit, logs: list[pl.DataFrame]) -> None:
    """Replace the shipped model folder. It records the users of the real `logs`, so that no test takes them for new."""
    learned = np.concatenate([learned_from(Timeline.of(habitcast.read(log))) for log in logs])
    replace(Model.of(forecaster, "built-in", METHOD, None, learned_from=CREDIT), learned=learned).save(BUILT_IN)


def main(*paths: str) -> None:
    """Train, and replace the shipped model folder."""
    rng = np.random.default_rng(0)
    ubiqlog, places = map(training_part, paths)
    real = chain(from_ubiqlog(ubiqlog, rng), from_unlocks(ubiqlog, rng), [(places, False, 50_000)])
    lessons = chain(real, from_simulator(rng), from_routines(rng))
    save(METHOD.learn(*prepared(lessons, rng), seed=0), [ubiqlog, places])


if __name__ == "__main__":
    main(*sys.argv[1:])
