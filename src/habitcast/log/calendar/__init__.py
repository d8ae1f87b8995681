"""Which days of a log can be trusted: its span, its last complete day, and how fully each day was attended."""

from habitcast.log.calendar.days import (
    HORIZON,
    LARGE,
    LEAD_DAYS,
    Calendar,
    add_counts,
    calendar_of,
    count_days,
    quiet_notices,
    spell_days,
)
from habitcast.log.calendar.exposure import Quiet, Turnout, lasting

__all__ = [
    "HORIZON",
    "LARGE",
    "LEAD_DAYS",
    "Calendar",
    "Quiet",
    "Turnout",
    "add_counts",
    "calendar_of",
    "count_days",
    "lasting",
    "quiet_notices",
    "spell_days",
]
