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

ANDROID = json.loads((Path(__file__).parents[2] / "examples" / "android-events.json").read_text())["cases"]
LATER = START + dt.timedelta(hours=2)


def replay(log, ranker=None):
    ranker = ranker or Ranker()
    for row in log.iter_rows(named=True):
        ranker.observe(row)
    return ranker


def names(suggestions):
    return [suggestion.app for suggestion in suggestions]


def assert_equals_predict(ranker, log, at, **arguments):
    expected = apps.predict(log, at=at, top=1000, **arguments)["app", "probability"].rows()
    assert dict(ranker.rank(at, 1000)) == pytest.approx(dict(expected), abs=1e-5)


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
    apps.train(lifelike(), method=method, settings={"epochs": 1}, out=tmp_path, **reading)
    # More new apps than any model has spare ids.
    novel = typed(u=" ".join(f"new{n} messages messages browser" for n in range(320)))
    for log in (lifelike().filter(user=lifelike()["user"][0]), novel):
        assert_equals_predict(replay(log, Ranker(tmp_path)), log, log["time"][-1], model=tmp_path)


def test_an_empty_history_ranks_only_what_it_is_given():
    assert Ranker().rank(START) == []
    suggestions = Ranker().rank(START, candidates=["a", "b"])
    assert names(suggestions) == ["a", "b"]
    assert 0 < suggestions[0].probability == suggestions[1].probability < 0.5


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
    log = typed(u="a secret b a secret install:c b a")
    ranker = replay(log)
    ranker.forget("secret")
    assert ranker.rank(LATER) == replay(log.filter(pl.col("app") != "secret")).rank(LATER)
    ranker.save(tmp_path / "state.json")
    assert "secret" not in (tmp_path / "state.json").read_text()
    ranker.clear()
    assert ranker.rank(LATER) == []


def test_state_is_bounded_and_survives_a_restart(tmp_path):
    ranker = replay(typed(u=" ".join(f"app{n} mail" for n in range(MAX_APPS + 50))))
    ranker.observe_android(LATER, "mail", 1)
    ranker.save(tmp_path / "state.json")
    state = json.loads((tmp_path / "state.json").read_text())
    assert len(state["launches"]) <= WINDOW
    assert len(state["names"]) == MAX_APPS
    assert "app0" not in state["names"]
    restarted = Ranker(state=tmp_path / "state.json")
    restarted.observe_android(LATER, "mail", 1)  # the same run of resumes
    assert restarted.rank(LATER) == ranker.rank(LATER)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:-9], "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: text.replace('"b"', '"a"'), "damaged"),
        (lambda text: text.replace('"version":1', '"version":2'), "Upgrade habitcast"),
    ],
)
def test_bad_state_is_refused(spoil, message, tmp_path):
    file = tmp_path / "state.json"
    replay(typed(u="a b")).save(file)
    file.write_text(spoil(file.read_text()))
    with pytest.raises(InputError, match=message):
        Ranker(state=file)


def test_times_in_every_form_agree():
    ranker = replay(typed(u="a b a"), Ranker(timezone="asia/shanghai"))
    forms = ["2026-03-02 19:00", "2026-03-02T11:00:00Z", dt.datetime(2026, 3, 2, 19), int(LATER.timestamp() * 1000)]
    assert all(ranker.rank(form) == ranker.rank(LATER) for form in forms)
    with pytest.raises(InputError, match="Cannot read the time 'noon'"):
        ranker.observe(time="noon", app="a")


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
apps.Ranker().rank(candidates=["a"])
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
