"""The settings of `wsdm`, and how it is fitted."""

from dataclasses import dataclass, replace

import numpy as np

from habitcast.core.display.progress import track
from habitcast.core.errors import InputError
from habitcast.core.pytorch import check_device
from habitcast.core.settings import Configurable, setting
from habitcast.core.storage.folder import Contents
from habitcast.log.calendar import HORIZON
from habitcast.retention.data.activity import Array
from habitcast.retention.data.sampling import some_users
from habitcast.retention.data.task import Task
from habitcast.retention.methods.distribution import Levels
from habitcast.retention.methods.mvtest import mv_statistic
from habitcast.retention.methods.protocol import Method
from habitcast.retention.methods.wsdm import postprocess
from habitcast.retention.methods.wsdm.cnn import Classifiers
from habitcast.retention.methods.wsdm.features import HISTORY, Features
from habitcast.retention.methods.wsdm.fitted import Fitted, averaged
from habitcast.retention.methods.wsdm.samples import Samples
from habitcast.retention.methods.wsdm.trees import LIBRARIES, Lesson, Trees

_RANKED_ROWS, _RANKED_USERS = 50_000, 50_000


@dataclass(frozen=True)
class Wsdm(Configurable, Method):
    """Four tree libraries, their harmonic mean, two CNNs and the authors' rules.

    Its settings are listed in docs/wsdm.md.

    >>> Wsdm(cnn=False).cnn
    False
    """

    #: With more labelled days than this, it learns from a sample of the users. The contest had 3.2 million.
    rows: int = setting(4_000_000, low=1000)
    #: The share of rows with label 0 that LightGBM, CatBoost and XGBoost keep.
    zeros_kept: float = setting(0.7, 0.01, 1)
    #: Above 0, MvTest picks this many features from a wider pool, in place of the paper's.
    screen: int = setting(0, low=0)
    #: The share of the published number of trees to grow. Learning rates rise to match.
    effort: float = setting(1.0, 0.001, 1)
    cnn: bool = True
    epochs: int = setting(7, 1, 1000)
    #: The most rows in one epoch of the CNNs. Each epoch draws its own.
    epoch_rows: int = setting(100_000, low=100)
    #: The daily amount that the play-time sequence maps to one half: 1,350 in the paper, and the log's median if 0.
    midpoint: float = setting(0.0, 0, 1e18)
    #: How many users the CNNs override: as many as did best on validation rows, or the contest's 12.9% and 3.4%.
    shares: str = setting("validated", choices=("validated", "published"))
    #: Where the CNNs train. They always predict on the CPU.
    device: str = setting("cpu", choices=("cpu", "cuda"))

    def fit(self, task: Task, seed: int) -> Fitted:
        if task.facts.horizon != HORIZON:
            raise InputError(
                f"`wsdm` forecasts {HORIZON} days, not {task.facts.horizon}: its features, rules and intervals are "
                "all built on a week. Leave out --horizon, or use --method 'habit'."
            )
        task.require_history(HORIZON + 1, "wsdm")
        check_device(self.device)
        samples = Samples.of(task, self.rows, seed)
        features, ranking = self._select(task, samples)
        table = features.table(task, samples.rows)
        trees = self._grow(features, samples, table, seed)

        # The trees have seen these rows and the CNNs have not. That flatters the trees, so it errs towards
        # overriding too few users, and saves fitting four libraries twice.
        held = samples.validation
        rows, label = samples.rows.take(held), samples.label[held]
        stages = averaged(trees, features, task, rows, table[held])
        fitted = Fitted(features, ranking, trees, None, [], Levels.fit(stages[postprocess.MEAN], label, HORIZON))
        if not self.cnn:
            return fitted

        classifiers = Classifiers.fit(task, features, samples, table, self._epochs(samples, seed), self.device, seed)
        if self.shares == "published":
            users = some_users(task, _RANKED_USERS, seed).rows
            thresholds = postprocess.published_thresholds(classifiers.scores(task, users, features.table(task, users)))
        else:
            scores = classifiers.scores(task, rows, table[held])
            thresholds = postprocess.validated_thresholds(stages[postprocess.ENDS], scores, label)
        return replace(fitted, classifiers=classifiers, thresholds=thresholds)

    def load(self, contents: Contents) -> Fitted:
        return Fitted.load(contents.files)

    def history(self, horizon: int) -> int:
        return HISTORY

    def _select(self, task: Task, samples: Samples) -> tuple[Features, dict[str, float]]:
        """The features to learn from, and MvTest's ranking of all candidates (Figure 3)."""
        pool = Features.of(task, np.unique(samples.rows.user), self.midpoint, wide=self.screen > 0)
        some = slice(_RANKED_ROWS)
        table = pool.table(task, samples.rows.take(some))
        statistics = [mv_statistic(column, samples.label[some]) for column in table.T]
        ranking = dict(sorted(zip(pool.names, statistics, strict=True), key=lambda entry: -entry[1]))
        return replace(pool, names=list(ranking)[: self.screen]) if self.screen else pool, ranking

    def _grow(self, features: Features, samples: Samples, table: Array, seed: int) -> list[Trees]:
        def grow(library: type[Trees]) -> Trees:
            used = samples.thinned(self.zeros_kept) if library.thinned else slice(None)
            seen = table[used], samples.label[used], samples.group[used]
            return library(library.fit(Lesson(*seen, features.categories, self.effort, seed)))

        return [grow(library) for library in track(LIBRARIES, "Growing trees")]

    def _epochs(self, samples: Samples, seed: int) -> list[Array]:
        """The positions of the rows that the CNNs see in each epoch, in order."""
        rng, allowed = np.random.default_rng(seed), np.flatnonzero(samples.group > 0)
        return [rng.choice(allowed, min(len(allowed), self.epoch_rows), replace=False) for _ in range(self.epochs)]
