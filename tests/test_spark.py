"""A cluster of two executors gives the results of a local run."""

import datetime as dt
import os
import socket
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pyspark import TaskContext
from pyspark.sql import SparkSession
from quick_settings import QUICK

import habitcast
from habitcast import InputError, apps, retention, spark
from habitcast.retention.methods.habit.method import Habit
from habitcast.spark import cluster

pytestmark = pytest.mark.external
METHOD = Habit(sample=2000, **QUICK["habit"])
ENVIRONMENT = {
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
    "PYSPARK_PYTHON": sys.executable,
    "PYTHONPATH": os.pathsep.join([str(Path(habitcast.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]),
    "POLARS_MAX_THREADS": "1",
    "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}
CONNECT_PORT = "spark.connect.grpc.binding.port"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    import pyspark

    scratch = tmp_path_factory.mktemp("spark")
    # The executors' folders go under Spark's home, so that is one of the test's own.
    (scratch / "RELEASE").touch()
    for part in ("bin", "jars", "python"):
        (scratch / part).symlink_to(Path(pyspark.__file__).with_name(part))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (ENVIRONMENT | {"SPARK_HOME": str(scratch)}).items():
            patch.setenv(name, value)
        settings = {
            "spark.master": "local-cluster[2,1,1024]",
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
            "spark.connect.grpc.binding.address": "127.0.0.1",
            CONNECT_PORT: str(free_port()),
            "spark.master.rest.enabled": "false",
            "spark.task.maxFailures": "2",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        }
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def log():
    """In order of time, in whole minutes: every partition has some of each user's rows, and many rows tie."""
    table = habitcast.simulate(users=40, days=24, settings={"launches_per_day": 4})
    return table.with_columns(pl.col("time").dt.truncate("1m")).sort("time", maintain_order=True)


@pytest.fixture(scope="module")
def shards(log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    for number, shard in enumerate(log.iter_slices(log.height // 3 + 1)):
        shard.write_csv(folder / f"part-{number}.csv")
    return folder


@pytest.fixture(autouse=True)
def several_partitions(log, in_partitions):
    with in_partitions(log.height - 1):
        yield


def collected(frame):
    return pl.DataFrame(frame.toArrow())


def test_retention_from_files_equals_a_local_run(session, log, shards):
    model, local = spark.train_retention(shards, method=METHOD), retention.train(log, method=METHOD)
    assert model.forecaster.contents() == local.forecaster.contents()
    frame = spark.predict_retention(shards, model=model)
    assert frame.rdd.getNumPartitions() > 2
    assert_frame_equal(collected(frame), retention.predict(log, model=local), check_exact=True)


def test_the_driver_gets_only_a_sample_of_a_dataframe(session, log, monkeypatch):
    monkeypatch.setattr("habitcast.apps.training.TRAINING_ROWS", log.height // 4)
    monkeypatch.setattr("habitcast.log.checks.evidence.SAMPLE_ROWS", log.height // 20)
    monkeypatch.setattr("habitcast.log.checks.evidence.SAMPLE_USERS", 2)
    received, collect = [], cluster.Distributed.collect
    monkeypatch.setattr(cluster.Distributed, "collect", lambda *given: received.extend(got := collect(*given)) or got)
    model = spark.train_apps(session.createDataFrame(log.to_arrow()), method="markov")
    assert 0 < sum(each.events.height for each in received if isinstance(each, habitcast.EventLog)) < log.height / 2
    assert model.learned.tolist() == apps.train(log, method="markov").learned.tolist()


def test_rankings_equal_a_local_run_when_tasks_fail_and_are_retried(session, log, monkeypatch, tmp_path):
    keep = cluster.Distributed.keep

    def keep_with_failures(partitions, work, label):
        def unreliable(partition):
            result, task = work(partition), TaskContext.get()
            if task.partitionId() == 1 and task.attemptNumber() == 0:
                (tmp_path / label).touch()
                raise RuntimeError("the first attempt fails")
            return result

        return keep(partitions, unreliable, label)

    monkeypatch.setattr(cluster.Distributed, "keep", keep_with_failures)
    at = pl.DataFrame({"user": sorted(set(log["user"])), "time": dt.datetime(2025, 1, 20, 12)})
    ranked = collected(spark.predict_apps(session.createDataFrame(log.to_arrow()), at=at))
    assert_frame_equal(ranked, apps.predict(log, at=at), check_dtypes=False)
    assert {file.name for file in tmp_path.iterdir()} == {"Sorting", "Ranking"}
    assert len(session.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) == 3  # The driver counts too.


def test_outlook_and_campaign_equal_a_local_run_in_the_sessions_zone(session, log, tmp_path):
    numbered = log.with_columns(pl.col("user").str.slice(1).cast(pl.Int64), pl.col("time").dt.replace_time_zone("UTC"))
    frame, local = session.createDataFrame(numbered.to_arrow()), {"log": numbered, "timezone": "Etc/GMT-8"}
    session.conf.set("spark.sql.session.timeZone", "GMT+8")
    try:
        assert_frame_equal(spark.outlook(frame, days=7), retention.outlook(days=7, **local))
        contacts = spark.campaign(frame, ledger=tmp_path / "cluster.csv", top=9, method="lookup")
    finally:
        session.conf.unset("spark.sql.session.timeZone")
    assert contacts.height
    assert_frame_equal(contacts, retention.campaign(ledger=tmp_path / "local.csv", top=9, method="lookup", **local))
    assert (tmp_path / "cluster.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()


def test_over_spark_connect_results_equal_a_local_run(session, log, tmp_path):
    """The client has a process of its own, as one process cannot hold both kinds of session."""
    log.write_parquet(file := tmp_path / "log.parquet")
    script = f"""
import polars as pl
from pyspark.sql import SparkSession
from habitcast import spark
from habitcast.log.partitions import storage

storage.MEMORY_ROWS = {log.height - 1}
session = SparkSession.builder.remote("sc://127.0.0.1:{session.conf.get(CONNECT_PORT)}").getOrCreate()
pl.DataFrame(spark.predict_apps(session.read.parquet({str(file)!r})).toArrow()).write_parquet("ranks.parquet")
spark.outlook("log.parquet", days=7, out="outlook.parquet")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=600)
    assert_frame_equal(pl.read_parquet(tmp_path / "ranks.parquet"), apps.predict(log), check_dtypes=False)
    assert_frame_equal(pl.read_parquet(tmp_path / "outlook.parquet"), retention.outlook(log, days=7))


def test_a_fault_that_an_executor_finds_is_an_input_error(session, log, tmp_path):
    log.head(50).write_csv(tmp_path / "1.csv")
    log.head(50).drop("time").write_csv(tmp_path / "2.csv")
    with pytest.raises(InputError, match=r"Found no time column in .*2\.csv"):
        spark.predict_apps(tmp_path)
    with pytest.raises(InputError, match="would be read as part of the input"):
        spark.train_retention(tmp_path, out=tmp_path / "model")
