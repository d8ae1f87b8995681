import datetime as dt
import gzip
import tracemalloc
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from habitcast import NOISE, InputError, simulate
from habitcast.cli.main import main
from habitcast.core import kinds
from habitcast.log import output as writing
from habitcast.log import simulate as simulator
from habitcast.log.output import write_table
from habitcast.log.simulate import app_categories, simulate_chunks

START = dt.datetime(2025, 1, 6, tzinfo=dt.UTC)
app, event, time = pl.col("app"), pl.col("event"), pl.col("time")
day = (time - START).dt.total_days().alias("day")
# Ten apps that never come or go, so that chance is one in ten.
FIXED = {**NOISE, "apps": 10, "turnover": 0, "late_apps": 0}


def launches(log):
    return log.filter(event == kinds.LAUNCH)


def is_on(on, off):
    return pl.when(event.is_in([on, off])).then(event == on).forward_fill().over("user").fill_null(False)


def agreement(log, *context):
    """How often a launch opens the app last opened in the same context."""
    return launches(log).select((app == app.shift().over(*context)).mean()).item()


def share_when(log, cue, hit):
    return launches(log.with_columns(cue=cue)).filter("cue").select(hit.mean()).item()


def shuffled(log):
    return log.sample(fraction=1, shuffle=True, seed=0)


def after_each_app(log):
    return launches(log).with_columns(before=app.shift().over("user"))


def after_a_notification(log):
    log = log.filter(event.is_in([kinds.NOTIFICATION, kinds.LAUNCH]))
    log = log.with_columns(opened=app == app.shift(-1).over("user"))
    return log.filter(event == kinds.NOTIFICATION, event.shift(-1) == kinds.LAUNCH)


# Each measure is the accuracy of a guess that only its signal can lift above chance.
MEASURES = {
    "popularity": lambda log: (launches(log)["app"] == "messages").mean(),
    "favourites": lambda log: agreement(shuffled(log), "user"),
    "drift": lambda log: agreement(shuffled(log), "user", day),
    "transitions": lambda log: agreement(after_each_app(log), "user", "before"),
    "going_back": lambda log: launches(log).select((app == app.shift(2).over("user")).mean()).item(),
    "repeats": lambda log: agreement(log, "user"),
    "rhythm": lambda log: agreement(shuffled(log), "user", time.dt.hour()),
    "screen": lambda log: share_when(log, (event == kinds.SCREEN_ON).shift(), app == "messages"),
    "headset": lambda log: share_when(log, is_on(kinds.HEADSET_ON, kinds.HEADSET_OFF), app == "music"),
    "wifi": lambda log: share_when(log, is_on(kinds.WIFI_ON, kinds.WIFI_OFF), app == "video"),
    "charging": lambda log: share_when(log, is_on(kinds.CHARGING_ON, kinds.CHARGING_OFF), app == "news"),
    "notifications": lambda log: after_a_notification(log).filter(app != "messages")["opened"].mean(),
}


def planted(**strengths):
    return simulate(60, 40, settings={**FIXED, **strengths})


@pytest.mark.parametrize("signal", MEASURES)
def test_a_signal_is_chance_when_off_and_grows_with_its_strength(signal):
    off, on, strong = (MEASURES[signal](planted(**{signal: strength})) for strength in (0, 1, 4))
    assert off == pytest.approx(0.1, abs=0.01)
    assert on > 0.12
    assert strong > on + 0.02


@pytest.mark.parametrize(
    ("signal", "other"),
    list(permutations(("screen", "headset", "wifi", "charging", "notifications"), 2)),
)
def test_a_cue_that_is_off_says_nothing_while_another_is_on(signal, other):
    assert MEASURES[signal](planted(**{other: 4})) < 0.11


def test_an_app_is_opened_just_after_its_install_only_when_planted():
    def opened_at_once(strength):
        log = simulate(200, 20, settings={**NOISE, "install": strength})
        return log.filter(event.is_in([kinds.INSTALL, kinds.LAUNCH])).select(
            (app == app.shift(-1)).filter(event == kinds.INSTALL).mean()
        )["app"][0]

    assert opened_at_once(0) < 0.06
    assert 0.6 < opened_at_once(1) < opened_at_once(4)


def test_users_answer_some_apps_notifications_and_ignore_others():
    pairs = after_a_notification(planted(notifications=1)).group_by("user", "app").agg(pl.len(), pl.mean("opened"))
    answered = pairs.filter(pl.col("len") >= 20, app == "messages")["opened"]
    assert answered.min() < 0.2
    assert answered.max() > 0.5


def test_some_notifications_wake_the_screen():
    wakes = (event.shift(-1) == kinds.SCREEN_ON) & (time.shift(-1) == time)
    assert 0.03 < planted().select(wakes.filter(event == kinds.NOTIFICATION).mean()).item() < 0.3


def test_notifications_and_charging_move_no_other_row():
    def others(strength):
        log = simulate(10, 20, settings={"notifications": strength, "charging": strength})
        return log.filter(~event.is_in([kinds.NOTIFICATION, kinds.CHARGING_ON, kinds.CHARGING_OFF]))

    assert others(0).equals(others(5))


def test_favourites_and_transitions_are_partly_personal():
    log = shuffled(planted(favourites=1))
    assert agreement(log, "user") > agreement(log, event) + 0.05
    log = shuffled(after_each_app(planted(transitions=1)))
    assert agreement(log, "user", "before") > agreement(log, "before") + 0.05


def test_drift_makes_the_same_day_more_alike_than_any_day():
    log = shuffled(simulate(20, 200, settings={**FIXED, "drift": 2}))
    assert agreement(log, "user", day) > agreement(log, "user") + 0.03


def test_rhythm_empties_the_night_and_fills_the_weekend():
    def night_and_weekend(strength):
        log = launches(planted(rhythm=strength))
        return log.select(night=time.dt.hour().is_between(2, 5).mean(), weekend=(time.dt.weekday() > 5).mean()).row(0)

    assert night_and_weekend(0) == pytest.approx((4 / 24, 10 / 40), abs=0.02)
    night, weekend = night_and_weekend(1)
    assert night < 0.06
    assert weekend > 0.275


def active_days(overrides):
    """Booleans [1500 users, 84 days]."""
    log = launches(simulate(1500, 84, settings={"launches_per_day": 1, "apps": 4, **overrides}))
    active = np.zeros((1500, 84), bool)
    active[log["user"].rank("dense").to_numpy() - 1, log.select(day)["day"].to_numpy()] = True
    return active


def test_noise_days_are_independent_coin_flips_at_one_rate():
    active = active_days({**NOISE, "active_rate": 0.4})
    assert np.abs(active.mean(axis=0) - 0.4).max() < 0.05
    assert active.sum(axis=1).var() == pytest.approx(84 * 0.4 * 0.6, rel=0.1)
    for lag in (1, 7, 30):
        assert abs(np.corrcoef(active[:, lag:].ravel(), active[:, :-lag].ravel())[0, 1]) < 0.015


def test_users_join_fade_leave_return_and_keep_their_habits():
    active = active_days({})
    weeks = active.reshape(1500, 12, 7).sum(axis=2)
    joins, leaves = ~weeks[:, :4].any(axis=1), ~weeks[:, -4:].any(axis=1)
    returns = weeks[:, :4].any(axis=1) & ~weeks[:, 4:7].any(axis=1) & weeks[:, 7:].any(axis=1)
    assert joins.mean() > 0.2
    assert leaves.mean() > 0.1
    assert returns.mean() > 0.01
    stayers = weeks[(weeks[:, 0] > 0) & (weeks[:, -1] > 0)]
    assert stayers[:, -2].mean() < stayers[:, 1].mean() - 0.1
    assert np.corrcoef(weeks[:, 8], weeks[:, 9])[0, 1] > 0.7
    assert (active[:, 7:] == active[:, :-7]).mean() > (active[:, 10:] == active[:, :-10]).mean() + 0.01


def test_noise_is_uniform_over_the_apps_a_user_holds():
    log = simulate(100, 30, settings=NOISE)
    moved = log.filter(event.is_in([kinds.INSTALL, kinds.UNINSTALL]))
    counts = launches(log).join(moved, on=["user", "app"], how="anti").group_by("user", "app").len()
    spread = counts.group_by("user").agg(pl.col("len").var() / pl.col("len").mean())["len"].mean()
    assert spread == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("overrides", [{}, NOISE])
def test_every_kind_of_event_occurs(overrides):
    assert set(simulate(20, 20, settings=overrides)["event"]) == {kinds.LAUNCH, *kinds.CONTEXT}


def test_late_apps_are_absent_at_first():
    def first_days(share):
        log = simulate(100, 40, settings={"apps": 20, "late_apps": share})
        return log.drop_nulls("app").group_by("app").agg(day.min())["day"]

    assert first_days(0).max() < 5
    assert (first_days(1) >= 10).sum() == 20 - 4


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    users=st.integers(1, 12),
    days=st.integers(1, 9),
    seed=st.integers(0, 99),
    overrides=st.fixed_dictionaries(
        {},
        optional={
            "apps": st.sampled_from([4, 5, 5000]),
            "apps_per_user": st.sampled_from([4, 200]),
            "launches_per_day": st.sampled_from([1, 500]),
            "active_rate": st.sampled_from([0.001, 1]),
            "turnover": st.sampled_from([0, 1]),
            "late_apps": st.sampled_from([0, 1]),
            **dict.fromkeys(NOISE, st.sampled_from([0, 20])),
        },
    ),
)
def test_any_log_is_one_that_a_phone_could_write(users, days, seed, overrides):
    log = simulate(users, days, seed, overrides)
    assert log["user"].n_unique() == users
    assert log.equals(log.sort("user", "time", maintain_order=True))
    assert log.select(day.is_between(0, days - 1).all()).item()
    assert set(log["app"].drop_nulls()) <= set(app_categories(overrides)["app"])

    for on, off in [(kind, kind.replace("_on", "_off")) for kind in kinds.CONTEXT if kind.endswith("_on")]:
        switches = log.filter(event.is_in([on, off]))
        assert switches.select((event != event.shift(fill_value=off).over("user")).all()).item()
    assert share_when(log, event == kinds.LAUNCH, pl.col("amount") >= 1) == 1
    assert launches(log.filter(~is_on(kinds.SCREEN_ON, kinds.SCREEN_OFF))).is_empty()
    log, whole = log.filter(event != kinds.NOTIFICATION), log
    gap = (time.shift(-1).over("user") - time).dt.total_seconds()
    assert launches(log.with_columns(gap=gap)).filter(pl.col("amount") > pl.col("gap")).is_empty()

    of_apps = whole.drop_nulls("app").with_columns(before=event.shift().over("user", "app"))
    assert of_apps.filter(pl.col("before") == kinds.UNINSTALL).is_empty()
    assert of_apps.filter(event == kinds.INSTALL, pl.col("before").is_not_null()).is_empty()


@pytest.mark.parametrize("seed", range(5))
def test_the_final_day_has_a_launch_in_its_last_ten_minutes(seed):
    end = START + dt.timedelta(days=14)
    assert end - dt.timedelta(minutes=10) < launches(simulate(10, 14, seed))["time"].max() < end


def test_launches_per_day_is_the_mean_of_active_days():
    log = launches(simulate(50, 30, settings={"launches_per_day": 12}))
    assert log.group_by("user", day).len()["len"].mean() == pytest.approx(12, rel=0.05)


def test_the_seed_fixes_the_log():
    assert simulate(5, 9, seed=1).equals(simulate(5, 9, seed=1))
    assert not simulate(5, 9, seed=1).equals(simulate(5, 9, seed=2))


def test_apps_have_distinct_readable_names_and_categories():
    categories = dict(app_categories({"apps": 1000}).rows())
    assert len(categories) == 1000
    assert [categories[name] for name in ("music-2", "films", "maps")] == ["audio", "video", "travel"]


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(simulator, "_CHUNK_CELLS", 2000)


def test_chunks_hold_whole_users(small_chunks):
    users = [user for chunk in simulate_chunks(25, 9) for user in chunk["user"].unique(maintain_order=True)]
    assert users == [f"u{number:02}" for number in range(1, 26)]


def test_memory_does_not_follow_users_times_apps(tmp_path):
    def peak(users):
        tracemalloc.start()
        simulate(users, 2, settings={"apps": 76_000, "launches_per_day": 2}, out=tmp_path / "log.parquet")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(60_000) < 1.2 * peak(20_000)


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("log.csv", lambda path: path.read_bytes()),
        ("log.csv.gz", lambda path: (gzip.decompress(path.read_bytes()), pl.read_csv(path).rows())),
        ("log[1].PARQUET", lambda path: pl.read_parquet(path.read_bytes()).rows()),
    ],
)
def test_a_streamed_file_holds_what_the_whole_table_would(tmp_path, small_chunks, name, load):
    simulate(25, 9, out=tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    write_table(simulate(25, 9), tmp_path / "whole" / name)
    assert load(tmp_path / name) == load(tmp_path / "whole" / name)


def test_an_interrupted_run_leaves_the_old_file(tmp_path):
    def interrupted():
        yield simulate(2, 2)
        raise KeyboardInterrupt

    out = tmp_path / "log.csv"
    out.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        writing.write_chunks(interrupted(), out)
    assert list(tmp_path.iterdir()) == [out]
    assert out.read_text() == "old"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"users": 0}, "users=0"),
        ({"days": 2.5}, "days=2.5"),
        ({"days": 10**6}, "3,650"),
        ({"seed": -1}, "seed=-1"),
        ({"settings": {"wify": 1}}, "Unknown setting 'wify'"),
        ({"settings": {"wifi": -1}}, "between 0 and 20"),
        ({"out": "log.xlsx"}, "End its name with"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        simulate(**arguments)


def test_the_command_writes_what_the_function_returns(tmp_path):
    out = tmp_path / "log.parquet"
    command = ["simulate", "--users", "4", "--days", "6", "--seed", "3", "--out", str(out)]
    assert CliRunner().invoke(main, [*command, "--set", "wifi=loud"]).exit_code == 2
    assert CliRunner().invoke(main, [*command, "--set", "wifi=5"]).exit_code == 0
    assert pl.read_parquet(out).equals(simulate(4, 6, 3, {"wifi": 5}))
