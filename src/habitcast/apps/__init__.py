"""Which app each user opens next."""

from typing import TYPE_CHECKING

from habitcast.core.imports import export as _offer

if TYPE_CHECKING:
    from habitcast.apps.data.blocks import Block
    from habitcast.apps.data.task import Task
    from habitcast.apps.device.export import export
    from habitcast.apps.device.ranker import Ranker, Suggestion
    from habitcast.apps.evaluation.backtest import evaluate
    from habitcast.apps.evaluation.results import Evaluation
    from habitcast.apps.evaluation.study import study
    from habitcast.apps.methods.protocol import Forecaster, Method
    from habitcast.apps.model import Model
    from habitcast.apps.prediction import predict
    from habitcast.apps.training import train
else:
    _offer(
        __name__,
        {
            "Block": "data.blocks",
            "Evaluation": "evaluation.results",
            "Forecaster": "methods.protocol",
            "Method": "methods.protocol",
            "Model": "model",
            "Ranker": "device.ranker",
            "Suggestion": "device.ranker",
            "Task": "data.task",
            "evaluate": "evaluation.backtest",
            "export": "device.export",
            "predict": "prediction",
            "study": "evaluation.study",
            "train": "training",
        },
    )

__all__ = [
    "Block",
    "Evaluation",
    "Forecaster",
    "Method",
    "Model",
    "Ranker",
    "Suggestion",
    "Task",
    "evaluate",
    "export",
    "predict",
    "study",
    "train",
]
