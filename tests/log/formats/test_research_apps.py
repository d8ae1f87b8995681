"""One morning on a phone, as system databases and research apps record it."""

import datetime as dt
import json
import sqlite3
from contextlib import closing

import pytest

from habitcast import read

MAIL, CHAT = "org.sample.mail", "org.sample.chat"
START = dt.datetime(2025, 5, 12, 6, tzinfo=dt.UTC)
#: Each minute has one of Android's events.
RAW = [
    ("android", 15),
    (MAIL, 1),
    ("com.google.android.inputmethod.latin", 1),
    (CHAT, 12),
    (MAIL, 1),
    ("com.android.systemui", 12),
    ("app.lawnchair", 1),
    (MAIL, 1),
    (MAIL, 2),
    (CHAT, 1),
    ("android", 16),
]
LAUNCHES = [(1, "launch", MAIL), (7, "launch", MAIL), (9, "launch", CHAT)]
ALL = sorted([(0, "screen_on", None), *LAUNCHES, (3, "notification", CHAT), (10, "screen_off", None)])
CHARGED = [*ALL, (11, "charging_on", None), (13, "charging_off", None)]


def at(minute):
    return START + dt.timedelta(minutes=minute)


def millis(minute):
    return int(at(minute).timestamp() * 1000)


def rows(log):
    events = log.events.select("time", "event", "app").rows()
    return [((time - START).seconds // 60, event, app) for time, event, app in events]


def database(path, tables):
    with closing(sqlite3.connect(path)) as connection, connection:
        for table, values in tables.items():
            connection.execute(f"CREATE TABLE {table}")
            marks = ",".join("?" * (table.count(",") + 1))
            connection.executemany(f"INSERT INTO {table.split()[0]} VALUES ({marks})", values)
    return path


def test_digital_wellbeing(tmp_path):
    packages = sorted({package for package, _ in RAW})
    events = [(millis(minute), code, packages.index(package)) for minute, (package, code) in enumerate(RAW)]
    tables = {"packages (_id, package_name)": enumerate(packages), "events (timestamp, type, package_id)": events}
    log = read(database(tmp_path / "app_usage", tables))
    assert (log.reading["format"], rows(log), log.rows_read) == ("wellbeing", ALL, len(RAW))


@pytest.mark.parametrize("streams", [["/app/inFocus"], ["/app/usage"], ["/app/usage", "/app/inFocus"]])
def test_knowledgec(streams, tmp_path):
    objects = [
        *((minute, stream, app, None, None) for minute, _, app in LAUNCHES for stream in streams),
        (8, streams[-1], "com.apple.springboard", None, None),
        (3, "/notification/usage", "Receive", None, 1),
        (4, "/notification/usage", "Clear", None, 1),
        (5, "/safari/history", "https://private.example", None, None),
        *((minute, "/display/isBacklit", None, state, None) for minute, state in ((0, 1), (10, 0))),
        *((minute, "/device/isPluggedIn", None, state, None) for minute, state in ((11, 1), (13, 0))),
    ]
    tables = {
        "ZSOURCE (Z_PK, ZBUNDLEID)": [(1, CHAT)],
        "ZOBJECT (ZSTARTDATE, ZSECONDSFROMGMT, ZSTREAMNAME, ZVALUESTRING, ZVALUEINTEGER, ZSOURCE)": [
            (at(minute).timestamp() - 978_307_200, 7200, *rest) for minute, *rest in objects
        ],
    }
    log = read(database(tmp_path / "knowledgeC.db", tables))
    assert (rows(log), log.events["time"][0].hour, log.rows_read) == (CHARGED, 8, len(objects))


@pytest.mark.parametrize(
    "names",
    [
        {1: "Activity Resumed", 2: "Activity Paused", 12: "Notification Interruption", 16: "Screen Non-interactive"},
        {1: "Move to Foreground", 2: "Move to Background"},
    ],
)
@pytest.mark.parametrize("spelling", ["%F %T", "%FT%T.000-04:00"])
def test_chronicle(names, spelling, save):
    lines = [
        f"s,p1,Label,{names.get(code, f'Unknown importance: {code}')},{package},{at(minute - 240):{spelling}},"
        "America/New_York\n"
        for minute, (package, code) in enumerate(RAW)
    ]
    header = "study_id,participant_id,application_label,interaction_type,app_package_name,event_timestamp,timezone\n"
    log = read(save(header + "".join(lines)))
    assert (rows(log), log.timezone, log.users.to_list()) == (ALL, "America/New_York", ["p1"])


def test_awares_tables_in_a_folder_or_a_database(save, tmp_path):
    def events(wanted, *more):
        return [(millis(minute), "d", app, "Label", *more) for minute, (app, code) in enumerate(RAW) if code == wanted]

    apps = "timestamp,device_id,package_name,application_name"
    tables = {
        f"applications_crashes ({apps},error_short,is_system_app)": events(2, "Oops", 0),
        f"applications_foreground ({apps},is_system_app)": events(1, 0),
        f"applications_notifications ({apps},text,vibrate)": events(12, "Private", ""),
        "battery (timestamp,device_id,battery_status)": [
            (millis(11), "d", 2),
            (millis(12), "d", 2),
            (millis(13), "d", 3),
        ],
        "screen (timestamp,device_id,screen_status)": [(millis(0), "d", 1), (millis(2), "d", 3), (millis(10), "d", 0)],
    }
    for table, values in tables.items():
        name, header = table.replace("(", "").replace(")", "").split()
        save("\n".join([header, *(",".join(map(str, row)) for row in values)]), f"aware/{name}.csv")
    for source in (tmp_path / "aware", database(tmp_path / "aware.db", tables)):
        log = read(source)
        assert (rows(log), len(log.skipped)) == (CHARGED, 1)


def buckets(**kinds):
    def bucket(kind, events):
        listed = [{"timestamp": at(minute).isoformat(), "data": data} for minute, data in reversed(events)]
        return {"type": kind.replace("_", "."), "hostname": "unknown", "events": listed}

    return json.dumps({"buckets": {kind: bucket(kind, events) for kind, events in kinds.items()}})


def test_activitywatch_for_android(save):
    resumed = [(minute, {"app": "邮件", "package": app}) for minute, (app, code) in enumerate(RAW) if code == 1]
    again = (21, {"app": "聊天", "package": CHAT})
    log = read(save(buckets(currentwindow=[*resumed, again], os_lockscreen_unlocks=[(0, {}), (20, {})])))
    assert rows(log) == [(0, "screen_on", None), *LAUNCHES, (20, "screen_on", None), (21, "launch", CHAT)]


def test_a_desktops_lock_screen_is_no_app_but_ends_a_run(save):
    windows = ["Mail", "Mail", "LockApp.exe", "Mail", "Locker"]
    log = read(save(buckets(currentwindow=[(minute, {"app": app}) for minute, app in enumerate(windows)])))
    assert rows(log) == [(0, "launch", "Mail"), (3, "launch", "Mail"), (4, "launch", "Locker")]


def test_notifications_and_charging_in_the_other_exports(save):
    expected = [(0, "launch", "Mail"), (1, "notification", "Chat (beta)")]
    text = (
        'App name,Date,Time,Duration\n"Notification posted (Chat (beta))",2025-05-12,06:01,0\nMail,2025-05-12,06:00,9\n'
    )
    assert rows(read(save(text))) == expected
    values = ["App Click,Mail", "Notification,Chat (beta)", "Charging,power_connected"]
    text = "EventType,Value,Timestamp\n" + "".join(f"{value},{millis(minute)}\n" for minute, value in enumerate(values))
    assert rows(read(save(text))) == [*expected, (2, "charging_on", None)]
    assert (
        rows(read(save("".join(f"{millis(minute)},{app},{code}\n" for minute, (app, code) in enumerate(RAW))))) == ALL
    )
