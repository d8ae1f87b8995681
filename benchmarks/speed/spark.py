"""Rank apps for every user of a Parquet log through Spark on this machine's cores, beside the local command.

Usage: python -m benchmarks.speed.spark [LOG]

The weights are frozen, since the cost of learning would hide Spark's own. Without a LOG, 50,000 users are simulated.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed.scale import write_log
from benchmarks.timing import cost, show


def main(log: Path, scratch: Path) -> None:
    local = cost(["-m", "habitcast", "apps", "predict", str(log), "--no-learn", "--out", "a.parquet"], scratch).wall

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable, "POLARS_MAX_THREADS": "1"}
    from pyspark.sql import SparkSession

    from habitcast import spark

    def rank(events: object) -> float:
        started = time.perf_counter()
        spark.predict_apps(events, learn=False).write.mode("overwrite").parquet(str(scratch / "ranks"))
        return time.perf_counter() - started

    settings = {"spark.master": "local[*]", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    started = time.perf_counter()
    with SparkSession.builder.config(map=settings).getOrCreate() as session:
        events = session.read.parquet(str(log))
        # Start-up is everything up to the end of a first, tiny job, which also starts the Python workers.
        rank(events.limit(1000).repartition(2))
        start_up, seconds = time.perf_counter() - started, rank(events)
    show("Spark", [{"local s": local, "start-up s": start_up, "Spark s": seconds, "times the cost": seconds / local}])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        source = Path(sys.argv[1]).resolve() if sys.argv[1:] else Path(folder, "phones")
        if not sys.argv[1:]:
            write_log("phones", source)
        main(source, Path(folder))
