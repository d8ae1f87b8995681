"""Kinds of test target, by which results are broken down."""

import numpy as np
import polars as pl

from habitcast.apps.data.inputs import MINUTE_MS, NONE, SCREEN_ON, TIME, Ints
from habitcast.apps.data.timeline import Timeline

_PAUSE_MS = 15 * MINUTE_MS

#: The app that was open when the screen went off comes back at unlock, which needs no forecast.
RESUME = pl.col("repeat") & pl.col("after_screen_on")
SLICES = {
    "not a resume": ~RESUME,
    "non-repeat": ~pl.col("repeat"),
    "first after screen-on": pl.col("after_screen_on"),
    "first after a pause": pl.col("after_pause"),
    "rare app": pl.col("frequency") < -10,
    "unseen app": pl.col("frequency").is_null(),
}


def describe_targets(timeline: Timeline, targets: Ints, timezone: str) -> pl.DataFrame:
    """One row for each of the launches `targets`, with its `app` as a number."""
    user, app = timeline.launched("user")[targets], timeline.launched("app")
    earlier = np.where(targets > timeline.first_launch[user], targets - 1, NONE)
    launch, before = timeline.launches[targets], timeline.launches[earlier]
    time = pl.Series(launch[:, TIME]).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(timezone)
    return pl.DataFrame(
        {
            "user": timeline.users.gather(user),
            "time": time.dt.cast_time_unit("us"),
            "app": app[targets],
            "hour": time.dt.hour(),
            "repeat": (earlier != NONE) & (app[targets] == app[earlier]),
            "after_screen_on": launch[:, SCREEN_ON] != before[:, SCREEN_ON],
            "after_pause": launch[:, TIME] - before[:, TIME] > _PAUSE_MS,
        }
    )


def with_frequency(targets: pl.DataFrame, apps: pl.Series, counts: Ints) -> pl.DataFrame:
    """Name each app, and add `frequency`: floor(log2) of its share of the training launches `counts` (Eq. 9)."""
    share = pl.Series(counts / max(counts.sum(), 1)).replace(0, None)
    frequency = (share.log(2) + 1e-9).floor().cast(pl.Int8).gather(targets["app"]).alias("frequency")
    return targets.with_columns(apps.gather(targets["app"])).insert_column(4, frequency)
