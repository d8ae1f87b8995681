"""Kinds of test target, by which results are broken down."""

import numpy as np
import polars as pl

from habitcast.apps.data.inputs import APP, MINUTE_MS, NONE, SCREEN_ON, TIME
from habitcast.apps.data.task import Split
from habitcast.apps.data.timeline import Timeline
from habitcast.log.events import EventLog

_PAUSE_MS = 15 * MINUTE_MS

SLICES = {
    "non-repeat": ~pl.col("repeat"),
    "first after screen-on": pl.col("after_screen_on"),
    "first after a pause": pl.col("after_pause"),
    "rare app": pl.col("frequency") < -10,
    "unseen app": pl.col("frequency").is_null(),
}


def describe_targets(log: EventLog, timeline: Timeline, split: Split) -> pl.DataFrame:
    """One row for each test target. `frequency` is floor(log2) of its app's share of training launches (Eq. 9)."""
    user, app = timeline.launched("user")[split.test], timeline.launched("app")[split.test]
    launch = timeline.launches[split.test]
    before = timeline.launches[np.where(split.test > timeline.first_launch[user], split.test - 1, NONE)]
    counts = np.bincount(split.task.timeline.launched("app"), minlength=len(timeline.apps))
    share = pl.Series(counts[app] / max(counts.sum(), 1)).replace(0, None)
    time = pl.Series(launch[:, TIME]).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(log.timezone)
    return pl.DataFrame(
        {
            "user": timeline.users.gather(user),
            "time": time.dt.cast_time_unit("us"),
            "app": timeline.apps.gather(app),
            "hour": time.dt.hour(),
            "frequency": (share.log(2) + 1e-9).floor().cast(pl.Int8),
            "repeat": launch[:, APP] == before[:, APP],
            "after_screen_on": launch[:, SCREEN_ON] != before[:, SCREEN_ON],
            "after_pause": launch[:, TIME] - before[:, TIME] > _PAUSE_MS,
        }
    )
