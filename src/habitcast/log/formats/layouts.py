"""The layouts that are recognised, each as a mapping onto the plain one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.formats import phones
from habitcast.log.sources.table import Table
from habitcast.log.values.columns import present, usual


@dataclass(frozen=True)
class Format:
    """One layout. Expressions see the columns under the names of their roles, as text."""

    name: str
    #: A table is in this format if it has all of these columns, and `looks` holds for its first rows.
    signs: tuple[str, ...] = ()
    looks: pl.Expr | None = None
    #: ... and none of these.
    foreign: tuple[str, ...] = ()
    #: For each role, its columns in order of preference. `id` columns identify an event, so that repeats count once.
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: Whether roles missing from `columns` are looked for under their usual names.
    usual_names: bool = False
    #: Roles that are worked out from others.
    derive: Mapping[str, pl.Expr] = field(default_factory=dict)
    #: Roles that must match, besides the user and the id, for a row to be a repeat. GA4 needs no id to match.
    repeat_key: tuple[str, ...] = ()
    always_keyed: bool = False
    #: Events that the user did not cause.
    passive: tuple[str, ...] = ()
    #: "utc" if times without a zone are in UTC; "wall" if epoch times count the local wall clock.
    times: str | None = None
    #: Whether rows may run newest first, which reverses those with equal times too.
    either_way: bool = False
    #: Given all rows in order and the names of home screens, each row's final event: null if it is to be dropped.
    clean: Callable[[pl.DataFrame, Sequence[str]], pl.Series] | None = None


_MIXPANEL = Format(
    "mixpanel",
    signs=("event", "properties.time", "properties.distinct_id"),
    columns={
        "user": ("properties.distinct_id", "distinct_id"),
        "time": ("properties.time", "time"),
        "event": ("event", "event_name"),
        "id": ("properties.$insert_id", "$insert_id"),
    },
    repeat_key=("event", "time"),
    passive=(
        "$identify",
        "$create_alias",
        "$merge",
        "$ae_updated",
        "$campaign_delivery",
        "$campaign_received",
        "$campaign_bounced",
        "$push_notification_received",
    ),
    times="utc",
)
_LIFECYCLE = (
    "Application Updated",
    "Application Uninstalled",
    "Push Notification Received",
    "Push Notification Bounced",
)

PLAIN = Format("plain", columns={"features_only": ("features_only",), "subtype": ("launch_subtype",)}, usual_names=True)
#: Beside iQIYI's launches lie its playback rows and profiles, and other tables that are no part of the log.
IQIYI = Format(
    "iqiyi",
    signs=("user_id", "launch_type", "date"),
    columns={"user": ("user_id",), "time": ("date",), "subtype": ("launch_type",)},
)
IQIYI_PLAYBACK = Format(
    "iqiyi",
    signs=("user_id", "playtime", "date"),
    columns={"user": ("user_id",), "time": ("date",), "amount": ("playtime",)},
    derive={"event": pl.lit("playback"), "features_only": pl.lit("true")},
)
IQIYI_PROFILE = Format("iqiyi", signs=("user_id", "device_type"))

_ALL = (
    Format(
        "ctr-rad",
        signs=("EventType", "Timestamp", "Value"),
        looks=phones.LOOKS_CTR_RAD,
        columns={"user": ("UserID",), "time": ("Timestamp",), "event": ("EventType",), "app": ("Value",)},
        derive=phones.CTR_RAD,
    ),
    Format("dumpsys", usual_names=True, derive=phones.ANDROID, clean=phones.clean_android),
    Format(
        "app-usage",
        signs=("App name", "Date", "Time", "Duration"),
        foreign=usual("event"),
        columns={"app": ("App name",), "amount": ()},
        usual_names=True,
        derive=phones.APP_USAGE,
        either_way=True,
        clean=phones.clean_app_usage,
    ),
    Format("activitywatch", usual_names=True, clean=phones.clean_activitywatch),
    Format(
        "lsapp",
        signs=("user_id", "session_id", "timestamp", "app_name", "event_type"),
        looks=(pl.col("event") == "Opened").any(),
        usual_names=True,
        derive=phones.LSAPP,
    ),
    Format(
        "ga4",
        signs=("event_timestamp", "event_name", "user_pseudo_id"),
        columns={
            "user": ("user_pseudo_id", "user_id"),
            "time": ("event_timestamp",),
            "event": ("event_name",),
            "id": ("event_params",),
        },
        repeat_key=("event", "time"),
        always_keyed=True,
        passive=(
            "notification_receive",
            "notification_dismiss",
            "notification_send",
            "app_update",
            "os_update",
            "app_remove",
            "app_clear_data",
            "app_store_refund",
            "app_store_subscription_cancel",
            "app_store_subscription_convert",
            "app_store_subscription_renew",
        ),
        times="utc",
    ),
    Format(
        "amplitude",
        signs=("event_time", "event_type", "amplitude_id"),
        columns={
            "user": ("amplitude_id", "user_id", "device_id"),
            "time": ("event_time",),
            "event": ("event_type",),
            "id": ("$insert_id", "uuid"),
        },
        passive=("$identify", "$groupidentify", "[Amplitude] Application Updated", *_LIFECYCLE),
        times="utc",
    ),
    _MIXPANEL,
    replace(_MIXPANEL, name="mixpanel-local", times="wall"),
    Format(
        "posthog",
        signs=("uuid", "event", "distinct_id", "timestamp"),
        columns={"user": ("person_id", "distinct_id"), "time": ("timestamp",), "event": ("event",), "id": ("uuid",)},
        passive=(
            "$identify",
            "$groupidentify",
            "$create_alias",
            "$merge_dangerously",
            "$set",
            "$feature_flag_called",
            *_LIFECYCLE,
        ),
        times="utc",
    ),
    Format(
        "segment",
        signs=("messageId", "type", "timestamp"),
        columns={
            "user": ("userId", "anonymousId"),
            "time": ("timestamp",),
            "event": ("event", "type"),
            # Only `track` calls name an event; the others go by the name of the call.
            "call": ("type",),
            "id": ("messageId",),
        },
        derive={"event": pl.coalesce("event", "call")},
        passive=("identify", "alias", "group", "Install Attributed", *_LIFECYCLE),
        times="utc",
    ),
    IQIYI,
    Format(
        "usage-events",
        looks=phones.LOOKS_ANDROID,
        columns={
            "event": (*usual("event"), "type", "event_code", "type_code", "code"),
            "app": ("package", "package_name", *usual("app")),
            "amount": (),
        },
        usual_names=True,
        derive=phones.ANDROID,
        clean=phones.clean_android,
    ),
    PLAIN,
)
FORMATS = {format.name: format for format in _ALL}


def by_name(name: str) -> Format:
    """The format that the user named."""
    if name.lower() not in FORMATS:
        raise InputError(f"Unknown format {name!r}. Give --format one of: {', '.join(FORMATS)}.")
    return FORMATS[name.lower()]


def recognise(table: Table, likely: str | None) -> Format:
    """The first format whose signs the table shows, starting with that of the files before it, or of a model."""
    if table.format:
        return FORMATS[table.format]
    known = [format for format in _ALL if format.signs or format.looks is not None]
    known.sort(key=lambda format: format.name != likely)
    return next((format for format in known if fits(format, table)), PLAIN)


def fits(format: Format, table: Table) -> bool:
    """Whether a table has a format's columns, and first rows that look like it."""
    if not all(present([sign], table.columns) for sign in format.signs) or present(format.foreign, table.columns):
        return False
    if format.looks is None:
        return True
    found = {role: present(format.columns.get(role) or usual(role), table.columns) for role in ("event", "app")}
    if not all(found.values()):
        return False
    sample = table.scan([names[0] for names in found.values()]).head(200)
    roles = {role: pl.col(names[0]).cast(pl.String) for role, names in found.items()}
    return bool(sample.select(**roles).select(format.looks).collect().item())
