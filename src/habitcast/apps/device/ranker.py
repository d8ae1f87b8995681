"""Ranks apps on one device, an event at a time. Needs only NumPy and ONNX Runtime."""

import datetime as dt
import zoneinfo
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from habitcast.apps.data import inputs as fields
from habitcast.apps.data.inputs import MAX_APPS, NONE, STEP, Inputs, ranked
from habitcast.apps.device.state import Device
from habitcast.apps.methods.runtime import BUILT_IN, GRAPH, OnnxNetwork
from habitcast.core import kinds
from habitcast.core.errors import InputError
from habitcast.core.storage import folder
from habitcast.core.storage.atomic import PathLike
from habitcast.log.formats.android import Cleaner
from habitcast.log.values.zones import EARLIEST, LATEST, find_zone

#: A datetime, its ISO 8601 text, or milliseconds since 1970. Without a zone, it is wall-clock time in the ranker's.
Time = dt.datetime | str | int | float
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_MILLISECOND = dt.timedelta(milliseconds=1)


class Suggestion(NamedTuple):
    """An app, and the probability that it is the next one opened."""

    app: str
    probability: float


class Ranker:
    """Learns one user's habits as events arrive. Replaying a log through it gives what `apps.predict` gives.

    `model` is a model folder, by default the built-in weights, and `state` a file that `save` wrote. `timezone` and
    `home` (home screens beyond the well-known ones) default to those of the model's training log.

    >>> ranker = Ranker()
    >>> for minute, app in enumerate(["mail", "maps", "chat"] * 10):
    ...     ranker.observe(time=f"2026-03-02T09:{minute:02}", app=app)
    >>> [suggestion.app for suggestion in ranker.rank("2026-03-02T09:30", k=1)]
    ['mail']
    """

    def __init__(
        self,
        model: PathLike | None = None,
        state: PathLike | None = None,
        *,
        timezone: str | None = None,
        home: Sequence[str] = (),
    ) -> None:
        saved = folder.load(BUILT_IN if model is None else model, "apps")
        if GRAPH not in saved.files:
            raise InputError(f"{model} holds the rule `{saved.manifest['method']}`. A Ranker needs a trained network.")
        reading = saved.manifest.get("reading", {})
        self._model = OnnxNetwork(saved, few_shapes=True)
        self._merge_repeats = saved.manifest.get("merge_repeats")
        home = [*reading.get("home", ()), *_names(home)]
        self._ignored = {name.lower() for name in (*reading.get("ignore_apps", ()), *home)}
        self._zone = zoneinfo.ZoneInfo(find_zone(timezone or reading.get("timezone", "UTC")))
        self._cleaner = Cleaner(home)
        self._device = Device() if state is None else Device.load(state)

    def observe(self, event: Mapping[str, Any] | None = None, /, **row: Any) -> None:
        """Take in a row of the plain layout, as a mapping or as keywords: `time`, `event` (by default a launch), `app`.

        As in a log, other event names and times outside 1990 to 2090 are passed over.
        """
        row = {**(event or {}), **row}
        if row.get("time") is None:
            raise InputError(f"An event needs a time, and this one has only {sorted(row)}.")
        kind, app = str(row.get("event") or kinds.LAUNCH).lower(), row.get("app")
        app = None if app in (None, "") else str(app)
        device, clock = self._device, self._clock(row["time"])
        if clock is None or kind not in (kinds.LAUNCH, *kinds.CONTEXT) or (app and app.lower() in self._ignored):
            return
        if kind == kinds.LAUNCH:
            repeat = app is not None and device.launches[-1:, fields.APP].tolist() == [device.slots.get(app)]
            if app is None or (repeat and self._merge_repeats):
                return
        device.record(*clock, kind, app)

    def observe_android(self, time: Time, package: str, code: int) -> None:
        """Take in one of Android's raw UsageEvents: `getTimeStamp()`, `getPackageName()` and `getEventType()`."""
        if self._clock(time) is None:
            return
        self._cleaner.state = self._device.android
        kind = self._cleaner.feed(package, code)
        self._device.android = self._cleaner.state
        if kind:
            self.observe(time=time, event=kind, app=package if kind == kinds.LAUNCH else None)

    def rank(
        self,
        now: Time | None = None,
        k: int = 5,
        *,
        candidates: Iterable[str] | None = None,
        exclude: Iterable[str] = (),
        pinned: Iterable[str] = (),
    ) -> list[Suggestion]:
        """The `k` apps most likely to be opened at `now`, or with no `now`, next at any time.

        `candidates` are the apps on the device, by default those seen and not removed. `pinned` apps come first, in
        the order given, and those in `exclude` never come; neither changes a probability.
        """
        if k < 1:
            raise InputError(f"k must be at least 1, not {k}.")
        device = self._device
        names, apps = list(device.slots), device.apps.copy()
        if candidates is not None:
            given = dict.fromkeys(_names(candidates))
            names += [name for name in given if name not in device.slots]
            if len(names) > MAX_APPS:
                raise InputError(
                    f"The candidates and the apps seen so far are {len(names):,}; the limit is {MAX_APPS:,}."
                )
            apps = np.vstack([apps, np.tile([0, NONE, 0], (len(names) - len(apps), 1))])
            apps[:, fields.CANDIDATE] = [name in given for name in names]
        chances: dict[str, float] = {}
        if names:
            probabilities = self._model.run(self._inputs(now, names, apps))[0, 0]
            values, offered = probabilities.tolist(), apps[:, fields.CANDIDATE].tolist()
            chances = {names[slot]: values[slot] for slot in ranked(probabilities).tolist() if offered[slot]}
        # A pin outlasts everything but the app's removal.
        pins = [app for app in _names(pinned) if app in chances or (candidates is None and app not in device.slots)]
        hidden = set(_names(exclude))
        shown = (app for app in dict.fromkeys([*pins, *chances]) if app not in hidden)
        return [Suggestion(app, chances.get(app, 0.0)) for app in islice(shown, k)]

    def forget(self, app: str) -> None:
        """Erase an app's launches and its name."""
        self._device.forget(app)

    def clear(self) -> None:
        """Erase everything observed."""
        self._device = Device()

    def save(self, path: PathLike) -> None:
        """Write the state to a file, atomically. Any model can take it up again."""
        self._device.save(path)

    def _inputs(self, now: Time | None, names: list[str], apps: fields.Ints) -> Inputs:
        query, history = self._device.query.copy(), self._device.launches
        # With a faulty clock, the question without a time is the one that can still be answered.
        if now is not None and (clock := self._clock(now)):
            query[fields.TIME], query[fields.UTC_OFFSET], query[fields.TIME_KNOWN] = *clock, 1
        if vocabulary := self._model.vocabulary:
            ids = np.array([vocabulary.known.get(name, NONE) for name in names])
            apps[:, fields.APP_ID] = np.where(ids == NONE, vocabulary.spare(np.cumsum(ids == NONE) - 1), ids)
        # Padding to whole steps leaves few enough shapes for the runtime to plan each one's memory.
        launches = np.concatenate([np.full((-len(history) % STEP, history.shape[1]), NONE), history])
        return Inputs(launches[None], query[None, None], apps[None, None])

    def _clock(self, time: Time) -> tuple[int, int] | None:
        """The time and the zone's offset then, in milliseconds; or None for a clock fault."""
        try:
            moment = dt.datetime.fromisoformat(time) if isinstance(time, str) else time
            moment = moment if isinstance(moment, dt.datetime) else _EPOCH + float(moment) * _MILLISECOND
        except (ValueError, TypeError, OverflowError):
            raise InputError(
                f"Cannot read the time {time!r}. Give a datetime, ISO 8601 text or epoch milliseconds."
            ) from None
        if not EARLIEST <= moment.replace(tzinfo=None) < LATEST:
            return None
        local = moment.astimezone(self._zone) if moment.tzinfo else moment.replace(tzinfo=self._zone)
        return (local - _EPOCH) // _MILLISECOND, (local.utcoffset() or dt.timedelta()) // _MILLISECOND


def _names(apps: Iterable[str]) -> Iterable[str]:
    return [apps] if isinstance(apps, str) else apps
