"""Train and predict on a Spark cluster, with the code and the results of a local run."""

from typing import TYPE_CHECKING

from habitcast.core.imports import export, require

__all__ = ["campaign", "outlook", "predict_apps", "predict_retention", "train_apps", "train_retention"]

if TYPE_CHECKING:
    from habitcast.spark.verbs import campaign, outlook, predict_apps, predict_retention, train_apps, train_retention
else:
    require("spark", "Running on Spark")
    export(__name__, dict.fromkeys(__all__, "verbs"))
