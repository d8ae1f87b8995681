"""On how many of the coming days each user will be active."""

from typing import TYPE_CHECKING

from habitcast.core.imports import export

if TYPE_CHECKING:
    from habitcast.retention.data.task import Task
    from habitcast.retention.decisions.campaigns import campaign
    from habitcast.retention.decisions.checking import Check, check
    from habitcast.retention.decisions.lift import Lift
    from habitcast.retention.decisions.outlook.forecast import outlook
    from habitcast.retention.evaluation.backtest import evaluate
    from habitcast.retention.evaluation.results import Evaluation
    from habitcast.retention.insights.changes import changes
    from habitcast.retention.insights.cohorts import cohorts
    from habitcast.retention.insights.signs import early_signs
    from habitcast.retention.methods.mvtest import mv_test
    from habitcast.retention.methods.protocol import Forecast, Forecaster, Method
    from habitcast.retention.model import Model
    from habitcast.retention.prediction import predict
    from habitcast.retention.training import train
else:
    export(
        __name__,
        {
            "Check": "decisions.checking",
            "Evaluation": "evaluation.results",
            "Forecast": "methods.protocol",
            "Forecaster": "methods.protocol",
            "Lift": "decisions.lift",
            "Method": "methods.protocol",
            "Model": "model",
            "Task": "data.task",
            "campaign": "decisions.campaigns",
            "changes": "insights.changes",
            "check": "decisions.checking",
            "cohorts": "insights.cohorts",
            "early_signs": "insights.signs",
            "evaluate": "evaluation.backtest",
            "mv_test": "methods.mvtest",
            "outlook": "decisions.outlook.forecast",
            "predict": "prediction",
            "train": "training",
        },
    )

__all__ = [
    "Check",
    "Evaluation",
    "Forecast",
    "Forecaster",
    "Lift",
    "Method",
    "Model",
    "Task",
    "campaign",
    "changes",
    "check",
    "cohorts",
    "early_signs",
    "evaluate",
    "mv_test",
    "outlook",
    "predict",
    "train",
]
