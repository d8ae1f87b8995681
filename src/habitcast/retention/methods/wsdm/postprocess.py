"""From four predictions and two CNN scores to the forecast (sections 2.3 and 2.5), in the authors' order."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from habitcast.log.calendar import HORIZON
from habitcast.retention.data.activity import Array, Rows
from habitcast.retention.data.task import Task

MEAN, ENDS = "harmonic mean", "ends to 0 and 7"
_AWAY_DAYS = 30
_EPSILON = 1e-5
#: Table 1. A prediction strictly inside the interval at position k becomes k.
_INTERVALS = ((-1, 0.5), (0.6, 1.4), (1.55, 2.4), (2.55, 3.4), (3.55, 4.4), (4.55, 5.2), (5.55, 6.2))
_SHARES = np.arange(1, 101) / 100
#: A CNN's score varies in its last bits with the batch, so no threshold may sit exactly on somebody's score.
_MARGIN = 1e-4


class Override(NamedTuple):
    """Users whom a CNN scores highest get a fixed forecast."""

    stage: str
    #: The labels that its network learns to recognise.
    labels: tuple[int, ...]
    days: int
    #: Of the contest's 35,000 test users.
    published_share: float


OVERRIDES = (Override("zero CNN", (0,), 0, 4500 / 35_000), Override("six-or-more CNN", (6, 7), 7, 1200 / 35_000))


def average(predictions: Mapping[str, Array], task: Task, rows: Rows, amounts: bool) -> dict[str, Array]:
    """Each library's prediction, then their mean as each rule is added. The rules act on the libraries one by one."""
    each = np.array(list(predictions.values()), np.float64).clip(0, HORIZON)
    stages = dict(zip(predictions, each, strict=True)) | {MEAN: harmonic_mean(each)}
    each = np.where(rows.day - task.activity.last_active(rows) >= _AWAY_DAYS, 0, each)
    mean = stages["30-day rule"] = harmonic_mean(each)
    if amounts:
        mean = stages["never-played rule"] = harmonic_mean(np.where(~has_played(task, rows) & (each < 0.5), 0, each))
    return stages | {ENDS: np.select([mean < 0.4, mean > 6.5], [0, HORIZON], mean)}


def harmonic_mean(predictions: Array) -> Array:
    """Of [libraries, rows]. One prediction of 0 is enough to bring it to about 0."""
    return np.asarray(len(predictions) / (1 / (predictions + _EPSILON)).sum(axis=0))


def has_played(task: Task, rows: Rows) -> Array:
    """Whether the user has a row with an amount on or before the day."""
    played = task.activity.column("amount_rows") > 0
    first = np.full(len(task.ids), np.iinfo(np.int32).max, np.int32)
    np.minimum.at(first, task.activity.column("user")[played], task.activity.column("day")[played])
    return np.asarray(first[rows.user] <= rows.day)


def overridden(days: Array, scores: Array, thresholds: list[float | None]) -> dict[str, Array]:
    """The forecast after each override, from the networks' `scores` [overrides, rows]. The later one wins."""
    stages = {}
    for override, score, threshold in zip(OVERRIDES, scores, thresholds, strict=True):
        days = stages[override.stage] = days if threshold is None else np.where(score > threshold, override.days, days)
    return stages


def snap(days: Array) -> Array:
    """Round to two decimals and apply Table 1. A value between its intervals stays as it is."""
    days = days.round(2)
    return np.select([(low < days) & (days < high) for low, high in _INTERVALS], list(range(len(_INTERVALS))), days)


def published_thresholds(scores: Array) -> list[float | None]:
    """The thresholds that override the contest's shares of the users with these `scores` [overrides, users]."""
    return [float(_top(score, override.published_share)) for override, score in zip(OVERRIDES, scores, strict=True)]


def validated_thresholds(days: Array, scores: Array, label: Array) -> list[float | None]:
    """For each override in turn, the threshold of the share that saves most error; `None` if no share saves any."""
    days = snap(days)
    thresholds: list[float | None] = []
    for override, score in zip(OVERRIDES, scores, strict=True):
        candidates = _top(score, _SHARES)
        chosen = score > candidates[:, None]
        saved = chosen @ (np.abs(days - label) - np.abs(override.days - label))
        best = int(saved.round(6).argmax())
        thresholds.append(float(candidates[best]) if saved[best] > 0 else None)
        if saved[best] > 0:
            days = np.where(chosen[best], override.days, days)
    return thresholds


def _top(score: Array, share: Array | float) -> Array:
    return np.asarray(np.quantile(score.astype(np.float64), 1 - share) + _MARGIN)
