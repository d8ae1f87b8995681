"""Forecast each user's next app, and their active days in the coming week, from a raw usage log."""

from typing import TYPE_CHECKING

from habitcast import apps, retention
from habitcast.errors import InputError
from habitcast.lazy import exports

if TYPE_CHECKING:
    from habitcast.log.events import EventLog
    from habitcast.log.plain import convert
    from habitcast.log.reader import read
    from habitcast.log.simulate import NOISE, simulate
    from habitcast.reporting.demo import demo
    from habitcast.reporting.numbers import Report
    from habitcast.reporting.page import report
    from habitcast.reporting.summary import inspect
else:
    __getattr__ = exports(
        __name__,
        {
            "EventLog": "log.events",
            "read": "log.reader",
            "inspect": "reporting.summary",
            "convert": "log.plain",
            "simulate": "log.simulate",
            "NOISE": "log.simulate",
            "demo": "reporting.demo",
            "report": "reporting.page",
            "Report": "reporting.numbers",
        },
    )

__all__ = [
    "NOISE",
    "EventLog",
    "InputError",
    "Report",
    "apps",
    "convert",
    "demo",
    "inspect",
    "read",
    "report",
    "retention",
    "simulate",
]
