"""The statistical features and the three sequences (section 2.2), under the authors' names.

S(t) is the retention score of day t: the active days from t+1 to t+7. A row of day d reads it up to S(d-7).
"""

from dataclasses import dataclass, replace

import numpy as np

from habitcast.retention.data.activity import NEVER, Array, Rows
from habitcast.retention.data.task import Task
from habitcast.retention.methods.wsdm.portrait import Portrait, encode, survey

SIDE = 8
SEQUENCE = SIDE * SIDE
#: The oldest score of a sequence, S(d-70), starts on day d-69.
HISTORY = SEQUENCE + 6
_MONTH, _PLAYBACK_DAYS = 30, 8
_WEEK_WEIGHTS = np.array([1, 2, 3, 4])
_CATEGORIES = {"is_launch": 2, "launch_type_new": 4, "week": 8}
_PROFILE = "profile/"
_ROWS_AT_ONCE = 8192
#: The libraries refuse infinity, and square their inputs in float32.
_LARGEST = 1e18


@dataclass(frozen=True)
class Features:
    """What the training log offered, and the columns taken from it."""

    amounts: bool
    launch_types: bool
    #: The daily amount that the play-time sequence maps to one half.
    midpoint: float
    portrait: Portrait
    #: Whether the pool goes beyond the paper's selection.
    wide: bool
    names: list[str]

    @classmethod
    def of(cls, task: Task, users: Array, midpoint: float, wide: bool) -> "Features":
        """Every feature that the log supports. With a `midpoint` of 0, the median daily amount is taken."""
        amount = task.activity.column("amount")
        played = amount[amount > 0]
        midpoint = midpoint or (min(float(np.median(played)), _LARGEST) if len(played) else 1.0)
        portrait = {} if task.profile is None else survey(task.profile[users])
        launch_types = bool(task.activity.column("top_subtype").max() > 1)
        features = cls(task.facts.amounts, launch_types, midpoint, portrait, wide, [])
        return replace(features, names=list(features._pool(task, task.rows.take(slice(1)))))

    @property
    def categories(self) -> dict[int, int]:
        """For each categorical column's position, how many values it has, counted from 0."""
        sizes = _CATEGORIES | {_PROFILE + name: len(values) + 1 for name, values in self.portrait.items() if values}
        return {position: sizes[name] for position, name in enumerate(self.names) if name in sizes}

    def table(self, task: Task, rows: Rows) -> Array:
        """Float32 [rows, names]; NaN where there is nothing to go by."""
        table = np.empty((len(rows.user), len(self.names)), np.float32)
        for start in range(0, len(table), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            pool = self._pool(task, rows.take(block))
            table[block] = np.array([pool[name] for name in self.names]).clip(-_LARGEST, _LARGEST).T
        return table

    def sequences(self, task: Task, rows: Rows) -> Array:
        """Section 2.2.6 as float32 [rows, channels, 8, 8], oldest first: launch, play time if any, and score."""
        launch, amount, played = task.activity.windows(rows, HISTORY, ["top_subtype", "amount", "amount_rows"])
        channels = [launch[:, -SEQUENCE:], np.nan_to_num(_scores(launch > 0, _tenure(task, rows)))]
        if self.amounts:
            # The logistic function of (amount / 450 - 3) when the midpoint is 1,350, written so as not to overflow.
            squashed = (1 + np.tanh(1.5 * (amount[:, -SEQUENCE:] / self.midpoint - 1))) / 2
            channels.insert(1, squashed * (played[:, -SEQUENCE:] > 0))
        return (2 * np.stack(channels, axis=1, dtype=np.float32) - 1).reshape(-1, len(channels), SIDE, SIDE)

    def _pool(self, task: Task, rows: Rows) -> dict[str, Array]:
        (launches,) = task.activity.windows(rows, _MONTH + 6, ["launches"])
        active, tenure = launches > 0, _tenure(task, rows)
        scores = _scores(active, tenure)
        # Section 2.2.1. Where no row has an amount, the day's events stand for its videos.
        daily = {"video_count": launches}
        if self.amounts:
            days = task.activity.windows(rows, _MONTH if self.wide else _PLAYBACK_DAYS, ["amount", "amount_rows"])
            daily = dict(zip(("playtime", "video_count"), days, strict=True))
        pool = {f"{name}_last{ago}": daily[name][:, -1 - ago] for name in daily for ago in range(_PLAYBACK_DAYS)}
        if task.profile is not None:
            for name, categories in self.portrait.items():
                pool[_PROFILE + name] = encode(task.profile[name].gather(rows.user), categories)
        pool |= self._launches(task, rows, launches) | _history(scores)
        pool["week"] = (rows.day - 130) % 7 + 1
        return pool | (_wider(active, tenure, scores, daily) if self.wide else {})

    def _launches(self, task: Task, rows: Rows, launches: Array) -> dict[str, Array]:
        """Section 2.2.3."""
        last = task.activity.last_active(rows)
        pool = {
            "diff_near": np.where(last == NEVER, np.nan, rows.day - last),
            "is_launch": launches[:, -1] > 0,
            "launchNum": task.activity.count(rows, NEVER, 0),
            "NumLastWeek": (launches[:, -7:] > 0).sum(axis=1),
        }
        if self.launch_types:
            first_type = task.activity.windows(rows, 1, ["first_subtype"]).ravel()
            pool["launch_type_new"] = np.where(launches[:, -1] == 2, 3, first_type.clip(0, 2))
        return pool


def single_features(task: Task, rows: Rows) -> dict[str, Array]:
    """The paper's Table 2: each feature of the score's history as a forecast by itself, 0 where it is missing."""
    (launches,) = task.activity.windows(rows, _MONTH + 6, ["launches"])
    history = _history(_scores(launches > 0, _tenure(task, rows)))
    return {name: np.nan_to_num(values) for name, values in history.items()}


def weighted_median(scores: Array) -> Array:
    """Of whole numbers [rows, n] with weights 1 to n. Each stands at the middle of its weight, older ties first.

    >>> weighted_median(np.array([[0, 7, 1], [4, 4, 4]]))
    array([2.2, 4. ])
    """
    count = scores.shape[1]
    value, weight = np.divmod(np.sort(scores.astype(np.int32) * (count + 1) + np.arange(1, count + 1)), count + 1)
    position = weight.cumsum(axis=1) - weight / 2
    half, row = count * (count + 1) / 4, np.arange(len(scores))
    above = (position < half).sum(axis=1)
    below = above - 1
    share = (half - position[row, below]) / (position[row, above] - position[row, below])
    return np.asarray(value[row, below] + share * (value[row, above] - value[row, below]))


def _tenure(task: Task, rows: Rows) -> Array:
    """Days since the first active one, which is day 0; or -1."""
    first = task.activity.first_active(rows)
    return np.where(first == NEVER, -1, rows.day - first)


def _scores(active: Array, tenure: Array) -> Array:
    """From days [rows, n] that end on d, the scores [rows, n - 6] that end on S(d-7); NaN before the first launch."""
    total = np.pad(active, ((0, 0), (1, 0))).cumsum(axis=1, dtype=np.float32)
    scores = total[:, 7:] - total[:, :-7]
    return np.where(np.arange(active.shape[1], 6, -1) <= tenure[:, None], scores, np.nan)


def _history(scores: Array) -> dict[str, Array]:
    """Section 2.2.5, from S(d-36) to S(d-7)."""
    weekly = scores[:, -22::7]
    weeks, known = (~np.isnan(weekly)).sum(axis=1), (~np.isnan(scores)).sum(axis=1)
    # NaN sorts last, so the known scores come first. NumPy's nanmedian does the same far more slowly.
    middle = np.take_along_axis(np.sort(scores), np.stack([(known - 1) // 2, known // 2], axis=1), axis=1)
    return {
        "preds_median_30": middle.mean(axis=1),
        "preds_mean_4": np.nansum(weekly, axis=1) / np.where(weeks, weeks, np.nan),
        "preds_mean_4_weighted": np.nan_to_num(weekly) @ _WEEK_WEIGHTS / 10,
        "weighted_median": weighted_median(np.nan_to_num(scores)),
    }


def _wider(active: Array, tenure: Array, scores: Array, daily: dict[str, Array]) -> dict[str, Array]:
    """More candidates for MvTest to screen, from the same sources. The authors did not publish theirs."""
    pool = {"tenure": tenure, "streak": active[:, ::-1].cumprod(axis=1).sum(axis=1)}
    pool |= {f"is_launch_last{ago}": active[:, -1 - ago] for ago in range(1, _PLAYBACK_DAYS)}
    pool |= {f"launch_days_{days}": active[:, -days:].sum(axis=1) for days in (2, 3, 5, 10, 14, 21, 30)}
    pool |= {f"preds_week_{ago}": scores[:, 6 - 7 * ago] for ago in (2, 3, 4)}
    pool |= {"preds_min_30": np.fmin.reduce(scores, axis=1), "preds_max_30": np.fmax.reduce(scores, axis=1)}
    for name, values in daily.items():
        pool |= {f"{name}_sum_{days}": values[:, -days:].sum(axis=1) for days in (3, 7, 14, 30)}
    return pool
