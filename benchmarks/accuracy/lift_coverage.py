"""How often the lift's 95% intervals hold the truth, in simulated campaigns.

Usage: python -m benchmarks.accuracy.lift_coverage [RUNS]

A campaign lasts eight weeks. Each week it chooses the users with the most days at risk who were not chosen the week
before, by a forecast that knows only their past activity. So users recur, and contact changes who is chosen later.
The true lift is what contact did, or would have done, for all who were chosen.
"""

import sys

import numpy as np
import polars as pl

from benchmarks.timing import show
from habitcast.retention import Lift

WEEKS, HOLDOUT = 8, 0.1


def campaign(rng: np.random.Generator, top: int, effect: float) -> tuple[pl.DataFrame, np.ndarray]:
    """The ledger's rows with their outcomes, and the true lifts. Contact brings a visit with the chance `effect`."""
    users = 6 * top
    rate, held = rng.beta(0.7, 2.5, users), rng.random(users) < HOLDOUT
    past, resting, rows, lifts = rng.binomial(7, rate, (4, users)), np.zeros(users, bool), [], []
    for week in range(WEEKS):
        expected = np.array([0.1, 0.2, 0.3, 0.4]) @ past[-4:]
        churn = (1 - expected / 7) ** 7
        chosen = np.argsort(-churn * past[-4:].mean(axis=0) * ~resting, kind="stable")[:top]
        rate = (rate * rng.lognormal(0, 0.2, users)).clip(0, 1)
        days = rng.binomial(7, (rate * rng.lognormal(0, 0.1)).clip(0, 1))
        alone = days[chosen]
        nudged = np.minimum(alone + (rng.random(top) < effect), 7)
        days[chosen] = np.where(held[chosen], alone, nudged)
        lifts.append([np.mean(nudged > 0) - np.mean(alone > 0), np.mean(nudged - alone)])
        known = {"churn_probability": churn[chosen], "expected_days": expected[chosen], "actual": days[chosen]}
        group = np.where(held[chosen], "holdout", "contact")
        rows.append(pl.DataFrame({"user": chosen, "day": 7 * week, "group": group, **known}))
        past, resting = np.vstack([past, days]), np.isin(np.arange(users), chosen)
    return pl.concat(rows), np.mean(lifts, axis=0)


def main(runs: int) -> None:
    rng, rows = np.random.default_rng(0), []
    for top in (25, 250, 2500):
        for effect in (0, 0.15):
            held, truths = [], []
            for _ in range(runs):
                table, truth = campaign(rng, top, effect)
                lift = Lift.of(table)
                if lift.returned.low is not None:
                    effects = zip((lift.returned, lift.active_days), truth, strict=True)
                    held.append([100 * (found.low <= true <= found.high) for found, true in effects])
                    truths.append(100 * truth[0])
            returned, active_days = np.mean(held, axis=0)
            rows.append(
                {"chosen": top * WEEKS, "true lift in returns, points": np.mean(truths), "campaigns": len(held)}
                | {"% held, returned": returned, "% held, active days": active_days}
            )
    show("Simulated campaigns, with a tenth of the users held out", rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
