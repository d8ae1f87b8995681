"""Every number in a report."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

from habitcast.core.display.summaries import Summarised
from habitcast.core.errors import InputError
from habitcast.log.calendar import HORIZON
from habitcast.log.events import EventLog
from habitcast.log.inspection import facts_of
from habitcast.log.partitions.logs import PartitionedLog
from habitcast.reporting import charts
from habitcast.reporting.findings import Finding, findings
from habitcast.reporting.parts import OffTopic
from habitcast.reporting.parts.audience import Audience
from habitcast.reporting.parts.changed import Changed
from habitcast.reporting.parts.coming import Coming
from habitcast.reporting.parts.newcomers import Newcomers
from habitcast.reporting.parts.next_app import NextApp
from habitcast.reporting.parts.risk import Risk
from habitcast.reporting.wording import FORECASTS
from habitcast.retention.data.preparing import AsOf, Profile, QuietDays, prepare_partitioned
from habitcast.retention.evaluation.backtest import testable_horizon

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Report(Summarised):
    """What `report` returns: each part of the page as tables. A part that the log cannot support is `None`.

    Attributes:
        title: The log's name, without the folders above it.
        log: What `habitcast.inspect` gives.
        audience: Active users by `daily` count, weekly `cohorts`, and the `flow` of users between periods.
        outlook: The coming days' `table`, their `summary`, the `history` before them and their `backtest`.
        changes: The `table` of the groups that changed, and all that were `tested`.
        newcomers: The `latest` day 1, 7 and 30 retention, `cohorts`, `returning` shares and early `signs`.
        retention: Each user's `forecasts`, their `segments`, the users `at_risk`, and the `evaluation`.
        apps: The next-app `evaluation`, and one user's `day`.
        missing: Why there is no "retention" or no "apps".
        simulated: Whether this is the demo's report.

    >>> import habitcast
    >>> report = habitcast.report({"user": list("abc") * 20, "time": [day for day in range(20) for _ in "abc"]})
    >>> report.audience.daily.height, list(report.missing)
    (20, ['apps'])
    """

    title: str
    log: dict[str, Any]
    audience: Audience | None = None
    outlook: Coming | None = None
    changes: Changed | None = None
    newcomers: Newcomers | None = None
    retention: Risk | None = None
    apps: NextApp | None = None
    _errors: dict[str, tuple[str, bool]] = field(default_factory=dict)
    simulated: bool = False

    @classmethod
    def of(
        cls,
        events: EventLog | PartitionedLog,
        profile: Profile = None,
        as_of: AsOf = None,
        horizon: int | None = None,
        seed: int = 0,
        quiet_days: QuietDays = None,
    ) -> Self:
        """`report`, of a log that has been read."""
        log = PartitionedLog.of(events)
        report = cls(log.head.source.absolute().name if log.head.source else "Usage log", facts_of(log))
        if as_of is None and not any(day["users"] for day in report.log["daily_active_users"]):
            report._errors["retention"] = ("The log is too short: it has no complete day with any activity.", True)
        else:
            report = report._with_days(log, profile, as_of, horizon, seed, quiet_days)
        return replace(report, apps=report._attempt("apps", lambda: NextApp.of(log, as_of, seed)))

    @property
    def missing(self) -> dict[str, str]:
        """Why there is no "retention" or no "apps"."""
        return {task: reason for task, (reason, _) in self._errors.items()}

    @property
    def lacking(self) -> dict[str, str]:
        """Those of `missing` that a reader would look for: not the forecasts that the log was never about."""
        wanted = {task: reason for task, (reason, relevant) in self._errors.items() if relevant}
        if self.apps and self.log["users"] == 1:
            wanted.pop("retention", None)
        return wanted if wanted or self.findings else self.missing

    @cached_property
    def findings(self) -> list[Finding]:
        """The sentences that open the page."""
        return list(findings(self))

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """The page's charts as Matplotlib figures, by name."""
        evaluations = [part.evaluation for part in (self.retention, self.apps) if part]
        return charts.figures(self) | {name: chart for made in evaluations for name, chart in made.figures.items()}

    def _with_days(
        self, log: PartitionedLog, profile: Profile, as_of: AsOf, horizon: int | None, seed: int, quiet_days: QuietDays
    ) -> Self:
        # Outside `_attempt`, as a fault in an option is the caller's to mend and no property of the log.
        tasks = prepare_partitioned(log, as_of, profile, HORIZON if horizon is None else horizon, quiet_days)
        task = tasks.with_horizon(horizon or tasks.facts.suited_horizon).whole()
        tasks = tasks.with_horizon(horizon or testable_horizon(task) or 1)
        task = replace(task, facts=tasks.facts)
        report = replace(self, audience=(audience := Audience.of(task)))
        if audience.measure == "users":
            outlook = Coming.of(tasks) if tasks.listed is None else None
            report = replace(report, outlook=outlook, changes=Changed.of(task, log), newcomers=Newcomers.of(task))
        return replace(report, retention=self._attempt("retention", lambda: Risk.of(tasks, task, seed)))

    def _attempt(self, name: str, make: Callable[[], T]) -> T | None:
        try:
            return make()
        except InputError as error:
            self._errors[name] = (str(error), not isinstance(error, OffTopic))
            return None

    def _summary(self) -> tuple[str, None]:
        lacking = (f"No {FORECASTS[task]} forecast. {reason}" for task, reason in self.lacking.items())
        return "\n".join([*(finding.text for finding in self.findings), *lacking]), None
