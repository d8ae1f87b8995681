"""How far a dip moves the forecast total: python -m benchmarks.accuracy.retention_dips LOG [AS_OF]

Each dip ends the day before the as-of day, and keeps a random share of the user-days in it.
"""

import dataclasses
import sys

import numpy as np
import polars as pl

import habitcast
from habitcast.retention.data.preparing import prepare

DIPS = {"five empty days": (5, 0.0), "four days at 20%": (4, 0.2), "a week at 50%": (7, 0.5)}


def main(path: str, as_of: str | None = None) -> None:
    log = habitcast.read(path)
    facts = prepare(log, as_of=as_of).facts
    visit = log.events.select(pl.struct("user", log.day).rank("dense")).to_series().to_numpy()
    chance, ago = pl.Series(np.random.default_rng(0).random(visit.max() + 1)[visit]), facts.last_day - log.day

    def total(days: int = 0, share: float = 1) -> float:
        dipped = dataclasses.replace(log, events=log.events.filter(~ago.is_between(1, days) | (chance < share)))
        return habitcast.retention.predict(dipped, as_of=facts.day_label(facts.last_day))["expected_days"].sum()

    clean = total()
    changes = ", ".join(f"{name} {total(*dip) / clean - 1:+.0%}" for name, dip in DIPS.items())
    print(f"{log.name}, {facts.daily_users[-28:].mean():.0f} users a day: {changes}")


if __name__ == "__main__":
    main(*sys.argv[1:])
