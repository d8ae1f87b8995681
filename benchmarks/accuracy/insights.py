"""False alarms and power of `changes` and `early_signs` on real logs: python -m benchmarks.accuracy.insights LOG...

A file NAME-profile.csv.gz beside NAME.csv.gz is used too.
"""

import logging
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import habitcast
from benchmarks.timing import show
from habitcast.log.partitions.logs import PartitionedLog
from habitcast.retention.data.preparing import prepare
from habitcast.retention.insights.changes import Changes
from habitcast.retention.insights.groups import groupings
from habitcast.retention.insights.signs import sign_table

DAYS = 10
COUNTRIES = np.array([0.4, 0.2, 0.1, 0.1, 0.05, 0.05, 0.05, 0.03, 0.02])


def made_up(log: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """The log with event names, countries and cities drawn at random, and a new version every four weeks."""
    user = log["user"].rank("dense").to_numpy() - 1
    day = log["time"] if log["time"].dtype.is_integer() else log["time"].dt.date().cast(pl.Int32)
    names = 1 / np.arange(1, 13) ** 1.5
    return log.with_columns(
        event=pl.Series(rng.choice([f"event {n}" for n in range(12)], len(user), p=names / names.sum())),
        land=rng.choice(len(COUNTRIES), user.max() + 1, p=COUNTRIES)[user],
        town=rng.integers(50, size=user.max() + 1)[user],
        version=day // 28,
    )


def main(paths: list[str]) -> None:
    rows = []
    for seed, path in enumerate(map(Path, paths)):
        name, rng = path.name.split(".")[0], np.random.default_rng(seed)
        profile = path.with_name(f"{name}-profile.csv.gz")
        table = made_up(habitcast.convert(path).select("user", "time"), rng)
        log = PartitionedLog.of(habitcast.read(table, keep=["land", "town", "version"]))
        whole = prepare(log, profile=profile if profile.exists() else None)
        country = whole.ids.replace_strict(dict(table["user", "land"].unique().rows())).to_numpy()
        row = {"log": name, "as-of days": DAYS, "with a change": 0, "with a false sign": 0, "planted, named first": 0}
        for back in np.linspace(0, whole.facts.days // 2, DAYS).astype(int):
            task = whole.earlier(int(back))
            ways = groupings(task, log)
            row["with a change"] += bool(Changes.of(task, ways).members)
            row["with a false sign"] += sign_table(task).filter(kind="event")["clear"].any()
            # Half the users of the second country, which has a fifth of them all, vanish for two rhythms.
            gone = (country == 1) & (rng.random(len(country)) < 0.5)
            activity = task.activity.until(task.as_of - gone * min(2 * task.facts.rhythm, task.facts.days // 2))
            found = Changes.of(replace(task, activity=activity), ways).table.filter("stands_out")
            row["planted, named first"] += found.select("column", "value").rows()[:1] == [("land", "1")]
        rows.append(row | {"users a day": int(np.median(whole.facts.daily_users))})
    show("Changes and early signs", rows)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main(sys.argv[1:])
