"""The table of checks, and the way from a log's first pass to its checked partitions."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from habitcast.core.display.progress import notice
from habitcast.log.checks import apps, columns, idle, ids, messages, order
from habitcast.log.checks.evidence import FINE, Evidence, Mend, Outcome, sample_of
from habitcast.log.cleaning.combine import combine, regroup, revise, with_facts
from habitcast.log.cleaning.draft import Draft, EmptiedError
from habitcast.log.cleaning.loading import Loaded, Loader, Origin
from habitcast.log.partitions.logs import PartitionedLog
from habitcast.log.planning.plan import Plan, make_plan
from habitcast.log.sources.table import explained

#: Checks of the tables as they came. They decide whose rows are whose, and which of two at one time came first.
BEFORE_SORTING: dict[str, Callable[[Plan, Loaded], Outcome]] = {
    "decimal ids": ids.decimal_ids,
    "letter case": ids.letter_case,
    "leading zeros": ids.leading_zeros,
    "hostnames": ids.shared_hostnames,
    "logins": ids.logins,
    "order": order.newest_first,
}
#: Checks of the events. Each sees them as mended by those above it.
AFTER_SORTING: dict[str, Callable[[Evidence], Outcome]] = {
    "user column": columns.unknown_users,
    "time column": columns.sign_up_dates,
    "swapped dates": columns.swapped_dates,
    "placeholder ids": ids.placeholders,
    "doubled rows": order.pasted_twice,
    "idle rows": idle.idle_rows,
    "event names": messages.by_name,
    "blasts": messages.by_evidence,
    "launch names": apps.renamed_launches,
    "totals by app": apps.totals,
    "system screens": apps.known_screens,
    "unknown home screens": apps.unknown_homes,
}
#: A model lists the events that it counted, unless they are so many that they must be free text.
_MOST_EVENTS = 500


def load(origin: Origin, loader: Loader) -> PartitionedLog:
    """Read, sort and check a log."""
    loaded, like = loader.read(origin), loader.like
    with explained(origin.name):
        plan = make_plan(loaded.surveys, loaded.format, loaded.options, like, origin.name, origin.workers)
        outcomes: dict[str, Outcome] = {}
        for name, check in BEFORE_SORTING.items():
            outcomes[name] = outcome = check(plan, loaded)
            plan = replace(plan, **outcome.plan) if isinstance(outcome, Mend) else plan
        groups, facts, glimpse = regroup(loaded.batches.spent(), plan), loaded.facts, loaded.glimpse
        log, users = combine(groups, plan, not like, facts)
        del groups
        outcomes |= _examine(Evidence(plan, like, log.head, sample_of(log, users, ids.is_suspect), glimpse))
        return _mended(log, plan, outcomes)


def _examine(evidence: Evidence) -> dict[str, Outcome]:
    """Mends are tried on the sample alone, so that the log is gone through at most once more."""
    outcomes: dict[str, Outcome] = {}
    with suppress(EmptiedError):
        for name, check in AFTER_SORTING.items():
            outcomes[name] = outcome = check(evidence)
            if isinstance(outcome, Mend) and outcome.rows:
                draft = Draft(evidence.plan, evidence.sample.events)
                outcome.rows(draft)
                evidence = replace(evidence, sample=replace(evidence.sample, events=draft.rows))
    return outcomes


def _mended(log: PartitionedLog, plan: Plan, outcomes: Mapping[str, Outcome]) -> PartitionedLog:
    mends = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Mend)}
    if changes := [mend.rows for mend in mends.values() if mend.rows]:
        log = revise(log, plan, changes)
    facts: dict[str, Any] = {"checks": {name: FINE for name, outcome in outcomes.items() if outcome}}
    reading = dict(log.head.reading)
    if len(events := log.head.names("event")) <= _MOST_EVENTS:
        reading["events"] = events.to_list()
    for name, mend in mends.items():
        notice(mend.notice)
        facts["checks"][name] = mend.notice
        facts |= mend.log
        reading |= mend.reading
    return with_facts(log, reading=reading, **facts)
