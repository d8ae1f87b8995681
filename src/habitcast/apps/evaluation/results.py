"""The tables of a next-app evaluation. Accuracy is in percent."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from habitcast.apps.data.inputs import Ints
from habitcast.apps.evaluation.slices import SLICES
from habitcast.apps.methods.protocol import Forecaster
from habitcast.core.metrics import calibration_error, calibration_table, resampled_interval

TOPS = (1, 3, 5)
THRESHOLDS = np.arange(1, 10) / 10


class Outcome(NamedTuple):
    """One fit's results. For each target: its `rank` (0 for a miss), its `chance`, and the top app's `confidence`.

    `preloads` counts the candidates whose probability reached each of `THRESHOLDS`.
    """

    rank: NDArray[np.int32]
    chance: NDArray[np.float64]
    confidence: NDArray[np.float64]
    preloads: Ints
    train_seconds: float
    predict_seconds: float
    forecaster: Forecaster

    def hits(self, top: int) -> NDArray[np.float64]:
        """100 for each target among the first `top`, else 0 (CTR-RAD Eq. 12)."""
        return np.where((self.rank > 0) & (self.rank <= top), 100.0, 0.0)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`targets` describes each test launch, and `outcomes` has each method's results, one for each seed."""

    targets: pl.DataFrame
    outcomes: dict[str, list[Outcome]]
    moment: str

    @cached_property
    def scores(self) -> pl.DataFrame:
        """One row a method: means over seeds, their standard deviation `_sd`, and 95% bounds by resampling users."""
        return pl.DataFrame([{"method": name, **self._scores(name)} for name in self.outcomes])

    @cached_property
    def ranks(self) -> pl.DataFrame:
        """`user, time, app`, then the target's rank under each method's first seed; null for a miss."""
        ranks = [pl.Series(name, runs[0].rank).replace(0, None) for name, runs in self.outcomes.items()]
        return self.targets.select("user", "time", "app").with_columns(ranks)

    @cached_property
    def slices(self) -> pl.DataFrame:
        """Accuracy on each kind of target that occurs."""
        hits = self._hits()
        parts = [
            _accuracy(hits.filter(rows).with_columns(slice=pl.lit(name)), "slice") for name, rows in SLICES.items()
        ]
        return pl.concat(parts)

    def by(self, column: str) -> pl.DataFrame:
        """Accuracy for each value of a column of `targets`, such as `frequency`, `hour`, `app` or `user`."""
        return _accuracy(self._hits(), column).sort(column, maintain_order=True)

    @cached_property
    def calibration(self) -> pl.DataFrame:
        """The top app's probability against how often it was right, for each method's first seed."""
        return pl.concat(
            calibration_table(runs[0].confidence, runs[0].rank == 1).select(pl.lit(name).alias("method"), pl.all())
            for name, runs in self.outcomes.items()
        )

    @cached_property
    def preloading(self) -> pl.DataFrame:
        """Preloading each app that reaches `threshold`: percent of launches `preloaded`, and of preloads `wasted`."""
        parts = []
        for name, runs in self.outcomes.items():
            used = (np.concatenate([run.chance for run in runs])[:, None] >= THRESHOLDS).sum(0)
            made = pl.Series(np.sum([run.preloads for run in runs], axis=0)).replace(0, None)
            shares = {
                "preloaded": 100 * used / (len(runs) * self.targets.height),
                "wasted": 100 - 100 * pl.Series(used) / made,
            }
            parts.append(pl.DataFrame({"method": name, "threshold": THRESHOLDS, **shares}))
        return pl.concat(parts)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        tables = {"slices": self.slices, "by_frequency": self.by("frequency"), "preloading": self.preloading}
        methods = {row.pop("method"): row for row in self.scores.to_dicts()}
        for name, figures in methods.items():
            figures |= {key: table.filter(method=name).drop("method").to_dicts() for key, table in tables.items()}
        return {"targets": self.targets.height, "moment": self.moment, "methods": methods}

    def __repr__(self) -> str:
        return f"{self.targets.height:,} targets\n{self.scores.select('method', 'top1', 'top3', 'top5', 'mrr')}"

    def _scores(self, name: str) -> dict[str, float | None]:
        runs, users = self.outcomes[name], self.targets["user"]
        hits = {f"top{top}": np.array([run.hits(top) for run in runs]) for top in TOPS}
        figures: dict[str, float | None] = {key: float(values.mean()) for key, values in hits.items()}
        each = {
            "mrr": [((run.rank > 0) / run.rank.clip(1)).mean() for run in runs],
            "calibration_error": [calibration_error(run.confidence, run.rank == 1) for run in runs],
            "train_seconds": [run.train_seconds for run in runs],
            "predict_seconds": [run.predict_seconds for run in runs],
        }
        figures |= {key: float(np.mean(values)) for key, values in each.items()}
        for key, values in hits.items():
            low, high = resampled_interval(values.mean(0), users) if users.n_unique() > 1 else (None, None)
            spread = float(values.mean(1).std(ddof=1)) if len(runs) > 1 else None
            figures |= {f"{key}_low": low, f"{key}_high": high, f"{key}_sd": spread}
        return figures

    def _hits(self) -> pl.DataFrame:
        return pl.concat(
            self.targets.with_columns(
                method=pl.lit(name), **{f"top{top}": np.mean([run.hits(top) for run in runs], axis=0) for top in TOPS}
            )
            for name, runs in self.outcomes.items()
        )


def _accuracy(hits: pl.DataFrame, column: str) -> pl.DataFrame:
    tops = [pl.col(f"top{top}").mean() for top in TOPS]
    return hits.group_by(column, "method", maintain_order=True).agg(pl.len().alias("targets"), *tops)
