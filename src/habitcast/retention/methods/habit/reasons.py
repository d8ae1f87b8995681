"""Why the trees gave a user their score."""

from typing import Any

import lightgbm as lgb
import numpy as np
import polars as pl

from habitcast.retention.data.activity import Array
from habitcast.retention.data.task import Task
from habitcast.retention.methods.habit.phrases import phrases
from habitcast.retention.methods.habit.profile import PREFIX
from habitcast.retention.methods.protocol import Explanation


class Attribution:
    """Credits the change in value at each split on the way to a leaf to the driver that the split reads.

    A leaf's path is fixed, so its credits are worked out once, and explaining a user costs about as much as scoring
    them. They add up to the user's log-odds minus the average, as SHAP values do at a hundred times the cost.
    """

    def __init__(self, trees: lgb.Booster, features: list[str]) -> None:
        owners = [name if name.startswith(PREFIX) else name.rsplit("/", 1)[0] for name in features]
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


def in_words(effects: pl.DataFrame, task: Task, inputs: pl.DataFrame) -> Explanation:
    """Pair each driver's effect with the user's facts behind it. `inputs` holds profile values uncoded."""
    said = phrases(task, inputs, effects.columns)
    # For someone who is away, an empty week or month and the days since they were active are one fact.
    away = pl.lit(pl.Series(task.activity.count(task.rows, -6, 0) == 0))
    names = (name for name in ("last week", "frequency", "events", "amount") if name in said.columns)
    empty = {name: away & said[name].is_null() for name in names}
    effects = effects.with_columns(
        pl.sum_horizontal("recency", *(pl.col(name) * moved for name, moved in empty.items())),
        *(pl.col(name) * ~moved for name, moved in empty.items()),
    )
    return Explanation(effects, said)
