import datetime as dt
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from habitcast import InputError, read
from habitcast.log.formats.android import Cleaner

NOTES, RADIO = "org.sample.notes", "org.sample.radio"
EXPECTED = [
    ("2025-05-12 08:00:00", "screen_on", None),
    ("2025-05-12 08:00:00", "launch", NOTES),
    ("2025-05-12 08:02:00", "launch", RADIO),
    ("2025-05-12 08:05:00", "screen_off", None),
    ("2025-05-14 19:30:00", "screen_on", None),
    ("2025-05-14 19:30:05", "launch", RADIO),
    ("2025-05-14 19:31:00", "screen_off", None),
]
ANDROID = [
    ("2025-05-12 08:00:00", "android", 15),
    ("2025-05-12 08:00:00", NOTES, 1),
    ("2025-05-12 08:00:20", NOTES, 2),
    ("2025-05-12 08:00:20", "com.google.android.permissioncontroller", 1),
    ("2025-05-12 08:00:30", NOTES, 1),
    ("2025-05-12 08:01:00", "com.motorola.launcher3", 1),
    ("2025-05-12 08:02:00", RADIO, 1),
    ("2025-05-12 08:05:00", "android", 16),
    ("2025-05-14 19:30:00", "android", 15),
    ("2025-05-14 19:30:05", RADIO, 1),
    ("2025-05-14 19:31:00", "android", 16),
]
TYPES = {1: "ACTIVITY_RESUMED", 2: "ACTIVITY_PAUSED", 15: "SCREEN_INTERACTIVE", 16: "SCREEN_NON_INTERACTIVE"}


def moment(text):
    return dt.datetime.fromisoformat(text).replace(tzinfo=dt.UTC)


def millis(text):
    return int(moment(text).timestamp() * 1000)


def rows(log):
    return [(f"{time:%F %T}", event, app) for time, event, app in log.events.select("time", "event", "app").rows()]


def usage_events(events=ANDROID):
    return "".join(f"{millis(time)},{package},{code},\n" for time, package, code in events)


def dumpsys():
    def profile(number, events):
        lines = [f'    time="{time}" type={TYPES[code]} package={app} flags=0x0 ' for time, app, code in events]
        stats = ["  In-memory daily stats", f'      package={NOTES} lastTimeUsed="2025-05-14 19:31:00"']
        return [f"user={number} ", '  Last 24 hour events (timeRange="5/12/2025, 7:00 AM" )', *lines, *stats]

    return "\r\n".join(profile(0, ANDROID) + profile(10, [event for event in ANDROID if event[2] > 2]))


def app_usage(on, off, spell, newest_first=True, extra=()):
    names = {"screen_on": on, "screen_off": off}
    events = sorted([*extra, *((time, names.get(event, app)) for time, event, app in EXPECTED)], key=lambda row: row[0])
    lines = [f'"{name}",{spell(moment(time))},"0:00:09"' for time, name in events]
    footer = ['"Activity history, May 12, 2025 - May 14, 2025"', "", '"Créé par App Usage"']
    return "\n".join(["App name,Date,Time,Duration", *(lines[::-1] if newest_first else lines), *footer])


def activitywatch():
    windows = [(time, app) for time, _, app in EXPECTED if app] + [("2025-05-12 08:00:40", NOTES)]
    presence = [(time, "afk" if event == "screen_off" else "not-afk") for time, event, app in EXPECTED if not app]

    def bucket(kind, field, events):
        listed = [
            {"timestamp": moment(time).isoformat(), "data": {field: value, "title": "Private diary"}}
            for time, value in sorted(events, reverse=True)
        ]
        return {"type": kind, "hostname": "laptop", "events": listed}

    buckets = {"w": bucket("currentwindow", "app", windows), "a": bucket("afkstatus", "status", presence)}
    return json.dumps({"buckets": buckets | {"b": bucket("web.tab.current", "url", windows)}})


def ctr_rad():
    lines = [
        f"{'App Click' if app else 'Screen'}\t{millis(time)}\t{app or event}\t0\t5" for time, event, app in EXPECTED
    ]
    return "\n".join(["EventType\tTimestamp\tValue\tDate\tUserID", *lines, ""])


EXPORTS = {
    "usage-events": usage_events(),
    "usage-events with a header": "timestamp,package_name,type\n" + usage_events(),
    "dumpsys": dumpsys(),
    "dumpsys from PowerShell": dumpsys().encode("utf-16"),
    "activitywatch": activitywatch(),
    "ctr-rad": ctr_rad(),
    "app-usage in English": app_usage(
        "Screen on (unlocked)",
        "Screen off (locked)",
        lambda time: f"{time.month}/{time.day}/25,{time:%I:%M:%S}\u202f{time:%p}",
        extra=[("2025-05-13 03:00:00", "Device boot"), ("2025-05-14 19:30:00", "Screen on (locked)")],
    ),
    "app-usage in French": app_usage(
        "Écran allumé (déverrouillé)",
        "Écran éteint",
        lambda time: f"{time:%d/%m/%Y,%T}",
        extra=[("2025-05-13 04:00:00", "Appareil éteint")],
    ),
    "app-usage sorted and saved again": app_usage(
        "Screen on (locked)",
        "Screen off",
        lambda time: f"{time:%m-%d-%Y,%T}" if time.day <= 12 else f"{time:%m/%d/%y,%T}",
        newest_first=False,
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_reads_the_same(name, save):
    log = read(save(EXPORTS[name]))
    assert rows(log) == EXPECTED
    assert log.reading["format"] == name.split()[0]
    assert log.rows_read == len(EXPECTED) + sum(log.dropped.values())
    assert log.apps.to_list() == [NOTES, RADIO]
    assert "Private" not in str(log.reading) + log.events.write_csv()


def test_lsapp_keeps_opened_rows_and_their_repeats(save):
    text = "user_id\tsession_id\ttimestamp\tapp_name\tevent_type\n" + "".join(
        f"3\t1\t2018-01-16 06:01:0{second}\tClock\t{event}\n"
        for second, event in enumerate(["Opened", "User Interaction", "Closed", "Opened"])
    )
    assert rows(read(save(text))) == [(f"2018-01-16 06:01:0{second}", "launch", "Clock") for second in (0, 3)]
    assert read(save(text), format="plain").events.height == 4


def test_ctr_rad_context(save):
    context = {"Headset": "headset_connected", "WiFi": "WiFi_disconnected", "Install": "uninstall"}
    text = ctr_rad() + "".join(f"{kind}\t1790000000000\t{value}\t0\t5\n" for kind, value in context.items())
    assert [row[1:] for row in rows(read(save(text)))[-3:]] == [
        ("headset_on", None),
        ("wifi_off", None),
        ("uninstall", None),
    ]


def test_apps_named_like_screen_rows_stay_and_repeats_are_not_merged(save):
    names = ["Screen Time", "Appareil photo", "Appareil photo"]
    text = "App name,Date,Time,Duration\n" + "".join(
        f"{name},13/05/2025,08:0{n}:00,0:01\n" for n, name in enumerate(names)
    )
    assert [app for *_, app in rows(read(save(text)))] == names


def test_a_named_home_screen_separates_launches(save):
    path = save(usage_events([(f"2025-05-12 08:0{n}:00", app, 1) for n, app in enumerate([NOTES, "x.shell", NOTES])]))
    assert read(path).apps.to_list() == [NOTES, "x.shell"]
    assert [app for *_, app in rows(read(path, home=["x.shell"]))] == [NOTES, NOTES]


def test_several_exports_are_one_phone_or_one_each(save, tmp_path):
    save(usage_events(ANDROID[:9]), "monday.csv")
    save(usage_events(ANDROID[4:]), "wednesday.csv")
    with pytest.raises(InputError, match="--phones 'one'"):
        read(tmp_path)
    assert rows(read(tmp_path, phones="one")) == EXPECTED
    assert read(tmp_path, phones="each").users.to_list() == ["monday", "wednesday"]


def test_the_cleaner_resumes_from_saved_state():
    kinds, state = [], Cleaner().state
    for _, package, code in ANDROID:
        cleaner = Cleaner()
        cleaner.state = json.loads(json.dumps(state))
        kinds.append(cleaner.feed(package, code))
        state = cleaner.state
    assert list(filter(None, kinds)) == [event for _, event, _ in EXPECTED]


def test_the_cleaner_needs_no_table_library():
    subprocess.run(
        [sys.executable, "-c", "import sys, habitcast.log.formats.android; assert 'polars' not in sys.modules"],
        check=True,
    )


@hypothesis_settings(max_examples=100)
@given(st.lists(st.tuples(st.integers(0, len(dumpsys())), st.integers(0, 90), st.binary(max_size=5)), max_size=5))
def test_mutated_dumpsys_gives_a_log_or_a_clear_error(tmp_path_factory, edits):
    text = dumpsys().encode()
    for start, length, insert in edits:
        text = text[:start] + insert + text[start + length :]
    path = tmp_path_factory.mktemp("dump") / "usage.txt"
    path.write_bytes(text)
    try:
        events = read(path).events
    except InputError as error:
        outcome = "usage.txt" in str(error)
    else:
        outcome = events.height and events["time"].is_sorted() and not events["event"].has_nulls()
    assert outcome
