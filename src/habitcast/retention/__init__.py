"""On how many of the coming days each user will be active, whom to contact, and whether that worked."""

from typing import TYPE_CHECKING

from habitcast.core.imports import export

__all__ = [
    "Check",
    "Evaluation",
    "Forecast",
    "Forecaster",
    "FourWeeks",
    "Habit",
    "LastWeek",
    "Lift",
    "Lookup",
    "Method",
    "Model",
    "Task",
    "Wsdm",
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
    from habitcast.retention.methods.habit.method import Habit
    from habitcast.retention.methods.lookup import Lookup
    from habitcast.retention.methods.mvtest import mv_test
    from habitcast.retention.methods.protocol import Forecast, Forecaster, Method
    from habitcast.retention.methods.rules import FourWeeks, LastWeek
    from habitcast.retention.methods.wsdm.method import Wsdm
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
            "FourWeeks": "methods.rules",
            "Habit": "methods.habit.method",
            "LastWeek": "methods.rules",
            "Lift": "decisions.lift",
            "Lookup": "methods.lookup",
            "Method": "methods.protocol",
            "Model": "model",
            "Task": "data.task",
            "Wsdm": "methods.wsdm.method",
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
        extras={"Wsdm": "wsdm"},
    )
