"""The four boosted-tree libraries with the authors' settings (section 2.3). All fit the squared error."""

import json
import tempfile
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
import ydf

from habitcast.core.threads import thread_count
from habitcast.log.calendar import HORIZON
from habitcast.retention.data.activity import Array
from habitcast.retention.methods.distribution import median
from habitcast.retention.methods.wsdm.samples import GROUPS

_LEAF_ROWS = 500
_FASTEST_RATE = 0.3


@dataclass(frozen=True)
class Lesson:
    """What a library learns from."""

    #: Float32 [rows, features].
    table: Array
    label: Array
    #: The group of each row's user.
    group: Array
    #: As `Features.categories`.
    categories: dict[int, int]
    #: The share of the published number of trees to grow.
    effort: float
    seed: int

    def schedule(self, trees: int, rate: float) -> tuple[int, float]:
        """The published number of trees and learning rate; with less effort, fewer and longer steps."""
        return max(1, round(trees * self.effort)), min(rate / self.effort, _FASTEST_RATE)

    @property
    def leaf_rows(self) -> int:
        """The published 500, unless the log is so small that this would leave hardly any split."""
        return min(_LEAF_ROWS, len(self.label) // 50 + 1)


class Trees(ABC):
    """One library's model. It is always opened from its file, so a fresh model and a saved one are the same."""

    file: ClassVar[str]
    #: Whether it learns from the rows that are left once zero labels are downsampled.
    thinned: ClassVar[bool] = True

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._model = self._open()

    @classmethod
    @abstractmethod
    def fit(cls, lesson: Lesson) -> bytes:
        """Train, and return the library's own file."""

    @abstractmethod
    def _open(self) -> Any: ...

    @abstractmethod
    def predict(self, table: Array) -> Array:
        """The expected active days [rows], not clipped."""


class LightGBM(Trees):
    file = "lightgbm.txt"

    @classmethod
    def fit(cls, lesson: Lesson) -> bytes:
        rounds, rate = lesson.schedule(2500, 0.01)
        options = {
            "objective": "regression",
            "learning_rate": rate,
            "max_depth": 5,
            "num_leaves": 32,
            "min_data_in_leaf": lesson.leaf_rows,
            "lambda_l1": 0.1,
            "lambda_l2": 0.1,
            "bagging_fraction": 0.8,
            "bagging_freq": 1,  # The authors left it at 0, which switches their subsampling off.
            "seed": lesson.seed,
            "deterministic": True,
            "force_row_wise": True,
            "num_threads": thread_count(),
            "verbose": -1,
        }
        data = lightgbm.Dataset(lesson.table, lesson.label, categorical_feature=list(lesson.categories))
        return lightgbm.train(options, data, rounds).model_to_string().encode()

    def _open(self) -> Any:
        return lightgbm.Booster(model_str=self.content.decode())

    def predict(self, table: Array) -> Array:
        return np.asarray(self._model.predict(table, num_threads=thread_count()))


class CatBoost(Trees):
    file = "catboost.cbm"

    @classmethod
    def fit(cls, lesson: Lesson) -> bytes:
        rounds, rate = lesson.schedule(500, 0.1)
        model = catboost.CatBoostRegressor(
            iterations=rounds,
            learning_rate=rate,
            depth=6,
            l2_leaf_reg=3,
            random_seed=lesson.seed,
            thread_count=thread_count(),
            allow_const_label=True,
            bootstrap_type="MVS" if np.ptp(lesson.label) else "No",  # The default fails if there is no error to fit.
            allow_writing_files=False,
            logging_level="Silent",
        )
        model.fit(cls._pool(lesson.table, list(lesson.categories), lesson.label))
        for stamp in ("model_guid", "train_finish_time", "training"):
            del model.get_metadata()[stamp]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, cls.file)
            model.save_model(str(path))
            return path.read_bytes()

    def _open(self) -> Any:
        return catboost.CatBoostRegressor().load_model(blob=self.content)

    def predict(self, table: Array) -> Array:
        pool = self._pool(table, self._model.get_cat_feature_indices())
        return np.asarray(self._model.predict(pool, thread_count=thread_count()))

    @staticmethod
    def _pool(table: Array, categorical: list[int], label: Array | None = None) -> Any:
        frame = pd.DataFrame(table).astype(dict.fromkeys(categorical, np.int32))
        return catboost.Pool(frame, label, cat_features=categorical, thread_count=thread_count())


class XGBoost(Trees):
    """Each category is replaced by its median label. In training, that comes from the other groups of users."""

    file = "xgboost.ubj"

    @classmethod
    def fit(cls, lesson: Lesson) -> bytes:
        table, medians = lesson.table.copy(), []
        for column, size in lesson.categories.items():
            code = table[:, column].astype(np.int64)
            counts = np.zeros((GROUPS, size, HORIZON + 1))
            np.add.at(counts, (lesson.group, code, lesson.label), 1)
            total = counts.sum(axis=0)
            table[:, column] = np.array([cls._medians(total - own) for own in counts])[lesson.group, code]
            medians.append((column, cls._medians(total).tolist()))
        rounds, rate = lesson.schedule(200, 0.15)
        options = {
            "eta": rate,
            "max_depth": 5,
            "min_child_weight": 5,
            "alpha": 0.1,
            "lambda": 0.2,
            "subsample": 0.8,
            "base_score": 0,
            "seed": lesson.seed,
            "nthread": thread_count(),
        }
        model = xgboost.train(options, xgboost.DMatrix(table, lesson.label, nthread=thread_count()), rounds)
        model.set_attr(medians=json.dumps(medians))
        return bytes(model.save_raw("ubj"))

    def _open(self) -> Any:
        return xgboost.Booster({"nthread": thread_count()}, model_file=bytearray(self.content))

    def predict(self, table: Array) -> Array:
        table = table.copy()
        for column, medians in json.loads(self._model.attr("medians")):
            table[:, column] = np.take(medians, table[:, column].astype(np.int64))
        return np.asarray(self._model.inplace_predict(table))

    @staticmethod
    def _medians(counts: Array) -> Array:
        """From [categories, labels]. A category with no rows gets the median of all."""
        counts = np.where(counts.any(axis=1, keepdims=True), counts, counts.sum(axis=0))
        return median(counts / counts.sum(axis=1, keepdims=True).clip(1))


class YDF(Trees):
    """The successor of TensorFlow Decision Forests. As in the authors' code, categories are passed as numbers."""

    file = "ydf.bin"
    thinned = False

    @classmethod
    def fit(cls, lesson: Lesson) -> bytes:
        rounds, rate = lesson.schedule(500, 0.1)
        learner = ydf.GradientBoostedTreesLearner(
            label="label",
            task=ydf.Task.REGRESSION,
            num_trees=rounds,
            shrinkage=rate,
            max_depth=6,
            min_examples=lesson.leaf_rows,
            l1_regularization=0.1,
            l2_regularization=0.1,
            subsample=0.8,
            random_seed=lesson.seed,
            num_threads=thread_count(),
            pure_serving_model=True,
        )
        model = learner.train(cls._columns(lesson.table) | {"label": lesson.label}, verbose=0)
        model.set_metadata(ydf.ModelMetadata())  # It would record the time of day and a random id.
        return bytes(model.serialize())

    def _open(self) -> Any:
        return ydf.deserialize_model(self.content)

    def predict(self, table: Array) -> Array:
        return np.asarray(self._model.predict(self._columns(table), num_threads=thread_count()))

    @staticmethod
    def _columns(table: Array) -> dict[str, Array]:
        return {f"x{position}": column for position, column in enumerate(np.ascontiguousarray(table.T))}


LIBRARIES: tuple[type[Trees], ...] = (LightGBM, CatBoost, XGBoost, YDF)
