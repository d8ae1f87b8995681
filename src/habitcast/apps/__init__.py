"""Which app each user opens next."""

from typing import TYPE_CHECKING

from habitcast.core.imports import export as _offer

__all__ = [
    "AppUsage2Vec",
    "Block",
    "BuiltIn",
    "CtrRad",
    "CtrRadBst",
    "CtrRadDin",
    "Dnn",
    "Evaluation",
    "Forecaster",
    "Frecency",
    "Habit",
    "Markov",
    "Method",
    "Model",
    "MostFrequent",
    "MostRecent",
    "Personal",
    "Previous",
    "Ranker",
    "RnnAttention",
    "Sgfnn",
    "Suggestion",
    "Task",
    "evaluate",
    "export",
    "predict",
    "study",
    "train",
]

if TYPE_CHECKING:
    from habitcast.apps.data.blocks import Block
    from habitcast.apps.data.task import Task
    from habitcast.apps.device.export import export
    from habitcast.apps.device.ranker import Ranker, Suggestion
    from habitcast.apps.evaluation.backtest import evaluate
    from habitcast.apps.evaluation.results import Evaluation
    from habitcast.apps.evaluation.study import study
    from habitcast.apps.methods.baselines.sequence import AppUsage2Vec, Dnn, RnnAttention
    from habitcast.apps.methods.baselines.sgfnn import Sgfnn
    from habitcast.apps.methods.ctr_rad.method import CtrRad, CtrRadBst, CtrRadDin
    from habitcast.apps.methods.habit.method import Habit
    from habitcast.apps.methods.personal import BuiltIn, Personal
    from habitcast.apps.methods.protocol import Forecaster, Method
    from habitcast.apps.methods.rules import Frecency, Markov, MostFrequent, MostRecent, Previous
    from habitcast.apps.model import Model
    from habitcast.apps.prediction import predict
    from habitcast.apps.training import train
else:
    _offer(
        __name__,
        {
            "Block": "data.blocks",
            "Habit": "methods.habit.method",
            "Personal": "methods.personal",
            "BuiltIn": "methods.personal",
            "CtrRad": "methods.ctr_rad.method",
            "CtrRadDin": "methods.ctr_rad.method",
            "CtrRadBst": "methods.ctr_rad.method",
            "Dnn": "methods.baselines.sequence",
            "RnnAttention": "methods.baselines.sequence",
            "AppUsage2Vec": "methods.baselines.sequence",
            "Sgfnn": "methods.baselines.sgfnn",
            "MostFrequent": "methods.rules",
            "MostRecent": "methods.rules",
            "Previous": "methods.rules",
            "Markov": "methods.rules",
            "Frecency": "methods.rules",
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
        extras=dict.fromkeys(
            ["Habit", "CtrRad", "CtrRadDin", "CtrRadBst", "Dnn", "RnnAttention", "AppUsage2Vec", "Sgfnn"], "train"
        ),
    )
