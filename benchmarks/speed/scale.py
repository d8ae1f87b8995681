"""Run the ordinary commands on simulated logs of real sizes, and on logs of a tenth of those sizes.

Usage: python -m benchmarks.speed.scale WORKDIR [CASE...]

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

import habitcast
from benchmarks.timing import Cost, cost


def phones(folder: Path, users: int) -> None:
    """The size of CTR-RAD's data at 50,000 users and 14 days."""
    settings = {"apps": 76_000, "launches_per_day": 12.2, "popularity": 0.7, "lifecycle": 1}
    habitcast.simulate(users=users, days=14, settings=settings, out=folder / "log.parquet")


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


def players(folder: Path, users: int) -> None:
    """Timestamps in no order, with a country: about 21 events a user over 60 days."""
    random = np.random.default_rng(0)
    rate = random.beta(0.4, 3, (users, 1)).astype(np.float32)
    user, day = np.nonzero(random.random((users, 60), np.float32) <= rate + 0.02)
    some = random.integers(0, len(user), 21 * users)
    seconds = 1_735_689_600 + 86_400 * day[some] + random.integers(0, 86_400, len(some))
    pl.select(
        user="u" + pl.Series(user[some]).cast(pl.String),
        time=pl.Series(seconds * 10**6).cast(pl.Datetime("us")),
        event=pl.Series(["open", "play", "win", "buy"]).gather(random.integers(0, 4, len(some))),
        country=pl.Series(["BR", "DE", "IN", "JP", "US"]).gather(user[some] % 5),
    ).write_csv(folder / "log.csv", datetime_format="%Y-%m-%d %H:%M:%S")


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
    "phones-tenth": partial(phones, users=5000),
    "phones": partial(phones, users=50_000),
    "players-tenth": partial(players, users=60_000),
    "players": partial(players, users=600_000),
    "video-tenth": partial(video, users=60_000),
    "video": partial(video, users=600_000),
    "ga4-tenth": partial(analytics, users=500_000),
    "ga4": partial(analytics, users=5_000_000),
}
#: Each case's log and command. A command may read what one above it wrote.
CASES = {
    "apps-train": ("phones", "apps train --out habit"),
    "apps-predict": ("phones", "apps predict --model habit --out ranks.parquet"),
    "apps-personal": ("phones", "apps predict --out ranks.parquet"),
    "apps-evaluate": ("phones", "apps evaluate --method built-in"),
    "convert": ("phones", "convert --out plain.parquet"),
    "retention-train": ("players", "retention train --as-of 2025-02-20 --out days"),
    "retention-predict": ("players", "retention predict --as-of 2025-02-20 --model days --out days.parquet"),
    "retention-check": ("players", "retention check days.parquet"),
    "retention-campaign": ("players", "retention campaign --model days --ledger ledger.csv --top 5000 --out send.csv"),
    "retention-outlook": ("players", "retention outlook --out outlook.csv"),
    "retention-evaluate": ("players", "retention evaluate"),
    "report": ("players", "report --out report.html"),
    "contest": ("video", "retention predict --out forecasts.parquet"),
    "ga4": ("ga4", "retention predict --out forecasts.parquet"),
}


def write_log(name: str, folder: Path) -> None:
    draft = folder.with_suffix(".draft")
    draft.mkdir(parents=True, exist_ok=True)
    LOGS[name](draft)
    draft.rename(folder)


def measure(log: str, command: str, work: Path) -> Cost:
    if not (work / log).exists():
        # In a process of its own, because a child's peak memory starts from its parent's.
        writer = multiprocessing.get_context("spawn").Process(target=write_log, args=(log, work / log))
        writer.start()
        writer.join()
    (results := work / f"{log}-results").mkdir(exist_ok=True)
    (results / "ledger.csv").unlink(missing_ok=True)
    return cost(["-m", "habitcast", *command.split(), str(work / log)], results)


def main(work: Path, wanted: tuple[str, ...]) -> None:
    print("| Case | Seconds | CPU seconds | Peak GiB | Seconds for a tenth | Growth |\n|---|---|---|---|---|---|")
    for case, (log, command) in CASES.items():
        if case.startswith(wanted or ""):
            tenth, full = (measure(name, command, work) for name in (f"{log}-tenth", log))
            whole = f"{full.wall:.0f} | {full.cpu:.0f} | {full.memory:.2f}"
            print(f"| {case} | {whole} | {tenth.wall:.1f} | {full.wall / tenth.wall:.1f} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), tuple(sys.argv[2:]))
