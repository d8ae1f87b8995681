"""Time zone names, and the span of believable times. No table library is imported, since `Ranker` needs these too."""

import datetime as dt
import difflib
import zoneinfo

from habitcast.core.errors import InputError

EARLIEST, LATEST = dt.datetime(1990, 1, 1), dt.datetime(2091, 1, 1)
#: Numbers from `low` to below `high` count from 1970 in units of this many nanoseconds, ...
EPOCH_SCALES = ((10**8, 10**11, 10**9), (10**11, 10**14, 10**6), (10**14, 10**17, 10**3), (10**17, 9 * 10**18, 1))
#: ... except those in these ranges, which may be the digits of a date and a time.
DIGIT_STAMPS = ((19 * 10**10, 21 * 10**10, "%Y%m%d%H%M"), (19 * 10**12, 21 * 10**12, "%Y%m%d%H%M%S"))


def find_zone(name: str) -> str:
    """A zone's name as the time zone database spells it."""
    if name.upper() == "UTC":
        return "UTC"
    known = {zone.lower(): zone for zone in zoneinfo.available_timezones() - {"localtime", "Factory"}}
    if name.lower() not in known:
        near = [known[zone] for zone in difflib.get_close_matches(name.lower(), known, 1)] or ["Asia/Shanghai"]
        raise InputError(f"Unknown time zone {name!r}. Give --timezone a name such as {near[0]}.")
    return known[name.lower()]
