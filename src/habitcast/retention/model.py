"""A retention model with what it remembers of its training log."""

import dataclasses
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl

from habitcast.core.display.progress import notice
from habitcast.core.display.summaries import Summarised
from habitcast.core.errors import InputError
from habitcast.core.storage import folder
from habitcast.core.storage.atomic import PathLike
from habitcast.log.calendar import Turnout
from habitcast.log.options import Source
from habitcast.log.partitions.logs import PartitionedLog
from habitcast.retention.data.partitions import PartitionedTask
from habitcast.retention.data.preparing import AsOf, Profile, QuietDays, as_list, prepare_partitioned
from habitcast.retention.data.sampling import some_users
from habitcast.retention.data.segments import standing, with_risks
from habitcast.retention.data.task import Facts, Task
from habitcast.retention.methods import METHODS
from habitcast.retention.methods.answers import CORE, answer
from habitcast.retention.methods.protocol import Forecaster, Method

_TASK = "retention"
_REMEMBERED = ("first_day", "last_day", "horizon", "clock", "amounts", "large", "rhythm", "amount_name")
_REFERENCE_USERS, _QUANTILES = 20_000, 500


@dataclass(frozen=True, repr=False)
class Model(Summarised):
    """A fitted method, with what it must remember of its training. `train` makes one, and `Model.load` opens one.

    >>> from habitcast import retention
    >>> log = {"user": ["a"] * 20, "time": list(range(1, 21))}
    >>> model = retention.train(log, method="last-week")
    >>> model
    A retention model (last-week) of the next 7 days, trained on the 20 days up to 20
    >>> model.predict(log)["forecast"].to_list()
    [7.0]
    """

    method: Method
    forecaster: Forecaster
    #: Of the training log. Its data ended on `facts.last_day`.
    facts: Facts
    #: How that log was read.
    reading: dict[str, Any]
    #: For each profile column it was given, whether it held numbers.
    profile: dict[str, bool]
    #: Evenly spaced quantiles of the churn probability at training, which fix what a risk percentile means.
    risk_quantiles: list[float]
    #: How many days of log it learned to expect.
    history: int
    #: The days that were named as quiet at training, as the log spells them. They stay so in every forecast.
    quiet_days: list[str]

    @classmethod
    def fit(cls, method: Method, tasks: PartitionedTask, seed: int) -> "Model":
        """Train on a log of any size."""
        task = tasks.sample(seed)
        forecaster = method.fit(task, seed)
        # Every user seen, scored or not, stands for the population in risk percentiles.
        everyone = dataclasses.replace(task, scored=task.activity.seen)
        churn = answer(forecaster, some_users(everyone, _REFERENCE_USERS, seed))[0]["churn_probability"].to_numpy()
        quantiles = np.quantile(churn, (np.arange(_QUANTILES) + 0.5) / _QUANTILES, method="inverted_cdf")
        schema = {} if task.profile is None or METHODS.is_rule(method) else task.profile.schema
        profile = {name: dtype.is_numeric() for name, dtype in schema.items()}
        facts = dataclasses.replace(task.facts, quiet=(), turnout=Turnout())
        history = min(method.history(facts.horizon), facts.days)
        named = [str(facts.day_label(day)) for day in task.facts.turnout.named]
        return cls(method, forecaster, facts, tasks.reading, profile, quantiles.tolist(), history, named)

    def predict(self, log: Source, **keywords: Any) -> pl.DataFrame:
        """Forecast the users of a log.

        Args:
            log: The log, with the history that the model reads.
            **keywords: Any keyword of `retention.predict`, such as `as_of` or `top`.

        Returns:
            One row for each user.
        """
        forecasts: pl.DataFrame = import_module("habitcast.retention.prediction").predict(log, model=self, **keywords)
        return forecasts

    def save(self, out: PathLike) -> None:
        """Write the model's folder, whole or not at all.

        Args:
            out: A new or empty folder, or one that holds an earlier model.
        """
        if (name := METHODS.name_of(self.method)) is None:
            raise InputError(f"{type(self.method).__name__} is not a registered method, so it could not be loaded.")
        own = self.forecaster.contents()
        manifest = {
            "method": name,
            "settings": vars(self.method),
            "trained_through": str(self.facts.day_label(self.facts.last_day)),
            "history_days": self.history,
            "facts": {name: getattr(self.facts, name) for name in _REMEMBERED},
            "quiet_days": self.quiet_days,
            "reading": self.reading,
            "profile": self.profile,
            "risk_quantiles": self.risk_quantiles,
        }
        folder.save(out, _TASK, own.manifest | manifest, own.files)

    @classmethod
    def load(cls, model: "PathLike | Model") -> "Model":
        """Open a saved model.

        Args:
            model: The folder that `save` wrote. A model is returned as it is.

        Returns:
            The model.
        """
        if isinstance(model, Model):
            return model
        saved = folder.load(model, _TASK)
        manifest = saved.manifest
        _, method = METHODS.one(manifest["method"], manifest["settings"])
        facts = Facts(**{name: value for name, value in manifest["facts"].items() if name in _REMEMBERED})
        reading, profile, quantiles = (manifest[key] for key in ("reading", "profile", "risk_quantiles"))
        history, named = manifest["history_days"], manifest.get("quiet_days", [])
        return cls(method, method.load(saved), facts, reading, profile, quantiles, history, named)

    def require_horizon(self, horizon: int | None) -> None:
        """Refuse any horizon but the model's own."""
        if horizon not in (None, own := self.facts.horizon):
            raise InputError(f"The model forecasts {own} days, not {horizon}. Leave out --horizon, or train with it.")

    def prepare(self, log: PartitionedLog, as_of: AsOf, profile: Profile, quiet_days: QuietDays) -> PartitionedTask:
        """The task of a log that was read `like` this model's, checked as the model needs it."""
        named = [*self.quiet_days, *as_list(quiet_days)]
        return self._admit(prepare_partitioned(log, as_of, profile, self.facts.horizon, named, self.profile))

    def _admit(self, tasks: PartitionedTask) -> PartitionedTask:
        """Refuse a task that lacks what the model learned from, and give its profile the types seen in training."""
        facts = tasks.facts
        if facts.days < self.history / 2:
            raise InputError(
                f"The log has {facts.days} complete days, and the model reads the last {self.history}: everyone would "
                "look new. Give the earlier days too, such as the whole folder of shards, or train on a log this short."
            )
        if self.facts.amounts and not facts.amounts and not METHODS.is_rule(self.method):
            raise InputError("The model learned from amounts, and the log has none. Name their column with --amount.")
        if missing := [name for name in self.profile if name not in tasks.profile]:
            raise InputError(f"The model learned from the profile column {missing[0]!r}. Give a --profile that has it.")
        if facts.last_day < self.facts.last_day:
            notice(
                f"The model learned from days up to {self.facts.day_label(self.facts.last_day)}, after the as-of day, "
                "so these forecasts are no fair test of it. Without --model, training stops at the as-of day too."
            )
        if not facts.large:
            # A few users' first row does not show when the logging began, and the training log does.
            facts = dataclasses.replace(facts, first_day=min(facts.first_day, self.facts.first_day))
        # A user's segment must not depend on who else is in the log.
        facts = dataclasses.replace(facts, rhythm=self.facts.rhythm)
        kinds = self.profile

        def typed(task: Task) -> Task:
            given = pl.DataFrame() if task.profile is None else task.profile
            columns = [_as_trained(given[name], numeric) for name, numeric in kinds.items()]
            return dataclasses.replace(task, facts=facts, profile=pl.DataFrame(columns) if columns else None)

        return dataclasses.replace(tasks.each(typed), facts=facts, profile=list(kinds))

    def score(self, task: Task) -> pl.DataFrame:
        """Forecast one batch of users: every column of `predict` but the reasons."""
        users, answers = standing(task, task.rows), answer(self.forecaster, task)[0]
        churn = answers["churn_probability"].to_numpy()
        below = np.searchsorted(self.risk_quantiles, churn) + np.searchsorted(self.risk_quantiles, churn, "right")
        users = with_risks(users.hstack(answers.select(CORE)))
        return users.hstack(answers.drop(CORE)).select(
            "user",
            "as_of",
            *CORE,
            pl.Series("risk_percentile", below * 50 / len(self.risk_quantiles)),
            *users.drop(CORE).columns[2:],
            pl.lit(task.facts.horizon, pl.Int8).alias("horizon"),
            *answers.columns[len(CORE) :],
        )

    def _summary(self) -> tuple[str, None]:
        facts, name = self.facts, METHODS.name_of(self.method) or type(self.method).__name__
        text = (
            f"A retention model ({name}) of the next {facts.horizon} days, "
            f"trained on the {facts.days} days up to {facts.day_label(facts.last_day)}"
        )
        return text + (f"\nProfile columns: {', '.join(self.profile)}" if self.profile else ""), None


def _as_trained(column: pl.Series, numeric: bool) -> pl.Series:
    if numeric:
        return column.cast(pl.Float64, strict=False)
    # A column of mixed codes reads as numbers when this file happens to hold only the numeric ones.
    return column.cast(pl.String).str.strip_suffix(".0") if column.dtype.is_numeric() else column
