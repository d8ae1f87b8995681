"""What a next-app network is given: three tables of raw values that a device can keep with no arithmetic.

U counts users, H past launches, Q queries and C the user's apps. Apps are named by their *slot*: their place along C.
The queries of a user are consecutive. The last sees all H launches, and each one before it sees one launch fewer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float32]

#: A time, slot or state that does not exist. A launch with every field set to it is padding.
NONE = -1
#: The most launches that a query sees. When there are more, the oldest `STEP` leave together, so that up to
#: `STEP` consecutive queries share one history.
WINDOW, STEP = 2048, 128
#: The most slots that a user has. Past that, a new app takes over the slot of the stalest.
MAX_APPS = 2000
MINUTE_MS, HOUR_MS, DAY_MS = 60_000, 3_600_000, 86_400_000

TIME, UTC_OFFSET, SCREEN_ON, SCREEN_OFF, HEADSET, WIFI = range(6)
APP = 6
INSTALL_APP, INSTALL_KIND, TIME_KNOWN = range(6, 9)
#: `launches` and `queries` end with the same three fields. A graph also takes its inputs without them and `POSTED`.
CHARGING, NOTIFIED, NOTIFIED_APP = range(-3, 0)
LATER = slice(CHARGING, None)
CANDIDATE, INSTALLED, APP_ID, POSTED = range(4)

_MOMENT = {
    "time": "milliseconds since 1970, UTC",
    "utc_offset": "milliseconds by which the local clock was ahead of UTC",
    "screen_on": "time of the latest screen-on, or -1",
    "screen_off": "time of the latest screen-off, or -1",
    "headset": "1 connected, 0 not connected, -1 unknown",
    "wifi": "1 connected, 0 not connected, -1 unknown",
}
_LATER = {
    "charging": "1 charging, 0 not charging, -1 unknown",
    "notified": "time of the latest notification before this moment from an app that had a slot, or -1",
    "notified_app": "slot of that app, or -1",
}
#: Each input's last axis, in order. Manifests carry this description.
FIELDS = {
    "launches": {**_MOMENT, "app": "slot of the launched app", **_LATER},
    "queries": {
        **_MOMENT,
        "install_app": "slot of the app last installed or updated, or -1",
        "install_kind": "0 if that was an install, 1 if an update, -1 if there has been neither",
        "time_known": "1 if the launch is at `time`; 0 if `time` is that of the last event and the launch is any later",
        **_LATER,
    },
    "apps": {
        "candidate": "1 to rank this slot, 0 for a removed app or an empty slot",
        "installed": "time of the install, or -1",
        "app_id": "the app's id in the model's vocabulary; 0 for a model that has none",
        "notified": "time of the app's latest notification before this moment, or -1",
    },
}
AXES = {
    "launches": ("users", "history"),
    "queries": ("users", "queries"),
    "apps": ("users", "queries", "slots"),
}


class Inputs(NamedTuple):
    """`launches` [U, H, 10], oldest first; `queries` [U, Q, 12]; `apps` [U, Q, C, 4]."""

    launches: Ints
    queries: Ints
    apps: Ints


def window_start(launches: Ints) -> Ints:
    """How many of a user's launches have left the window.

    >>> window_start(np.array([10, 2048, 2049, 2177])).tolist()
    [0, 0, 128, 256]
    """
    return np.asarray((launches - WINDOW + STEP - 1).clip(0) // STEP * STEP)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Ids for a model that embeds apps: first the apps it learned, then spare ones that each user hands out."""

    names: Sequence[str]
    spares: int

    def __len__(self) -> int:
        return len(self.names) + self.spares

    @cached_property
    def known(self) -> dict[str, int]:
        """The id of each learned app."""
        return {name: number for number, name in enumerate(self.names)}

    def with_spares(self, ids: Ints) -> Ints:
        """[..., C]: the ids of a user's slots, where each unseen app's -1 becomes the next spare id, in rotation."""
        unseen = ids == NONE
        return np.where(unseen, self.spare(unseen.cumsum(-1) - 1), ids)

    def spare(self, earlier: Ints) -> Ints:
        """The id of an unseen app whose user has met `earlier` unseen apps before. The oldest id is reused first."""
        return np.asarray(len(self.names) + earlier % self.spares)


def ranked(probabilities: Floats) -> Ints:
    """Slots along the last axis, most likely first. Of two equal apps, the one the user had first leads."""
    return (-probabilities).argsort(kind="stable")
