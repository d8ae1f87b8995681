"""Android's raw events, as repeated polls of `queryEvents` deliver them."""

import struct
import zlib
from collections.abc import Iterable

#: How many events are remembered, which is more than the few days of them that Android keeps.
REMEMBERED = 16_384
#: So many of the oldest leave together.
_STEP = 1024
_NEVER = -(2**63)


class RecentEvents:
    """Fingerprints of the latest events, by which those of overlapping polls count once.

    Comparing times would not do: events can share a time, and a clock that goes back would silence all that follow.

    >>> recent = RecentEvents()
    >>> [recent.add(time, 1, app) for time, app in [(7, "mail"), (7, "maps"), (7, "mail"), (3, "mail")]]
    [True, True, False, True]
    """

    def __init__(self, prints: Iterable[int] = (), latest: int = _NEVER) -> None:
        #: Signed CRC-32s, oldest first. They are too short to give away an event's app or time.
        self.prints = list(prints)
        #: The latest time of any event so far. One that is later still cannot be a repeat.
        self.latest = latest
        self._known = set(self.prints)

    def add(self, time: int, code: int, package: str) -> bool:
        """Remember an event, and say whether it is new."""
        checksum = zlib.crc32(struct.pack(">qi", time, code) + package.encode())
        signed = checksum - (checksum >> 31 << 32)
        if time <= self.latest and signed in self._known:
            return False
        if len(self.prints) == REMEMBERED:
            del self.prints[:_STEP]
            self._known = set(self.prints)
        self.prints.append(signed)
        self._known.add(signed)
        self.latest = max(self.latest, time)
        return True
