"""The shipped weights, frozen and learning, on degraded copies of a log: python -m benchmarks.accuracy.built_in LOG"""

import sys

import polars as pl

import habitcast
from benchmarks.timing import show
from habitcast.apps.methods import METHODS

SHIPPED = ("personal", "built-in")
FIGURES = ("top1", "top5", "calibration_error")


def main(source: str) -> None:
    log = habitcast.convert(source)
    launch = pl.col("event") == "launch"
    stretch = ((launch.cum_sum() - launch) // 25).over("user")
    copies = {
        "as it is": (log, {}),
        "launch time unknown": (log, {"moment": "previous-event"}),
        "whole-minute stamps": (log.with_columns(pl.col("time").dt.truncate("1m")), {}),
        "no screen events": (log.filter(launch), {}),
        "no screen events, no repeats": (log.filter(launch), {"merge_repeats": True}),
        "20 launches of history": (log.with_columns(user=pl.format("{}-{}", "user", stretch)), {}),
    }
    rows = []
    for name, (table, options) in copies.items():
        scores = habitcast.apps.evaluate(table, methods=[*SHIPPED, *METHODS.rules], **options).scores
        best = scores[len(SHIPPED) :].sort("top1").row(-1, named=True)
        ours = {
            f"{row['method']} {figure}": row[figure] for row in scores[: len(SHIPPED)].to_dicts() for figure in FIGURES
        }
        rows.append({"copy": name, **ours, "best rule": best["method"], "its top1": best["top1"]})
    show(f"The shipped weights on {source}", rows)


if __name__ == "__main__":
    main(sys.argv[1])
