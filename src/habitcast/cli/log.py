"""`inspect`, `convert` and `simulate`."""

from collections.abc import Iterable, Iterator
from statistics import median
from typing import TYPE_CHECKING, Any, cast

import click

import habitcast
from habitcast.cli import options
from habitcast.cli.printing import show_json, show_table

if TYPE_CHECKING:
    from habitcast.log.options import ReadOptions


@click.command()
@options.log
@options.as_json
def inspect(log: str, as_json: bool, **reading: Any) -> None:
    """Show what was read from LOG, and what was dropped and why."""
    facts = habitcast.inspect(log, **reading)
    if as_json:
        show_json(facts)
        return
    for title, text in _lines(facts):
        click.echo(f"{title:<20}{text}")


@click.command()
@options.log
@click.option("--out", metavar="FILE", help="Write CSV or Parquet here, instead of showing the first rows.")
def convert(log: str, out: str | None, **reading: Any) -> None:
    """Write LOG in the plain layout, sorted by user and time."""
    from habitcast.log.output import plain_chunks, write_chunks

    chunks = plain_chunks(log, out, cast("ReadOptions", reading))
    if out is None:
        first = next(chunks)
        show_table(first, rows=20, total=first.height + sum(chunk.height for chunk in chunks))
    else:
        write_chunks(chunks, out)


def _lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "Format", facts["format"] + (f", {facts['files']:,} files" if facts["files"] > 1 else "")
    yield "Columns", _some(f"{role} = {name!r}" for role, name in facts["columns"].items())
    yield "Rows", f"{facts['rows_read']:,} read, {facts['rows_kept']:,} kept"
    yield "Dropped", _some(f"{count:,} {reason}" for reason, count in facts["dropped"].items())
    yield from (("Passed over", f"{name!r}: {reason}") for name, reason in facts["skipped"].items())
    yield "Users", f"{facts['users']:,}"
    yield "Apps", f"{facts['apps']:,}"
    for title, activity in (("Activity", True), ("Other events", False)):
        events = (event for event in facts["events"] if event["activity"] == activity)
        yield title, _some(f"{event['event']!r} {event['rows']:,}" for event in events)
    yield "Span", f"{facts['first_day']} to {facts['last_day']}; complete days: {facts['complete_days']:,}"
    yield "Time zone", facts["timezone"]
    complete = "complete" if facts["last_day_complete"] else "incomplete"
    yield "Last day", f"{complete}; the last complete day is {_some([facts['last_complete_day']])}"
    if users := [day["users"] for day in facts["daily_active_users"]]:
        yield "Daily active users", f"median {median(users):,.0f}, from {min(users):,} to {max(users):,}"
        yield from (("", f"{day['day']}  {day['users']:,}") for day in facts["daily_active_users"][-7:])
    yield "Days with no data", _some(facts["days_with_no_data"])
    for title, task in (("Next-app forecast", "apps"), ("Retention forecast", "retention")):
        reason = facts["forecasts"][task]["reason"]
        yield title, f"no: {reason}" if reason else "yes"
    yield "Checked", _some((name for name, outcome in facts["checks"].items() if outcome == "fine"), most=20)
    yield from (("Mended", outcome) for outcome in facts["checks"].values() if outcome != "fine")
    yield from (("Note", note) for note in facts["notes"])


def _some(items: Iterable[object], most: int = 8) -> str:
    texts = [str(item) for item in items if item is not None]
    return (", ".join(texts[:most]) or "none") + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


@click.command()
@click.option("--users", type=int, required=True, help="Number of users.")
@click.option("--days", type=int, required=True, help="Number of days.")
@options.seed
@options.settings
@options.threads
@click.option("--out", metavar="FILE", required=True, help="A .csv, .csv.gz or .parquet file.")
def simulate(users: int, days: int, seed: int, settings: dict[str, str], out: str) -> None:
    """Write a simulated log with planted signals.

    --set changes a size, such as launches_per_day=80, or the strength of a signal, such as headset=4 (0 is off).
    """
    habitcast.simulate(users, days, seed, settings, out=out)
