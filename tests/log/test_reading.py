import datetime as dt
import json

import pandas as pd
import polars as pl
import pytest

from habitcast import InputError, read
from habitcast.log.side import read_days, read_moments, read_profile, read_table

EVENTS = ["Launch", "Screen On", "install", "purchase", "push"]
LOG = pl.DataFrame({"user": "7", "time": "2025-03-01 10:00:00", "event": EVENTS, "app": ["a", None, "b", None, None]})


def activity(**options):
    return dict(read(LOG, **options).events.select("event", "active").rows())


def test_launches_and_named_events_are_activity_and_context_is_not():
    assert activity() == {"launch": True, "screen_on": False, "install": False, "purchase": True, "push": True}


def test_the_user_chooses_activity_and_ignored_apps():
    assert activity(activity=["purchase"]) == {"launch": False, "screen_on": False, "install": False, "purchase": True}
    assert "push" not in activity(not_activity="push")
    assert read(LOG, ignore_apps=["A"]).apps.to_list() == ["b"]
    with pytest.raises(InputError, match=r"no event 'purchse'.*'purchase'"):
        read(LOG, activity=["purchse"])


def test_a_model_applies_how_its_log_was_read():
    trained = read(LOG, timezone="Asia/Tokyo", activity=["purchase"], ignore_apps=["b"])
    like = json.loads(json.dumps(trained.reading))
    assert read(LOG, like=like).events.equals(trained.events)
    assert read(LOG, like=like, timezone="asia/tokyo", activity=()).events.equals(trained.events)
    assert read(trained, like=like) is trained
    with pytest.raises(InputError, match="read already"):
        read(read(LOG), like=like)


@pytest.mark.parametrize(
    "conflict", [{"timezone": "Asia/Tokyo"}, {"activity": ["push"]}, {"ignore_apps": ["a"]}, {"not_activity": ["push"]}]
)
def test_options_that_contradict_a_model_are_refused(conflict):
    with pytest.raises(InputError, match="The model was trained with"):
        read(LOG, like=read(LOG).reading, **conflict)


def test_another_kind_of_clock_or_id_is_refused():
    with pytest.raises(InputError, match=r"trained on timestamps.*day numbers"):
        read(LOG.with_columns(time=3), like=read(LOG).reading)
    both = LOG.rename({"user": "account_id"}).with_columns(device_id=pl.lit("d"))
    like = read(both, user="device_id").reading
    assert read(both, like=like).users.to_list() == ["d"]
    with pytest.raises(InputError, match="tells users apart"):
        read(both, like=like, user="account_id")


def test_a_daily_table_of_mostly_zeros_needs_an_answer():
    table = pl.DataFrame(
        [(user, day, day == user) for user in range(4) for day in range(4)], ["user", "day", "amount"], orient="row"
    )
    with pytest.raises(InputError, match=r"75%.*--zero-amounts"):
        read(table)
    assert read(table, zero_amounts="active").events.height == 16
    assert read(table, like=read(table, zero_amounts="inactive").reading).events.height == 4


def test_null_ids_are_dropped_and_others_kept_exactly(save):
    log = read(save('user,time\n,1\n"",1\nNULL,1\n\\N,1\nNA,1\nnull,1\n007,1\n7,1\n'))
    assert (log.users.to_list(), log.dropped) == (["007", "7", "NA", "null"], {"with no user": 4})
    assert read(pd.DataFrame({"user": [7, None], "time": [1, 2]})).users.to_list() == ["7"]
    with pytest.raises(InputError, match="as floats"):
        read(pd.DataFrame({"user": [2**60 + 1, None], "time": [1, 2]}))


def test_many_equal_times_keep_their_order():
    apps = [f"app{n * 7919 % 3001}" for n in range(30_000)]
    log = read(pl.DataFrame({"user": ["b", "a"] * 15_000, "time": "2025-03-01 10:00", "app": apps}))
    assert log.events["app"].to_list() == apps[1::2] + apps[::2]


def test_many_users_take_memory_in_proportion_to_the_file(save):
    path = save("user,time\n" + "".join(f"u{n},{n % 400}\n" for n in range(200_000)))
    log = read(path)
    assert len(log.users) == 200_000
    assert log.events.estimated_size() < 5 * path.stat().st_size


@pytest.mark.parametrize(
    "at",
    [
        "2025-03-01 19:00",
        "2025-03-01T10:00:00Z",
        "1740823200",
        dt.datetime(2025, 3, 1, 19),
        pd.Timestamp("2025-03-01 11:00+01:00"),
    ],
)
def test_a_moment_with_or_without_a_zone(at):
    assert read_moments(at, read(LOG, timezone="Asia/Tokyo")).isoformat() == "2025-03-01T19:00:00+09:00"


def test_a_table_of_moments_keeps_its_order(save):
    log = read(LOG, timezone="Asia/Tokyo")
    table = read_moments(save("UserID;Date;Time\nz;13.03.2025;08:00\n\n7.0;01.03.2025;09:30\n"), log)
    assert table.schema == {"user": pl.String, "time": log.events.schema["time"]}
    assert [(user, f"{time:%F %H:%M}") for user, time in table.rows()] == [
        ("z", "2025-03-13 08:00"),
        ("7", "2025-03-01 09:30"),
    ]


def test_days_as_values_and_tables(save):
    numbered, dated = read(LOG.with_columns(time=3)), read(LOG)
    assert read_days("161", numbered) == read_days(161, numbered) == 161
    assert read_days(dt.date(1999, 1, 2), dated) == read_days("19990102", dated) == 10_593
    assert read_days(save("user_id,end_date\n11,161\n"), numbered).rows() == [("11", 161)]
    assert read_days(save("user,as_of,forecast\n'=a,1999-01-02,3\n"), dated).rows() == [("=a", 10_593)]
    for as_of, log, message in [
        ("2025-03-01", numbered, "day number"),
        (5, dated, "such as"),
        ("soon", dated, "'soon'"),
        ("gone.csv", dated, "no data file"),
        ("", dated, "path is empty"),
    ]:
        with pytest.raises(InputError, match=message):
            read_days(as_of, log)


@pytest.mark.parametrize(
    "ids", [pl.Series([7]), pl.Series([7.0]), pl.Series(["7"]), pl.Series(["7"], dtype=pl.Categorical)]
)
def test_ids_of_any_type_join(ids):
    log = read(LOG.with_columns(user=7))
    assert read_profile(pl.DataFrame({"user_id": ids, "age": [30]}), log).rows() == [(log.users[0], 30.0)]


def test_a_profile_as_people_save_it(save):
    text = 'Customers;;;\r\nCity ;USER;Spend;RAM\r\nLyon;7;1,5;"2000;4000"\r\n;;;\r\nOslo;8;n/a;\r\nBern;8;2;1000\r\n'
    profile = read_profile(save(text), read(LOG))
    assert profile.columns == ["user", "City", "Spend", "RAM"]
    assert profile.rows() == [("7", "Lyon", 1.5, 3000.0), ("8", "Bern", 2.0, 1000.0)]


def test_any_table_stays_text_and_a_ragged_one_is_refused(save):
    assert read_table(save("app,*,^a$\n'=x,007,1\n")).rows() == [("=x", "007", "1")]
    with pytest.raises(InputError, match="more cells"):
        read_table(save("app,category\na,b\nx,y,z\n"))
