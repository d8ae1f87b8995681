"""Device state as a file, which the phone library reads and writes too. docs/device-files.md lists its fields."""

import json
from collections import OrderedDict

import numpy as np

from habitcast.apps.data import inputs as fields
from habitcast.apps.data.inputs import APP, FIELDS, MAX_APPS, NONE, WINDOW, Ints
from habitcast.apps.device.files.container import MAX_BYTES, Container, Field, Layout, TooNewError, pack
from habitcast.apps.device.reading.polls import REMEMBERED, RecentEvents
from habitcast.apps.device.state import UNSEEN, Device
from habitcast.apps.methods.runtime import Learned
from habitcast.core.errors import InputError
from habitcast.core.storage.atomic import PathLike, located, writing

STATE = Layout(b"HABITSTA", 2)
_LAUNCH_WIDTH, _QUERY_WIDTH = len(FIELDS["launches"]), len(FIELDS["queries"])
_CLEANER = ("front", "screen")


def save(device: Device, path: PathLike) -> None:
    """Write the state whole or not at all. A new file can be read only by its owner."""
    content: dict[str, Field] = {
        "names": device.names,
        "stalest": np.array(list(device.slots.values()), np.int32),
        "apps": device.apps,
        "held": np.array(sorted(device.held), np.int32),
        "held.last": np.array([device.held_last], np.int32),
        "launches": device.launches,
        "query": device.query,
        "covered": np.array([device.covered], np.int64),
        "row": device.row,
        "android.cleaner": [device.android[key] or "" for key in _CLEANER],
        "android.seen": np.array(device.recent.prints, np.int32),
        "android.latest": np.array([device.recent.latest], np.int64),
        "learned.model": [device.learned_for] if device.learned else [],
    }
    if device.learned:
        content |= {"learned.lessons": device.learned.lessons, "learned.numbers": device.learned.numbers}
    with writing(path, private=True) as stream:
        stream.write(pack(STATE, content))


def load(path: PathLike) -> Device:
    """Read state of any version so far, refusing anything else."""
    try:
        with located(path).open("rb") as stream:
            content = stream.read(min(located(path).stat().st_size, MAX_BYTES) + 1)
        return _from_version_1(content) if content.lstrip().startswith(b"{") else _restore(Container(STATE, content))
    except OSError as error:
        raise InputError(f"Cannot read the device state {path}: {error.strerror}.") from error
    except TooNewError as error:
        raise InputError(f"The device state {path} is too new: {error}. Upgrade habitcast to read it.") from None
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not device state. Start a new Ranker without it.") from error


def _restore(file: Container) -> Device:
    names = file.texts("names", MAX_APPS)
    device = _device(
        names,
        file.numbers("launches", np.int64, -1, _LAUNCH_WIDTH),
        file.numbers("query", np.int64, _QUERY_WIDTH),
        file.numbers("apps", np.int64, len(names), len(UNSEEN)),
    )
    stalest, held = file.numbers("stalest", np.int32, len(names)), file.numbers("held", np.int32)
    seen, device.held_last = file.numbers("android.seen", np.int32), file.numbers("held.last", np.int32, 1).item()
    _require(np.array_equal(np.sort(stalest), np.arange(len(names))), "order of use")
    _require(_within(held, 0, len(names)) and NONE <= device.held_last < len(names), "held notifications")
    _require(len(held) <= len(names) and len(seen) <= REMEMBERED, "sizes")
    device.slots = OrderedDict((names[slot], slot) for slot in stalest.tolist())
    device.held, device.row = set(held.tolist()), file.texts("row", MAX_APPS)
    device.covered = file.numbers("covered", np.int64, 1).item()
    cleaner = file.texts("android.cleaner", len(_CLEANER))
    device.android = {key: value or None for key, value in zip(_CLEANER, cleaner, strict=True)}
    device.recent = RecentEvents(seen.tolist(), file.numbers("android.latest", np.int64, 1).item())
    for device.learned_for in file.texts("learned.model", 1):
        numbers = file.numbers("learned.numbers", np.float32, 1, 4, -1)
        device.learned = Learned(numbers, file.numbers("learned.lessons", np.int64, 1))
        _require(device.learned.lessons[0] >= 0 and (numbers[0, 2] >= 0).all(), "learning")
    return device


def _from_version_1(content: bytes) -> Device:
    """Version 1 was JSON. It lacks the last columns of each table, and had no learning."""
    state = json.loads(content)
    _require((state["format"], state["version"]) == ("habitcast device state", 1), "version")

    def widened(name: str, width: int, lacking: int) -> Ints:
        rows = np.array(state[name], np.int64).reshape(-1, width - lacking)
        return np.pad(rows, ((0, 0), (0, lacking)), constant_values=NONE)

    launches, (query,) = widened("launches", _LAUNCH_WIDTH, 3), widened("query", _QUERY_WIDTH, 3)
    device = _device(state["names"], launches, query, widened("apps", len(UNSEEN), 1))
    last_use = device.apps[:, fields.INSTALLED].copy()
    np.maximum.at(last_use, launches[:, APP], launches[:, fields.TIME])
    device.slots = OrderedDict((device.names[slot], slot) for slot in last_use.argsort(kind="stable").tolist())
    device.android = {key: state["android"][key] for key in _CLEANER}
    _require(all(isinstance(value, str | None) for value in device.android.values()), "Android state")
    return device


def _device(names: list[str], launches: Ints, query: Ints, apps: Ints) -> Device:
    """A device with these tables, if they fit together. It still needs its `slots`."""
    count = len(names)
    _require(isinstance(names, list) and all(isinstance(name, str) for name in names), "names")
    _require(len(set(names)) == len(apps) == count <= MAX_APPS and len(launches) <= WINDOW, "sizes")
    mentioned = np.r_[launches[:, fields.NOTIFIED_APP], query[[fields.INSTALL_APP, fields.NOTIFIED_APP]]]
    _require(_within(launches[:, APP], 0, count) and _within(mentioned, NONE, count), "slots")
    _require(_within(apps[:, fields.CANDIDATE], 0, 2) and _within(query[[fields.INSTALL_KIND]], NONE, 2), "flags")
    for rows in (launches, query[None]):
        _require(_within(rows[:, [fields.HEADSET, fields.WIFI, fields.CHARGING]], NONE, 2), "flags")
    device = Device(names, query=query, apps=apps)
    device.launches = launches
    return device


def _within(values: Ints, low: int, end: int) -> bool:
    return bool(((low <= values) & (values < end)).all())


def _require(holds: object, part: str) -> None:
    if not holds:
        raise ValueError(f"its {part} cannot be right")
