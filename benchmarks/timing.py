"""Measuring and printing, for all the benchmarks."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple


def race(runners: Mapping[str, Callable[[], object]], rounds: int = 7, seconds: float = 0.3) -> dict[str, float]:
    """Each runner's median seconds a call. They take turns, so that a slow spell of the machine falls on all."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for run in runners.values():
        run()
    for _ in range(rounds):
        for name, run in runners.items():
            started, calls = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - started) < seconds:
                run()
                calls += 1
            times[name].append(elapsed / calls)
    return {name: statistics.median(values) for name, values in times.items()}


def show(title: str, rows: list[dict[str, object]]) -> None:
    """Print a table under its title."""
    import polars as pl

    from habitcast.cli.printing import show_table

    print(f"\n{title}")
    show_table(pl.DataFrame(rows), decimals=3)


class Cost(NamedTuple):
    """Seconds of wall and CPU time, peak memory in GiB, and standard output."""

    wall: float
    cpu: float
    memory: float
    output: str


def cost(arguments: list[str], folder: Path) -> Cost:
    """Run Python with `arguments`. A child's peak memory starts from its parent's, so keep the caller small."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    peak = usage.ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak, output)
