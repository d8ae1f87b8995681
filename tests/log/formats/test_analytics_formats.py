import datetime as dt
import gzip
import io
import json
import zipfile

import polars as pl
import pytest

from habitcast import InputError, convert, inspect, read

BIG = "18014398509481985"
EVENTS = [
    ("042", "2025-06-01 22:00", "a"),
    ("042", "2025-06-02 08:00", "b"),
    ("42", "2025-06-02 09:00", "c"),
    (BIG, "2025-06-03 10:00", "d"),
]
DELIVERED = [*EVENTS, EVENTS[1], (None, "2025-06-02 11:00", "e")]
LAYOUTS = {
    "ga4": lambda user, time, key, name: {
        "event_timestamp": str(int(time.timestamp() * 10**6)),
        "event_name": name,
        "event_params": [{"key": "screen", "value": {"string_value": key}}],
        "user_id": None,
        "user_pseudo_id": user,
    },
    "amplitude": lambda user, time, key, name: {
        "amplitude_id": None,
        "user_id": user,
        "event_time": f"{time:%F %T.%f}",
        "event_type": name,
        "$insert_id": key,
        "processed_time": "31:31:31",
    },
    "mixpanel": lambda user, time, key, name: {
        "event": name,
        "properties": {
            "time": int(time.timestamp()) * (1000 if key == "c" else 1),
            "distinct_id": user,
            "$insert_id": key,
        },
    },
    "posthog": lambda user, time, key, name: {
        "uuid": key,
        "event": name,
        "distinct_id": user and f"device-{key}",
        "person_id": user,
        "timestamp": time.isoformat(),
        "created_at": "2025-07-01T00:00:00Z",
    },
    "segment": lambda user, time, key, name: {
        "messageId": key,
        **({"type": name} if name == "identify" else {"type": "track", "event": name}),
        "userId": user,
        "timestamp": f"{time:%FT%T}.000Z",
        "originalTimestamp": "1970-01-01T00:00:00Z",
    },
}
PASSIVE = {
    "ga4": "os_update",
    "amplitude": "$identify",
    "mixpanel": "$ae_updated",
    "posthog": "$set",
    "segment": "identify",
}


def moment(text):
    return dt.datetime.fromisoformat(text).replace(tzinfo=dt.UTC)


def records(format, events=DELIVERED, name="opened"):
    return [LAYOUTS[format](user, moment(time), key, name) for user, time, key in events]


def lines(items):
    return "".join(json.dumps(item) + "\n" for item in items)


def pairs(log):
    return log.events.select("user", "time").rows()


EXPECTED = sorted((user, moment(time)) for user, time, _ in EVENTS)


@pytest.mark.parametrize("format", LAYOUTS)
def test_every_export_reads_the_same(format, save):
    passive = records(format, [("42", "2025-06-03 03:00", "p")], PASSIVE[format])
    path = save(lines(records(format) + passive), "export.jsonl")
    log = read(path)
    assert (log.reading["format"], pairs(log)) == (format, EXPECTED)
    assert log.dropped == {"with no user": 1, "delivered twice": 1, "not activity": 1}
    east = read(path, timezone="Asia/Shanghai")
    assert pairs(east) == EXPECTED
    assert east.events.filter(user="042").select(east.day.n_unique()).item() == 1
    assert read(path, activity=["*"]).events.height == len(EVENTS) + 1


@pytest.mark.parametrize("format", ["ga4", "mixpanel", "posthog"])
def test_parquet_shards_with_a_manifest_and_a_repeat_across_them(format, save, tmp_path):
    table = pl.DataFrame(records(format))
    table[:3].write_parquet(tmp_path / "0.parquet.zst")
    table[3:].write_parquet(tmp_path / "1.parquet.zst")
    save('{"files": ["0.parquet.zst"]}', "manifest.json")
    assert pairs(read(tmp_path)) == EXPECTED


def test_a_zip_of_gzipped_hours(save):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for hour, record in enumerate(records("amplitude")):
            archive.writestr(f"9/9_{hour}#0.json.gz", gzip.compress(lines([record]).encode()))
    assert pairs(read(save(packed.getvalue(), "export.zip"))) == EXPECTED


def test_one_id_column_serves_the_whole_log(save):
    visit = [record | {"anonymousId": "phone", "userId": None} for record in records("segment", EVENTS)]
    visit[-1]["userId"] = "ada"
    assert read(save(lines(visit))).users.to_list() == ["phone"]
    assert read(save(lines(visit)), user="userId").users.to_list() == ["ada"]
    visit[-1]["anonymousId"] = None
    with pytest.raises(InputError, match=r"'userId' 25%, 'anonymousId' 75%.*--user"):
        read(save(lines(visit)))


def test_only_events_with_the_same_key_are_repeats(save):
    same_moment = [("1", "2025-06-01 10:00", key) for key in ("a", "b", None, None, "", "")]
    assert read(save(lines(records("mixpanel", same_moment)))).events.height == 6
    assert read(save(lines(records("ga4", same_moment[:2] * 2)))).events.height == 2


def test_a_number_in_json_is_the_same_id_as_its_text(save):
    events = [(int(BIG), "2025-06-01 10:00", "a"), (BIG, "2025-06-02 10:00", "b")]
    assert read(save(lines(records("mixpanel", events)))).users.to_list() == [BIG]


def test_old_mixpanel_projects_hold_local_time_and_a_model_remembers(save):
    path = save(lines(records("mixpanel")))
    log = read(path, format="mixpanel-local", timezone="Asia/Tokyo")
    assert f"{log.events['time'][0]:%H:%M %z}" == "22:00 +0900"
    assert pairs(read(path, like=log.reading)) == pairs(log)


def test_a_model_refuses_another_id_column_and_accepts_the_converted_log(save, tmp_path):
    path = save(lines(records("posthog")))
    trained = read(path, user="distinct_id")
    assert read(path, like=trained.reading).users.equals(trained.users)
    with pytest.raises(InputError, match="tells users apart by the column 'distinct_id'"):
        read(path, like=trained.reading, user="person_id")
    convert(path, tmp_path / "plain.csv", user="distinct_id")
    assert read(tmp_path / "plain.csv", like=trained.reading).events.equals(trained.events)


def test_a_broken_line_is_one_unreadable_row(save):
    good = lines(records("ga4", [(f"u{n}", "2025-06-01 10:00", "a") for n in range(80)]))
    assert read(save(good + '{"event_timestamp": "17')).dropped == {"unreadable": 1}
    with pytest.raises(InputError, match="cut short"):
        read(save(good + '{"event\n' * 9))


def test_two_formats_in_one_folder_are_refused(save, tmp_path):
    save(lines(records("ga4")), "a.json")
    save(lines(records("segment")), "b.json")
    with pytest.raises(InputError, match=r"b\.json is in the format 'segment'"):
        read(tmp_path)


def test_iqiyi_tables(save, tmp_path):
    save("user_id,launch_type,date\n5,0,140\n5,1,140\n6,0,133\n", "contest/app_launch_logs.csv")
    save("user_id,item_id,playtime,date\n5,9,61.5,141\n", "contest/user_playback_data.csv")
    save("user_id,device_type,device_ram\n5,2.0,2000;6000\n6,1.0,\n6,1.0,\n", "contest/user_portrait_data.csv")
    save("user_id,item_id,interact_type,date\n5,9,1,142\n", "contest/user_interaction_data.csv")
    save("5,1.25\n", "contest/submission.csv")
    log = read(tmp_path / "contest")
    assert log.events.select("user", log.day, "event", "amount", "active", "subtype").rows() == [
        ("5", 140, "launch", None, True, 0),
        ("5", 140, "launch", None, True, 1),
        ("5", 141, "playback", 61.5, False, None),
        ("6", 133, "launch", None, True, 0),
    ]
    assert log.profile.rows() == [("5", 2.0, 4000.0), ("6", 1.0, None)]
    assert inspect(log)["first_day"] == 133
    convert(log, tmp_path / "plain.csv")
    assert read(tmp_path / "plain.csv", like=log.reading).events.equals(log.events)
