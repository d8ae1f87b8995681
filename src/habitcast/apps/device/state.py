"""The bounded state that one device keeps: what `Timeline` holds for a whole log, updated an event at a time."""

from collections import OrderedDict
from dataclasses import dataclass, field

import numpy as np

from habitcast.apps.data import inputs as fields
from habitcast.apps.data.inputs import APP, FIELDS, MAX_APPS, NONE, STEP, TIME, WINDOW, Ints
from habitcast.apps.device.reading.polls import RecentEvents
from habitcast.apps.methods.runtime import Learned
from habitcast.core import kinds

#: The row of `apps` for an app of which nothing is known, and which is no candidate.
UNSEEN = np.array([0, NONE, 0, NONE])
IN_FRONT = 0
_SWITCHES = {
    kinds.HEADSET_OFF: (fields.HEADSET, 0),
    kinds.HEADSET_ON: (fields.HEADSET, 1),
    kinds.WIFI_OFF: (fields.WIFI, 0),
    kinds.WIFI_ON: (fields.WIFI, 1),
    kinds.CHARGING_OFF: (fields.CHARGING, 0),
    kinds.CHARGING_ON: (fields.CHARGING, 1),
    kinds.INSTALL: (fields.INSTALL_KIND, 0),
    kinds.UPDATE: (fields.INSTALL_KIND, 1),
}
_STAMPS = {kinds.SCREEN_ON: fields.SCREEN_ON, kinds.SCREEN_OFF: fields.SCREEN_OFF}


def _first_query() -> Ints:
    query = np.full(len(FIELDS["queries"]), NONE)
    query[[fields.UTC_OFFSET, fields.TIME_KNOWN]] = 0
    return query


@dataclass(eq=False)
class Device:
    """`launches` [H, 10], `query` [12] and `apps` [C, 4] are the network's inputs as of the last event."""

    #: Each slot's app.
    names: list[str] = field(default_factory=list)
    #: Each app's slot. The app that has gone longest without a launch or an install is first.
    slots: OrderedDict[str, int] = field(default_factory=OrderedDict)
    query: Ints = field(default_factory=_first_query)
    apps: Ints = field(default_factory=lambda: np.zeros((0, len(UNSEEN)), np.int64))
    #: The slots that posted a notification at the time of the last event, and the last to do so. These wait for the
    #: clock to move, since a launch with the same time stamp may be what caused them.
    held: set[int] = field(default_factory=set)
    held_last: int = NONE
    #: `IN_FRONT` if the last row was a launch; the time of a keyboard or dialog that has come up since; or else -1.
    covered: int = NONE
    #: The row of suggestions that was given last. A forgotten app leaves an empty place, so that no other moves.
    row: list[str] = field(default_factory=list)
    #: The state of the Android cleaner, and the raw events that it has had.
    android: dict[str, str | None] = field(default_factory=lambda: {"front": None, "screen": None})
    recent: RecentEvents = field(default_factory=RecentEvents)
    #: What has been learned, and the fingerprint of the model that it belongs to.
    learned: Learned | None = None
    learned_for: str = ""
    #: Grows whenever a name's slot may have changed.
    renamings: int = 0
    # `STEP` rows of padding lie before the launches, so that a padded history needs no copy.
    _table: Ints = field(default_factory=lambda: np.full((STEP + WINDOW, len(FIELDS["launches"])), NONE))
    _count: int = 0

    @property
    def launches(self) -> Ints:
        """[H, 10], oldest first."""
        return self._table[STEP : STEP + self._count]

    @launches.setter
    def launches(self, rows: Ints) -> None:
        self._count = len(rows)
        self._table[STEP : STEP + self._count] = rows

    @property
    def padded_launches(self) -> Ints:
        """The launches after padding to whole steps, which leaves few enough shapes for the runtime to plan each."""
        return self._table[STEP - -self._count % STEP : STEP + self._count]

    @property
    def last_app(self) -> str | None:
        """The app that was launched last."""
        return self.names[self._table[STEP + self._count - 1, APP]] if self._count else None

    def advance(self, time: int, utc_offset: int) -> None:
        """Move to the time of the next event."""
        if self.held_last != NONE and time != self.query[TIME]:
            self._hear(self.query, self.apps)
            self.held, self.held_last = set(), NONE
        self.query[TIME], self.query[fields.UTC_OFFSET] = time, utc_offset

    def record(self, kind: str, app: str | None) -> None:
        """Take in a launch or a context event, at the time given to `advance`."""
        time = self.query[TIME]
        if app is not None and kind in (kinds.LAUNCH, kinds.INSTALL):
            slot = self._open(app)
            if kind == kinds.INSTALL or not self.apps[slot, fields.CANDIDATE]:
                self.apps[slot, : fields.APP_ID] = 1, time if kind == kinds.INSTALL else NONE
        slot = NONE if app is None else self.slots.get(app, NONE)
        if kind == kinds.LAUNCH:
            if self._count == WINDOW:
                self.launches = self.launches[STEP:]
            self._table[STEP + self._count] = [*self.query[:APP], slot, *self.query[fields.LATER]]
            self._count += 1
        elif kind == kinds.UNINSTALL and slot != NONE:
            self.apps[slot, : fields.APP_ID] = 0, NONE
        elif kind == kinds.NOTIFICATION and slot != NONE:
            self.held.add(slot)
            self.held_last = slot
        elif kind in _STAMPS:
            self.query[_STAMPS[kind]] = time
        elif kind in _SWITCHES:
            place, value = _SWITCHES[kind]
            self.query[place] = value
            if place == fields.INSTALL_KIND:
                self.query[fields.INSTALL_APP] = slot

    def ask(self, clock: tuple[int, int] | None) -> tuple[Ints, Ints]:
        """Copies of `query` and `apps` for a launch at a time and a UTC offset, or with none, at any later time."""
        query, apps = self.query.copy(), self.apps.copy()
        if self.held_last != NONE and (clock is None or clock[0] > query[TIME]):
            self._hear(query, apps)
        if clock:
            query[TIME], query[fields.UTC_OFFSET], query[fields.TIME_KNOWN] = *clock, 1
        return query, apps

    def forget(self, app: str) -> None:
        """Remove every trace of the app, and close the gap among the slots."""
        self.covered = NONE if app == self.last_app else self.covered
        self.row = ["" if name == app else name for name in self.row]
        if self.android["front"] == app:
            self.android = {**self.android, "front": None}
        if (slot := self.slots.pop(app, None)) is None:
            return
        # The last entry, which -1 reaches, keeps an absent slot absent.
        moved = np.r_[:slot, NONE, slot : len(self.slots), NONE]
        del self.names[slot]
        self.slots = OrderedDict((name, int(moved[place])) for name, place in self.slots.items())
        self.apps = np.delete(self.apps, slot, axis=0)
        self.launches = self.launches[self.launches[:, APP] != slot]
        # A query has `INSTALL_APP` where a launch has `APP`.
        for rows in (self.launches, self.query[None]):
            rows[rows[:, fields.NOTIFIED_APP] == slot, fields.NOTIFIED] = NONE
            rows[:, [APP, fields.NOTIFIED_APP]] = moved[rows[:, [APP, fields.NOTIFIED_APP]]]
        self.held = {int(moved[place]) for place in self.held - {slot}}
        self.held_last = max(self.held, default=NONE) if self.held_last == slot else int(moved[self.held_last])
        self.renamings += 1

    def _hear(self, query: Ints, apps: Ints) -> None:
        """Let the notifications that were held count."""
        apps[list(self.held), fields.POSTED] = query[fields.NOTIFIED] = self.query[TIME]
        query[fields.NOTIFIED_APP] = self.held_last

    def _open(self, app: str) -> int:
        if app in self.slots:
            self.slots.move_to_end(app)
            return self.slots[app]
        if len(self.names) < MAX_APPS:
            slot = len(self.names)
            self.names.append(app)
            self.apps = np.vstack([self.apps, UNSEEN])
        else:
            _, slot = self.slots.popitem(last=False)
            self.names[slot], self.apps[slot] = app, UNSEEN
            self.held.discard(slot)
        self.slots[app] = slot
        self.renamings += 1
        return slot
