"""Run the ordinary commands on simulated logs of real sizes, and print wall time, CPU time and peak memory.

Usage: python benchmarks/scale.py WORKDIR [CASE...]

A case is run if its name starts with one of those given. Logs are written into WORKDIR once, and take about 6 GB.
"""

import datetime as dt
import multiprocessing
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from timing import cost

import habitcast


def phones(folder: Path, users: int, days: int) -> None:
    """The size of CTR-RAD's data at 50,000 users and 14 days."""
    settings = {"apps": 76_000, "launches_per_day": 12.2, "popularity": 0.7, "lifecycle": int(days == 14)}
    habitcast.simulate(users=users, days=days, settings=settings, out=folder / "log.parquet")


def video(folder: Path, users: int) -> None:
    """The iQIYI contest's two CSV files, in no order: about 14 launch days a user, and 8 playbacks on each."""
    random = np.random.default_rng(0)
    rate = random.beta(0.4, 3, (users, 1)).astype(np.float32)
    luck = random.random((users, 120), np.float32)
    user, day = np.nonzero(luck <= np.maximum(rate, luck.min(axis=1, keepdims=True)))
    days = pl.DataFrame({"user_id": user + 10_000_000, "date": day + 100}).sample(fraction=1, shuffle=True, seed=0)
    launches = days.with_columns(launch_type=(random.random(days.height) < 0.1).astype(np.int8))
    launches.write_csv(folder / "app_launch_logs.csv")
    with (folder / "user_playback_data.csv").open("wb") as file:
        for turn in range(10):
            rows = days[random.integers(0, days.height, int(0.82 * days.height))]
            rows = rows.with_columns(
                item_id=random.integers(10**7, 2 * 10**7, rows.height), playtime=random.exponential(900, rows.height)
            )
            rows.write_csv(file, include_header=not turn, float_precision=3)


def analytics(folder: Path, users: int) -> None:
    """400 daily Parquet shards of GA4, with 8 rows a user. Four users in five come on one day only."""
    random = np.random.default_rng(0)
    rate = np.where(random.random(users) < 0.2, random.beta(0.5, 15, users), 0)
    first, returning = random.integers(0, 400, users), np.flatnonzero(rate)
    names = pl.Series(["screen_view", "user_engagement", "session_start", "select_content", "notification_receive"])
    for day in range(400):
        back = returning[(first[returning] < day) & (random.random(len(returning)) < rate[returning])]
        visitors = np.r_[np.flatnonzero(first == day), back]
        user = np.repeat(visitors, 1 + random.poisson(2.5, len(visitors)))
        date = dt.datetime(2025, 1, 1, tzinfo=dt.UTC) + dt.timedelta(day)
        number, label = pl.col("number"), (pl.col("number") % 50).cast(pl.String)
        parameters = [
            pl.struct(key=pl.lit(key), value=pl.struct(string_value="screen " + label, int_value=number))
            for key in ("ga_session_id", "firebase_screen", "engagement_time_msec")
        ]
        groups = {
            group: pl.struct(**{f"field_{field}": f"{group} {field} " + label for field in range(8)})
            for group in ("device", "geo", "app_info", "traffic_source")
        }
        pl.DataFrame({"user": random.permutation(user), "number": random.integers(0, 10**4, len(user))}).select(
            event_date=pl.lit(f"{date:%Y%m%d}"),
            event_timestamp=int(date.timestamp()) * 10**6 + pl.Series(random.integers(0, 86_400 * 10**6, len(user))),
            event_name=names.gather(random.integers(0, len(names), len(user))),
            event_params=pl.concat_list(parameters),
            user_id=pl.lit(None, pl.String),
            user_pseudo_id=pl.col("user").hash().cast(pl.String).str.zfill(32),
            **groups,
        ).write_parquet(folder / f"events_{date:%Y%m%d}.parquet")


LOGS: dict[str, Callable[[Path], None]] = {
    "phones-tenth": partial(phones, users=5000, days=14),
    "phones": partial(phones, users=50_000, days=14),
    "phones-long": partial(phones, users=50, days=1020),
    "video-tenth": partial(video, users=60_000),
    "video": partial(video, users=600_000),
    "ga4-tenth": partial(analytics, users=500_000),
    "ga4": partial(analytics, users=5_000_000),
}
#: Each case's log and command. `apps predict` uses the model that the case before it trained.
CASES = {
    "apps-tenth-train": ("phones-tenth", "apps train --out habit-tenth"),
    "apps-tenth-predict": ("phones-tenth", "apps predict --model habit-tenth --out ranks.parquet"),
    "apps-full-train": ("phones", "apps train --out habit"),
    "apps-full-predict": ("phones", "apps predict --model habit --out ranks.parquet"),
    "spark": ("phones", "spark_scoring.py"),
    "histories-short": ("phones-tenth", "apps evaluate --method built-in"),
    "histories-long": ("phones-long", "apps evaluate --method built-in"),
    "retention-tenth": ("video-tenth", "retention predict --out forecasts.parquet"),
    "retention-full": ("video", "retention predict --out forecasts.parquet"),
    "ga4-tenth": ("ga4-tenth", "retention predict --out forecasts.parquet"),
    "ga4-full": ("ga4", "retention predict --out forecasts.parquet"),
    "ctr-rad": ("phones", "apps train --method ctr-rad --set epochs=1 --out ctr-rad"),
}
#: It takes as long as the others together, so it runs only when named.
SLOW = "ctr-rad"


def write_log(name: str, folder: Path) -> None:
    draft = folder.with_suffix(".draft")
    draft.mkdir(parents=True, exist_ok=True)
    LOGS[name](draft)
    draft.rename(folder)


def measure(case: str, work: Path) -> str:
    log, command = CASES[case]
    if not (work / log).exists():
        # In a process of its own, because a child's peak memory starts from its parent's.
        writer = multiprocessing.get_context("spawn").Process(target=write_log, args=(log, work / log))
        writer.start()
        writer.join()
    script = command.endswith(".py")
    program = [str(Path(__file__).resolve().with_name(command))] if script else ["-m", "habitcast", *command.split()]
    wall, cpu, peak, _ = cost([*program, log], work)
    graph = work / command.split()[-1] / "model.onnx"
    size = f" model.onnx: {graph.stat().st_size / 1e6:.1f} MB" if graph.exists() else ""
    if case == "spark":
        return f"| {case} | {wall:.0f} s | | |"  # Spark's own processes are not this one's children.
    return f"| {case} | {wall:.0f} s | {cpu:.0f} s | {peak:.2f} GiB |{size}"


def main(work: Path, wanted: tuple[str, ...]) -> None:
    print("| Case | Wall | CPU | Memory |\n|---|---|---|---|")
    for case in CASES:
        if case.startswith(wanted) if wanted else case != SLOW:
            print(measure(case, work), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), tuple(sys.argv[2:]))
