"""A forecaster's answers as tables: the one path by which both `predict` and `evaluate` get theirs."""

import numpy as np
import polars as pl

from habitcast.core.errors import InputError
from habitcast.retention.data.activity import Array
from habitcast.retention.data.task import Task
from habitcast.retention.methods.distribution import around, narrowest_range
from habitcast.retention.methods.protocol import Forecaster

#: What every method's answer has, and all that the evaluator keeps of it.
CORE = ("forecast", "expected_days", "churn_probability", "low", "high")
_DECIMALS = 6
_REASONS = 3
#: A driver with less than this share of the strongest one's effect is not worth a mention.
_FAINT = 0.1


def answer(forecaster: Forecaster, task: Task) -> tuple[pl.DataFrame, pl.DataFrame]:
    """For one batch: `CORE` with the probability of each count (`p0`, `p1`, ...), and the method's stages."""
    given, horizon = forecaster.forecast(task), task.facts.horizon
    days = _checked(given.days, (len(task.scored),), "days")
    distribution = around(days, horizon) if given.distribution is None else given.distribution
    distribution = _checked(distribution, (len(days), horizon + 1), "distribution")
    low, high = narrowest_range(distribution)
    core = [days, distribution @ np.arange(horizon + 1), distribution[:, 0], low.astype(np.int8), high.astype(np.int8)]
    columns = dict(zip(CORE, core, strict=True)) | {f"p{count}": share for count, share in enumerate(distribution.T)}
    stages = {name: _checked(stage, days.shape, name) for name, stage in given.stages.items()}
    return pl.DataFrame(columns).with_columns(pl.col(pl.Float64).round(_DECIMALS)), pl.DataFrame(stages)


def reasons(forecaster: Forecaster, task: Task) -> pl.Series:
    """For one batch: the facts that push each user furthest the way their forecast lies from the average."""
    explanation = forecaster.explain(task)
    if explanation is None:
        return pl.repeat(None, len(task.scored), dtype=pl.String, eager=True).alias("reasons")
    effects = explanation.effects.to_numpy()
    push = effects * np.where(effects.sum(axis=1, keepdims=True) < 0, -1, 1)
    push[explanation.phrases.select(pl.all().is_null()).to_numpy()] = -np.inf
    order = np.argsort(-push, axis=1, kind="stable")[:, :_REASONS]
    strength = np.take_along_axis(push, order, axis=1)
    worthy = (strength > _FAINT * strength[:, :1]) | (np.arange(order.shape[1]) == 0)
    phrases = pl.concat(explanation.phrases.get_columns())
    cells = order * len(order) + np.arange(len(order))[:, None]
    said = [pl.when(pl.Series(keep)).then(phrases.gather(cell)) for cell, keep in zip(cells.T, worthy.T, strict=True)]
    return pl.select(reasons=pl.concat_str(said, separator="; ", ignore_nulls=True)).to_series()


def _checked(values: Array, shape: tuple[int, ...], name: str) -> Array:
    values = np.asarray(values, np.float64)
    if values.shape != shape or not np.isfinite(values).all():
        raise InputError(f"A method's {name!r} must be finite numbers of shape {shape}; it gave shape {values.shape}.")
    return values
