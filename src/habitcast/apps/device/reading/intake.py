"""Which rows count, and as what. This is the reader's cleaning, for one row at a time."""

import zoneinfo
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from habitcast.apps.data.inputs import MINUTE_MS, NONE, TIME
from habitcast.apps.device.forecasts import DeviceModel
from habitcast.apps.device.reading.values import Clock, find_columns, is_android_type, name_of, names_of, time_of
from habitcast.apps.device.state import IN_FRONT, Device
from habitcast.core import kinds
from habitcast.core.errors import InputError
from habitcast.log.formats import android
from habitcast.log.values import names
from habitcast.log.values.columns import listing
from habitcast.log.values.zones import EPOCH_SCALES, find_zone

_ABOUT_AN_APP = (kinds.LAUNCH, kinds.NOTIFICATION)


class Event(NamedTuple):
    """A launch or a context event. `clock` is its time and its UTC offset, in milliseconds."""

    clock: tuple[int, int]
    kind: str
    app: str | None


class Intake:
    """Reads rows as the model's log was read, with the caller's options on top. A row to pass over gives None."""

    def __init__(
        self,
        model: DeviceModel,
        timezone: str | None,
        date_format: str | None,
        home: Iterable[str],
        trust: Iterable[str],
    ) -> None:
        reading = model.saved.manifest.get("reading", {})
        zone = zoneinfo.ZoneInfo(find_zone(timezone or reading.get("timezone", "UTC")))
        self._clock = Clock(zone, date_format or reading.get("date_format"))
        self._columns = tuple(reading.get("columns", {}).items()) if reading.get("format") == "plain" else ()
        self._launch_names, self._merge_repeats = reading.get("launches", ()), model.merge_repeats
        homes = [*model.home, *(name.lower() for name in names_of(home))]
        self._cleaner, self._ignored = android.Cleaner(homes), {*model.ignored, *homes}
        self._trusted = {*model.trusted, *(name.lower() for name in names_of(trust))}
        self.reset()

    def reset(self) -> None:
        """Drop the event name, the app and the time of the last launch among the rows."""
        self._opened: tuple[str, str | None, int] = ("", None, 0)

    def clock(self, device: Device, time: object) -> tuple[int, int] | None:
        """A time and its UTC offset, or None for a clock fault."""
        return self._clock.read(time, after=int(device.query[TIME]))

    def row(self, device: Device, row: Mapping[str, object]) -> Event | None:
        """A row of the plain layout, or of Android's raw events."""
        roles = find_columns(tuple(row), self._columns)
        name, app, code = (name_of(row[key]) if key else None for key in (roles.event, roles.app, roles.code))
        if code and not roles.event and (names.built_in_kind(code) or is_android_type(code)):
            name = code
        name = name or kinds.LAUNCH
        kind = names.built_in_kind(name)
        if not roles.app and (kind in _ABOUT_AN_APP or android.code_of(name) == android.RESUMED):
            raise InputError(f"The event {name!r} needs an app, and this one has only {listing(list(row))}.")
        if not kind and name not in self._launch_names and android.code_of(name) is not None:
            return self.android(device, time_of(row, roles), app, name)
        clock = self.clock(device, time_of(row, roles))
        renamed = not kind and (name in self._launch_names or names.is_opening(name))
        if not clock or not (kind or (renamed and name.lower() not in self._trusted)):
            return None
        if kind in (None, kinds.LAUNCH) and self._told_already(kind or name, app, clock[0]):
            return None
        return self._screened(device, Event(clock, kind or kinds.LAUNCH, app))

    def android(self, device: Device, time: object, package: object, code: object) -> Event | None:
        """One of Android's raw events, which an earlier poll may have delivered."""
        if not is_android_type(name_of(code) or ""):
            raise InputError(f"Cannot use {code!r} as the type of an Android event. Give its number, such as 1.")
        # A phone that has lost its clock counts from zero, which is no day number.
        clock = None if isinstance(time, int) and time < EPOCH_SCALES[0][0] else self.clock(device, time)
        number, app = android.code_of(code), name_of(package) or ""
        if not (clock and number and number in android.CODES.values() and device.recent.add(clock[0], number, app)):
            return None
        self._cleaner.state = device.android
        kind = self._cleaner.feed(app, number)
        device.android = self._cleaner.state
        return self._screened(device, Event(clock, kind, app if kind in _ABOUT_AN_APP else None)) if kind else None

    def _told_already(self, name: str, app: str | None, time: int) -> bool:
        """A log may tell of one launch under two names, such as a start and a resume."""
        last_name, last_app, last_time = self._opened
        if name != last_name and app == last_app and abs(time - last_time) <= 1000 * names.SAME_LAUNCH_SECONDS:
            return True
        self._opened = name, app, time
        return False

    def _screened(self, device: Device, event: Event) -> Event | None:
        """Leave out ignored apps and system screens, and note whether the last app is still in front."""
        (time, _), kind, app = event
        if app and app.lower() in self._ignored:
            return None
        covered, device.covered = device.covered, NONE
        if kind != kinds.LAUNCH:
            return event
        if not app or (android.is_system(app) and app.lower() not in self._trusted):
            if app and android.is_overlay(app) and covered != NONE:
                device.covered = time
            return None
        device.covered = IN_FRONT
        never_left = covered > IN_FRONT and time - covered < names.COVERED_MINUTES * MINUTE_MS
        return None if (never_left or self._merge_repeats) and app == device.last_app else event
