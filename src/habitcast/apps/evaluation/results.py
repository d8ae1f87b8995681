"""The tables of a next-app evaluation. Accuracy is in percent."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from habitcast.apps.data.inputs import Floats
from habitcast.apps.evaluation.replay import LATEST, Replay
from habitcast.apps.evaluation.slices import RESUME, SLICES
from habitcast.apps.evaluation.trial import Moment, Tested, Trial
from habitcast.apps.methods.protocol import Forecaster
from habitcast.apps.prediction import top_apps
from habitcast.core.display.summaries import Summarised
from habitcast.core.errors import InputError
from habitcast.core.metrics import calibration_error, calibration_table, resampled_interval
from habitcast.core.settings import whole_number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TOPS = (1, 3, 5)
BUDGETS = (3, 5, 8)
# Resampling fewer users than this gives intervals that are far too narrow.
_FEWEST_USERS = 20


class Outcome(NamedTuple):
    """One fit's results. For each target: its `rank` (0 for a miss), its `chance`, and the top app's `confidence`."""

    rank: NDArray[np.int32]
    chance: Floats
    confidence: Floats
    train_seconds: float
    predict_seconds: float
    forecaster: Forecaster

    def hits(self, top: int) -> NDArray[np.float64]:
        """100 for each target among the first `top`, else 0 (CTR-RAD Eq. 12)."""
        return np.where((self.rank > 0) & (self.rank <= top), 100.0, 0.0)

    def ndcg(self, top: float = np.inf) -> float:
        """With one right app a target, its gain is 1 / log2(1 + rank), and the ideal gain is 1."""
        return float((((self.rank > 0) & (self.rank <= top)) / np.log2(1 + self.rank.clip(1))).mean())


class Difference(NamedTuple):
    """One method's lead over another in points of accuracy, with its 95% bounds if there can be any."""

    difference: float
    low: float | None
    high: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Summarised):
    """What `evaluate` returns. Each table is computed when it is first asked for.

    Attributes:
        outcomes: Each method's results on every target, one for each seed.
        moment: When the forecasts were made.
        tops: Each k for which the tables have a top-k accuracy.
        budgets: The numbers of apps in memory for which `preloading` has rows.
        notes: What a reader of the figures must know, such as that the shipped weights have seen these users.

    >>> import habitcast
    >>> evaluation = habitcast.apps.evaluate(habitcast.simulate(users=3, days=9), methods=["markov", "mfu"])
    >>> evaluation.scores["method"].to_list()
    ['markov', 'mfu']
    >>> evaluation.differences.columns
    ['method', 'other', 'difference', 'low', 'high']
    """

    _trial: Trial
    outcomes: dict[str, list[Outcome]]
    moment: Moment
    tops: Sequence[int] = TOPS
    budgets: Sequence[int] = BUDGETS
    notes: Sequence[str] = ()

    @property
    def targets(self) -> pl.DataFrame:
        """One row for each test launch: its `user`, `time`, `app`, `hour` and `frequency`, and what came before it."""
        return self._trial.targets

    @property
    def users(self) -> int:
        """How many users took part, which is fewer than `of_users` only in a sample."""
        return self._trial.users

    @property
    def of_users(self) -> int:
        """How many users of the log have launches."""
        return self._trial.of_users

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
        kinds = (pl.when(rows).then(pl.lit(name)).alias("slice") for name, rows in SLICES.items())
        return pl.concat(self._accuracy(kind).drop_nulls("slice") for kind in kinds)

    def by(self, column: str) -> pl.DataFrame:
        """Accuracy for each value of a column of `targets`, such as `frequency`, `hour`, `app` or `user`."""
        if column not in self.targets.columns:
            raise InputError(
                f"The targets have no column {column!r}. Choose one of: {', '.join(self.targets.columns)}."
            )
        return self._accuracy(pl.col(column)).sort(column, maintain_order=True)

    def difference(self, method: str, other: str, top: int = 1) -> Difference:
        """How far one method leads another on the same targets. The interval resamples whatever `resampled` names.

        Args:
            method: The name of one method.
            other: The name of the one to set against it.
            top: The k of the top-k accuracy that is compared.
        """
        top = whole_number(top, "top")
        lead, groups = self._hits(method, top) - self._hits(other, top), self._groups
        return Difference(float(lead.mean()), *(resampled_interval(lead, groups) if groups.max() else (None, None)))

    @cached_property
    def differences(self) -> pl.DataFrame:
        """`difference` at top-1 for each pair: `method, other, difference, low, high`."""
        schema = {"method": pl.String, "other": pl.String, **dict.fromkeys(Difference._fields, pl.Float64)}
        pairs = [(*pair, *self.difference(*pair)) for pair in combinations(self.outcomes, 2)]
        return pl.DataFrame(pairs, schema, orient="row")

    @cached_property
    def resampled(self) -> str:
        """What `difference` resamples: "users", or of too few, their "days", which then speaks for these users only."""
        return "users" if self.targets["user"].n_unique() >= _FEWEST_USERS else "days"

    @cached_property
    def calibration(self) -> pl.DataFrame:
        """The top app's probability against how often it was right, for each method's first seed."""
        return pl.concat(
            calibration_table(runs[0].confidence, runs[0].rank == 1).select(pl.lit(name).alias("method"), pl.all())
            for name, runs in self.outcomes.items()
        )

    @cached_property
    def row(self) -> pl.DataFrame:
        """For a steady row of each `size`: the percent of launches that it `hits`, and the slots `moved` at a launch.

        `sorted_hits` and `sorted_moved` are those of a row that is sorted afresh each time.
        """
        return self._replay.row(self._forecasters, self.moment, [top for top in self.tops if top > 1])

    @cached_property
    def preloading(self) -> pl.DataFrame:
        """With room for `budget` apps: the percent of `cold_starts`, and the `preloads` and all `loads` a launch.

        Each decision is made before the launch's time is known. The method "keep latest" holds the apps used last.
        """
        return self._replay.preloading(self._forecasters, self.budgets)

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """The charts "accuracy", "by_frequency" and "by_hour", as Matplotlib figures."""
        from habitcast.apps.evaluation.charts import figures

        return figures(self)

    def guesses(self, method: str, rows: ArrayLike, top: int = 3) -> pl.DataFrame:
        """What a method put first for a few targets, as the lists `guesses` and `chances`.

        Args:
            method: The name of a method.
            rows: Row numbers of `targets`. The result has one row for each, which is null if there was no candidate.
            top: How many apps to give.
        """
        rows, users = np.arange(self.targets.height)[np.asarray(rows, np.int64)], self.targets["user"]
        timeline, targets = self._trial.of_users_only(users.gather(rows))
        theirs = users.is_in(users.gather(rows).implode()).arg_true().to_numpy()
        queries = Tested(timeline, targets[np.searchsorted(theirs, rows)]).queries(self.moment)
        found = top_apps(self._runs(method)[0].forecaster, timeline, queries, whole_number(top, "top"))
        found = found.group_by("query").agg(guesses="app", chances="probability")
        return (
            pl.DataFrame({"query": np.arange(len(rows))})
            .join(found, "query", "left", maintain_order="left")
            .drop("query")
        )

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        tables = {
            "slices": self.slices,
            "by_frequency": self.by("frequency"),
            "row": self.row,
            "preloading": self.preloading,
        }
        methods = {row.pop("method"): row for row in self.scores.to_dicts()}
        for name, figures in methods.items():
            figures |= {key: table.filter(method=name).drop("method").to_dicts() for key, table in tables.items()}
        return {
            "targets": self.targets.height,
            "users": self.users,
            "moment": self.moment,
            "notes": list(self.notes),
            "methods": methods,
            "keep_latest": self.preloading.filter(method=LATEST).drop("method").to_dicts(),
            "differences": self.differences.to_dicts(),
            "resampled": self.resampled,
        }

    @property
    def headline(self) -> pl.DataFrame:
        """The main columns of `scores`. Top-1 without resumes is among them if any target is a resume."""
        resumes = ["top1_no_resumes"] if self.targets.select(RESUME.any()).item() else []
        return self.scores.select("method", "top1", *resumes, *(f"top{top}" for top in self.tops[1:]), "mrr", "ndcg")

    def _summary(self) -> tuple[str, pl.DataFrame]:
        return "\n".join([f"Next-app backtest on {self.targets.height:,} targets", *self.notes]), self.headline

    @cached_property
    def _replay(self) -> Replay:
        return Replay.of(self._trial)

    @property
    def _forecasters(self) -> dict[str, Forecaster]:
        return {name: runs[0].forecaster for name, runs in self.outcomes.items()}

    @cached_property
    def _groups(self) -> NDArray[np.uint32]:
        keys = ["user"] if self.resampled == "users" else ["user", pl.col("time").dt.date()]
        return self.targets.select(pl.struct(keys).rle_id()).to_series().to_numpy()

    def _runs(self, method: str) -> list[Outcome]:
        if method not in self.outcomes:
            raise InputError(f"This evaluation has no method {method!r}. Choose one of: {', '.join(self.outcomes)}.")
        return self.outcomes[method]

    def _hits(self, method: str, top: int) -> NDArray[np.float64]:
        return np.asarray(np.mean([run.hits(top) for run in self._runs(method)], axis=0))

    def _scores(self, name: str) -> dict[str, float | None]:
        runs, users = self.outcomes[name], self.targets["user"].rle_id().to_numpy()
        chosen = self.targets.select(~RESUME).to_series().to_numpy()
        figures: dict[str, float | None] = {f"top{top}": float(self._hits(name, top).mean()) for top in self.tops}
        figures["top1_no_resumes"] = float(self._hits(name, 1)[chosen].mean()) if chosen.any() else None
        each = {
            "mrr": [((run.rank > 0) / run.rank.clip(1)).mean() for run in runs],
            "ndcg": [run.ndcg() for run in runs],
            **{f"ndcg{top}": [run.ndcg(top) for run in runs] for top in self.tops[1:]},
            "calibration_error": [calibration_error(run.confidence, run.rank == 1) for run in runs],
            "train_seconds": [run.train_seconds for run in runs],
            "predict_seconds": [run.predict_seconds for run in runs],
        }
        figures |= {key: float(np.mean(values)) for key, values in each.items()}
        for top in self.tops:
            low, high = resampled_interval(self._hits(name, top), users) if users.max() else (None, None)
            spread = float(np.std([run.hits(top).mean() for run in runs], ddof=1)) if len(runs) > 1 else None
            figures |= {f"top{top}_low": low, f"top{top}_high": high, f"top{top}_sd": spread}
        return figures

    def _accuracy(self, key: pl.Expr) -> pl.DataFrame:
        groups, tables = self.targets.select(key), []
        for name in self.outcomes:
            hits = {f"top{top}": self._hits(name, top) for top in self.tops}
            grouped = groups.with_columns(**hits).group_by(groups.columns, maintain_order=True)
            tables.append(grouped.agg(pl.lit(name).alias("method"), pl.len().alias("targets"), pl.mean(*hits)))
        return pl.concat(tables)
