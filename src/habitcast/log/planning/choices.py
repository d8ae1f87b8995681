"""The choices behind a log's reading: the user's, a model's, and the conflicts between them."""

from collections.abc import Mapping
from typing import Any

from habitcast.core.errors import InputError
from habitcast.log.events import EventLog
from habitcast.log.options import ReadOptions
from habitcast.log.values.columns import USUAL, key
from habitcast.log.values.zones import find_zone

#: The choices that change what a log means, so that a model must be scored as it was trained; and their defaults.
BINDING: dict[str, Any] = {"timezone": "UTC", "activity": [], "not_activity": [], "ignore_apps": [], "home": []}
#: The choices that depend on the export at hand, for which a model's are only the default.
REMEMBERED = ("date_format", "encoding", "zero_amounts", "ids", "trust")
_ANSWERS = {"phones": ("one", "each"), "zero_amounts": ("active", "inactive"), "ids": ("text", "numbers")}
_CLOCKS = {"timestamp": "timestamps", "date": "dates", "day": "day numbers"}


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user gave, checked and in the form in which a manifest holds them."""
    if unknown := sorted(options.keys() - ReadOptions.__annotations__.keys()):
        raise TypeError(f"Unknown option {unknown[0]!r}. A log is read with: {', '.join(ReadOptions.__annotations__)}.")
    chosen = {name: value for name, value in options.items() if value or (value == "" and name in USUAL)}
    for name, value in chosen.items():
        if name in ("keep", "trust") or BINDING.get(name) == []:
            values = [value] if isinstance(value, str) else list(dict.fromkeys(value))
            chosen[name] = values if name == "keep" else sorted(values)
        elif name in USUAL:
            chosen[name] = str(value)
        elif name == "timezone":
            chosen[name] = find_zone(str(value))
        elif name in _ANSWERS and value not in _ANSWERS[name]:
            raise InputError(f"{_flag(name)} takes {' or '.join(_ANSWERS[name])}, not {value!r}.")
    return chosen


def merged(chosen: Mapping[str, Any], like: Mapping[str, Any]) -> dict[str, Any]:
    """The user's options over a model's, refusing any that contradicts the model."""
    settled = {**BINDING, **{name: like[name] for name in (*BINDING, *REMEMBERED) if name in like}, **chosen}
    for name in sorted({*BINDING, "trust"} & chosen.keys() & like.keys()):
        if _adds(name, chosen[name], like):
            settled[name] = sorted({*like[name], *chosen[name]})
        elif chosen[name] != like[name]:
            raise InputError(
                f"The model was trained with {_say(name, like[name])}, which conflicts with "
                f"{_say(name, chosen[name])}. Leave that option out, or train again with it."
            )
    return settled


def _adds(name: str, values: list[str], like: Mapping[str, Any]) -> bool:
    """Whether a list only answers a question that the model's log did not raise, as a new campaign or phone may."""
    if name == "not_activity":
        counted = {event.lower() for event in like.get("events", ())} - {event.lower() for event in like[name]}
        return not counted & {event.lower() for event in values}
    return name in ("home", "trust")


def check_options(log: EventLog, chosen: Mapping[str, Any], like: Mapping[str, Any]) -> None:
    """Refuse a log that was read already, and not as the options or the model now ask."""
    for name, value in ({name: like[name] for name in BINDING if name in like} | dict(chosen)).items():
        if not _was_read_with(log, name, value):
            raise InputError(
                f"{log.name} has been read already, and not with {_say(name, value)}. "
                "Give its path instead, or read it again that way."
            )


def _was_read_with(log: EventLog, name: str, value: Any) -> bool:
    columns = log.reading.get("columns", {})
    if name in ("not_activity", "home", "trust"):
        return set(value) <= set(log.reading.get(name, ()))
    if name == "keep":
        return log.kept is not None and set(value) <= set(log.kept.columns)
    if name in USUAL:
        return key(value) in (key(columns.get(name, "")), key(columns.get("date", "") + columns.get(name, "")))
    return bool(value == {**BINDING, **log.reading, "timezone": log.timezone}.get(name))


def check_like(log: EventLog, like: Mapping[str, Any]) -> None:
    """Refuse a log whose times or ids are of another kind than a model's."""
    if like.get("clock", log.clock) != log.clock:
        raise InputError(
            f"The model was trained on {_CLOCKS[like['clock']]}, and {log.name} has {_CLOCKS[log.clock]}. "
            "Give a log of the same kind, or train on this one."
        )
    before, now = (reading.get("columns", {}).get("user") for reading in (like, log.reading))
    # Another layout has other names for the same ids, but one export's id columns count people differently.
    one_export = like.get("format") == log.reading.get("format") != "plain"
    if before and now and key(before) != key(now) and (one_export or key(before) in log.reading.get("other_ids", [])):
        raise InputError(
            f"The model tells users apart by the column {before!r}, and {log.name} by {now!r}. "
            f"Give a log with ids in {before!r} and leave --user out, or train again."
        )


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-").replace("-apps", "-app")


def _say(name: str, value: Any) -> str:
    return (
        " ".join(f"{_flag(name)} {each!r}" for each in (value if isinstance(value, list) else [value]))
        or f"no {_flag(name)}"
    )
