"""Time zone names, and the span of believable times. No table library is imported, since `Ranker` needs these too."""

import datetime as dt
import difflib
import re
import zoneinfo
from functools import cache

from habitcast.core.errors import InputError

EARLIEST, LATEST = dt.datetime(1990, 1, 1), dt.datetime(2091, 1, 1)
#: Numbers from `low` to below `high` count from 1970 in units of this many nanoseconds, ...
EPOCH_SCALES = ((10**8, 10**11, 10**9), (10**11, 10**14, 10**6), (10**14, 10**17, 10**3), (10**17, 9 * 10**18, 1))
#: ... except those in these ranges, which may be the digits of a date and a time.
DIGIT_STAMPS = ((19 * 10**10, 21 * 10**10, "%Y%m%d%H%M"), (19 * 10**12, 21 * 10**12, "%Y%m%d%H%M%S"))
#: Zones for the offsets, in minutes, that are no whole hours. The last few also have another offset for half the year.
_STEADY = {
    -570: "Pacific/Marquesas",
    210: "Asia/Tehran",
    270: "Asia/Kabul",
    330: "Asia/Kolkata",
    345: "Asia/Kathmandu",
    390: "Asia/Yangon",
    525: "Australia/Eucla",
    570: "Australia/Darwin",
}
_SEASONAL = {
    -210: "America/St_Johns",
    -150: "America/St_Johns",
    630: "Australia/Adelaide",
    765: "Pacific/Chatham",
    825: "Pacific/Chatham",
}


def offset_of(name: str) -> int | None:
    """The seconds east of UTC that a name such as `+05:30` or `GMT+8` stands for, as Arrow and Spark mean it."""
    if not (match := re.fullmatch(r"(?:UTC|GMT|UT)? ?([+-])(\d\d?)(?::?(\d\d))?", name.strip(), re.IGNORECASE)):
        return None
    return (3600 * int(match[2]) + 60 * int(match[3] or 0)) * (-1 if match[1] == "-" else 1)


def zone_at(offset: int) -> str | None:
    """A zone of the time zone database that is always this many seconds east of UTC."""
    hours, rest = divmod(offset, 3600)
    if rest or not -12 <= hours <= 14:
        return _STEADY.get(offset // 60)
    # The database's own names have the sign reversed.
    return f"Etc/GMT{-hours:+}" if hours else "UTC"


def known_zone(name: str) -> str | None:
    """The database's name for a zone that a table states, if it has one."""
    if name.upper() in ("UTC", "Z", "GMT", "ETC/UTC"):
        return "UTC"
    if (offset := offset_of(name)) is not None:
        return zone_at(offset) or _SEASONAL.get(offset // 60)
    return _names().get(name.strip().lower())


def find_zone(name: str) -> str:
    """The zone that the user named, as the time zone database spells it.

    >>> find_zone("asia/tokyo"), find_zone("+05:30"), find_zone("GMT+8")
    ('Asia/Tokyo', 'Asia/Kolkata', 'Etc/GMT-8')
    """
    if name.upper() == "UTC":
        return "UTC"
    offset = offset_of(name)
    if found := _names().get(name.lower()) or (offset is not None and zone_at(offset)):
        return found
    near = [_names()[zone] for zone in difflib.get_close_matches(name.lower(), _names(), 1)] or ["Asia/Shanghai"]
    raise InputError(f"Unknown time zone {name!r}. Give --timezone a name such as {known_zone(name) or near[0]}.")


@cache
def _names() -> dict[str, str]:
    return {zone.lower(): zone for zone in zoneinfo.available_timezones() - {"localtime", "Factory"}}
