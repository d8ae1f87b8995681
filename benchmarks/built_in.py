"""The built-in weights on degraded copies of a log that they have never seen: python benchmarks/built_in.py LOG"""

import sys

import polars as pl
from timing import show

import habitcast
from habitcast.apps.methods import METHODS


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
        scores = habitcast.apps.evaluate(table, methods=["built-in", *METHODS.rules], **options).scores
        best = scores[1:].sort("top1").row(-1, named=True)
        ours = scores.select("top1", "top3", "top5", "calibration_error").row(0, named=True)
        rows.append({"copy": name, **ours, "best rule": best["method"], "its top1": best["top1"]})
    show(f"built-in on {source}", rows)


if __name__ == "__main__":
    main(sys.argv[1])
