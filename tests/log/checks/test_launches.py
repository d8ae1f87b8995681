"""The order, number and name of launches, and screens that are no apps."""

import polars as pl
import pytest

from habitcast import InputError, inspect, read

TIME, ROW = pl.col("time"), pl.int_range(pl.len())


def apps(table, **options):
    return read(table, **options).events["app"].to_list()


def between(launches, app, seconds=2):
    return pl.concat([launches, launches.with_columns(TIME - pl.duration(seconds=seconds), app=pl.lit(app))]).sort(
        "time"
    )


def test_ties_are_reversed_in_a_table_that_runs_newest_first(launches):
    minutes = launches.with_columns(TIME.dt.truncate("5m"))
    assert apps(minutes.reverse()) == apps(minutes) == launches["app"].to_list()
    by_user = pl.concat(
        minutes[start : start + 20].reverse().with_columns(user=pl.lit(f"u{start:03}")) for start in range(0, 200, 20)
    )
    assert apps(by_user) == launches["app"].to_list()
    month_first = minutes.with_columns((TIME + pl.duration(days=12)).dt.to_string("%m/%d/%Y %H:%M"))
    assert apps(month_first.reverse()) == launches["app"].to_list()
    # Halves in the wrong order still run forward.
    assert read(pl.concat([minutes[100:], minutes[:100]])).checks["order"] == "fine"


@pytest.mark.parametrize("copied", [[slice(None)], [slice(None)] * 2, [slice(120, None)]])
def test_rows_pasted_twice_count_once(launches, copied):
    table = pl.concat([launches, *(launches[part] for part in copied)])
    assert apps(table) == launches["app"].to_list()
    assert read(table).dropped == {"pasted twice": table.height - launches.height}


def test_twins_by_chance_or_with_a_difference_stay(launches):
    some = pl.concat([launches, launches.gather_every(2)])
    phases = launches.join(pl.DataFrame({"phase": ["start", "end"]}), how="cross", maintain_order="left")
    for table in (some, phases):
        assert read(table).events.height == table.height


@pytest.mark.parametrize("screen", ["fr.neamar.kiss", "One UI Home", "loginwindow", "LockApp.exe"])
def test_known_screens_go_in_the_plain_layout(launches, screen):
    assert apps(between(launches, screen)) == launches["app"].to_list()
    assert screen in apps(between(launches, screen), trust=[screen])


def test_an_app_under_a_keyboard_was_never_left(launches):
    first = launches.head(1)
    typing = [
        first.with_columns(TIME + pl.duration(seconds=1), app=pl.lit("Gboard")),
        first.with_columns(TIME + pl.duration(seconds=2)),
    ]
    assert apps(pl.concat([launches, *typing])) == launches["app"].to_list()


def test_a_platform_is_no_system_screen(visits):
    table = visits.select("user", "time", app=pl.when(ROW % 2 == 0).then(pl.lit("android")).otherwise(pl.lit("ios")))
    assert read(table).apps.to_list() == ["android", "ios"]


def test_an_unknown_home_screen_is_asked_about(launches):
    table = between(launches, "org.example.desk")
    with pytest.raises(InputError, match=r"--home 'org.example.desk'.*--trust 'org.example.desk'"):
        read(table)
    assert apps(table, like=read(launches).reading, home=["org.example.desk"]) == launches["app"].to_list()
    assert len(apps(table, like=read(table, trust=["org.example.desk"]).reading)) == table.height
    # An editor comes between all others too, but people stay in it.
    assert len(apps(between(launches, "editor", seconds=19))) == table.height


@pytest.mark.parametrize(("name", "start"), [("app_open", 0), ("App Opened", 100), ("brought_to_front", 150)])
def test_a_launch_under_another_name(launches, name, start):
    table = launches.with_columns(event=pl.when(start > ROW).then(pl.lit("launch")).otherwise(pl.lit(name)))
    log = read(table)
    assert log.events.equals(read(launches).events)
    assert read(table.tail(1), like=log.reading).has_apps
    assert name in read(table, trust=[name]).names("event")


@pytest.mark.parametrize(("name", "seconds"), [("close", 10), ("resume", 1)])
def test_an_event_beside_launches_is_none(launches, name, seconds):
    beside = launches.with_columns(TIME + pl.duration(seconds=seconds), event=pl.lit(name))
    assert name in read(pl.concat([launches, beside], how="diagonal")).names("event")


def test_totals_by_app_have_no_order(launches):
    days = launches.with_columns(TIME.dt.date() + pl.duration(days=ROW // 20), amount=1)
    totals = days.group_by("user", "time", "app", maintain_order=True).sum()
    assert not read(totals).ordered
    assert "no order" in inspect(totals)["forecasts"]["apps"]["reason"]
    assert read(days).ordered


def test_a_home_screen_on_which_the_phone_is_put_away(launches):
    def beside(seconds, event, app=None):
        return launches.select(
            "user", pl.col("time") + pl.duration(seconds=seconds), app=pl.lit(app, pl.String), event=pl.lit(event)
        )

    steps = [launches.with_columns(event=pl.lit("launch")), beside(17, "launch", "my.desk"), beside(19, "screen_off")]
    with pytest.raises(InputError, match=r"--home 'my\.desk'"):
        read(pl.concat(steps))


def test_a_launchers_name_lowers_the_bar(launches):
    def with_app(name, every):
        before = launches.gather_every(every).with_columns(pl.col("time") - pl.duration(seconds=3), app=pl.lit(name))
        return pl.concat([launches, before])

    with pytest.raises(InputError, match=r"--home 'com\.acme\.launcher'"):
        read(with_app("com.acme.launcher", 3))
    assert len(read(with_app("com.acme.chat", 3)).apps) == len(read(with_app("Epic Games Launcher", 8)).apps) == 7


def test_closings_in_a_column_with_an_unusual_name(launches):
    closed = launches.with_columns(pl.col("time") + pl.duration(seconds=9), state=pl.lit("background"))
    table = pl.concat([launches.with_columns(state=pl.lit("foreground")), closed])
    with pytest.raises(InputError, match=r"'background'.*--event 'state'"):
        read(table)
    assert (read(table, event="state").events["event"] == "launch").sum() == launches.height


def test_doubled_rows_with_equal_times_keep_their_order(launches):
    table = launches.with_columns(pl.col("time").dt.truncate("10m"))
    for doubled in (pl.concat([table, table]), table[[row // 2 for row in range(2 * table.height)]]):
        assert read(doubled).events["app"].to_list() == table["app"].to_list()


def test_a_short_overlap_in_a_log_with_no_other_twins(launches):
    assert read(pl.concat([launches[:100], launches[88:]])).events.height == launches.height
    assert read(pl.concat([launches[:100], launches[97:]])).events.height == launches.height + 3
