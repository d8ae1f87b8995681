"""On how many of the coming days each user will be active."""

from typing import TYPE_CHECKING

from habitcast.lazy import exports

if TYPE_CHECKING:
    from habitcast.retention.backtest import evaluate
    from habitcast.retention.checking import Check, check
    from habitcast.retention.evaluation import Evaluation
    from habitcast.retention.methods.base import Forecast, Forecaster, Method
    from habitcast.retention.model import Model, train
    from habitcast.retention.mvtest import mv_test
    from habitcast.retention.predicting import predict
    from habitcast.retention.task import Task
else:
    __getattr__ = exports(
        __name__,
        {
            "Check": "checking",
            "Evaluation": "evaluation",
            "Forecast": "methods.base",
            "Forecaster": "methods.base",
            "Method": "methods.base",
            "Model": "model",
            "Task": "task",
            "check": "checking",
            "evaluate": "backtest",
            "mv_test": "mvtest",
            "predict": "predicting",
            "train": "model",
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
