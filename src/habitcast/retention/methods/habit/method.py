"""The settings of `habit`, and how it is fitted."""

import json
import weakref
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import lightgbm as lgb
import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from habitcast.core.errors import InputError
from habitcast.core.settings import Configurable, setting
from habitcast.core.storage.folder import Contents
from habitcast.core.threads import thread_count
from habitcast.log.calendar import LEAD_DAYS
from habitcast.retention.data.activity import NEVER, Array, Rows
from habitcast.retention.data.sampling import draw
from habitcast.retention.data.task import Task
from habitcast.retention.methods.distribution import Curve, Levels, around, median
from habitcast.retention.methods.habit import profile
from habitcast.retention.methods.habit.clock import Clock
from habitcast.retention.methods.habit.features import PACE, Recipe, describe
from habitcast.retention.methods.habit.memory import PERIODS
from habitcast.retention.methods.habit.network import Networks
from habitcast.retention.methods.habit.reasons import Attribution, in_words
from habitcast.retention.methods.protocol import Explanation, Forecast, Forecaster, Method

_TREES_SHARE = 0.4
#: Trees cost the most to fit and gain the least from more examples, so they get about this many.
_TREE_ROWS, _CURVE_ROWS = 100_000, 60_000
#: With this many examples, what was learned counts as much as each user's recent pace does.
_PRIOR_EXAMPLES = 600
#: Features that are kept even if they never vary, so that the trees have an input and a forecast has a reason.
_ALWAYS_READ = ("recency/log days", "last week/rate")


@dataclass(frozen=True)
class Habit(Configurable, Method):
    """Boosted trees and small networks on the same features, blended.

    Args:
        sample: About how many user-days to train on.
        rounds: How many trees to grow.
        networks: How many networks to average.
        steps: The most steps that each network trains for; a small sample gets fewer.

    >>> Habit(rounds=20).rounds
    20
    """

    sample: int = setting(200_000, 100, 10_000_000)
    rounds: int = setting(50, 1, 10_000)
    networks: int = setting(2, 1, 32)
    steps: int = setting(600, 1, 100_000)

    def fit(self, task: Task, seed: int) -> Forecaster:
        horizon = task.facts.horizon
        task.require_history(horizon + LEAD_DAYS, "habit")
        recipe = Recipe.of(task)
        rows = _examples(task, self.sample, seed, Clock(task.facts.quiet, recipe.stays))
        keys = {"user": task.ids.gather(rows.user), "day": rows.day, "label": task.labels(rows)}
        examples = pl.DataFrame(keys).hstack(_inputs(task, rows, recipe)).sort("user", "day")
        if examples.is_empty():
            raise InputError(
                f"Too little history to train `habit`: no user has {horizon} observed days after their first. "
                "Give a longer log, a shorter --horizon, or --method 'last-week'."
            )
        labels = examples["label"].to_numpy()
        coding = profile.learn_coding(
            examples.filter(pl.col("user").is_first_distinct()).select(f"^{profile.PREFIX}.*$")
        )
        varied = [name for name in examples.select(pl.col(pl.Float32)).columns if _varies(examples[name])]
        names = [*dict.fromkeys([*_ALWAYS_READ, *varied]), *coding]
        matrix = _matrix(examples, names, coding)

        # The sample's strata are told apart by recency, which is a feature, so its weights are not needed.
        some, categories = (
            _spread(len(labels), _TREE_ROWS),
            [names.index(n) for n in coding if profile.is_text(coding[n])],
        )
        trees = self._trees(matrix[some], labels[some] / horizon, categories, seed)
        some = _spread(len(labels), _CURVE_ROWS)
        levels = Curve.fit(_mean(trees, matrix[some], horizon), labels[some], horizon)
        steps = min(self.steps, 40 + len(labels) // 100)
        networks = Networks.fit(matrix[:, : len(names) - len(coding)], labels, horizon, self.networks, steps, seed)
        return _Fitted(trees, levels, networks, names, coding, len(labels) / (len(labels) + _PRIOR_EXAMPLES), recipe)

    def load(self, contents: Contents) -> Forecaster:
        files = contents.files
        trees = lgb.Booster(model_str=files["trees.txt"].decode())
        # Models of format 1 have steps where later ones have a curve.
        levels = Curve.load(files["curve.json"]) if "curve.json" in files else Levels.load(files["levels.json"])
        networks = Networks.load(files["networks.npy"])
        inputs = json.loads(files["inputs.json"])
        recipe = Recipe(**inputs.pop("recipe", {}))
        return _Fitted(trees, levels, networks, recipe=recipe, **inputs)

    def history(self, horizon: int) -> int:
        return PERIODS[-1]

    def _trees(self, matrix: Array, share: Array, categories: list[int], seed: int) -> lgb.Booster:
        options = {
            "objective": "cross_entropy",
            "learning_rate": 0.15,
            "min_data_in_leaf": 200,
            "feature_fraction": 0.5,
            "max_bin": 63,
            "bin_construct_sample_cnt": 20_000,
            "feature_pre_filter": False,
            "seed": seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": thread_count(),
            "verbose": -1,
        }
        return lgb.train(options, lgb.Dataset(matrix, share, categorical_feature=categories), self.rounds)


@dataclass(frozen=True)
class _Fitted(Forecaster):
    trees: lgb.Booster
    #: From the trees' mean to a distribution.
    levels: Curve | Levels
    networks: Networks
    #: The columns that the trees read. The networks read those before the profile's.
    names: list[str]
    coding: profile.Coding
    #: The weight of what was learned, against the user's recent pace.
    trust: float
    recipe: Recipe

    thread_safe = True

    def forecast(self, task: Task) -> Forecast:
        horizon = task.facts.horizon
        # The matrices are small, so further threads would only wait, and on a busy machine hold the work up.
        with threadpool_limits(1, "blas"):
            inputs = self._inputs(task)
            matrix = _matrix(inputs, self.names, self.coding)
            by_networks = self.networks(matrix[:, : len(self.networks.centre)])
        by_trees = self.levels(_mean(self.trees, matrix, horizon))
        learned = _TREES_SHARE * by_trees + (1 - _TREES_SHARE) * by_networks
        prior = around(horizon * inputs[PACE].to_numpy().astype(np.float64), horizon)
        # No example shows a user who has never been active.
        trust = self.trust * (task.activity.last_active(task.rows) != NEVER)[:, None]
        distribution = trust * learned + (1 - trust) * prior
        return Forecast(
            median(distribution), distribution, {"trees": median(by_trees), "networks": median(by_networks)}
        )

    def explain(self, task: Task) -> Explanation:
        inputs = self._inputs(task)
        return in_words(self._attribution(_matrix(inputs, self.names, self.coding)), task, inputs)

    def contents(self) -> Contents:
        inputs = {"names": self.names, "coding": self.coding, "trust": self.trust, "recipe": self.recipe._asdict()}
        files = {
            "trees.txt": self.trees.model_to_string().encode(),
            "curve.json" if isinstance(self.levels, Curve) else "levels.json": self.levels.dump(),
            "networks.npy": self.networks.dump(),
            "inputs.json": json.dumps(inputs).encode(),
        }
        return Contents({}, files)

    def _inputs(self, task: Task) -> pl.DataFrame:
        """The latest batch's are kept, as its reasons are asked for next."""
        batch, recipe, inputs = task.activity.made.get("inputs", (lambda: None, None, pl.DataFrame()))
        if batch() is not task or recipe is not self.recipe:
            inputs = _inputs(task, task.rows, self.recipe)
            task.activity.made["inputs"] = weakref.ref(task), self.recipe, inputs
        return cast(pl.DataFrame, inputs)

    @cached_property
    def _attribution(self) -> Attribution:
        return Attribution(self.trees, self.names)


def _examples(task: Task, size: int, seed: int, clock: Clock) -> Rows:
    rows = draw(task, size, seed).rows
    # Within a dip, a day and the next may be one on the features' clock, which would show the model part of its label.
    return rows.take(clock(rows.day + 1) > clock(rows.day))


def _spread(count: int, most: int) -> Array:
    """At most `most` evenly spaced positions out of `count`."""
    return np.linspace(0, count - 1, min(count, most)).astype(np.int64)


def _inputs(task: Task, rows: Rows, recipe: Recipe) -> pl.DataFrame:
    columns = [] if task.profile is None else task.profile.get_columns()
    return describe(task, rows, recipe).hstack(
        [column.gather(rows.user).alias(profile.PREFIX + column.name) for column in columns]
    )


def _matrix(inputs: pl.DataFrame, names: list[str], coding: profile.Coding) -> Array:
    return profile.encode(inputs, coding).select(names).to_numpy(order="c")


def _mean(trees: lgb.Booster, matrix: Array, horizon: int) -> Array:
    shares: Array = np.asarray(trees.predict(matrix, num_threads=thread_count()))
    return shares * horizon


def _varies(column: pl.Series) -> bool:
    return column.min() != column.max()
