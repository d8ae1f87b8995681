"""Time `retention predict --model` on a shuffled CSV beside DuckDB grouping that file by user, day and event.

Usage: python -m benchmarks.speed.scan [USERS]

The log is simulated: 60 days of 25,000 users are about 12.7 million rows. Both are whole processes, start-up included.
"""

import multiprocessing
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import cost, show

ROUNDS = 3
DUCKDB = """
import duckdb
duckdb.sql("SET enable_progress_bar = false")
duckdb.sql("SELECT user, time::DATE AS day, event, count(*) FROM read_csv('log.csv') GROUP BY ALL").to_arrow_table()
"""
PREDICT = ["-m", "habitcast", "retention", "predict", "log.csv", "--model", "model", "--out", "forecasts.csv"]


def write_log(folder: Path, users: int) -> None:
    """The log, and a model of a few of its users."""
    import habitcast

    settings = {"launches_per_day": 8}
    log = habitcast.simulate(users=users, days=60, settings=settings).sample(fraction=1, shuffle=True, seed=0)
    log.write_csv(folder / "log.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    habitcast.retention.train(habitcast.simulate(users=2000, days=60, settings=settings), out=folder / "model")
    print(f"{log.height:,} rows of {users:,} users")


def main(users: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        # In a process of its own, so that the log's memory counts against neither.
        writer = multiprocessing.get_context("spawn").Process(target=write_log, args=(Path(name), users))
        writer.start()
        writer.join()
        runs = {"DuckDB": ["-c", DUCKDB], "retention predict": PREDICT}
        rounds = [{label: cost(arguments, Path(name)) for label, arguments in runs.items()} for _ in range(ROUNDS)]
    rows = [
        {"work": label}
        | {unit: statistics.median(getattr(each[label], unit) for each in rounds) for unit in ("wall", "cpu", "memory")}
        for label in runs
    ]
    show("Seconds, and peak GiB", rows)
    wall, cpu = (rows[1][unit] / rows[0][unit] for unit in ("wall", "cpu"))
    print(f"Ratio: {wall:.2f} in wall time, {cpu:.2f} in CPU time")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 25_000)
