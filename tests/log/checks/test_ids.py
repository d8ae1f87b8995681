"""One id is one person."""

import json

import polars as pl
import pytest

from habitcast import InputError, read


@pytest.fixture
def shards(visits, save):
    def write(first, second):
        table, half = visits.with_columns(pl.col("user").str.slice(1)), visits.height // 2
        save(table[:half].with_columns(first).write_csv(), "a.csv")
        return save(table[half:].with_columns(second).write_csv(), "b.csv").parent

    return write


USER = pl.col("user")


def test_a_shard_with_decimal_ids_is_mended(shards):
    log = read(shards(USER, USER + ".0"))
    assert len(log.users) == 60
    assert "'.0'" in log.checks["decimal ids"]
    versions = pl.DataFrame({"user": ["1", "1.0", "1.1"], "time": [1, 2, 3]})
    assert len(read(versions).users) == 3


def test_a_shard_that_lost_its_zeros_is_asked_about(shards):
    folder = shards(USER.str.zfill(4), USER)
    with pytest.raises(InputError, match=r"a\.csv.*b\.csv.*--ids 'numbers'.*--ids 'text'"):
        read(folder)
    joined = read(folder, ids="numbers")
    assert len(joined.users) == len(read(folder, like=joined.reading).users) == 60
    assert len(read(folder, ids="text").users) > 60
    assert read(shards(USER.str.zfill(4), USER + "000")).checks["leading zeros"] == "fine"


def test_placeholders_are_no_user(visits):
    names = ["undefined", "null", "None", "00000000-0000-0000-0000-000000000000", "-1"]
    table = pl.concat([visits, visits.head(5).with_columns(user=pl.Series(names))])
    log = read(table)
    assert (len(log.users), log.dropped) == (60, {"with no user": 5})
    assert "None" in read(table, trust=["None"]).users
    people = pl.DataFrame({"user": ["ann", "bob", "cy", "di", "ed", "Nan"], "time": 1})
    assert len(read(people).users) == 6


def test_user_zero_is_real_unless_it_is_a_crowd(visits):
    numbered = visits.with_columns(USER.str.slice(1))
    assert "0" in read(numbered).users
    assert "0" not in read(pl.concat([visits, numbered.filter(user="0")])).users
    assert "0" not in read(pl.concat([numbered, visits.with_columns(user=pl.lit("0"))])).users


def mixpanel(device, login=None):
    ids = {"distinct_id": login or f"$device:{device}", "$device_id": device} | ({"$user_id": login} if login else {})
    return lambda time: {"event": "open", "properties": {"time": time, **ids}}


def ga4(device, login=None):
    return lambda time: {
        "event_timestamp": time * 10**6,
        "event_name": "open",
        "user_pseudo_id": device,
        "user_id": login,
    }


def amplitude(device, login=None):
    ids = {"amplitude_id": f"{device}/{login}", "device_id": device, "user_id": login}
    return lambda time: {"event_time": time, "event_type": "open", **ids}


def segment(device, login=None):
    ids = {"anonymousId": device, "userId": login}
    return lambda time: {"messageId": str(time), "type": "track", "event": "open", "timestamp": time, **ids}


def export(save, rows):
    return save("".join(json.dumps(row(1_772_000_000 + 9_000 * n)) + "\n" for n, row in enumerate(rows)), "log.jsonl")


@pytest.mark.parametrize("row", [mixpanel, ga4, amplitude, segment])
def test_a_persons_devices_are_one_user_and_a_shared_device_is_not(save, row):
    ada = [row("phone"), row("phone", "ada"), row("laptop"), row("laptop", "ada"), row("phone")]
    kiosk = [row("kiosk"), row("kiosk", "bo"), row("kiosk", "cy")]
    strangers = [row("x", "undefined"), row("y", "undefined")] if row in (ga4, amplitude) else [row("x"), row("y")]
    log = read(export(save, ada + kiosk + strangers))
    rows = dict(log.events["user"].value_counts().iter_rows())
    assert rows.pop("ada") == 5
    assert list(rows.values()) == [1] * 5


def test_posthog_links_by_its_identify_event(save):
    def row(person, distinct, event="open", **properties):
        ids = {"person_id": person, "distinct_id": distinct, "properties": {"$os": "iOS", **properties}}
        return lambda time: {"uuid": str(time), "event": event, "timestamp": time, **ids}

    rows = [
        row("p1", "a1"),
        row("p2", "ada", "$identify", **{"$anon_distinct_id": "a1"}),
        row("p2", "ada"),
        row("p3", "a3"),
    ]
    assert read(export(save, rows)).events["user"].to_list() == ["ada", "ada", "p3"]


def test_naming_the_id_column_keeps_devices_apart_and_a_model_remembers(save):
    path = export(save, [ga4("phone", "ada"), ga4("laptop", "ada")])
    devices = read(path, user="user_pseudo_id")
    assert devices.users.to_list() == read(path, like=devices.reading).users.to_list() == ["laptop", "phone"]


@pytest.mark.parametrize("host", ["unknown", "pixel"])
def test_two_phones_with_one_hostname(save, host):
    for day, name in enumerate(("ann", "bob"), 1):
        events = [{"timestamp": f"2026-03-0{day}T09:00:00+00:00", "duration": 2, "data": {"app": "Notes"}}]
        bucket = {"type": "currentwindow", "hostname": host, "events": events}
        folder = save(json.dumps({"buckets": {"window": bucket}}), f"{name}.json").parent
    assert read(folder, phones="each").users.to_list() == [f"ann/{host}", f"bob/{host}"]
    assert read(folder, phones="one").users.to_list() == [host]
    if host == "unknown":
        with pytest.raises(InputError, match=r"--phones 'one'.*--phones 'each'"):
            read(folder)
    else:
        assert read(folder).users.to_list() == [host]


@pytest.mark.parametrize("login", ["0", "logged_out"])
def test_a_login_that_everyone_shares_joins_nobody(save, login):
    assert len(read(export(save, [ga4(f"d{device}", login) for device in range(30)])).users) == 30


def test_ids_are_the_same_in_a_dictionary_and_as_text(visits, save, monkeypatch):
    path = save(
        visits.with_columns(
            pl.when(pl.int_range(pl.len()) % 9 == 0).then(" " + USER).otherwise(USER).alias("user")
        ).write_csv()
    )
    monkeypatch.setattr("habitcast.log.planning.rows.BATCH", 100)
    for most in (10, 1000):
        monkeypatch.setattr("habitcast.log.planning.rows._MOST_IDS", most)
        assert read(path).events.equals(read(visits).events)


def test_one_uuid_in_capitals_and_in_small_letters(save):
    ann, bob = (f"{letter * 8}-1111-2222-3333-444444444444" for letter in "ab")
    folder = save(f"user,date\n{ann},2026-03-01\n", "logs/a.csv").parent
    save(f"user,date\n{ann.upper()},2026-03-02\n{bob.upper()},2026-03-02\n", "logs/b.csv")
    assert read(folder).users.to_list() == [bob.upper(), ann]


def test_zeros_lost_within_one_file(visits):
    number = pl.col("user").str.slice(1)
    pasted = visits.with_columns(user=pl.when(pl.int_range(pl.len()) < 300).then(number.str.zfill(4)).otherwise(number))
    with pytest.raises(InputError, match=r"--ids 'numbers'.*--ids 'text'"):
        read(pasted)
    assert len(read(pasted, ids="numbers").users) == 60
    some = pl.when(number.cast(pl.Int32) < 30).then(number.str.zfill(4)).otherwise(number)
    assert len(read(visits.with_columns(user=some)).users) == 60
