"""The phone library against Python. Each case is a list of calls, which both make."""

import datetime as dt
import json
import random
import re
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

import habitcast
from habitcast.apps import Ranker
from habitcast.apps.data.inputs import MAX_APPS, WINDOW
from habitcast.apps.device.export import MODEL, export, exported_fields
from habitcast.apps.device.files import saving
from habitcast.apps.device.files.container import pack
from habitcast.apps.device.forecasts import DeviceModel
from habitcast.apps.device.reading.polls import REMEMBERED
from habitcast.core import kinds

ROOT = Path(__file__).parents[3]
STORED = ROOT / "tests" / "stored"
ANDROID = json.loads((ROOT / "examples" / "android-events.json").read_text())["cases"]
NINE, HOUR = 1_772_442_000_000, 3_600_000
ALL = 10_000
external = pytest.mark.external


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    subprocess.run(["make", "-s", "-C", ROOT / "java", "check", f"BUILD={folder}"], check=True)
    return folder


def java(build, program, calls=()):
    """The lines that a program of java/tools prints. The heap is small, so that a huge allocation would fail."""
    text = "".join("\t".join(map(spelled, call)) + "\n" for call in calls)
    path = f"{build / 'habitcast.jar'}:{build / 'java' / 'tools'}"
    command = ["java", "-Xmx24m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", path, program]
    return subprocess.run(command, input=text, encoding="utf-8", stdout=subprocess.PIPE, check=True).stdout.splitlines()


def spelled(value):
    return "-" if value is None else ",".join(value) if isinstance(value, list | tuple) else str(value)


def ask(verb, time, offset=0, count=ALL, candidates=None, exclude=(), pinned=()):
    return verb, time, offset, count, candidates, exclude, pinned


def answers(ranker, calls):
    """Make the calls in Python, and yield each answer."""
    for verb, *given in calls:
        if verb in ("observe", "android", "rank", "row") and given[0] is not None:
            given[0] = dt.datetime.fromtimestamp(
                given[0] / 1000, dt.timezone(dt.timedelta(milliseconds=given[1]), "own")
            )
        if verb == "observe":
            ranker.observe(time=given[0], event=given[2], app=given[3])
        elif verb == "android":
            ranker.observe_android(given[0], *given[2:])
        elif verb in ("forget", "clear"):
            getattr(ranker, verb)(*given)
        else:
            first, _, count, candidates, exclude, pinned = given
            pins = {} if verb == "preload" else {"pinned": pinned}
            yield verb, getattr(ranker, verb)(first, count, candidates=candidates, exclude=exclude, **pins)


def assert_agree(lines, expected):
    assert len(lines) == len(expected) > 0
    for line, (verb, answer) in zip(lines, expected, strict=True):
        if verb != "rank":
            assert line == ("\t".join(map(spelled, answer)) if verb == "preload" else spelled(answer))
            continue
        found = {app: float(chance) for app, chance in re.findall(r"([^,]+)=([^,]+)", line)}
        assert found == pytest.approx(dict(answer), abs=1e-4)
        # The order may differ only between near ties.
        assert list(found.values()) == pytest.approx([chance for _, chance in answer], abs=1e-4)


def conform(build, folder, calls, ranker=None, setup=()):
    """Both give the same answers, and end in the same state."""
    ranker = ranker or Ranker()
    assert_agree(java(build, "Replay", [*setup, *calls, ("save", folder / "java")]), list(answers(ranker, calls)))
    ranker.save(folder / "python")
    states = [saving.load(folder / name) for name in ("java", "python")]
    if states[1].learned:
        assert states[0].learned.lessons == states[1].learned.lessons
        np.testing.assert_allclose(states[0].learned.numbers[0, 0], states[1].learned.numbers[0, 0], atol=2e-4)
        states[0].learned = states[1].learned
        saving.save(states[0], folder / "java")
    assert (folder / "java").read_bytes() == (folder / "python").read_bytes()


def wild(seed, count, apps=45):
    """Every call and kind of event, with travel, equal times and jumps of the clock."""
    chance, time, offset = random.Random(seed), NINE, 0
    names = ["café", "Noise", "start", "Gboard", "Quickstep", "System UI", *(f"app{n}" for n in range(apps))]

    def some(size):
        return chance.choices(names, [1 / (3 + abs(n - 6)) for n in range(len(names))], k=size)

    for _ in range(count):
        time += chance.choice([0, 1, 800, 4321, 30_000, 200_000, 5 * HOUR])
        if chance.random() < 0.02:
            offset = chance.choice([-8, 0, 1, 5.5, 13]) * HOUR // 1
            time += chance.choice([0, -HOUR, -2000 * HOUR, 3000 * HOUR])
        offset, (app,), draw = int(offset), some(1), chance.random()
        among = {"candidates": chance.choice([None, None, [*some(20), "new", "newer"]]), "exclude": some(2)}
        if draw < 0.65:
            yield "observe", time, offset, chance.choice([kinds.LAUNCH] * 4 + [kinds.NOTIFICATION]), app
        elif draw < 0.8:
            yield "observe", time, offset, chance.choice(kinds.CONTEXT), chance.choice([app, app, None])
        elif draw < 0.805:
            yield "forget", app
        elif draw < 0.9:
            yield ask("rank", chance.choice([time, time, None, 5000]), offset, pinned=[*some(1), "clock"], **among)
        elif draw < 0.96:
            yield ask("row", time, offset, chance.choice([1, 4, 5, 5]), pinned=some(chance.randrange(2)), **among)
        else:
            yield ask("preload", some(chance.randrange(7)), 0, chance.randrange(1, 6), **among)


@external
@pytest.mark.parametrize("learn", [False, True])
def test_every_call_with_travel_and_clock_jumps(build, tmp_path, learn):
    first = [ask("rank", NINE), ask("rank", NINE, candidates=["b", "a", "c"]), ask("row", NINE, 0, 2, ["b", "a"])]
    calls = [*first, *wild(1, 60), ("clear",), *first, *wild(2, 700)]
    conform(build, tmp_path, calls, Ranker(learn=learn), [("learning", learn)])


@external
def test_a_lifelike_log_through_a_full_window(build, tmp_path):
    settings = {"launches_per_day": 200, "active_rate": 1, "lifecycle": 0, "turnover": 0.8}
    log, calls = habitcast.simulate(1, 18, settings=settings), []
    assert (log["event"] == kinds.LAUNCH).sum() > WINDOW + 200
    for number, (time, event, app) in enumerate(log.select(log["time"].dt.epoch("ms"), "event", "app").rows()):
        calls += [ask("rank", time, HOUR)] * (number % 41 == 0) + [("observe", time, HOUR, event, app)]
    conform(build, tmp_path, calls)


@external
def test_eviction(build, tmp_path):
    calls = [("observe", NINE + n, 0, kinds.INSTALL, f"idle{n}") for n in range(MAX_APPS - 20)]
    calls += [("observe", NINE, 0, event, app) for event, app in [("launch", "idle0"), ("notification", "idle1")]]
    calls += [("observe", NINE, 0, kinds.INSTALL, f"more{n}") for n in range(22)]
    calls += [*wild(3, 120), ask("rank", None, candidates=["idle0", *(f"new{n}" for n in range(MAX_APPS + 9))])]
    conform(build, tmp_path, calls)


@external
def test_androids_events_in_overlapping_polls(build, tmp_path):
    rows = [event[:2] for case in ANDROID for event in [*case["events"], ["android", 26]]] * 2
    events = [("android", NINE + 900 * (n // 2) - HOUR * (n > 70), 0, *row) for n, row in enumerate(rows)]
    chatter = [("android", NINE + HOUR + n, 0, "android", 15) for n in range(REMEMBERED)]
    calls = [*events[:31], *events[30:60], *events, ask("rank", None), *chatter, *events[-40:], ask("rank", None)]
    conform(build, tmp_path, calls, Ranker(home=["org.example.start"]), [("home", "org.example.Start")])


@external
def test_state_crosses_both_ways(build, tmp_path):
    held = [("android", NINE, 0, "app1", code) for code in (1, 12)]
    calls, file = [*wild(4, 150), *held, *held, *wild(5, 150), *held, *wild(6, 150)], tmp_path / "state"
    cuts = [place + 1 for place, call in enumerate(calls) if call == held[1]]
    first, second, third = calls[: cuts[0]], calls[cuts[0] : cuts[2]], calls[cuts[2] :]
    whole, ranker = Ranker(), Ranker()
    expected = [list(answers(whole, part)) for part in (first, second, third)]
    list(answers(ranker, first))
    ranker.save(file)
    assert_agree(java(build, "Replay", [("restore", file), *second, ("save", file)]), expected[1])
    conform(build, tmp_path, third, Ranker(state=file), [("restore", file)])
    assert dict(Ranker(state=tmp_path / "java").rank()) == pytest.approx(dict(whole.rank()), abs=1e-4)


@external
@pytest.mark.parametrize("learn", [None, True])
def test_other_tables_need_no_other_java(build, tmp_path, trained, learn):
    """The model also takes over the history of the built-in one, without its learning."""
    export(trained, out=tmp_path / "model")
    earlier = Ranker()
    list(answers(earlier, wild(7, 80)))
    earlier.save(tmp_path / "state")
    setup = [("load", tmp_path / "model"), ("restore", tmp_path / "state"), *[("learning", True)] * bool(learn)]
    conform(build, tmp_path, list(wild(8, 200)), Ranker(trained, tmp_path / "state", learn=learn), setup)


@external
def test_the_stored_model_and_state_give_their_answers(build):
    stored = json.loads((STORED / "export-1" / "answers.json").read_text(encoding="utf-8"))
    query = ask("rank", stored["now"], stored["utc_offset"])
    calls = [("load", STORED / "export-1" / "model.bin"), ("restore", STORED / stored["state"])]
    lines = java(build, "Replay", [*calls, query, ("learning", True), query])
    assert_agree(lines, [("rank", list(stored[name].items())) for name in ("frozen", "learning")])


def resealed(content):
    return content[:-4] + struct.pack(">I", zlib.crc32(content[:-4]))


@external
def test_a_spoiled_file_is_refused_and_changes_nothing(build, tmp_path):
    ranker, chance = Ranker(), random.Random(0)
    list(answers(ranker, wild(9, 40)))
    ranker.save(tmp_path / "restore")
    export(out=tmp_path / "load")
    calls = [("restore", tmp_path / "load"), ("load", tmp_path / "restore")]
    calls += [("restore", STORED / "format-1" / "state.json")]
    for verb in ("restore", "load"):
        whole = (tmp_path / verb).read_bytes()
        spoiled = [whole[:size] for size in (0, 5, 8, 11, 16, 20, 900, len(whole) - 1)] + [whole + b"\0"]
        spoiled += [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in chance.sample(range(len(whole)), 9)]
        # With a checksum that fits: another version, and counts that are huge or negative.
        counts = [found.end() for found in re.finditer(rb"(names|launches|seen|numbers|weights|facts)[tilhf]", whole)]
        assert counts
        for at in (8, 12, 16, *counts):
            spoiled += [resealed(whole[:at] + top + whole[at + 1 :]) for top in (b"\x01", b"\x7f", b"\xff")]
        for number, content in enumerate(spoiled):
            (tmp_path / f"{verb}{number}").write_bytes(content)
            calls.append((verb, tmp_path / f"{verb}{number}"))
    *refusals, ranking = java(build, "Replay", [("restore", tmp_path / "restore"), *calls, ask("rank", None)])
    assert len(refusals) == len(calls)
    assert all(line.startswith("habitcast.InvalidFileException: Cannot read the ") for line in refusals)
    assert_agree([ranking], [("rank", ranker.rank(k=ALL))])


@external
def test_wrong_arguments_and_unknown_tables_are_refused(build, tmp_path):
    fields = exported_fields(DeviceModel.open(None))
    (tmp_path / "model").write_bytes(pack(MODEL, fields | {"context": ["moon", *fields["context"][1:]]}))
    calls = {
        ("observe", NINE, 0, "lanch", "a"): "Unknown event 'lanch'",
        ("observe", NINE, 0, "launch", None): "needs the name of an app",
        ("observe", NINE, 0, "launch", "é" * 3000): "up to 4096 bytes",
        ("observe", 0, NINE, "launch", "a"): "UTC offset",
        ask("rank", NINE, count=0): "k must be",
        ("load", tmp_path / "model"): "it uses 'moon'",
    }
    for line, message in zip(java(build, "Replay", calls), calls.values(), strict=True):
        assert message in line


@external
def test_threads_get_what_one_would(build):
    shared, alone = java(build, "Crowd")
    assert shared == alone
    assert "300 launches" in shared


@external
def test_the_jar_is_small_and_uses_only_what_android_7_has(build):
    jar = build / "habitcast.jar"
    assert jar.stat().st_size <= 150_000
    with zipfile.ZipFile(jar) as archive:
        classes = [name for name in archive.namelist() if name.endswith(".class")]
        assert {archive.read(name)[6:8] for name in classes} == {bytes([0, 52])}  # Java 8
    listing = subprocess.check_output(["javap", "-v", "-cp", jar, *(name[:-6] for name in classes)], text=True)
    used = set(re.findall(r"= (?:Interface)?(?:Method|Field)ref .*// +(java\S+)", listing))
    allowed = (ROOT / "java" / "android-api-24.txt").read_text().splitlines()
    assert used
    assert sorted(used - set(allowed)) == []


def test_the_jars_weights_are_those_of_the_package(tmp_path):
    export(out=tmp_path / "fresh")
    committed = ROOT / "java" / "resources" / "habitcast" / "built-in.bin"
    assert committed.read_bytes() == (tmp_path / "fresh").read_bytes(), "Run: make -C java weights"
