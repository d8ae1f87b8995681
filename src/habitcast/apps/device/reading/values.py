"""One row's columns, time and app, read by the rules of the log reader. Usual spellings need no table library."""

import datetime as dt
import numbers
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from habitcast.core.errors import InputError
from habitcast.log.formats import android
from habitcast.log.values import columns
from habitcast.log.values.zones import DIGIT_STAMPS, EARLIEST, EPOCH_SCALES, LATEST

#: A datetime; text in any spelling that a log may use; or seconds, milliseconds or finer since 1970.
Time = dt.datetime | np.datetime64 | str | int | float
#: An app's name, or its id as a whole number.
App = str | int

#: The longest name, in UTF-8 bytes. It bounds the state.
MAX_NAME = 4096
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_MILLISECOND = dt.timedelta(milliseconds=1)
#: Believable times, in milliseconds.
SPAN = range(*((edge.replace(tzinfo=dt.UTC) - _EPOCH) // _MILLISECOND for edge in (EARLIEST, LATEST)))
_TIME_OF_DAY = re.compile(r"\s*\d\d?:\d\d")
_OFFSET = re.compile(r":\d\d(?:\.\d+)? ?(?:UTC|GMT)?([+-]\d\d)(?::?(\d\d))?(?: \d{4})?\s*$")
#: The names of Android's event types, most of which mean nothing here.
_ANDROID_TYPE = re.compile(
    r"(activity|move.to|keyguard|notification|foreground|device|user|system|configuration|standby|shortcut|slice"
    r"|chooser|continu(e|ing)|rollover|end.of|flush|locus|app.component)[ _][a-z_ ]+|none|unknown(_type)?(_?\d+)?",
    re.IGNORECASE,
)


class Columns(NamedTuple):
    """The key of each role in a row. `code` is a column that may hold the type codes of Android's raw events."""

    time: str
    date: str | None
    event: str | None
    app: str | None
    code: str | None


@lru_cache(maxsize=64)
def find_columns(keys: tuple[str, ...], trained: tuple[tuple[str, str], ...]) -> Columns:
    """Each role's key: the one that the model's log had for it in `trained`, or else one with a usual name."""

    def find(role: str) -> str | None:
        if own := columns.present([name for each, name in trained if each == role and name], keys):
            return own[0]
        return columns.choose(columns.usual(role), keys, "this event", role, f"Call the right one {role!r}.")

    time, date = find("time"), find("date")
    if not (stamp := time or date):
        raise InputError(f"An event needs a time, and this one has only {columns.listing(keys) or 'nothing'}.")
    code = next(iter(columns.present(android.CODE_COLUMNS, keys)), None)
    return Columns(stamp, time and date, find("event"), find("app"), code)


def time_of(row: Mapping[str, object], roles: Columns) -> object:
    """A row's time, with its date if that has a column of its own."""
    time = row[roles.time]
    if roles.date and (isinstance(time, dt.time) or (isinstance(time, str) and _TIME_OF_DAY.match(time))):
        return f"{str(row[roles.date]).strip().removesuffix(' 00:00:00')} {str(time).strip()}"
    return time


@lru_cache(maxsize=256)
def is_android_type(text: str) -> bool:
    """Whether this is the number or the name of a type of Android's raw events."""
    return android.code_of(text) is not None or _ANDROID_TYPE.fullmatch(text) is not None


def name_of(value: object) -> str | None:
    """The name of an app or an event as a log has it, or None for an empty cell.

    >>> [name_of(each) for each in (" mail ", 17, 17.0, float("nan"), "")]
    ['mail', '17', '17', None, None]
    """
    if isinstance(value, str):
        return _tidy(value)
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        if isinstance(value, numbers.Integral) or float(value).is_integer():
            return str(int(value))  # type: ignore[call-overload]
        return None if value != value else str(value)
    # pandas marks a missing value with an object of its own.
    if value is None or str(value) == "<NA>":
        return None
    raise InputError(f"Cannot use {repr(value)[:60]} as the name of an app or an event. Give text or a whole number.")


def names_of(apps: Iterable[App] | App) -> list[str]:
    """The distinct names of some apps or of one, in the order given."""
    several = apps if isinstance(apps, Iterable) and not isinstance(apps, str | bytes) else [apps]
    return [name for name in dict.fromkeys(map(name_of, several)) if name]


@lru_cache(maxsize=8192)
def _tidy(text: str) -> str | None:
    name = unicodedata.normalize("NFC", text.strip())
    encoded = name.encode(errors="replace")
    if len(encoded) > MAX_NAME or encoded.decode() != name:
        raise InputError(f"Cannot use the name that begins {name[:40]!r}. Give valid text of up to {MAX_NAME:,} bytes.")
    return name or None


class Clock:
    """Reads times. One with no UTC offset of its own, or given in UTC, gets that of `zone`.

    >>> clock = Clock(dt.timezone(dt.timedelta(hours=1)))
    >>> clock.read(1772442000), clock.read("2026-03-02T18:00+09:00")
    ((1772442000000, 3600000), (1772442000000, 32400000))
    """

    def __init__(self, zone: dt.tzinfo, date_format: str | None = None) -> None:
        self.zone, self._date_format = zone, date_format

    def read(self, time: object, after: int = 0) -> tuple[int, int] | None:
        """Milliseconds since 1970 and the UTC offset, or None for a clock fault.

        In the hour that occurs twice, a wall-clock time means its second pass if its first is not yet `after`.
        """
        if type(time) is int and time in SPAN:
            # Epoch milliseconds are what phones give, and take a shorter way.
            offset = dt.datetime.fromtimestamp(time // 1000, self.zone).utcoffset()
            return time, (offset or dt.timedelta()) // _MILLISECOND
        moment = self._moment(time)
        if not EARLIEST <= moment.replace(tzinfo=None) < LATEST:
            return None
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=self.zone)
            if (moment - _EPOCH) // _MILLISECOND < after:
                moment = max(moment, moment.replace(fold=1), key=dt.datetime.timestamp)
            # A time that the clocks skipped has the offset of the moment that it stands for.
            moment = moment.astimezone(dt.UTC).astimezone(self.zone)
        elif not moment.utcoffset() and moment.tzname() in ("UTC", "Z", None):
            moment = moment.astimezone(self.zone)
        return (moment - _EPOCH) // _MILLISECOND, (moment.utcoffset() or dt.timedelta()) // _MILLISECOND

    def _moment(self, time: object) -> dt.datetime:
        if isinstance(time, np.datetime64):
            time = time.astype("datetime64[us]").item()
        # pandas' missing time is a datetime that differs from itself.
        if isinstance(time, dt.datetime) and time == time:
            return time
        if isinstance(time, str):
            return self._from_text(time.strip())
        if isinstance(time, int | float | np.integer | np.floating) and not isinstance(time, bool):
            return self._from_number(time.item() if isinstance(time, np.generic) else time)
        raise _unreadable(time)

    def _from_number(self, number: float) -> dt.datetime:
        if not any(low <= number < high for low, high, _ in DIGIT_STAMPS):
            for low, high, nanoseconds in EPOCH_SCALES:
                if low <= number < high:
                    return _EPOCH + dt.timedelta(microseconds=round(number * nanoseconds / 1000))
        return self._as_in_a_log(number) if number else _EPOCH

    def _from_text(self, text: str) -> dt.datetime:
        if not self._date_format and re.fullmatch(r"[0-9]{1,19}", text):
            return self._from_number(int(text))
        if re.match(r"\d{4}-\d\d-\d\d", text) and not (self._date_format or "").startswith("%Y-%d"):
            try:
                return dt.datetime.fromisoformat(text)
            except ValueError:
                pass
        return self._as_in_a_log(text)

    def _as_in_a_log(self, time: str | float) -> dt.datetime:
        """Any rarer spelling, by the reader's own parser."""
        import polars as pl

        from habitcast.log.values import times

        value = time if isinstance(time, str) or abs(time) < 2**63 else None
        parsed = times.parse(pl.Series([value]), self._date_format if isinstance(time, str) else None).row(
            0, named=True
        )
        kind = parsed.pop("kind", None)
        readings: set[dt.datetime] = set(parsed.values()) - {None}
        if len(readings) > 1:
            raise InputError(
                f"The time {time!r} could have its day or its month first. "
                "Say which with --date-format '%d/%m/%Y' or --date-format '%m/%d/%Y', or write dates as YYYY-MM-DD."
            )
        if not readings or kind == times.DAY:
            raise _unreadable(time)
        if kind != times.UTC:
            return readings.pop()
        hours, minutes = offset.groups("0") if (offset := _OFFSET.search(str(time))) else ("0", "0")
        own = dt.timezone(dt.timedelta(hours=int(hours), minutes=int(hours[0].strip("0") + minutes)))
        return readings.pop().replace(tzinfo=dt.UTC).astimezone(own)


def _unreadable(time: object) -> InputError:
    return InputError(
        f"Cannot read the time {repr(time)[:60]}. Give a datetime, ISO 8601 text, or epoch seconds or milliseconds."
    )
