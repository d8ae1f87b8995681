"""Every number in a report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from habitcast.core.errors import InputError
from habitcast.log.calendar import HORIZON
from habitcast.log.events import EventLog
from habitcast.log.inspection import inspect
from habitcast.log.partitions.logs import PartitionedLog
from habitcast.reporting.audience import Audience
from habitcast.reporting.findings import Finding, findings
from habitcast.reporting.next_app import NextApp
from habitcast.reporting.outlook import Outlook
from habitcast.reporting.wording import FORECASTS
from habitcast.retention.data.preparing import AsOf, Profile, prepare_partitioned

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """A part that the log cannot support is `None`, and `missing` says why under "retention" or "apps"."""

    #: The log's name, without the folders above it.
    title: str
    #: What `habitcast.inspect` gives.
    log: dict[str, Any]
    audience: Audience | None
    retention: Outlook | None
    apps: NextApp | None
    missing: dict[str, str]
    simulated: bool = False

    @classmethod
    def of(
        cls, log: EventLog, profile: Profile = None, as_of: AsOf = None, horizon: int = HORIZON, seed: int = 0
    ) -> Self:
        """Make and backtest whichever forecasts `log` supports."""
        facts, missing = inspect(log), {}

        def attempt(name: str, make: Callable[[], T]) -> T | None:
            try:
                return make()
            except InputError as error:
                missing[name] = str(error)
                return None

        audience = retention = None
        if as_of is None and not any(day["users"] for day in facts["daily_active_users"]):
            missing["retention"] = "The log is too short: it has no complete day with any activity."
        else:
            # Outside `attempt`, as a fault in an option is the caller's to mend and no property of the log.
            tasks = prepare_partitioned(PartitionedLog.of(log), as_of, profile, horizon)
            task = tasks.whole()
            audience = Audience.of(task)
            retention = attempt("retention", lambda: Outlook.of(tasks, task, seed))
        apps = attempt("apps", lambda: NextApp.of(log, as_of, seed))
        return cls(log.source.absolute().name if log.source else "Usage log", facts, audience, retention, apps, missing)

    @property
    def findings(self) -> list[Finding]:
        """The sentences that open the page."""
        return list(findings(self.audience, self.retention, self.apps))

    def __repr__(self) -> str:
        missing = (f"No {FORECASTS[task]} forecast. {reason}" for task, reason in self.missing.items())
        return "\n".join([*(finding.text for finding in self.findings), *missing])
