"""On how many of the coming days each user will be active."""

from typing import TYPE_CHECKING

from habitcast.lazy import exports

if TYPE_CHECKING:
    from habitcast.retention.checking import Check, check
    from habitcast.retention.evaluation import evaluate
    from habitcast.retention.model import Model
    from habitcast.retention.mvtest import mv_test
    from habitcast.retention.prediction import predict
    from habitcast.retention.protocol import Forecast, Forecaster, Method
    from habitcast.retention.results import Evaluation
    from habitcast.retention.task import Task
    from habitcast.retention.training import train
else:
    __getattr__ = exports(
        __name__,
        {
            "Check": "checking",
            "Evaluation": "results",
            "Forecast": "protocol",
            "Forecaster": "protocol",
            "Method": "protocol",
            "Model": "model",
            "Task": "task",
            "check": "checking",
            "evaluate": "evaluation",
            "mv_test": "mvtest",
            "predict": "prediction",
            "train": "training",
        },
    )

__all__ = [
    "Check",
    "Evaluation",
    "Forecast",
    "Forecaster",
    "Method",
    "Model",
    "Task",
    "check",
    "evaluate",
    "mv_test",
    "predict",
    "train",
]
