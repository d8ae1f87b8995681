"""The exports of analytics products, raw and as they lie in warehouses; and the WSDM Cup's folder."""

from dataclasses import replace

import polars as pl

from habitcast.log.formats.layouts import Format

_EVENT = pl.col("event")
_LIFECYCLE = (
    "Application Updated",
    "Application Uninstalled",
    "Push Notification Received",
    "Push Notification Bounced",
)
_LINK_FIELDS = r'"\$(anon_id|anon_distinct_id|identified_id)"\s*:\s*"[^"]*"'
_UNINSTALLED = ("Application Uninstalled",)


def _property(name: str) -> pl.Expr:
    """A text field of the JSON in which a warehouse keeps an `$identify` event's properties."""
    identifies = pl.when(_EVENT == "$identify").then("properties")
    return identifies.str.extract(rf'"\{name}"\s*:\s*"([^"]*)"')


_GA4 = Format(
    "ga4",
    signs=("event_timestamp", "event_name", "user_pseudo_id"),
    side_tables=r"(.*[._])?(pseudonymous_)?users_(\d{8}|\*).*|(pseudonymous_)?users([._-].*)?",
    columns={
        "user": ("user_pseudo_id", "user_id"),
        "time": ("event_timestamp",),
        "event": ("event_name",),
        "id": ("event_params",),
        "anonymous": ("user_pseudo_id",),
        "login": ("user_id",),
        "local_date": ("event_date",),
    },
    times="utc",
    repeat_key=("event", "time"),
    always_keyed=True,
    passive=(
        *("notification_receive", "notification_dismiss", "notification_send"),
        *("app_update", "os_update", "app_remove", "app_clear_data", "app_store_refund"),
        *("app_store_subscription_cancel", "app_store_subscription_convert", "app_store_subscription_renew"),
    ),
    removals=("app_remove",),
    notes=("GA4 can still add events to the last three days of an export.",),
)
_GA4_FIVETRAN = replace(
    _GA4,
    name="ga4-fivetran",
    signs=("timestamp", "name", "user_pseudo_id"),
    side_tables=r"(items?|event_param(eter)?s?|user_propert(y|ies)|(pseudonymous_)?users?|fivetran_audit)([._-].*)?",
    columns={
        **_GA4.columns,
        "time": ("timestamp",),
        "event": ("name",),
        "id": ("_fivetran_id",),
        "local_date": ("date",),
    },
    always_keyed=False,
)

_AMPLITUDE = Format(
    "amplitude",
    signs=("event_time", "event_type", "amplitude_id"),
    side_tables=r"-.*|merge_ids?([._-].*)?",
    columns={
        "user": ("amplitude_id", "user_id", "device_id"),
        "time": ("event_time",),
        "event": ("event_type",),
        "id": ("$insert_id", "uuid"),
        "anonymous": ("device_id",),
        "login": ("user_id",),
    },
    times="utc",
    passive=("$identify", "$groupidentify", "[Amplitude] Application Updated", *_LIFECYCLE),
    removals=_UNINSTALLED,
)

# Under Mixpanel's original identity system an `$identify` event makes the link; under the newer one every event does.
_MIXPANEL_LINKS = {
    "anonymous": pl.coalesce("before", _property("$anon_id"), "anonymous", "distinct").str.strip_prefix("$device:"),
    "login": pl.coalesce("after", _property("$identified_id"), "login"),
}
_MIXPANEL = Format(
    "mixpanel",
    signs=("event", "properties.time", "properties.distinct_id"),
    columns={
        "user": ("properties.distinct_id", "distinct_id"),
        "time": ("properties.time", "time"),
        "event": ("event", "event_name"),
        "id": ("properties.$insert_id", "$insert_id"),
        "anonymous": ("properties.$device_id", "$device_id"),
        "login": ("properties.$user_id", "$user_id"),
        "distinct": ("properties.distinct_id", "distinct_id"),
        "before": ("properties.$anon_id", "properties.$anon_distinct_id"),
        "after": ("properties.$identified_id",),
        "properties": (),
    },
    of_properties=_LINK_FIELDS,
    derive=_MIXPANEL_LINKS,
    times="utc",
    repeat_key=("event", "time"),
    passive=(
        *("$identify", "$create_alias", "$merge", "$ae_updated", "$push_notification_received"),
        *("$campaign_delivery", "$campaign_received", "$campaign_bounced"),
    ),
    notes=(
        "Times were taken as UTC. If the Raw Export API wrote this file for a project from before 2023, give "
        "--format 'mixpanel-local'. Data Pipelines always write UTC.",
    ),
)
_MIXPANEL_PIPELINE = replace(
    _MIXPANEL,
    name="mixpanel-pipeline",
    signs=(
        "distinct_id",
        "time",
        "event_name|mp_event_name|name|event",
        "insert_id|mp_insert_id|mp_processing_time_ms|mp_country_code|mp_lib",
    ),
    side_tables=r"(mp_)?(people(_data)?|identity_mappings(_data)?)([._-].*)?",
    columns={
        **_MIXPANEL.columns,
        "event": ("event_name", "mp_event_name", "event", "name"),
        "id": ("insert_id", "mp_insert_id"),
        "anonymous": ("device_id", "mp_device_id", "properties.$device_id"),
        "login": ("user_id", "mp_user_id", "properties.$user_id"),
        "properties": ("properties",),
    },
    notes=(),
)

_POSTHOG = Format(
    "posthog",
    signs=("uuid", "event", "distinct_id", "timestamp"),
    side_tables=r"(persons|sessions)([._-].*)?",
    columns={
        "user": ("person_id", "distinct_id"),
        "time": ("timestamp",),
        "event": ("event",),
        "id": ("uuid",),
        "anonymous": ("distinct_id",),
        "login": ("properties.$user_id",),
        "before": ("properties.$anon_distinct_id",),
        "properties": ("properties",),
    },
    of_properties=_LINK_FIELDS,
    derive={
        "anonymous": pl.coalesce("before", _property("$anon_distinct_id"), "anonymous"),
        "login": pl.when(_EVENT == "$identify").then("anonymous").otherwise("login"),
    },
    times="utc",
    passive=(
        *("$identify", "$groupidentify", "$create_alias", "$merge_dangerously", "$set", "$feature_flag_called"),
        *_LIFECYCLE,
    ),
    removals=_UNINSTALLED,
)

_SEGMENT = Format(
    "segment",
    signs=("messageId", "type", "timestamp"),
    columns={
        "user": ("userId", "anonymousId"),
        "time": ("timestamp",),
        "event": ("event", "type"),
        # Only `track` calls name an event; the others go by the name of the call.
        "call": ("type",),
        "id": ("messageId",),
        "anonymous": ("anonymousId", "previousId"),
        "login": ("userId",),
    },
    derive={"event": pl.coalesce("event", "call")},
    times="utc",
    passive=("identify", "alias", "group", "Install Attributed", *_LIFECYCLE),
    removals=_UNINSTALLED,
)
_SEGMENT_WAREHOUSE = replace(
    _SEGMENT,
    name="segment-warehouse",
    signs=("timestamp", "user_id|anonymous_id", "event_text|original_timestamp|uuid_ts", "received_at|event_text"),
    main_table=r"tracks(\..*)?",
    side_tables=r"(identifies|users|groups|accounts|aliases)(_view)?([.-].*|_\d.*)?",
    columns={**_SEGMENT.columns, "event": (), "text": ("event_text",), "call": ("event",), "id": ("id",)},
    # The tables `pages` and `screens` name no event. Each event's own table repeats rows of `tracks`, with their ids.
    derive={"event": pl.coalesce("text", "call", pl.lit("page"))},
)

#: The places, from 1, of some of the 131 fields of an enriched event.
_ENRICHED = {
    4: "collector_tstamp",
    6: "event",
    7: "event_id",
    13: "user_id",
    16: "domain_userid",
    18: "network_userid",
    55: "se_action",
    125: "derived_tstamp",
    127: "event_name",
}
_SNOWPLOW = Format(
    "snowplow",
    first_row=r"(.*\n){6}[0-9a-f-]{36}(\n.*){124}",
    positions=tuple(_ENRICHED.get(place, str(place)) for place in range(1, 132)),
    signs=("event_id", "derived_tstamp|collector_tstamp", "domain_userid|user_id|network_userid"),
    columns={
        "user": ("domain_userid", "user_id", "network_userid"),
        "time": ("derived_tstamp", "collector_tstamp"),
        "event": ("event_name", "event"),
        "call": ("event",),
        "action": ("se_action",),
        "id": ("event_id",),
        "anonymous": ("domain_userid",),
        "login": ("user_id",),
    },
    # All structured events are called `event`, and say what happened in `se_action`.
    derive={"event": pl.coalesce("action", "event", "call")},
    times="utc",
)

_IQIYI = Format(
    "iqiyi",
    signs=("user_id", "launch_type", "date"),
    main_table=r".*app_launch_logs.*",
    companions=(
        Format(
            "iqiyi",
            signs=("user_id", "playtime", "date"),
            columns={"user": ("user_id",), "time": ("date",), "amount": ("playtime",)},
            derive={"event": pl.lit("playback"), "features_only": pl.lit("true")},
        ),
    ),
    profile=("user_id", "device_type"),
    columns={"user": ("user_id",), "time": ("date",), "subtype": ("launch_type",)},
)

FORMATS = (
    _GA4,
    _GA4_FIVETRAN,
    _AMPLITUDE,
    _MIXPANEL,
    replace(_MIXPANEL, name="mixpanel-local", times="wall", notes=()),
    _POSTHOG,
    _MIXPANEL_PIPELINE,
    _SEGMENT,
    _SEGMENT_WAREHOUSE,
    _SNOWPLOW,
    _IQIYI,
)
