"""Whether a campaign worked: those contacted against those held out, who were chosen in the same way."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from habitcast.core.display.summaries import Summarised
from habitcast.retention.data.activity import Array
from habitcast.retention.decisions.ledger import CONTACT, HOLDOUT

#: The normal quantiles of a 95% interval, and of finding a true effect four times in five.
_CONFIDENCE, _POWER = 1.959964, 0.841621
#: With fewer users than this in a group, no verdict is given.
_FEWEST_USERS = 30
#: The rises in the share who return that group sizes are given for. A test that would miss the first is too small.
_LIFTS = (0.05, 0.02)
#: What was known before the draw, and so cannot bias the difference, but explains some of the outcome.
_KNOWN = ("churn_probability", "expected_days")
#: A visit that contact brought about flatters the user's later forecasts, so those chosen again are weaker users
#: than their holdout. That can hide up to about this share of their lift: the weight of a recent week in a forecast.
_FEEDBACK = 0.3


@dataclass(frozen=True)
class Effect:
    """The mean outcome of each group, and what contact added to it. A figure that cannot be had is None."""

    contact: float | None
    holdout: float | None
    #: It compares users of the same day and forecast, so it is not quite `contact - holdout`.
    difference: float | None = None
    #: The ends of its 95% interval.
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, repr=False)
class Lift(Summarised):
    """What contact did for each user chosen, within the horizon after the day of choosing. `check` makes it.

    >>> rows = pl.DataFrame({"user": range(200), "group": ["contact", "holdout"] * 100, "actual": [1, 0, 1, 1] * 50})
    >>> lift = Lift.of(rows.with_columns(day=1, churn_probability=0.5, expected_days=1.0))
    >>> round(lift.returned.difference, 2), lift.findings[0]
    (0.5, 'Contact brought users back, going by 100 contacted and 100 held out.')
    """

    #: The share with any active day.
    returned: Effect
    active_days: Effect
    #: For "contact" and "holdout": the ledger's rows whose days have passed, and the different users in them.
    rows: dict[str, int]
    users: dict[str, int]
    #: For a `lift` in the share returned: the rows of `contact` and `holdout` that would show it four times in five.
    needed: list[dict[str, float]]

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        """From a row for each choice: `user`, `day`, `group`, the forecast, and the `actual` active days."""
        groups = {name: table.filter(group=name) for name in (CONTACT, HOLDOUT)}
        rows = {name: group.height for name, group in groups.items()}
        users = {name: group["user"].n_unique() for name, group in groups.items()}
        returned, variance = _effect(table, pl.col("actual") > 0)
        # The size that a test needs goes with the variance of one row. Few rows cannot show it, so take the worst.
        share = rows[HOLDOUT] / table.height if min(rows.values()) else 0.1
        spread = variance * table.height if variance and min(users.values()) >= _FEWEST_USERS else None
        totals = ((_CONFIDENCE + _POWER) ** 2 * (spread or 0.25 / share / (1 - share)) / lift**2 for lift in _LIFTS)
        needed = [
            {"lift": lift, CONTACT: _round_up(total * (1 - share)), HOLDOUT: _round_up(total * share)}
            for lift, total in zip(_LIFTS, totals, strict=True)
        ]
        return cls(returned, _effect(table, pl.col("actual"))[0], rows, users, needed)

    @property
    def too_small(self) -> bool:
        """Whether the groups are too small to tell: very few users, or no effect in sight but room for a real one."""
        low, high = self.returned.low, self.returned.high
        if low is None or high is None or min(self.users.values()) < _FEWEST_USERS:
            return True
        return low <= 0 <= high and (high - low) / 2 / _CONFIDENCE * (_CONFIDENCE + _POWER) > _LIFTS[0]

    @property
    def findings(self) -> list[str]:
        """The verdict and the figures, in sentences."""
        returned, days = self.returned, self.active_days
        sizes = f"{self.rows[CONTACT]:,} contacted and {self.rows[HOLDOUT]:,} held out"
        if not self.rows[HOLDOUT]:
            return [f"Nobody was held out, so there is nothing to compare the {self.rows[CONTACT]:,} contacted with."]
        if self.too_small:
            first, second = (
                f"{size['lift'] * 100:g} points takes about {size[CONTACT]:,} contacted and {size[HOLDOUT]:,} held out"
                for size in self.needed
            )
            said = [
                f"The groups are too small to tell whether contact brings users back: {sizes}.",
                f"To show a rise in returns of {first}; one of {second}.",
            ]
        else:
            verdict = {1: "brought users back", -1: "drove users away", 0: "made no clear difference to returns"}
            said = [f"Contact {verdict[_sign(returned)]}, going by {sizes}."]
        if returned.low is None or returned.high is None or returned.difference is None:
            return said
        return [
            *said,
            f"Against the holdout, the share who returned differed by {100 * returned.difference:+z.1f} points "
            f"(95% interval {100 * returned.low:+z.1f} to {100 * returned.high:+z.1f}), "
            f"and each user's active days by {days.difference:+z.2f} ({days.low:+z.2f} to {days.high:+z.2f}).",
        ]

    @property
    def table(self) -> pl.DataFrame:
        """A row for each `outcome`, with the fields of its `Effect`."""
        rows = [{"outcome": name} | asdict(getattr(self, name)) for name in ("returned", "active_days")]
        return pl.DataFrame(rows).cast({pl.Null: pl.Float64})

    def to_dict(self) -> dict[str, Any]:
        """As plain values."""
        return asdict(self) | {"too_small": self.too_small, "findings": self.findings}

    def _summary(self) -> tuple[str, pl.DataFrame]:
        return "\n".join(self.findings), self.table


def _effect(table: pl.DataFrame, outcome: pl.Expr) -> tuple[Effect, float | None]:
    """The coefficient of contact in a regression on it, the day and the forecast; and that coefficient's variance."""
    table = table.with_columns(outcome=outcome.cast(pl.Float64), contacted=pl.col("group").eq(CONTACT).cast(pl.Float64))
    means = [table.filter(group=name).select(pl.mean("outcome")).item() for name in (CONTACT, HOLDOUT)]
    # Only a day with both groups compares them.
    table = table.filter(pl.col("group").n_unique().over("day") == 2)
    fewest = min(table.filter(group=name)["user"].n_unique() for name in (CONTACT, HOLDOUT))
    columns = pl.col("outcome", "contacted", *_KNOWN)
    centred = table.select(columns - columns.mean().over("day")).to_numpy()
    free = table.height - table["day"].n_unique() - 1 - len(_KNOWN)
    if fewest < 2 or free < 1:
        return Effect(*means), None
    known = centred[:, 2:]
    result, contacted = (centred[:, :2] - known @ np.linalg.lstsq(known, centred[:, :2], rcond=1e-8)[0]).T
    if (information := contacted @ contacted) < 1e-9:
        return Effect(*means), None
    difference = float(contacted @ result / information)
    errors = (result - difference * contacted) * math.sqrt(table.height / free)
    variance = _variance(table["user"], contacted / information, errors, contacted**2 / information)
    reach = _student(fewest - 1) * math.sqrt(variance)
    hidden = _FEEDBACK * (1 - table["user"].n_unique() / table.height) * difference
    low, high = difference - reach + min(hidden, 0), difference + reach + max(hidden, 0)
    return Effect(means[0], means[1], difference, low, high), variance


def _variance(users: pl.Series, weights: Array, errors: Array, leverage: Array) -> float:
    """Of a weighted sum of errors [rows], where the rows of one user may err alike."""
    user = users.rank("dense").to_numpy().astype(np.int64)
    # The fit leans towards a user of a small group, and so hides part of their error.
    by_user = np.bincount(user, weights * errors) ** 2 / (1 - np.bincount(user, leverage)).clip(0.1)
    # A small holdout in which nobody happened to return shows no spread, so never go below that of all rows.
    return float(max(by_user.sum(), (weights @ weights) * np.mean(errors**2)))


def _student(freedom: int) -> float:
    """The 97.5% quantile of Student's t, by Fisher's expansion, which falls short only for 1 and 2 degrees."""
    z = _CONFIDENCE
    terms = (z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384)
    return {1: 12.706, 2: 4.303}.get(freedom) or sum(term / freedom**power for power, term in enumerate(terms))


def _sign(effect: Effect) -> int:
    return ((effect.low or 0) > 0) - ((effect.high or 0) < 0)


def _round_up(count: float) -> int:
    """To two figures."""
    unit: int = 10 ** max(len(str(math.ceil(count))) - 2, 0)
    return math.ceil(count / unit) * unit
