"""The phone library: python -m benchmarks.speed.phone [DATA] [--only speed|agreement] [--launches N]

DATA is a folder of the real logs. Without it, agreement with Python is measured on a simulated log.
"""

import argparse
import statistics
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

import habitcast
from benchmarks.timing import race, show
from habitcast.apps import Ranker
from habitcast.apps.data.inputs import MAX_APPS, WINDOW

ROOT = Path(__file__).parents[2]
JAR = ROOT / "build" / "habitcast.jar"
LOGS = ("phones", "notified", "desktops", "ide", "places", "ubiqlog")
APPS = 60
Event = tuple[int, str, str]


def java(*arguments: object, lines: Iterable[tuple[object, ...]] = ()) -> list[str]:
    """What a program of java/tools prints, given these lines."""
    text = "".join("\t".join(map(str, line)) + "\n" for line in lines)
    command = ["java", "-XX:+UseSerialGC", "-cp", f"{JAR}:{JAR.parent / 'java' / 'tools'}", *map(str, arguments)]
    return subprocess.run(command, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout.splitlines()


def events_of(rows: pl.DataFrame) -> list[Event]:
    return rows.select(pl.col("time").dt.epoch("ms"), pl.col("event", "app").cast(pl.String).fill_null("")).rows()


def one_phone(launches: int, apps: int = APPS) -> list[Event]:
    """So many simulated launches with their context, on a phone that has exactly so many apps."""
    settings = {"launches_per_day": 200, "active_rate": 1, "lifecycle": 0, "apps_per_user": APPS, "turnover": 0}
    log = habitcast.simulate(1, 60, settings=settings).filter(~pl.col("event").str.contains("install"))
    log = log.filter((pl.col("event") == "launch").cum_sum() <= launches)
    assert (log["event"] == "launch").sum() == launches
    events = events_of(log.with_columns(app=pl.format("org.example.app{}", pl.col("app").rank("dense") % APPS)))
    return [(events[0][0], "install", f"org.example.app{n}") for n in range(apps)] + events


def measure(flags: list[str], timed: int, rounds: int, apps: int = APPS) -> dict[str, float]:
    """The figures of Bench.java. Loading is timed in new processes, so it includes reading the classes."""
    lines = java(*flags, "Bench", WINDOW, rounds, lines=one_phone(WINDOW + timed, apps))
    loads = [float(java(*flags, "Bench")[0].split()[1]) for _ in range(5)]
    return {name: float(value) for name, value in map(str.split, lines)} | {"load": statistics.median(loads)}


def speed() -> None:
    import torch

    from benchmarks.speed.apps import ranking

    torch.set_num_threads(1)
    dien = next(row["ms"] for row in ranking(1) if row["what"] == "DIEN")
    runs = {
        f"{APPS} apps": measure([], 2048, 15),
        f"{APPS} apps, JIT off": measure(["-Xint"], 128, 1),
        f"{MAX_APPS:,} apps": measure([], 256, 7, MAX_APPS),
    }
    rows = [
        {"what": what, "load ms": run["load"], "heap MB": run["heap"], "observe ms": run["observe"]}
        | {"rank ms": run["rank"], "times DIEN's speed": dien / run["rank"]}
        for what, run in runs.items()
    ]
    show(
        f"Java, full history. The jar is {JAR.stat().st_size / 1000:.0f} KB, and DIEN takes {dien:.2f} ms",
        rows,
    )


def python_speed() -> None:
    ranker, events = Ranker(), one_phone(WINDOW)
    for time, event, app in events:
        ranker.observe(time=time, event=event, app=app)
    now, many = events[-1][0] + 9000, [f"org.example.app{n}" for n in range(MAX_APPS)]
    seconds = race(
        {
            f"rank {APPS} apps": lambda: ranker.rank(now),
            f"rank {MAX_APPS:,} candidates": lambda: ranker.rank(now, candidates=many),
            "observe a launch": lambda: ranker.observe(time=now, app=many[0]),
        },
        rounds=1,
        seconds=1,
    )
    show("Python's Ranker with a full history", [{"what": what, "ms": 1000 * each} for what, each in seconds.items()])


def forecasts(
    users: list[list[Event]], learn: bool, top: int
) -> Iterator[tuple[str, dict[str, float], dict[str, float]]]:
    """For each launch: its app, and the rankings just before it from Python and from Java."""
    calls: list[tuple[object, ...]] = [("learning", learn)]
    for events in users:
        calls.append(("clear",))
        for time, event, app in events:
            calls += [("rank", time, 0, top, "-", "", "")] * (event == "launch") + [("observe", time, 0, event, app)]
    lines, ranker = iter(java("Replay", lines=calls)), Ranker(learn=learn)
    for events in users:
        ranker.clear()
        for time, event, app in events:
            if event == "launch":
                pairs = (pair.rpartition("=") for pair in next(lines).split(",") if pair)
                yield app, dict(ranker.rank(time, top)), {name: float(chance) for name, _, chance in pairs}
            ranker.observe(time=time, event=event, app=app)


def agreement(name: str, log: habitcast.EventLog, launches: int) -> dict[str, object]:
    """Replays whole users, the first by id, and stops after so many launches."""
    rows = log.events.filter((pl.col("event") == "launch").cum_sum() <= launches)
    users = [events_of(own) for own in rows.partition_by("user", maintain_order=True)]
    gaps = [
        max((abs(ours[app] - theirs[app]) for app in ours.keys() & theirs.keys()), default=0)
        for _, ours, theirs in forecasts(users, learn=False, top=5)
    ]
    hits = [(app in ours, app in theirs) for app, ours, theirs in forecasts(users, learn=True, top=1)]
    python, phone = (100 * statistics.fmean(column) for column in zip(*hits, strict=True))
    frozen = {"log": name, "launches": len(hits), "largest gap, frozen": f"{max(gaps):.1e}"}
    return frozen | {"learning top-1, Python": python, "learning top-1, Java": phone}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--only", choices=["speed", "agreement"])
    parser.add_argument("--launches", type=int, default=5000, help="how many launches of each log to replay")
    arguments = parser.parse_args()
    subprocess.run(["make", "-s", "-C", ROOT / "java", "check"], check=True)
    if arguments.only != "agreement":
        speed()
        python_speed()
    if arguments.only != "speed":
        sources = {name: arguments.data / f"{name}.csv.gz" for name in LOGS if arguments.data}
        sources = sources or {"simulated": habitcast.simulate(5, 30)}
        rows = [agreement(name, habitcast.read(source), arguments.launches) for name, source in sources.items()]
        show("Java against Python", rows)


if __name__ == "__main__":
    main()
