"""Which app each user opens next."""

from typing import TYPE_CHECKING

from habitcast.lazy import exports

if TYPE_CHECKING:
    from habitcast.apps.blocks import Block
    from habitcast.apps.evaluation import evaluate
    from habitcast.apps.model import Model
    from habitcast.apps.prediction import predict
    from habitcast.apps.protocol import Forecaster, Method
    from habitcast.apps.ranker import Ranker, Suggestion
    from habitcast.apps.results import Evaluation
    from habitcast.apps.studying import study
    from habitcast.apps.task import Task
    from habitcast.apps.training import train

_HOMES = {
    "Block": "blocks",
    "Evaluation": "results",
    "Method": "protocol",
    "Forecaster": "protocol",
    "Ranker": "ranker",
    "Suggestion": "ranker",
    "Task": "task",
    "Model": "model",
    "evaluate": "evaluation",
    "predict": "prediction",
    "study": "studying",
    "train": "training",
}
if not TYPE_CHECKING:
    __getattr__ = exports(__name__, _HOMES)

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
    "predict",
    "study",
    "train",
]
