"""The verbs of both tasks, for a log that is a Spark DataFrame or a path."""

from typing import Any, Unpack

import polars as pl
from pyspark.sql import DataFrame

from habitcast import apps, retention
from habitcast.apps.prediction import REQUEST, rankings
from habitcast.core.storage.atomic import PathLike
from habitcast.log.events import ids_as_given
from habitcast.log.options import ReadOptions, TableSource, Time
from habitcast.retention.data.preparing import AsOf, Profile, QuietDays
from habitcast.retention.prediction import forecasts, task_for
from habitcast.spark.cluster import to_spark
from habitcast.spark.origins import on_cluster


def train_apps(log: DataFrame | PathLike, **arguments: Any) -> apps.Model:
    """Train a next-app model. The executors draw a bounded sample of users, and the driver fits on it.

    Args:
        log: A DataFrame, the URL of Parquet files, or a path that every executor can see.
        **arguments: The keywords of `apps.train`. `out` is a folder on the driver.
    """
    with on_cluster(log) as source:
        return apps.train(source, **arguments)


def train_retention(log: DataFrame | PathLike, **arguments: Any) -> retention.Model:
    """Train a retention model. The executors draw a bounded sample of users, and the driver fits on it.

    Args:
        log: A DataFrame, the URL of Parquet files, or a path that every executor can see.
        **arguments: The keywords of `retention.train`. `out` is a folder on the driver.
    """
    with on_cluster(log) as source:
        return retention.train(source, **arguments)


def predict_apps(
    log: DataFrame | PathLike,
    *,
    model: PathLike | apps.Model | None = None,
    at: Time | TableSource | None = None,
    top: int = 5,
    learn: bool | None = None,
    **options: Unpack[ReadOptions],
) -> DataFrame:
    """Rank each user's next app on the executors.

    Args:
        log: A DataFrame, the URL of Parquet files, or a path that every executor can see.
        model, at, top, learn: As for `apps.predict`. Paths and tables are the driver's.
        **options: How to read the log; see `ReadOptions`.

    Returns:
        The rows of `apps.predict` as a Spark DataFrame, in order of user.
    """
    with on_cluster(log, keep_result=True) as source:
        ranked = rankings(source, model, at, top, options, learn)
        return to_spark(ranked.map(lambda table: table.drop(REQUEST, strict=False)))


def predict_retention(
    log: DataFrame | PathLike,
    *,
    model: retention.Model | PathLike,
    profile: Profile = None,
    as_of: AsOf = None,
    quiet_days: QuietDays = None,
    **options: Unpack[ReadOptions],
) -> DataFrame:
    """Forecast every user's active days on the executors.

    Args:
        log: A DataFrame, the URL of Parquet files, or a path that every executor can see.
        model, profile, as_of, quiet_days: As for `retention.predict`. Paths and tables are the driver's.
        **options: How to read the log; see `ReadOptions`.

    Returns:
        The rows of `retention.predict` as a Spark DataFrame, in order of user.
    """
    trained = retention.Model.load(model)
    with on_cluster(log, keep_result=True) as source:
        tasks = task_for(trained, source, as_of, profile, options, quiet_days)
        reading = tasks.reading
        return to_spark(forecasts(trained, tasks).map(lambda table: ids_as_given(table, reading)))


def campaign(log: DataFrame | PathLike, **arguments: Any) -> pl.DataFrame:
    """Make the day's contact list. Each executor hands in only its best users, and the driver keeps the ledger.

    Args:
        log: A DataFrame, the URL of Parquet files, or a path that every executor can see.
        **arguments: The keywords of `retention.campaign`. `ledger` and `out` are files on the driver.
    """
    with on_cluster(log) as source:
        return retention.campaign(source, **arguments)


def outlook(log: DataFrame | PathLike, **arguments: Any) -> pl.DataFrame:
    """Forecast daily, weekly and monthly users. The executors count, and the driver forecasts from the counts.

    Args:
        log: A DataFrame, the URL of Parquet files, or a path that every executor can see.
        **arguments: The keywords of `retention.outlook`.
    """
    with on_cluster(log) as source:
        return retention.outlook(source, **arguments)
