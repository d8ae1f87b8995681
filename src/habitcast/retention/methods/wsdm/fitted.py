"""A fitted `wsdm`: its forecast, stage by stage, and its files."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from habitcast.core.storage.folder import Contents
from habitcast.retention.data.activity import Array, Rows
from habitcast.retention.data.task import Task
from habitcast.retention.methods.distribution import Levels
from habitcast.retention.methods.protocol import Forecast, Forecaster
from habitcast.retention.methods.wsdm import cnn, postprocess
from habitcast.retention.methods.wsdm.features import Features, single_features
from habitcast.retention.methods.wsdm.trees import LIBRARIES, Trees

_DESIGN, _LEVELS = "wsdm.json", "levels.json"


def averaged(trees: list[Trees], features: Features, task: Task, rows: Rows, table: Array) -> dict[str, Array]:
    """The stages that come before the CNNs."""
    predictions = {type(model).__name__: model.predict(table) for model in trees}
    return postprocess.average(predictions, task, rows, features.amounts)


@dataclass(frozen=True)
class Fitted(Forecaster):
    """Everything in it is frozen at training, so a user's forecast does not depend on the others'."""

    features: Features
    #: MvTest's statistic for each candidate feature, largest first.
    ranking: dict[str, float]
    trees: list[Trees]
    classifiers: cnn.Classifiers | None
    #: The logit above which each override applies; `None` for one that never does.
    thresholds: list[float | None]
    #: The paper gives no probabilities. These are the outcomes seen at each level of the harmonic mean.
    levels: Levels

    def forecast(self, task: Task) -> Forecast:
        rows = task.rows
        table = self.features.table(task, rows)
        stages = single_features(task, rows) | averaged(self.trees, self.features, task, rows, table)
        if self.classifiers:
            scores = self.classifiers.scores(task, rows, table)
            stages |= postprocess.overridden(stages[postprocess.ENDS], scores, self.thresholds)
        days = postprocess.snap(next(reversed(stages.values())))
        return Forecast(days, self.levels(stages[postprocess.MEAN]), stages | {"intervals": days})

    def contents(self) -> Contents:
        design = {"features": asdict(self.features), "ranking": self.ranking, "thresholds": self.thresholds}
        files = {_DESIGN: json.dumps(design, indent=1).encode(), _LEVELS: self.levels.dump()}
        files |= {model.file: model.content for model in self.trees}
        return Contents({}, files | ({cnn.FILE: self.classifiers.dump()} if self.classifiers else {}))

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> "Fitted":
        """From the files of `contents`."""
        design = json.loads(files[_DESIGN])
        features = Features(**design["features"])
        trees = [library(files[library.file]) for library in LIBRARIES]
        classifiers = cnn.Classifiers.load(files[cnn.FILE], features) if cnn.FILE in files else None
        return cls(features, design["ranking"], trees, classifiers, design["thresholds"], Levels.load(files[_LEVELS]))
