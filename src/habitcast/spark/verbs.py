"""The verbs of both tasks, for a log that is a Spark DataFrame or a path."""

from typing import Any, Unpack

from pyspark.sql import DataFrame

from habitcast import apps, retention
from habitcast.apps.prediction import REQUEST, rankings
from habitcast.core.storage.atomic import PathLike
from habitcast.log.options import ReadOptions
from habitcast.retention.data.preparing import AsOf, Profile
from habitcast.retention.prediction import forecasts, task_for
from habitcast.spark.cluster import to_spark
from habitcast.spark.origins import on_cluster


def train_apps(log: DataFrame | PathLike, **arguments: Any) -> apps.Model:
    """`apps.train`, with its keywords. The executors draw a bounded sample of users, and the driver fits on it."""
    with on_cluster(log) as source:
        return apps.train(source, **arguments)


def train_retention(log: DataFrame | PathLike, **arguments: Any) -> retention.Model:
    """`retention.train`, with its keywords. The executors draw a bounded sample of users, and the driver fits on it."""
    with on_cluster(log) as source:
        return retention.train(source, **arguments)


def predict_apps(
    log: DataFrame | PathLike,
    *,
    model: PathLike | apps.Model | None = None,
    at: Any = None,
    top: int = 5,
    **options: Unpack[ReadOptions],
) -> DataFrame:
    """The rows of `apps.predict`, by user."""
    with on_cluster(log, keep_result=True) as source:
        return to_spark(rankings(source, model, at, top, options).map(lambda table: table.drop(REQUEST, strict=False)))


def predict_retention(
    log: DataFrame | PathLike,
    *,
    model: retention.Model | PathLike,
    profile: Profile = None,
    as_of: AsOf = None,
    **options: Unpack[ReadOptions],
) -> DataFrame:
    """The rows of `retention.predict` for every user."""
    trained = retention.Model.load(model)
    with on_cluster(log, keep_result=True) as source:
        return to_spark(forecasts(trained, task_for(trained, source, as_of, profile, options)))
