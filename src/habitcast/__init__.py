"""Forecast each user's next app, and their active days in the coming week, from a raw usage log."""

from typing import TYPE_CHECKING

from habitcast import apps, retention
from habitcast.core.errors import InputError
from habitcast.core.imports import export

__all__ = [
    "NOISE",
    "EventLog",
    "InputError",
    "ReadOptions",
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

if TYPE_CHECKING:
    from habitcast.log.events import EventLog
    from habitcast.log.inspection import inspect
    from habitcast.log.options import ReadOptions
    from habitcast.log.output import convert
    from habitcast.log.reader import read
    from habitcast.log.simulate import NOISE, simulate
    from habitcast.reporting.demo import demo
    from habitcast.reporting.numbers import Report
    from habitcast.reporting.page import report
else:
    export(
        __name__,
        {
            "EventLog": "log.events",
            "read": "log.reader",
            "inspect": "log.inspection",
            "convert": "log.output",
            "simulate": "log.simulate",
            "NOISE": "log.simulate",
            "ReadOptions": "log.options",
            "demo": "reporting.demo",
            "report": "reporting.page",
            "Report": "reporting.numbers",
        },
    )
