"""The bounded state that one device keeps: what `Timeline` holds for a whole log, updated an event at a time."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from habitcast.apps.data import inputs as fields
from habitcast.apps.data.inputs import APP, FIELDS, INSTALL_APP, MAX_APPS, NONE, STEP, WINDOW, Ints
from habitcast.core import kinds
from habitcast.core.errors import InputError
from habitcast.core.storage.atomic import PathLike, replacing

STATE_VERSION = 1
_FORMAT = "habitcast device state"
_WIDTH = len(FIELDS["launches"])
_SWITCHES = {
    kinds.HEADSET_OFF: (fields.HEADSET, 0),
    kinds.HEADSET_ON: (fields.HEADSET, 1),
    kinds.WIFI_OFF: (fields.WIFI, 0),
    kinds.WIFI_ON: (fields.WIFI, 1),
    kinds.INSTALL: (fields.INSTALL_KIND, 0),
    kinds.UPDATE: (fields.INSTALL_KIND, 1),
}
_STAMPS = {kinds.SCREEN_ON: fields.SCREEN_ON, kinds.SCREEN_OFF: fields.SCREEN_OFF}


@dataclass(eq=False)
class Device:
    """`launches` [H, 7], `query` [9] and `apps` [C, 3] are the network's inputs as of the last event."""

    slots: dict[str, int] = field(default_factory=dict)
    launches: Ints = field(default_factory=lambda: np.zeros((0, _WIDTH), np.int64))
    query: Ints = field(default_factory=lambda: np.array([NONE, 0, *[NONE] * 6, 0]))
    apps: Ints = field(default_factory=lambda: np.zeros((0, len(FIELDS["apps"])), np.int64))
    #: The state of the Android cleaner.
    android: dict[str, str | None] = field(default_factory=lambda: {"front": None, "screen": None})

    def record(self, time: int, utc_offset: int, kind: str, app: str | None) -> None:
        """Take in one launch or context event."""
        self.query[[fields.TIME, fields.UTC_OFFSET]] = time, utc_offset
        if app is not None and kind in (kinds.LAUNCH, kinds.INSTALL):
            slot = self._open(app)
            if kind == kinds.INSTALL or not self.apps[slot, fields.CANDIDATE]:
                self.apps[slot, : fields.APP_ID] = 1, time if kind == kinds.INSTALL else NONE
        slot = NONE if app is None else self.slots.get(app, NONE)
        if kind == kinds.LAUNCH:
            kept = self.launches[STEP:] if len(self.launches) == WINDOW else self.launches
            self.launches = np.vstack([kept, [*self.query[:APP], slot]])
        elif kind == kinds.UNINSTALL and slot != NONE:
            self.apps[slot, : fields.APP_ID] = 0, NONE
        elif kind in _STAMPS:
            self.query[_STAMPS[kind]] = time
        elif kind in _SWITCHES:
            place, value = _SWITCHES[kind]
            self.query[place] = value
            if place == fields.INSTALL_KIND:
                self.query[INSTALL_APP] = slot

    def forget(self, app: str) -> None:
        """Remove every trace of the app, and close the gap among the slots."""
        if self.android["front"] == app:
            self.android = {**self.android, "front": None}
        if (slot := self.slots.pop(app, None)) is None:
            return
        self.slots = {name: place for place, name in enumerate(self.slots)}
        self.apps = np.delete(self.apps, slot, axis=0)
        self.launches = self.launches[self.launches[:, APP] != slot]
        self.launches[:, APP] -= self.launches[:, APP] > slot
        last = self.query[INSTALL_APP]
        self.query[INSTALL_APP] = NONE if last == slot else last - (last > slot)

    def _open(self, app: str) -> int:
        if app not in self.slots:
            if len(self.slots) == MAX_APPS:
                last_use = self.apps[:, fields.INSTALLED].copy()
                np.maximum.at(last_use, self.launches[:, APP], self.launches[:, fields.TIME])
                self.forget(list(self.slots)[int(last_use.argmin())])
            self.slots[app] = len(self.slots)
            self.apps = np.vstack([self.apps, [0, NONE, 0]])
        return self.slots[app]

    def save(self, path: PathLike) -> None:
        """Write JSON, whole or not at all."""
        arrays = {name: getattr(self, name).tolist() for name in ("launches", "query", "apps")}
        state = {"format": _FORMAT, "version": STATE_VERSION, "names": list(self.slots), "android": self.android}
        with replacing(path) as draft:
            draft.touch(mode=0o600)
            draft.write_text(json.dumps(state | arrays, separators=(",", ":")), encoding="utf-8")

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save` wrote, refusing anything else."""
        try:
            state = json.loads(Path(path).read_bytes())
            if state["format"] == _FORMAT and state["version"] > STATE_VERSION:
                raise InputError(
                    f"{path} holds device state of version {state['version']}. Upgrade habitcast to read it."
                )
            slots = {name: place for place, name in enumerate(state["names"])}
            shapes = {
                "launches": (-1, _WIDTH),
                "query": (len(FIELDS["queries"]),),
                "apps": (len(slots), len(FIELDS["apps"])),
            }
            arrays = [np.array(state[name], np.int64).reshape(shape) for name, shape in shapes.items()]
            device = cls(slots, arrays[0], arrays[1], arrays[2], {key: state["android"][key] for key in cls().android})
            device._check()
        except OSError as error:
            raise InputError(f"Cannot read the device state {path}: {error.strerror}.") from error
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            raise InputError(f"{path} is damaged, or is not device state. Start a new Ranker without it.") from error
        return device

    def _check(self) -> None:
        named = np.isin(self.launches[:, APP], np.arange(len(self.slots))).all()
        named &= NONE <= self.query[INSTALL_APP] < len(self.slots) <= MAX_APPS
        if not (named and len(self.launches) <= WINDOW and all(isinstance(name, str) for name in self.slots)):
            raise ValueError("slots and launches do not fit together")
