"""Time zone names, and the span of believable times. No table library is imported, since `Ranker` needs these too."""

import datetime as dt
import difflib
import zoneinfo

from habitcast.core.errors import InputError

EARLIEST, LATEST = dt.datetime(1990, 1, 1), dt.datetime(2091, 1, 1)


def find_zone(name: str) -> str:
    """A zone's name as the time zone database spells it."""
    if name.upper() == "UTC":
        return "UTC"
    known = {zone.lower(): zone for zone in zoneinfo.available_timezones() - {"localtime", "Factory"}}
    if name.lower() not in known:
        near = [known[zone] for zone in difflib.get_close_matches(name.lower(), known, 1)] or ["Asia/Shanghai"]
        raise InputError(f"Unknown time zone {name!r}. Give --timezone a name such as {near[0]}.")
    return known[name.lower()]
