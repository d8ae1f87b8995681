"""Why the trees gave a user their score, in numbers and in words."""

from typing import Any

import lightgbm as lgb
import numpy as np
import polars as pl

from habitcast.retention.data.activity import Array
from habitcast.retention.methods.habit.features import WINDOW
from habitcast.retention.methods.habit.profile import PREFIX
from habitcast.retention.methods.protocol import Explanation


class Attribution:
    """Credits the change in value at each split on the way to a leaf to the driver that the split reads.

    A leaf's path is fixed, so its credits are worked out once, and explaining a user costs about as much as scoring
    them. They add up to the user's log-odds minus the average, as SHAP values do at a hundred times the cost.
    """

    def __init__(self, trees: lgb.Booster, features: list[str]) -> None:
        owners = [name if name.startswith(PREFIX) else name.split("/")[0] for name in features]
        self._trees, self._drivers = trees, list(dict.fromkeys(owners))
        self._driver_of = [self._drivers.index(owner) for owner in owners]
        self._credits = [self._leaf_credits(tree) for tree in trees.dump_model()["tree_info"]]

    def __call__(self, matrix: Array) -> pl.DataFrame:
        """The effect of each driver on each row of `matrix` [rows, features]."""
        leaves = np.asarray(self._trees.predict(matrix, pred_leaf=True)).reshape(len(matrix), -1)
        effects = np.zeros((len(matrix), len(self._drivers)), np.float32)
        for credits, leaf in zip(self._credits, leaves.T, strict=True):
            effects += credits.take(leaf, axis=0)
        return pl.DataFrame(effects, self._drivers, orient="row")

    def _leaf_credits(self, tree: dict[str, Any]) -> Array:
        credits = np.zeros((tree["num_leaves"], len(self._drivers)), np.float32)
        pending = [(tree["tree_structure"], np.zeros(len(self._drivers)))]
        while pending:
            node, path = pending.pop()
            if "split_feature" not in node:
                credits[node.get("leaf_index", 0)] = path
                continue
            for child in (node["left_child"], node["right_child"]):
                step = path.copy()
                change = child.get("leaf_value", child.get("internal_value")) - node["internal_value"]
                step[self._driver_of[node["split_feature"]]] += change
                pending.append((child, step))
        return credits


def in_words(effects: pl.DataFrame, features: pl.DataFrame) -> Explanation:
    """Pair each driver's effect with the user's facts behind it. `features` holds profile values uncoded."""
    phrases = _phrases()
    said = pl.DataFrame(
        [
            (f"{driver.removeprefix(PREFIX)} is " + features[driver].cast(pl.String).str.strip_suffix(".0")).alias(
                driver
            )
            if driver.startswith(PREFIX)
            else features.select(phrases[driver].alias(driver)).to_series()
            for driver in effects.columns
        ]
    )
    # For someone who is away, an empty week or fortnight and the days since they were active are one fact.
    away = pl.lit(said["last week"].is_null())
    empty = {name: away & said[name].is_null() for name in ("last week", "events", "amount") if name in said.columns}
    effects = effects.with_columns(
        pl.sum_horizontal("recency", *(pl.col(name) * moved for name, moved in empty.items())),
        *(pl.col(name) * ~moved for name, moved in empty.items()),
    )
    return Explanation(effects, said)


def _phrases() -> dict[str, pl.Expr]:
    away, tenure = _unlogged("recency/log days"), _unlogged("tenure/log days")
    streak, week = _unlogged("regularity/log streak"), _whole(7 * pl.col("last week/rate"))
    events = _unlogged("events/log fortnight") + _whole(pl.col("frequency/days in fortnight"))
    amount = (pl.col("amount/log fortnight").cast(pl.Float64).exp() - 1).round_sig_figs(2)
    spelled_amount = amount.cast(pl.String).str.strip_suffix(".0")
    return {
        "recency": pl.when(away == 0)
        .then(pl.lit("active on the last day"))
        .when(away >= 365)
        .then(pl.lit("not active for a year"))
        .otherwise(pl.format("last active {} ago", _count(away, "day"))),
        "last week": pl.when(week > 0).then(
            pl.when(tenure >= 7)
            .then(pl.format("active on {} of the last 7 days", week))
            .otherwise(pl.format("active on {} of days so far", _percent("last week/rate")))
        ),
        "frequency": pl.when(tenure >= 7).then(
            pl.format("active on {} of the last {} days", _percent("frequency/rate"), tenure)
        ),
        "regularity": pl.when(streak > 1)
        .then(pl.format("active {} days in a row", streak))
        .when((pl.col("regularity/stays") < 0.3) & (away < WINDOW))
        .then(pl.lit("seldom active two days running")),
        "tenure": pl.when(tenure >= WINDOW)
        .then(pl.lit(f"a user for {WINDOW // 7} weeks or more"))
        .when(tenure == 1)
        .then(pl.lit("first seen on the last day"))
        .otherwise(pl.format("first seen {} ago", _count(tenure - 1, "day"))),
        "events": pl.when(events > 0).then(pl.format("{} in the last 14 days", _count(events, "event"))),
        "amount": pl.when(amount > 0).then(pl.format("an amount of about {} in the last 14 days", spelled_amount)),
        "weekday": pl.format("active on {} of these weekdays", _percent("weekday/rate")),
    }


def _whole(value: pl.Expr) -> pl.Expr:
    return value.round().cast(pl.Int64, strict=False)


def _unlogged(feature: str) -> pl.Expr:
    return _whole(pl.col(feature).exp() - 1)


def _percent(feature: str) -> pl.Expr:
    return pl.format("{}%", _whole(100 * pl.col(feature)))


def _count(number: pl.Expr, noun: str) -> pl.Expr:
    return pl.format("{} {}", number, pl.when(number == 1).then(pl.lit(noun)).otherwise(pl.lit(f"{noun}s")))
