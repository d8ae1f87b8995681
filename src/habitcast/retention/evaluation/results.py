"""Forecasts beside what happened, and every table that is read from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from habitcast.core.metrics import auc, calibration_error, calibration_table, resampled_interval
from habitcast.retention.data.segments import RECENT, SEGMENTS
from habitcast.retention.methods import METHODS

_TARGETED_PERCENT = (1, 5, 10, 20)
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
        )


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The result of `evaluate` or `check`. Every table has a `method` column; shares and probabilities are 0 to 1."""

    horizon: int
    #: One row for each user and fold: `user`, `as_of`, `segment`, `days_since_active`, `uninstalled`, the `actual`
    #: count, and each rule's forecast under its name.
    cases: pl.DataFrame
    runs: dict[str, Run]
    seed: int = 0

    def __repr__(self) -> str:
        return f"Evaluation of {self.cases.height:,} forecasts\n{self.scores}"

    @property
    def as_of(self) -> list[Any]:
        """The days that were forecast from, earliest first."""
        return self.cases["as_of"].unique().sort().to_list()

    def forecasts(self, method: str) -> pl.DataFrame:
        """`cases` with the method's `forecast`, `expected_days`, `churn_probability`, `low` and `high`."""
        return self.cases.hstack(self.runs[method].answers)

    @cached_property
    def scores(self) -> pl.DataFrame:
        """Each method's headline figures. Those ending in `_recent` leave out users away for a week or more."""

        def figures(method: str, rows: pl.DataFrame) -> list[Figures]:
            run, overall, recent = self.runs[method], self._quality(rows), self._quality(rows.filter(RECENT))
            ranges = rows.select(
                range_coverage=pl.col("actual").is_between("low", "high").mean(),
                range_width=(pl.col("high") - pl.col("low")).mean(),
            )
            return [
                {name: overall[name] for name in ("score", "mae", "churn_auc", "calibration_error")}
                | {f"{name}_recent": recent[name] for name in ("score", "churn_auc")}
                | ranges.row(0, named=True)
                | {"train_seconds": run.train_seconds, "predict_seconds": run.predict_seconds}
            ]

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
        """Each learned method's score minus each rule's, with a 95% interval from resampling users."""

        def against(rule: str, rows: pl.DataFrame) -> Figures:
            saved = (rows[rule] - rows["actual"]).abs() - (rows["forecast"] - rows["actual"]).abs()
            gain = saved.to_numpy() * 100 / self.horizon
            low, high = resampled_interval(gain, rows["user"], self.seed)
            return {"rule": rule, "difference": gain.mean(), "low": low, "high": high}

        return self._table(
            lambda method, rows: [against(rule, rows) for rule in METHODS.rules if method not in METHODS.rules]
        )

    @cached_property
    def targeting(self) -> pl.DataFrame:
        """What contacting each as-of day's riskiest 1, 5, 10 and 20% of recently active users would have reached."""

        def figures(_: str, rows: pl.DataFrame) -> list[Figures]:
            recent = rows.filter(RECENT).select(
                _LEFT,
                # Equal risks are taken in the order of the ids, as they would be on a win-back list.
                place=((pl.col("churn_probability").rank("ordinal", descending=True) - 1) / pl.len()).over("as_of"),
            )
            leavers = int(recent["left"].sum())
            return [
                _reach(percent, recent.filter(pl.col("place") < percent / 100)["left"], leavers, recent.height)
                for percent in _TARGETED_PERCENT
                if recent.height
            ]

        return self._table(figures)

    @cached_property
    def drivers(self) -> pl.DataFrame:
        """What moves the forecasts: each driver's `share` of the mean absolute effect, largest first."""

        def figures(method: str, _: pl.DataFrame) -> list[Figures]:
            effects = self.runs[method].effects
            sizes = {column.name: float(column.abs().sum()) for column in effects.iter_columns()}
            ranked = sorted(sizes.items(), key=lambda item: -item[1])
            return [{"driver": name, "share": size / sum(sizes.values())} for name, size in ranked if size]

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
        """A sentence for each comparison, which says so plainly when a rule wins."""
        return [_finding(**row) for row in self.comparisons.iter_rows(named=True)]

    def to_dict(self) -> Figures:
        """Everything but the single forecasts, as plain values."""
        tables = ("comparisons", "segments", "calibration", "targeting", "totals", "drivers", "stages")
        return {
            "rows": self.cases.height,
            "as_of": self.as_of,
            "horizon": self.horizon,
            "methods": self.scores.rows_by_key("method", named=True, unique=True),
            "findings": self.findings,
        } | {name: getattr(self, name).to_dicts() for name in tables}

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


def _reach(percent: int, left: pl.Series, leavers: int, users: int) -> Figures:
    caught = int(left.sum())
    return {
        "riskiest_percent": percent,
        "contacted": len(left),
        "leavers_caught": caught,
        "false_alarms": len(left) - caught,
        "share_of_leavers": caught / leavers if leavers else None,
        "lift": caught / len(left) / (leavers / users) if leavers else None,
    }


def _finding(method: str, rule: str, difference: float, low: float, high: float) -> str:
    winner, loser, low, high = (
        (method, f"the rule {rule}", low, high) if difference >= 0 else (f"The rule {rule}", method, -high, -low)
    )
    doubt = "" if low > 0 else ", which could be chance"
    return f"{winner} beats {loser} by {abs(difference):.2f} points (95% interval {low:.2f} to {high:.2f}){doubt}."
