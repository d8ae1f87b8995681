"""Time `habitcast.read` on a large CSV beside the least that Polars needs to parse and sort the same file.

Usage: python benchmarks/reading.py [ROWS]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from habitcast import read

FORMAT = "%Y-%m-%d %H:%M:%S"


def write_log(path: Path, rows: int) -> None:
    """Launches of 50,000 users in time order, as a server would export them."""
    random = np.random.default_rng(0)
    seconds = np.sort(random.integers(1_700_000_000, 1_710_000_000, rows))
    pl.select(
        user="u" + pl.Series(random.integers(0, 50_000, rows)).cast(pl.String),
        time=pl.Series(seconds * 10**6).cast(pl.Datetime("us")),
        event=pl.lit("launch"),
        app="app" + pl.Series(random.zipf(1.3, rows) % 5000).cast(pl.String),
    ).write_csv(path, datetime_format=FORMAT)


def polars_alone(path: Path) -> pl.DataFrame:
    """Told the format of the times, which is several times faster than letting Polars infer it."""
    times = pl.col("time").str.to_datetime(FORMAT, cache=False)
    return pl.scan_csv(path, infer_schema=False).with_columns(times).sort("user", "time").collect()


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        write_log(path, rows)
        seconds = {}
        for name, work in {"Polars alone": polars_alone, "habitcast.read": read}.items():
            start = time.process_time()
            work(path)
            seconds[name] = time.process_time() - start
            print(f"{name}: {seconds[name]:.1f} s of CPU time")
    print(f"Ratio: {seconds['habitcast.read'] / seconds['Polars alone']:.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000_000)
