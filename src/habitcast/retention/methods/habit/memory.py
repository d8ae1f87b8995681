"""Features of a user's whole history, and of the events that they come for.

Each is a difference of two running totals, so its cost does not grow with the length of the history.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from habitcast.retention.data.activity import NEVER, Activity, Array, Rows

EVENT = "event: "
#: The periods, in days, over which active days are counted.
PERIODS = (91, 182, 364)
_MOST_EVENTS, _FEWEST_USERS = 6, 30
_MONTH = 28


def remember(activity: Activity, rows: Rows, amounts: bool) -> dict[str, Array]:
    """Every array is [rows]."""
    first, last = activity.first_active(rows), activity.last_active(rows)
    seen = np.where(first == NEVER, np.nan, 1)
    days, tenure, away = activity.count(rows, NEVER, 0), (rows.day - first + 1) * seen, (rows.day - last) * seen
    before = activity.last_active(Rows(rows.user, last - 1))
    last_gap, mean_gap = np.where(before == NEVER, np.nan, last - before), (last - first) / (days - 1)
    features = {
        "recency/log all days": np.log1p(away),
        "tenure/log all days": np.log(tenure),
        "history/log days": np.log1p(days),
        "history/log rate": np.log(days / tenure),
        "history/log span": np.log1p((last - first) * seen),
        **{f"history/log days in {period}": np.log1p(activity.count(rows, 1 - period, 0)) for period in PERIODS},
        "gaps/log last": np.log(last_gap),
        "gaps/log mean": np.log(mean_gap),
        "gaps/log away over mean": np.log((away + 1) / mean_gap),
        "events/log total": np.log1p(activity.so_far("launches")(rows)),
    }
    if amounts:
        features["amount/log total"] = np.log1p(activity.so_far("amount")(rows).clip(0))
        features["amount/log total per day"] = features["amount/log total"] - features["history/log days"]
    return features


def common_events(activity: Activity) -> list[str]:
    """The event names to learn from: those that the most users have."""
    users = activity.events.group_by(pl.col("event").cast(pl.String)).agg(users=pl.col("user").n_unique())
    common = users.filter(pl.col("users") >= _FEWEST_USERS).sort("users", "event", descending=[True, False])
    return common["event"].head(_MOST_EVENTS).to_list() if common.height > 1 else []


def by_event(activity: Activity, rows: Rows, names: Sequence[str]) -> dict[str, Array]:
    """How often each of the named events happened: ever, in the last four weeks, and on the last active day."""
    last = activity.last_active(rows)
    features: dict[str, Array] = {}
    for name in names:
        so_far = activity.events_so_far(name)
        ever = so_far(rows)
        features |= {
            f"{EVENT}{name}/log ever": np.log1p(ever),
            f"{EVENT}{name}/log month": np.log1p(ever - so_far(Rows(rows.user, rows.day - _MONTH))),
            f"{EVENT}{name}/log latest": np.log1p(ever - so_far(Rows(rows.user, last - 1))),
        }
    return features
