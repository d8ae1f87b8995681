"""A clock that runs slowly in a dip: five empty days take no time on it, and four at a quarter take about one day.

`habit` counts days on this clock. After an outage or a holiday, users then look as they do in any other week.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from habitcast.log.calendar import Quiet
from habitcast.retention.data.activity import Activity, Array


@dataclass(frozen=True)
class Clock:
    """Call it with days, for their numbers on the clock. Several days may get the same one."""

    quiet: Quiet
    #: The chance that a user who was active on one day is active on the next.
    stays: float

    def __call__(self, days: Array) -> Array:
        quiet, lost = self._lost
        return np.asarray(days - lost[np.searchsorted(quiet, days, "right")])

    def of(self, activity: Activity) -> Activity:
        """The activity on this clock."""
        return activity.squeezed(self) if self.quiet else activity

    @cached_property
    def _lost(self) -> tuple[Array, Array]:
        """The quiet days, and the days lost before each of them and in all."""
        quiet, weights = np.array(self.quiet).reshape(-1, 2).T
        # Two half-attended days hold fewer users than one full day, as some came on both. So it takes a little more.
        lengths = np.log1p(-self.stays * weights) / np.log1p(-self.stays) if self.stays else weights
        ticks = []
        for dip in np.split(lengths, np.flatnonzero(np.diff(quiet) > 1) + 1):
            # Whole days are filled from the dip's end, as those matter most. What is left joins the day before it.
            whole, later = np.floor(dip.sum() + 0.25), np.floor(dip.sum() - dip.cumsum() + 1e-9)
            ticks.append(np.diff(np.maximum(whole - later, 0), prepend=0))
        return quiet, np.append(0, np.cumsum(1 - np.concatenate(ticks))).astype(np.int64)


def staying_chance(activity: Activity) -> float:
    """A `Clock`'s `stays`, short of certainty."""
    user, day = activity.active
    followed = int(((np.diff(day) == 1) & (user[1:] == user[:-1])).sum())
    return round(min(followed / max(len(day), 1), 0.9), 2)
