"""How phone and desktop exports name their events, and which of those are only noise."""

from collections.abc import Mapping, Sequence

import polars as pl

from habitcast.core import kinds
from habitcast.log.formats import android

#: The event of a row that a format has, but that is neither a launch nor context.
OTHER = "\0other"
_UNLOCK = "\0unlock"
_EVENT, _APP = pl.col("event"), pl.col("app")
_KIND = _EVENT.cast(pl.String)
_LAST_SCREEN = pl.when(_KIND.ne(kinds.LAUNCH)).then(_KIND).forward_fill().shift().over("user")


def clean_android(rows: pl.DataFrame, home: Sequence[str]) -> pl.Series:
    """One launch for each run of resumes, without home screens and dialogs."""
    events: list[str | None] = []
    for phone in rows.select("user", "app", _EVENT.cast(pl.String).cast(pl.Int32)).partition_by("user"):
        events += map(android.Cleaner(home).feed, phone["app"], phone["event"])
    return pl.Series(events, dtype=pl.String)


def clean_app_usage(rows: pl.DataFrame, _home: Sequence[str]) -> pl.Series:
    """A wake and the unlock that follows it are one `screen_on`."""
    awake = (_KIND == _UNLOCK) & _LAST_SCREEN.eq_missing(kinds.SCREEN_ON)
    return rows.select(pl.when(~awake).then(_KIND.replace(_UNLOCK, kinds.SCREEN_ON))).to_series()


def clean_activitywatch(rows: pl.DataFrame, _home: Sequence[str]) -> pl.Series:
    """A new title is no launch, unless the user has been away since the last one."""
    returns = ((_KIND == kinds.SCREEN_ON) & _LAST_SCREEN.ne_missing(kinds.SCREEN_ON)).cum_sum()
    same_window = [
        value.eq_missing(pl.when(_APP.is_not_null()).then(value).forward_fill().shift())
        for value in (_APP, returns, pl.col("user"))
    ]
    repeat = (
        pl.when(_KIND == kinds.LAUNCH).then(pl.all_horizontal(same_window)).otherwise(_LAST_SCREEN.eq_missing(_KIND))
    )
    return rows.select(pl.when(~repeat).then(_KIND)).to_series()


def _lookup(text: pl.Expr, events: Mapping[str, str]) -> pl.Expr:
    return text.str.strip_chars().str.to_lowercase().replace_strict(events, default=OTHER, return_dtype=pl.String)


_CODES = {
    android.RESUMED: ("activity_resumed", "move_to_foreground"),
    android.SCREEN_INTERACTIVE: ("screen_interactive",),
    android.SCREEN_NON_INTERACTIVE: ("screen_non_interactive",),
    android.DEVICE_SHUTDOWN: ("device_shutdown",),
}
ANDROID = {
    "event": _lookup(_EVENT, {name: str(code) for code, names in _CODES.items() for name in (*names, str(code))})
}
LOOKS_ANDROID = _EVENT.str.contains("(?i)^(activity_resumed|move_to_foreground)$").any() | (
    _EVENT.str.contains(r"^\s*\d\d?\s*$").all()
    & (_EVENT.str.strip_chars() == "1").any()
    & (_APP.str.contains(r"\w\.\w+\.\w").any() | _EVENT.is_in(["15", "16"]).any() & (_APP == "android").any())
)

_CLICK = _EVENT.str.contains("(?i)app.?click")
_CTR_RAD_VALUES = {
    **{kind: kind for kind in kinds.CONTEXT},
    "headset_connected": kinds.HEADSET_ON,
    "headset_disconnected": kinds.HEADSET_OFF,
    "wifi_connected": kinds.WIFI_ON,
    "wifi_disconnected": kinds.WIFI_OFF,
}

CTR_RAD = {
    "event": pl.when(_CLICK).then(pl.lit(kinds.LAUNCH)).otherwise(_lookup(_APP, _CTR_RAD_VALUES)),
    "app": pl.when(_CLICK).then(_APP),
}
LOOKS_CTR_RAD = _CLICK.any() | _EVENT.str.contains("(?i)^(screen|headset|wifi|install)$").all()

LSAPP = {"event": _lookup(_EVENT, {"opened": kinds.LAUNCH})}

_ROW = _APP.str.normalize("NFC").str.strip_chars()
_APP_USAGE_EVENT = pl.coalesce(
    *(
        pl.when(_ROW.str.contains(f"(?i)^({pattern})$")).then(pl.lit(event))
        for event, pattern in {
            _UNLOCK: r"Screen on \(unlocked\)|Écran allumé \(déverrouillé\)",
            kinds.SCREEN_ON: r"(Screen on|Écran allumé)( \(.*\))?",
            kinds.SCREEN_OFF: r"(Screen off|Écran éteint)( \(.*\))?",
            OTHER: r"Device (boot|shutdown)|Appareil (allumé|éteint)|Notifications? (envoyées?|posted|sent) \(.*\)"
            r"|Activity history,.*|Created by App Usage.*",
        }.items()
    ),
    pl.lit(kinds.LAUNCH),
)

APP_USAGE = {"event": _APP_USAGE_EVENT, "app": pl.when(_APP_USAGE_EVENT.eq(kinds.LAUNCH)).then(_APP)}
