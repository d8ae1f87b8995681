"""Vendors' events as they lie in warehouses, the tables beside them, and the rows that link a device to a login."""

import json
import pickle

import polars as pl
import pytest

from habitcast import InputError, read
from habitcast.log.cleaning.loading import Loader, Origin
from habitcast.log.formats.catalogue import FORMATS
from habitcast.log.formats.passive import is_passive, is_removal, may_be_passive
from habitcast.log.planning.choices import merged

#: A user, a time in UTC, an event, and its id. One event is delivered twice.
EVENTS = [
    ("a", "2025-03-13 20:00:00", "Open", "e1"),
    ("a", "2025-03-13 20:00:00", "Open", "e1"),
    ("b", "2025-03-14 20:30:00", "Buy", "e2"),
]
IN_TOKYO = [("a", "14 05:00", "Open"), ("b", "15 05:30", "Buy")]
EARLIER = "2025-01-01 00:00:00"
#: A header, and the pattern of a row. `early` is a time that must not be taken for the event's.
LAYOUTS = {
    "segment-warehouse": (
        "id,anonymous_id,user_id,event,event_text,received_at,original_timestamp,timestamp",
        "{id},{user},,slug,{event},{early},{early},{time}",
    ),
    "mixpanel-pipeline": (
        "device_id,distinct_id,event_name,insert_id,properties,time,user_id",
        ",{user},{event},{id},{{}},{time},",
    ),
    "mixpanel-pipeline of the older kind": (
        "mp_event_name,distinct_id,mp_insert_id,time",
        "{event},{user},{id},{time}",
    ),
    "mixpanel-pipeline by Fivetran": (
        "name,distinct_id,insert_id,time,_fivetran_synced",
        "{event},{user},{id},{time},{early}",
    ),
    "ga4-fivetran": ("name,timestamp,user_id,user_pseudo_id,_fivetran_id", "{event},{time},,{user},{id}"),
    "snowplow": (
        "app_id,collector_tstamp,event,event_id,user_id,domain_userid,derived_tstamp,event_name",
        "shop,{early},unstruct,{id},,{user},{time},{event}",
    ),
}


def table_in(layout):
    header, row = LAYOUTS[layout]
    body = [row.format(user=user, time=time, event=event, id=id, early=EARLIER) for user, time, event, id in EVENTS]
    return pl.read_csv("\n".join([header, *body]).encode(), infer_schema=False)


def rows(log):
    return [
        (user, f"{time:%d %H:%M}", event) for user, time, event in log.events.select("user", "time", "event").rows()
    ]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_warehouse_table_in_any_order_and_case(name, save):
    table = table_in(name)
    shouting = table.select(table.columns[::-1]).rename(str.upper)
    for source in (table, save(shouting.write_csv()), save(table.write_ndjson(), "log.json")):
        log = read(source, timezone="Asia/Tokyo")
        assert (log.reading["format"], rows(log)) == (name.split()[0], IN_TOKYO)


def test_a_plain_table_with_a_few_of_those_names_stays_plain():
    for extra in ({"name": ["x"]}, {"received_at": [EARLIER]}, {"event_id": ["e1"]}):
        assert read({"user_id": ["a"], "timestamp": [EARLIER], **extra}).reading["format"] == "plain"


def test_snowplows_enriched_events_have_no_header(save):
    def line(user, time, event, id):
        cells = {4: EARLIER, 6: "struct", 7: f"{id}000000-0000-4000-8000-000000000000", 16: user, 55: event, 125: time}
        return "\t".join((cells | {53: '{"a":"b"}', 127: "event"}).get(place, "") for place in range(1, 132)) + "\n"

    assert rows(read(save("".join(line(*event) for event in EVENTS)), timezone="Asia/Tokyo")) == IN_TOKYO


def test_segments_tables_together(save, tmp_path):
    tracks = table_in("segment-warehouse")
    pages = tracks.drop("event", "event_text").head(1).with_columns(id=pl.lit("p1"), anonymous_id=pl.lit("c"))
    for name, table in {"tracks": tracks, "buy": tracks[2:], "pages": pages, "identifies": pages}.items():
        save(table.write_csv(), f"{name}.csv")
    save("id,received_at\na,2025-01-01\n", "users.csv")
    log = read(tmp_path, timezone="Asia/Tokyo")
    assert rows(log) == [*IN_TOKYO, ("c", "14 05:00", "page")]
    assert len(log.skipped) == 2


@pytest.mark.parametrize("folder", ["export", "users"])
def test_ga4s_side_tables_and_a_shard_with_no_ids(folder, save, tmp_path):
    event = {"event_timestamp": "1741896000000000", "event_name": "open"}
    save(lines([event | {"user_pseudo_id": "a"}] * 2), f"{folder}/events_20250313.json")
    save(lines([event | {"user_pseudo_id": "b"}] * 2), f"{folder}/events_20250314.json")
    save(lines([event]), f"{folder}/events_20250315.json")
    for name in ("pseudonymous_users_20250313.json", "users_20250313.json", "users/000000"):
        save(lines([{"user_id": "c", "occurrence_date": "20250313"}]), f"{folder}/{name}")
    log = read(tmp_path / folder)
    assert (log.users.to_list(), log.dropped["with no user"]) == (["a", "b"], 1)
    assert list(log.skipped.values()) == ["a side table"] * 3
    save("user,time\nc,2025-03-13\n", f"{folder}/other.csv")
    with pytest.raises(InputError, match=r"other\.csv is in the format 'plain'"):
        read(tmp_path / folder)


def test_amplitudes_merge_files_and_a_plain_file_of_that_name(save, tmp_path):
    save(lines([{"amplitude_id": 1, "event_time": EARLIER, "event_type": "open"}]), "a/100_2025-01-01_0#0.json")
    save(lines([{"amplitude_id": 2, "merged_amplitude_id": 1, "merge_time": 5}]), "a/-100_2025-01-01_0#0.json")
    assert read(tmp_path / "a").users.to_list() == ["1"]
    for user, name in enumerate(("events.csv", "-1.csv", "users_20250313.csv")):
        save(f"user,time\nu{user},2025-03-13\n", f"b/{name}")
    assert len(read(tmp_path / "b").users) == 3


def test_every_format_can_be_sent_to_another_process():
    assert [pickle.loads(pickle.dumps(format)).name for format in FORMATS.values()] == list(FORMATS)


def links(source):
    """The pairs of a device and a login that the rows show."""
    origin = Origin(source)
    batches = [rows for rows, _ in Loader(merged({}, {}), {}).batches(source, origin.files)]
    return set(pl.concat(batches).select("anonymous", "login").drop_nulls().rows())


def test_a_rare_record_that_links_a_device_to_a_login_is_seen(save):
    def mixpanel(event, **properties):
        return {"event": event, "properties": {"time": 1741896000, "distinct_id": "$device:d1", **properties}}

    def posthog(event, id, properties):
        return {"uuid": "u", "event": event, "distinct_id": id, "timestamp": EARLIER, "properties": properties}

    def among(usual, rare):
        return save(lines([*[usual] * 2025, rare, *[usual] * 2000]))

    for rare in ({"$user_id": "ann"}, {"$anon_id": "d1", "$identified_id": "ann", "distinct_id": "ann"}):
        assert links(among(mixpanel("open"), mixpanel("$identify", **rare))) == {("d1", "ann")}
    for spell in (dict, json.dumps):
        rare = posthog("$identify", "ann", spell({"$os": "iOS", "$anon_distinct_id": "d1"}))
        assert links(among(posthog("open", "d1", spell({"$os": "iOS"})), rare)) == {("d1", "ann")}


@pytest.mark.parametrize(
    ("test", "yes", "no"),
    [
        (
            is_passive,
            "email_delivered|Email Bounced|pushNotificationReceived|push_sent|Audience Entered|$experiment_started"
            "|winback_email_sent|os_update|Application Uninstalled",
            "Email Opened|push_clicked|notification_open|message_sent|email_sent|order_received|profile_update|push",
        ),
        (may_be_passive, "message_sent|Email Sent|send_sms|invite sent", "email_delivered|checkout|open_message"),
        (is_removal, "app_remove|Application Uninstalled", "remove_from_cart|uninstall|app_open"),
    ],
)
def test_what_an_events_name_tells(test, yes, no):
    assert [name for name in f"{yes}|{no}".split("|") if test(name)] == yes.split("|")
