"""Forecasts beside what happened, and every table that is read from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from habitcast.core.display.summaries import Summarised
from habitcast.core.metrics import auc, calibration_error, calibration_table, resampled_interval
from habitcast.retention.data.segments import RECENT, SEGMENTS, with_risks
from habitcast.retention.evaluation import findings
from habitcast.retention.lists import ranked
from habitcast.retention.methods import METHODS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TARGETED_PERCENT = (1, 5, 10, 20)
#: With this share of forecasts at 0, the error of a forecast says little.
_SPARSE = 0.9
_LEFT = (pl.col("actual") == 0).alias("left")

Figures = dict[str, Any]


@dataclass(frozen=True)
class Run:
    """One method's work. `answers` and `stages` have a row for each case; `effects` has one for a sample of them."""

    answers: pl.DataFrame
    stages: pl.DataFrame = field(default_factory=pl.DataFrame)
    effects: pl.DataFrame = field(default_factory=pl.DataFrame)
    train_seconds: float | None = None
    predict_seconds: float | None = None
    #: The `answers` of further seeds.
    repeats: tuple[pl.DataFrame, ...] = ()

    @classmethod
    def pooled(cls, folds: Sequence["Run"]) -> "Run":
        """All folds as one, with their times added up. A stage counts only if every fold has it."""
        stages = [name for name in folds[0].stages.columns if all(name in fold.stages.columns for fold in folds)]
        return cls(
            pl.concat(fold.answers for fold in folds),
            pl.concat(fold.stages.select(stages) for fold in folds),
            pl.concat((fold.effects for fold in folds), how="diagonal"),
            sum(fold.train_seconds or 0 for fold in folds),
            sum(fold.predict_seconds or 0 for fold in folds),
            tuple(map(pl.concat, zip(*(fold.repeats for fold in folds), strict=True))),
        )


@dataclass(frozen=True, repr=False)
class Evaluation(Summarised):
    """The result of `evaluate` or `check`. Every table has a `method` column; shares and probabilities are 0 to 1.

    >>> from habitcast import retention
    >>> evaluation = retention.evaluate({"user": ["a"] * 30, "time": list(range(1, 31))}, methods="lookup")
    >>> evaluation.as_of, evaluation.best_rule
    ([16, 23], 'last-week')
    """

    horizon: int
    #: One row for each user and fold: `user`, `as_of`, `segment` and the rest of where they stood, the `actual`
    #: count, and each rule's forecast under its name.
    cases: pl.DataFrame
    runs: dict[str, Run]
    seed: int = 0

    @property
    def as_of(self) -> list[Any]:
        """The days that were forecast from, earliest first."""
        return self.cases["as_of"].unique().sort().to_list()

    def forecasts(self, method: str) -> pl.DataFrame:
        """One method's single forecasts.

        Args:
            method: Its name in the tables.

        Returns:
            `cases`, with `forecast`, `expected_days`, `churn_probability`, `low`, `high` and `days_at_risk`.
        """
        return with_risks(self.cases.hstack(self.runs[method].answers))

    @cached_property
    def scores(self) -> pl.DataFrame:
        """Each method's headline figures. Those ending in `_recent` count only the new and the active users."""

        def of_seed(rows: pl.DataFrame) -> Figures:
            overall, recent = self._quality(rows), self._quality(rows.filter(RECENT))
            ranges = rows.select(
                range_coverage=pl.col("actual").is_between("low", "high").mean(),
                range_width=(pl.col("high") - pl.col("low")).mean(),
            )
            return (
                {name: overall[name] for name in ("score", "mae", "churn_auc", "calibration_error")}
                | {f"{name}_recent": recent[name] for name in ("score", "churn_auc")}
                | ranges.row(0, named=True)
            )

        def figures(method: str, rows: pl.DataFrame) -> list[Figures]:
            run = self.runs[method]
            seeds = pl.DataFrame([of_seed(rows), *(of_seed(self.cases.hstack(other)) for other in run.repeats)])
            spread = {"score_sd": seeds["score"].std()} if run.repeats else {}
            times = {"train_seconds": run.train_seconds, "predict_seconds": run.predict_seconds}
            return [seeds.mean().row(0, named=True) | spread | times]

        return self._table(figures)

    @cached_property
    def segments(self) -> pl.DataFrame:
        """Quality within each segment."""
        present = [name for name in SEGMENTS if name in self.cases["segment"]]
        return self._table(
            lambda _, rows: [{"segment": name} | self._quality(rows.filter(segment=name)) for name in present]
        )

    @cached_property
    def totals(self) -> pl.DataFrame:
        """For each as-of day: the sum of `expected_days` against the true total of active days, and the score."""
        return self._table(
            lambda _, rows: (
                rows.group_by("as_of")
                .agg(
                    rows=pl.len(),
                    score=self._score(pl.col("forecast")),
                    expected_total=pl.col("expected_days").sum(),
                    actual_total=pl.col("actual").cast(pl.Int64).sum(),
                )
                .with_columns(error=pl.col("expected_total") / pl.col("actual_total").replace(0, None) - 1)
                .sort("as_of")
                .to_dicts()
            )
        )

    @cached_property
    def calibration(self) -> pl.DataFrame:
        """For each tenth of churn probability: the mean `predicted`, and the share `observed` to stay away."""
        return self._table(lambda _, rows: calibration_table(rows["churn_probability"], rows["actual"] == 0).to_dicts())

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        """Each learned method's score minus each rule's, with a 95% interval from resampling users.

        `error_saved` is the same as a share of the rule's error.
        """

        def against(rule: str, rows: pl.DataFrame) -> Figures:
            saved = (rows[rule] - rows["actual"]).abs() - (rows["forecast"] - rows["actual"]).abs()
            gain = saved.to_numpy() * 100 / self.horizon
            low, high = resampled_interval(gain, rows["user"].cast(pl.String), self.seed)
            error = self._errors[rule]
            share = saved.mean() / error if error else None  # type: ignore[operator]
            return {"rule": rule, "difference": gain.mean(), "low": low, "high": high, "error_saved": share}

        return self._table(
            lambda method, rows: [against(rule, rows) for rule in METHODS.rules if method not in METHODS.rules]
        )

    @property
    def best_rule(self) -> str:
        """The rule with the least error on these cases, against which every claim is made."""
        return min(self._errors, key=self._errors.__getitem__)

    @property
    def leads(self) -> pl.DataFrame:
        """The `comparisons` with the best rule."""
        return self.comparisons.filter(rule=self.best_rule) if self.comparisons.height else self.comparisons

    @cached_property
    def sparse(self) -> bool:
        """Whether nearly every forecast is 0. The ranking of leavers and the totals then say more than errors."""
        zeros = next(iter(self.runs.values())).answers["forecast"] < 0.5
        return zeros.sum() >= _SPARSE * len(zeros)

    @cached_property
    def targeting(self) -> pl.DataFrame:
        """What a list of 1, 5, 10 and 20% of each as-of day's `recent` users would have reached.

        It is the list that `predict --top` gives. `share_of_lost_days` is the part of all leavers' usual days on it.
        """

        def figures(_: str, rows: pl.DataFrame) -> list[Figures]:
            pool = ranked(rows.filter("recent")).select(
                _LEFT, lost=_LEFT * pl.col("usual_days"), place=(pl.int_range(pl.len()) / pl.len()).over("as_of")
            )
            return [_reach(percent, pool) for percent in _TARGETED_PERCENT if pool.height]

        return self._table(figures)

    @cached_property
    def drivers(self) -> pl.DataFrame:
        """What moves the forecasts: each driver's `share` of the mean absolute effect, largest first."""

        def figures(method: str, _: pl.DataFrame) -> list[Figures]:
            effects = self.runs[method].effects
            sizes = {column.name: float(column.abs().sum()) for column in effects.iter_columns()}
            largest = sorted(sizes.items(), key=lambda item: -item[1])
            return [{"driver": name, "share": size / sum(sizes.values())} for name, size in largest if size]

        return self._table(figures)

    @cached_property
    def stages(self) -> pl.DataFrame:
        """The score of each forecast that a method made on the way to its own."""
        return self._table(
            lambda method, rows: [
                {"stage": stage.name, "score": rows.select(self._score(pl.lit(stage))).item()}
                for stage in self.runs[method].stages.iter_columns()
            ]
        )

    @cached_property
    def findings(self) -> list[str]:
        """In words, how each learned method fared against the best rule, whichever won."""
        sentences = []
        for lead in self.leads.iter_rows(named=True):
            if self.sparse:
                sentences += findings.where_sparse(lead["method"], self.scores, self.totals)
            sentences.append(findings.on_error(**lead))
        return sentences

    @property
    def losses(self) -> list[str]:
        """The findings in which the best rule wins by more than chance."""
        return [findings.on_error(**lead) for lead in self.leads.iter_rows(named=True) if lead["high"] < 0]

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """The charts as Matplotlib figures: "errors", "ranking" and "calibration"."""
        from habitcast.retention.evaluation.charts import figures

        return figures(self)

    def to_dict(self) -> Figures:
        """Everything but the single forecasts, as plain values."""
        tables = ("comparisons", "segments", "calibration", "targeting", "totals", "drivers", "stages")
        return {
            "rows": self.cases.height,
            "as_of": self.as_of,
            "horizon": self.horizon,
            "methods": self.scores.rows_by_key("method", named=True, unique=True),
            "best_rule": self.best_rule,
            "sparse": self.sparse,
            "findings": self.findings,
        } | {name: getattr(self, name).to_dicts() for name in tables}

    def _summary(self) -> tuple[str, pl.DataFrame]:
        title = f"A retention evaluation of {self.cases.height:,} forecasts of {self.horizon} days"
        return "\n".join([title, *self.findings]), self.scores.select("method", "score", "mae", "churn_auc")

    @cached_property
    def _errors(self) -> dict[str, float]:
        return self.cases.select((pl.col(METHODS.rules) - pl.col("actual")).abs().mean()).row(0, named=True)

    def _table(self, figures: Callable[[str, pl.DataFrame], list[Figures]]) -> pl.DataFrame:
        rows = [{"method": method} | row for method in self.runs for row in figures(method, self.forecasts(method))]
        table = pl.DataFrame(rows, infer_schema_length=None) if rows else pl.DataFrame(schema={"method": pl.String})
        return table.cast({pl.Null: pl.Float64})

    def _score(self, forecast: pl.Expr) -> pl.Expr:
        return 100 * (1 - (forecast - pl.col("actual")).abs().mean() / self.horizon)

    def _quality(self, rows: pl.DataFrame) -> Figures:
        churn, left = rows["churn_probability"], rows["actual"] == 0
        errors = rows.select(
            rows=pl.len(),
            score=self._score(pl.col("forecast")),
            mae=(pl.col("forecast") - pl.col("actual")).abs().mean(),
            churn_rate=_LEFT.mean(),
        )
        calibration = calibration_error(churn, left) if rows.height else None
        return errors.row(0, named=True) | {"churn_auc": auc(churn, left), "calibration_error": calibration}


def _reach(percent: int, pool: pl.DataFrame) -> Figures:
    listed = pool.filter(pl.col("place") < percent / 100)
    (caught, held), (leavers, lost) = (rows.select(pl.sum("left", "lost")).row(0) for rows in (listed, pool))
    return {
        "riskiest_percent": percent,
        "contacted": listed.height,
        "leavers_caught": caught,
        "false_alarms": listed.height - caught,
        "share_of_leavers": caught / leavers if leavers else None,
        "lift": caught / listed.height / (leavers / pool.height) if leavers else None,
        "share_of_lost_days": held / lost if lost else None,
    }
