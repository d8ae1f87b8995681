"""The exports of phones and desktops, and how each names its events."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import polars as pl

from habitcast.core import kinds
from habitcast.log.formats import android, resumes
from habitcast.log.formats.layouts import OTHER, Format
from habitcast.log.sources.readers.dumps import UNLOCK
from habitcast.log.values.columns import usual

_EVENT, _APP = pl.col("event"), pl.col("app")
_PACKAGE = ("package", "package_name", "app_package_name", "app_full_name", *usual("app"))


def _lookup(text: pl.Expr, events: Mapping[str, object]) -> pl.Expr:
    names = {spelled: str(event) for spelled, event in events.items()}
    return text.str.strip_chars().str.to_lowercase().replace_strict(names, default=OTHER, return_dtype=pl.String)


def _wellbeing(tables: Mapping[str, Collection[str]]) -> str | None:
    if not ("package_id" in tables.get("events", ()) and "package_name" in tables.get("packages", ())):
        return None
    return """SELECT timestamp, type, package_name FROM events
        LEFT JOIN packages ON packages._id = events.package_id ORDER BY events.rowid"""


def _knowledge(tables: Mapping[str, Collection[str]]) -> str | None:
    if "ZSTREAMNAME" not in (columns := tables.get("ZOBJECT", ())):
        return None
    offset, state = (name if name in columns else "NULL" for name in ("ZSECONDSFROMGMT", "ZVALUEINTEGER"))
    sender = "NULL"
    if "ZSOURCE" in columns and "ZBUNDLEID" in tables.get("ZSOURCE", ()):
        sender = "(SELECT ZBUNDLEID FROM ZSOURCE WHERE ZSOURCE.Z_PK = ZOBJECT.ZSOURCE)"
    # Both streams tell of the same launches, and newer systems fill only the second.
    return f"""SELECT ZSTARTDATE, {offset} AS ZSECONDSFROMGMT,
            CASE ZSTREAMNAME
                WHEN '/display/isBacklit' THEN CASE {state} WHEN 1 THEN 'screen_on' WHEN 0 THEN 'screen_off' END
                WHEN '/device/isPluggedIn' THEN CASE {state} WHEN 1 THEN 'charging_on' WHEN 0 THEN 'charging_off' END
                WHEN '/notification/usage' THEN CASE ZVALUESTRING WHEN 'Receive' THEN 'notification' END
                WHEN (SELECT min(ZSTREAMNAME) FROM ZOBJECT WHERE ZSTREAMNAME IN ('/app/inFocus', '/app/usage'))
                    THEN 'launch'
            END AS ZSTREAMNAME,
            CASE ZSTREAMNAME WHEN '/notification/usage' THEN {sender} ELSE ZVALUESTRING END AS ZVALUESTRING
        FROM ZOBJECT ORDER BY rowid"""


_CLICK = _EVENT.str.contains("(?i)app.?click")
_NOTIFIED = _EVENT.str.contains("(?i)^notification$")
_CTR_RAD_VALUES = {
    **{kind: kind for kind in kinds.CONTEXT},
    **{f"{thing}_connected": f"{thing}_on" for thing in ("headset", "wifi", "charging")},
    **{f"{thing}_disconnected": f"{thing}_off" for thing in ("headset", "wifi", "charging")},
    "power_connected": kinds.CHARGING_ON,
    "power_disconnected": kinds.CHARGING_OFF,
}
_CTR_RAD = Format(
    "ctr-rad",
    signs=("EventType", "Timestamp", "Value"),
    looks=_CLICK.any() | _EVENT.str.contains("(?i)^(screen|headset|wifi|install|charging|power|notification)$").all(),
    columns={"user": ("UserID",), "time": ("Timestamp",), "event": ("EventType",), "app": ("Value",)},
    derive={
        "event": pl.when(_CLICK)
        .then(pl.lit(kinds.LAUNCH))
        .when(_NOTIFIED)
        .then(pl.lit(kinds.NOTIFICATION))
        .otherwise(_lookup(_APP, _CTR_RAD_VALUES)),
        "app": pl.when(_CLICK | _NOTIFIED).then(_APP),
    },
)

_TYPES = [
    spelled
    for name, code in android.CODES.items()
    for words in [name.replace("_", " ")]
    for spelled in (name, words, words.replace("non ", "non-"), str(code), f"{code}.0", f"unknown importance: {code}")
]
_CODE = _EVENT.str.strip_chars().str.strip_suffix(".0")
USAGE_EVENTS = Format(
    "usage-events",
    looks=_EVENT.str.contains("(?i)^(activity[_ ]resumed|move[_ ]to[_ ]foreground)$").any()
    | (
        _CODE.str.contains(r"^\d{1,3}$").all()
        & (_CODE == "1").any()
        & (_APP.str.contains(r"\w\.\w+\.\w").any() | _CODE.is_in(["15", "16"]).any() & (_APP == "android").any())
    ),
    first_row=r"\d{13}\n.*[^\d\n.-].*\n\d\d?\n*",
    positions=("time", "app", "event"),
    columns={"event": (*usual("event"), *android.CODE_COLUMNS), "app": _PACKAGE, "amount": ()},
    usual_names=True,
    derive={"event": _lookup(_EVENT, {spelled: android.code_of(spelled) for spelled in _TYPES})},
    clean=resumes.clean_android,
)
_CHRONICLE = replace(
    USAGE_EVENTS,
    name="chronicle",
    signs=("app_package_name|app_full_name", "interaction_type|app_record_type", "event_timestamp|app_date_logged"),
    looks=None,
    first_row=None,
    columns={
        "user": ("participant_id",),
        "time": ("event_timestamp", "app_date_logged"),
        "event": ("interaction_type", "app_record_type"),
        "app": _PACKAGE,
        "zone": ("timezone", "app_timezone"),
    },
    usual_names=False,
)


def _aware(sign: str, event: pl.Expr, **columns: tuple[str, ...]) -> Format:
    """AWARE keeps one table for each sensor."""
    return Format(
        "aware",
        signs=("timestamp", "device_id", sign),
        columns={"user": ("device_id",), "time": ("timestamp",), "app": ("package_name",), **columns},
        derive={"event": event},
    )


_ON, _OFF = android.SCREEN_INTERACTIVE, android.SCREEN_NON_INTERACTIVE
_BATTERY = {"2": kinds.CHARGING_ON, "3": kinds.CHARGING_OFF}
_AWARE = replace(
    _aware("package_name", pl.lit(str(android.RESUMED))),
    signs=("timestamp", "device_id", "package_name", "is_system_app|application_name"),
    # Its tables of notifications, crashes and running processes also name packages.
    foreign=("vibrate", "error_short", "process_id", *usual("event")),
    main_table=r".*applications?_foreground.*",
    companions=(
        _aware("vibrate", pl.lit(str(android.NOTIFICATION_INTERRUPTION))),
        _aware("screen_status", _lookup(pl.col("state"), {"0": _OFF, "1": _ON, "3": _ON}), state=("screen_status",)),
        _aware("battery_status", _lookup(pl.col("state"), _BATTERY), state=("battery_status",)),
    ),
    clean=resumes.clean_android,
)

_ROW = _APP.str.normalize("NFC").str.strip_chars()
_NOTIFICATION = r"Notifications? (?:envoyées?|posted|sent) \((.*)\)"
_APP_USAGE_EVENT = pl.coalesce(
    *(
        pl.when(_ROW.str.contains(f"(?i)^({pattern})$")).then(pl.lit(event))
        for event, pattern in {
            UNLOCK: r"Screen on \(unlocked\)|Écran allumé \(déverrouillé\)",
            kinds.SCREEN_ON: r"(Screen on|Écran allumé)( \(.*\))?",
            kinds.SCREEN_OFF: r"(Screen off|Écran éteint)( \(.*\))?",
            kinds.NOTIFICATION: _NOTIFICATION,
            OTHER: r"Device (boot|shutdown)|Appareil (allumé|éteint)|Activity history,.*|Created by App Usage.*",
        }.items()
    ),
    pl.lit(kinds.LAUNCH),
)
_APP_USAGE = Format(
    "app-usage",
    signs=("App name", "Date", "Time", "Duration"),
    foreign=usual("event"),
    columns={"app": ("App name",), "amount": ()},
    usual_names=True,
    derive={
        "event": _APP_USAGE_EVENT,
        "app": pl.when(_APP_USAGE_EVENT == kinds.LAUNCH)
        .then(_APP)
        .otherwise(_ROW.str.extract(f"(?i)^{_NOTIFICATION}$")),
    },
    either_way=True,
    clean=resumes.clean_sessions,
    if_only_launches="Found no screen rows in English or French. Drop any others with --ignore-app.",
)

_KNOWLEDGE = Format(
    "knowledgec",
    signs=("ZSTREAMNAME", "ZSTARTDATE", "ZVALUESTRING"),
    query=_knowledge,
    columns={
        "time": ("ZSTARTDATE",),
        "event": ("ZSTREAMNAME",),
        "app": ("ZVALUESTRING",),
        "offset": ("ZSECONDSFROMGMT",),
    },
    # The streams keep their own names in a table that was exported from the database.
    derive={
        "event": _lookup(
            _EVENT,
            {kind: kind for kind in (kinds.LAUNCH, *kinds.CONTEXT)}
            | dict.fromkeys(("/app/infocus", "/app/usage"), kinds.LAUNCH),
        )
    },
    times="utc",
    clean=resumes.clean_sessions,
)

FORMATS = (
    _CTR_RAD,
    Format("dumpsys", usual_names=True, derive=USAGE_EVENTS.derive, clean=resumes.clean_android),
    _APP_USAGE,
    Format("activitywatch", usual_names=True, clean=resumes.clean_windows),
    Format(
        "lsapp",
        signs=("user_id", "session_id", "timestamp", "app_name", "event_type"),
        looks=(_EVENT == "Opened").any(),
        usual_names=True,
        derive={"event": _lookup(_EVENT, {"opened": kinds.LAUNCH})},
    ),
    _CHRONICLE,
    _AWARE,
    _KNOWLEDGE,
    replace(USAGE_EVENTS, name="wellbeing", looks=None, first_row=None, query=_wellbeing),
)
