"""The moments at which the next app is asked for."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from habitcast.apps.data.inputs import Ints
from habitcast.apps.data.timeline import Timeline, clock_fields


@dataclass(frozen=True)
class Queries:
    """One value a query in each array. `end` is the number of the first row that the query may not see."""

    user: Ints
    end: Ints
    time: Ints
    utc_offset: Ints
    time_known: Ints

    def __len__(self) -> int:
        return len(self.user)

    @classmethod
    def before(cls, timeline: Timeline, targets: Ints, time_known: bool | NDArray[np.bool_] = True) -> Self:
        """Ask for each of the launches `targets`: at its own time, or else at that of the event before it."""
        user, end = timeline.launched("user")[targets], timeline.launch_rows[targets]
        known = np.broadcast_to(time_known, end.shape).astype(np.int64)
        row = np.maximum(end - 1 + known, timeline.first_row[user])
        return cls(user, end, timeline.column("time")[row], timeline.column("utc_offset")[row], known)

    @classmethod
    def after_all(cls, timeline: Timeline) -> Self:
        """Ask what each user opens next, whenever that is."""
        user = np.flatnonzero(np.diff(timeline.first_row))
        end = timeline.first_row[user + 1]
        return cls(user, end, timeline.column("time")[end - 1], timeline.column("utc_offset")[end - 1], end * 0)

    @classmethod
    def at(cls, timeline: Timeline, user: Ints, time: pl.Series) -> Self:
        """Ask what each `user` opens at the matching `time`. Rows up to and including that time are history."""
        asked = pl.DataFrame({"user": user, "time": time}).select(
            pl.col("user").cast(pl.Int32), **clock_fields(pl.col("time"))
        )
        rows = timeline.rows.select("user", "time").with_row_index("end", offset=1)
        found = (
            asked.with_row_index().sort("user", "time").join_asof(rows, on="time", by="user", check_sortedness=False)
        )
        end = np.maximum(found.sort("index")["end"].fill_null(0).to_numpy(), timeline.first_row[user])
        return cls(user, end, asked["time"].to_numpy(), asked["utc_offset"].to_numpy(), np.ones_like(user))
