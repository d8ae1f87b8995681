import datetime as dt
import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from apps_logs import START, lifelike, typed

import habitcast
from habitcast import InputError, apps
from habitcast.apps import Ranker
from habitcast.apps.data.inputs import MAX_APPS, WINDOW
from habitcast.apps.methods import METHODS
from habitcast.log.formats.android import Cleaner

ANDROID = json.loads((Path(__file__).parents[3] / "examples" / "android-events.json").read_text())["cases"]
LATER = START + dt.timedelta(hours=2)


def replay(log, ranker=None):
    ranker = ranker or Ranker()
    for row in log.iter_rows(named=True):
        ranker.observe(row)
    return ranker


def names(suggestions):
    return [suggestion.app for suggestion in suggestions]


def assert_equals_predict(ranker, log, at, **arguments):
    expected = apps.predict(log, at=at, top=5000, **arguments)["app", "probability"].rows()
    assert dict(ranker.rank(at, 5000)) == pytest.approx(dict(expected), abs=1e-5)


def test_replay_equals_predict_through_a_full_window():
    settings = {"launches_per_day": 200, "active_rate": 1, "lifecycle": 0, "turnover": 0.8}
    log = habitcast.simulate(1, 20, settings=settings)
    assert (log["event"] == "launch").sum() > WINDOW + 300
    assert (log["event"] == "uninstall").any()
    ranker = Ranker(timezone="America/New_York")
    for start in range(0, log.height, 397):
        seen = log.head(start + 397)
        replay(seen[start:], ranker)
        for at in (None, seen["time"][-1] + dt.timedelta(seconds=40)):
            assert_equals_predict(ranker, seen, at, timezone="America/New_York")


@pytest.mark.parametrize("method", [name for name, entry in METHODS.entries.items() if entry.extra and entry.saves])
def test_replay_equals_predict_as_the_model_read_its_log(method, tmp_path):
    reading = {"timezone": "Asia/Tokyo", "ignore_apps": ["Browser"], "merge_repeats": True}
    model = apps.train(lifelike(), method=method, settings={"epochs": 1}, out=tmp_path, **reading)
    # More new apps than any model has spare ids.
    novel = typed(u=" ".join(f"new{n} messages messages browser" for n in range(320)))
    for log in (lifelike().filter(user=lifelike()["user"][0]), novel):
        assert_equals_predict(replay(log, Ranker(model)), log, log["time"][-1], model=tmp_path)


def test_an_empty_history_ranks_only_what_it_is_given():
    assert Ranker().rank(START) == []
    ranker = replay(typed(u="install:a install:c"))
    order, chances = zip(*ranker.rank(START, candidates=["b", "c", "a"]), strict=True)
    assert order == ("b", "c", "a")
    assert 1 > sum(chances) > chances[0] > chances[1] > chances[2] > 0


def test_candidates_exclusions_and_pins():
    ranker = replay(typed(u="a b c " * 10 + "gone uninstall:gone a b c"))
    plain = dict(ranker.rank())
    assert next(iter(plain)) == "a"
    assert dict(ranker.rank(exclude=["a"])) == {app: plain[app] for app in ("b", "c")}
    assert ranker.rank(k=3, pinned=["c", "gone", "clock"]) == [("c", plain["c"]), ("clock", 0), ("a", plain["a"])]
    assert names(ranker.rank(candidates=["b", "never"], pinned=["c"])) == ["b", "never"]
    assert dict(ranker.rank()) == plain


def test_a_just_installed_app_beats_one_never_opened():
    ranker = replay(typed(u="a b c " * 10 + "install:fresh"))
    chances = dict(ranker.rank(START + dt.timedelta(minutes=30.2), candidates=["a", "b", "c", "idle", "fresh"]))
    assert chances["fresh"] > 3 * chances["idle"]


@pytest.mark.parametrize("jump", [dt.timedelta(hours=1), dt.timedelta(days=9000), dt.timedelta(days=20_000)])
def test_a_clock_that_jumps_back_loses_no_habit(jump):
    log = typed(u="a b c " * 15)
    ranker = replay(log.head(6).with_columns(pl.col("time") - jump), replay(log))
    best = ranker.rank(START - jump + dt.timedelta(minutes=6))[0]
    assert best.app == "a"
    assert 0.3 < best.probability <= 1


def test_forget_and_clear_leave_no_trace(tmp_path):
    log = typed(u="a secret notification:secret b a secret install:c b a")
    ranker = replay(log)
    assert "secret" in ranker.row()
    ranker.forget("secret")
    assert ranker.rank(LATER) == replay(log.filter(pl.col("app") != "secret")).rank(LATER)
    ranker.save(tmp_path / "state")
    assert b"secret" not in (tmp_path / "state").read_bytes()
    ranker.clear()
    ranker.save(tmp_path / "state")
    Ranker().save(tmp_path / "new")
    assert (tmp_path / "state").read_bytes() == (tmp_path / "new").read_bytes()


def test_replay_equals_predict_past_the_most_apps():
    words = " ".join(f"app{n} {'mail' if n % 2 else 'notification:app3'}" for n in range(MAX_APPS + 50))
    log = typed(u=f"{words} app1 notification:app1 app0")
    ranker = replay(log, Ranker(learn=False))
    assert_equals_predict(ranker, log, None, learn=False)
    offered = names(ranker.rank(k=5000, candidates=["mail", *(f"new{n}" for n in range(3000))]))
    assert offered == ["mail", *(f"new{n}" for n in range(MAX_APPS))]


@pytest.mark.parametrize("trust", [[], ["Gboard"]])
def test_replay_equals_predict_with_system_screens_and_other_names_for_a_launch(trust):
    log = typed(u="a Gboard a b Quickstep b c Gboard screen_on: c Gboard Gboard c b Gboard a " * 3)
    for rows in (log, log.with_columns(pl.col("event").replace("launch", "App Opened"))):
        assert_equals_predict(replay(rows, Ranker(trust=trust)), rows, None, trust=trust)
    twice = pl.concat([log, log.with_columns(pl.col("event").replace("launch", "app_open"))]).sort("time")
    assert replay(twice, Ranker(trust=trust)).rank() == replay(log, Ranker(trust=trust)).rank()


def test_a_notification_counts_only_after_its_time_stamp():
    log = typed(u="a b c " * 10)
    plain, notified, moment = replay(log), replay(log), log["time"][-1] + dt.timedelta(seconds=9)
    notified.observe(time=moment, event="notification", app="b")
    assert notified.rank(moment) == plain.rank(moment)
    later = moment + dt.timedelta(seconds=3)
    assert dict(notified.rank(later))["b"] > dict(plain.rank(later))["b"]


def test_only_the_built_in_weights_learn_unless_told(trained, tmp_path):
    log = typed(u="a b c a c " * 20)
    trained.save(tmp_path)

    def answer(*model, **keywords):
        return replay(log, Ranker(*model, **keywords)).rank(LATER)

    assert answer() == answer(learn=True) != answer(learn=False)
    assert answer(trained) == answer(tmp_path, learn=False) != answer(trained, learn=True)


def test_a_row_keeps_its_places_until_an_app_must_go():
    ranker = replay(typed(u="a b c " * 20 + "d"))
    first = ranker.row(LATER, 4)
    assert first == names(ranker.rank(LATER, 4))
    ranker.observe(time=LATER, app=first[0])
    assert ranker.row(LATER, 4) == first != names(ranker.rank(LATER, 4))
    ranker.observe(time=LATER, event="install", app="e")
    ranker.forget(first[1])
    assert ranker.row(LATER, 4) == [first[0], "e", *first[2:]]
    assert ranker.row(LATER, 2, pinned=["clock"], exclude=["a", "b", "c", "d"]) == ["clock", "e"]


def test_preload_makes_room_for_the_likeliest_and_keeps_the_app_in_use():
    ranker = replay(typed(u="d " + "a b c " * 20))
    assert ranker.preload(["d", "c"], 2) == (["a"], ["d"])
    assert ranker.preload(["a", "c"], 1) == ([], ["a"])
    assert "a" not in ranker.preload(["d", "c"], 2, exclude=["a"]).load


@pytest.mark.parametrize("count", [0, 2.5, "3", True])
def test_counts_must_be_whole_and_positive(count):
    ranker = Ranker()
    for call in (ranker.rank, ranker.row, ranker.preload):
        with pytest.raises(InputError, match="whole number"):
            call([] if call == ranker.preload else None, count)


@pytest.mark.parametrize("case", ANDROID, ids=lambda case: case["name"])
def test_android_vectors_hold_for_the_cleaner_the_ranker_and_the_reader(case):
    home = case.get("home", [])
    cleaner, ranker = Cleaner(home), Ranker(home=home)
    assert [cleaner.feed(package, code) for package, code, _ in case["events"]] == [e[2] for e in case["events"]]
    events = [*case["events"], ["org.example.last", 1]]
    rows = [(1_772_442_000_000 + 5000 * n, *event[:2]) for n, event in enumerate(events)]
    for row in rows:
        ranker.observe_android(*row)
    table = pl.DataFrame(rows, ["time", "package", "type"], orient="row")
    assert_equals_predict(ranker, table, LATER, home=home)


def test_ranker_imports_no_table_library_and_predict_no_pytorch():
    script = """
import sys
from habitcast import apps
ranker = apps.Ranker(timezone="Asia/Tokyo")
for time in (1772442000, "1772442001000", "2026-03-02 18:01", "2026-03-02T09:02:00Z"):
    ranker.observe(time=time, package=7, type="ACTIVITY_RESUMED")
    ranker.observe(time=time, app="mail")
ranker.row(candidates=["a"])
assert not {"polars", "torch", "lightgbm", "click", "tqdm"} & sys.modules.keys()
import polars
apps.predict(polars.DataFrame({"time": ["2026-03-02 09:00"], "app": ["a"]}))
assert not {"torch", "onnx", "lightgbm"} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_onnx_runtime_starts_without_telemetry(tmp_path):
    """With telemetry on, it writes a device id and a queue of events under the user's cache folder."""
    script = "import os, habitcast; habitcast.apps.Ranker(); assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    inherited = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=inherited | home, check=True)
    assert not list(tmp_path.iterdir())
