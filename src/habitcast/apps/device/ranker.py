"""Ranks apps on one device, an event at a time. Needs only NumPy and ONNX Runtime."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from habitcast.apps.data.inputs import MAX_APPS
from habitcast.apps.device import policies
from habitcast.apps.device.files import saving
from habitcast.apps.device.forecasts import DeviceModel, Forecasts, ModelSource
from habitcast.apps.device.reading.intake import Event, Intake
from habitcast.apps.device.reading.values import App, Time, name_of, names_of
from habitcast.apps.device.state import Device
from habitcast.core import kinds
from habitcast.core.errors import InputError
from habitcast.core.settings import whole_number
from habitcast.core.storage.atomic import PathLike


class Suggestion(NamedTuple):
    """An app, and the probability that it is the next one opened."""

    app: str
    probability: float


class Ranker:
    """Follows one user's habits as events arrive. Replaying a log through it gives what `apps.predict` gives.

    Apps may be given as text or as whole numbers, and come back as text. It is not safe to share between threads.

    Args:
        model: What `train` returned, or a model folder. By default, the built-in weights.
        state: A file that `save` wrote, here or in the phone library.
        learn: Whether to learn from each launch. By default the built-in weights do, and a trained model does not.
        timezone: The zone of times that are in UTC or have no offset. By default, that of the model's log.
        date_format: How times are spelled, if their day and month could be confused.
        home: Home screens beyond the well-known ones and those of the model's log.
        trust: Apps and events to take as they stand, although they look like a system screen or a launch.

    >>> ranker = Ranker()
    >>> for minute, app in enumerate(["mail", "maps", "chat"] * 10):
    ...     ranker.observe(time=f"2026-03-02T09:{minute:02}", app=app)
    >>> [suggestion.app for suggestion in ranker.rank("2026-03-02T09:30", k=1)]
    ['mail']
    >>> ranker
    Ranker(built-in, learning, 30 launches of 3 apps)
    """

    def __init__(
        self,
        model: ModelSource = None,
        state: PathLike | None = None,
        *,
        learn: bool | None = None,
        timezone: str | None = None,
        date_format: str | None = None,
        home: Iterable[str] = (),
        trust: Iterable[str] = (),
    ) -> None:
        if learn not in (None, True, False):
            raise InputError(f"Cannot use {learn!r} for --learn. Give True, False or None.")
        self._model = opened = DeviceModel.open(model)
        self._learns = opened.learns if learn is None else bool(learn)
        self._device = Device() if state is None else saving.load(state)
        self._forecasts = Forecasts(opened.saved, self._device, self._learns)
        self._intake = Intake(opened, timezone, date_format, home, trust)

    def __repr__(self) -> str:
        seen = f"{len(self._device.launches):,} launches of {len(self._device.names):,} apps"
        return f"Ranker({self._model.saved.manifest['method']}, {'learning' if self._learns else 'frozen'}, {seen})"

    def observe(self, event: Mapping[str, object] | None = None, /, **row: object) -> None:
        """Take in one row of a log, in the plain layout or as one of Android's raw events.

        Columns, times and event names may be spelled in any way that a log may spell them. As in a log, a row is
        passed over if its event is neither a launch nor context, or its time lies outside 1990 to 2090.

        Args:
            event: The row as a mapping.
            **row: The row as keywords: `time`, `event` (by default a launch) and `app`.

        >>> ranker = Ranker()
        >>> ranker.observe(time=1772442000, event="Screen On")
        >>> ranker.observe({"timestamp": "2026-03-02T18:00:05+09:00", "package": "org.example.mail"})
        """
        if event is not None and not hasattr(event, "keys"):
            raise InputError(f"Cannot observe a {type(event).__name__}. Give a mapping, or keywords such as time=.")
        self._record(self._intake.row(self._device, row if event is None else {**event, **row}))

    def observe_android(self, time: Time, package: str | None, code: int | str) -> None:
        """Take in one of Android's raw `UsageEvents`. One that an earlier poll has delivered counts once.

        Args:
            time: Its `getTimeStamp()`.
            package: Its `getPackageName()`.
            code: Its `getEventType()`, or the type's name, such as `"ACTIVITY_RESUMED"`.

        >>> ranker = Ranker()
        >>> for _poll in range(2):
        ...     ranker.observe_android(1772442000000, "org.example.mail", 1)
        ...     ranker.observe_android(1772442009000, "org.example.maps", 1)
        >>> ranker
        Ranker(built-in, learning, 2 launches of 2 apps)
        """
        self._record(self._intake.android(self._device, time, package, code))

    def rank(
        self,
        now: Time | None = None,
        k: int = 5,
        *,
        candidates: Iterable[App] | None = None,
        exclude: Iterable[App] = (),
        pinned: Iterable[App] = (),
    ) -> list[Suggestion]:
        """The apps most likely to be opened next.

        Args:
            now: The time of the launch. With none, the launch may come at any time.
            k: How many apps to give.
            candidates: The apps on the device, by default those seen and not removed. Before any launch, their
                order is taken as the order of likelihood.
            exclude: Apps to leave out. This changes no probability.
            pinned: Apps to put first, in this order. This changes no probability.

        Returns:
            Up to `k` pairs of an app and its probability.

        >>> [app for app, _ in Ranker().rank(k=2, candidates=["phone", "camera", "clock"])]
        ['phone', 'camera']
        """
        k, pins, exclude = whole_number(k, "k"), names_of(pinned), names_of(exclude)
        chances = self._chances(now, candidates, exclude)
        if pins:
            found = dict(chances)
            chances = (
                {app: found.get(app, 0.0) for app in self._pins(pins, found, candidates, exclude)} | found
            ).items()
        return [Suggestion(*pair) for pair in islice(chances, min(k, 2**31))]

    def row(
        self,
        now: Time | None = None,
        size: int = 5,
        *,
        candidates: Iterable[App] | None = None,
        exclude: Iterable[App] = (),
        pinned: Iterable[App] = (),
    ) -> list[str]:
        """Apps for a row of suggestions. Each keeps its place in the last row until another is clearly likelier.

        Args:
            now: The time at which the row is shown.
            size: How many places it has.
            candidates: As for `rank`.
            exclude: Apps to leave out.
            pinned: Apps for the first places.

        Returns:
            Up to `size` apps, in the order of their places.

        >>> Ranker().row(size=2, candidates=["phone", "camera", "clock"], pinned=["clock"])
        ['clock', 'phone']
        """
        size, exclude = whole_number(size, "size", high=MAX_APPS), names_of(exclude)
        chances = dict(self._chances(now, candidates, exclude))
        pins = self._pins(names_of(pinned), chances, candidates, exclude)[:size]
        for app in pins:
            chances.pop(app, None)
        self._device.row = policies.row(self._device.row, chances, size - len(pins))
        return [*pins, *self._device.row]

    def preload(
        self,
        resident: Iterable[App],
        budget: int,
        *,
        candidates: Iterable[App] | None = None,
        exclude: Iterable[App] = (),
    ) -> policies.Preload[str]:
        """Which apps to load before the next launch, and which to let go. The app launched last always stays.

        Args:
            resident: The apps that are in memory.
            budget: How many apps there is room for.
            candidates: As for `rank`.
            exclude: Apps that must not be loaded.

        Returns:
            The pair of lists `load` and `release`.

        >>> Ranker().preload(["clock"], 1, candidates=["phone", "clock"])
        Preload(load=['phone'], release=['clock'])
        """
        chances = dict(self._chances(None, candidates, names_of(exclude)))
        room = whole_number(budget, "budget", high=MAX_APPS)
        return policies.preload(names_of(resident), chances, room, self._device.last_app)

    def forget(self, app: App) -> None:
        """Erase an app's name, launches and notifications. The learned weights name no app, and stay.

        Args:
            app: The app.
        """
        if name := name_of(app):
            self._device.forget(name)
            self._intake.reset()

    def clear(self) -> None:
        """Erase everything observed and learned."""
        self._device = Device()
        self._forecasts.take(self._device)
        self._intake.reset()

    def save(self, path: PathLike) -> None:
        """Write the state, whole or not at all. Another model can take it up, and then only the learning is lost.

        Args:
            path: The file. If it is new, only its owner can read it.
        """
        saving.save(self._device, path)

    def _record(self, event: Event | None) -> None:
        if event:
            self._device.advance(*event.clock)
            if event.kind == kinds.LAUNCH and event.app:
                self._forecasts.learn(event.app, event.clock)
            self._device.record(event.kind, event.app)

    def _chances(
        self, now: Time | None, candidates: Iterable[App] | None, exclude: list[str]
    ) -> Iterable[tuple[str, float]]:
        # With a faulty clock, the question without a time is the one that can still be answered.
        chances = self._forecasts.chances(None if now is None else self._intake.clock(self._device, now), candidates)
        hidden = set(exclude)
        return (pair for pair in chances if pair[0] not in hidden) if hidden else chances

    def _pins(self, pins: list[str], chances: Mapping[str, float], candidates: object, exclude: list[str]) -> list[str]:
        """A pin outlasts everything but the app's removal."""
        known = {*self._device.slots, *exclude} if pins else ()
        return [app for app in pins if app in chances or (candidates is None and app not in known)]
