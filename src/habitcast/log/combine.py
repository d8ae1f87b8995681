"""From the normalised rows of every table to one `EventLog`."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from habitcast.errors import InputError
from habitcast.log import activity, cells, clock, reading, repeats, times, users
from habitcast.log.columns import USUAL, key, present, usual
from habitcast.log.draft import Draft
from habitcast.log.events import Clock, EventLog
from habitcast.log.formats import Format
from habitcast.log.roles import KEEP
from habitcast.log.rows import NO_TIME, UNREADABLE, Part
from habitcast.progress import notice

#: Past this share of unreadable rows, the rest cannot be trusted to stand for the log.
MAX_UNREADABLE = 0.02
#: Rows with no time that a file may have whatever its size: totals, units and footers.
_FOOTER_ROWS = 5
_TIME = pl.col("time")


def combine(
    parts: Sequence[Part], format: Format, options: Mapping[str, Any], like: Mapping[str, Any], name: str
) -> EventLog:
    """Settle what needs the whole log, then sort, clean and count."""
    _check_readable(parts, name)
    draft = Draft(parts, format, options, name)
    order = _join(draft, like.get("date_order"))
    users.set_users(draft)
    kind = _set_clock(draft, like.get("clock"))
    _sort(draft)
    if "id" in draft.rows.columns:
        draft.drop(repeats.redelivered(format.repeat_key), "delivered twice")
    elif len(parts) > 1:
        one_phone = not draft.columns.get("user") or format.clean is not None
        draft.drop(repeats.overlapping(draft.rows, one_phone), "in overlapping exports")
    activity.set_events(draft)
    passive = sorted({*format.passive, *like.get("passive", [])})
    activity.set_activity(draft, passive, check_names=not like)
    id_names = [*usual("user"), *format.columns.get("user", ()), like.get("columns", {}).get("user", "user")]
    facts = {
        "format": format.name,
        "columns": {role: draft.columns[role] for role in USUAL if role in draft.columns},
        "other_ids": sorted(set(map(key, present(id_names, parts[0].available))) - {key(draft.columns.get("user"))}),
        "clock": kind,
        "date_order": order,
        "passive": passive,
        **{
            option: options[option] for option in (*reading.BINDING, *reading.REMEMBERED, "phones") if option in options
        },
    }
    return EventLog(
        _events(draft),
        kind,
        options["timezone"],
        facts,
        name,
        kept=_kept(draft),
        rows_read=sum(part.read for part in parts),
        dropped=dict(draft.dropped.most_common()),
    )


def _check_readable(parts: Sequence[Part], name: str) -> None:
    total = sum(part.read for part in parts)
    faults = {
        UNREADABLE: [part.dropped[UNREADABLE] for part in parts],
        NO_TIME: [part.dropped[NO_TIME] * (part.dropped[NO_TIME] > _FOOTER_ROWS) for part in parts],
        "amount": [part.bad_amounts for part in parts],
    }
    for fault, counts in faults.items():
        count, worst = max(zip(counts, parts, strict=True), key=lambda pair: pair[0] / pair[1].read)
        # A lost shard would pass for an outage, however small its share of the log.
        if sum(counts) > MAX_UNREADABLE * total or (count > _FOOTER_ROWS and 2 * count > worst.read):
            detail = {
                UNREADABLE: f"cannot be read, such as {worst.examples.get(fault)}",
                NO_TIME: f"have nothing in the column {worst.columns['time'][0]!r}. Remove them, or change --time",
                "amount": f"have an amount that is no number, such as {worst.examples.get(fault)}. "
                "Correct them, name another column with --amount, or give --amount '' to do without",
            }
            raise InputError(f"{count:,} of the {worst.read:,} rows of {worst.name} {detail[fault]}.")
    if bad := sum(faults["amount"]):
        example = next(part.examples["amount"] for part in parts if part.bad_amounts)
        notice(f"Took {bad:,} unreadable amounts in {name} as missing, such as {example}.")


def _join(draft: Draft, remembered: str | None) -> str | None:
    """Put the tables end to end, each oldest first. Returns the order of day and month, if dates had one."""
    orders = [clock.date_order(part.rows, part.name) for part in draft.parts]
    order = clock.agreed(orders) if any(orders) else remembered
    frames = []
    for number, (part, own) in enumerate(zip(draft.parts, orders, strict=True)):
        # The part lets go of its rows, so that sorting does not hold the log three times over.
        rows, part.rows = clock.apply_order(part.rows, own or order, part.name), pl.DataFrame()
        if draft.format.either_way and rows.select(_TIME.to_physical().diff().sign().sum()).item() <= 0:
            rows = rows.reverse()
        frames.append(rows.with_columns(part=pl.lit(number, pl.UInt32)) if len(draft.parts) > 1 else rows)
    draft.rows = pl.concat(frames, how="diagonal")
    draft.drop(_TIME.is_null(), UNREADABLE)
    return order


def _set_clock(draft: Draft, expected: str | None) -> Clock:
    """Drop clock faults, and put the other times in the log's zone."""
    day_numbers = 2 * int((draft.rows["kind"] == times.DAY).sum()) > draft.rows.height
    faults = draft.rows.select(~clock.is_sound(day_numbers)).to_series()
    if 2 * int(faults.sum()) > len(faults):
        raise InputError(
            f"Most times in the column {draft.columns['time']!r} of {draft.name} fall outside 1990 to 2090, such as "
            f"{draft.rows['time'].filter(faults).head(1).dt.to_string('%F')[0]}, and are no day numbers. "
            "Name another column with --time, or give their spelling with --date-format."
        )
    draft.drop(faults, "with a clock fault")
    local = clock.localise(draft.rows, draft.options["timezone"])
    dates = not day_numbers and clock.only_dates(draft.rows, local, midnights=expected != "timestamp")
    draft.rows = draft.rows.with_columns(time=local).drop("kind")
    return "day" if day_numbers else "date" if dates else "timestamp"


def _sort(draft: Draft) -> None:
    """By user and time, keeping the order of equal times."""
    user, time = pl.col("user").to_physical(), _TIME.to_physical()
    behind = (user < user.shift()) | ((user == user.shift()) & (time < time.shift()))
    if draft.rows.select(behind.any()).item():
        draft.rows = draft.rows.sort(user, time, maintain_order=True)


def _events(draft: Draft) -> pl.DataFrame:
    """The log's events, whose Enums hold only the names still in use."""
    for role in ("user", "event", "app"):
        if draft.dropped:
            draft.set(**{role: cells.recode(draft.rows[role])})
        cells.check_names(draft.names(role), f"The {role} column of {draft.name}")
    extra = ["subtype"] if "subtype" in draft.rows.columns else []
    return draft.rows.select("user", "time", "event", "app", "amount", "active", *extra).rechunk()


def _kept(draft: Draft) -> pl.DataFrame | None:
    if "keep" not in draft.options:
        return None
    values = [
        cells.recode(draft.rows[KEEP + name], lambda text: cells.tidy(text, draft.escaped)).alias(name)
        for name in draft.options["keep"]
        if name != "user"
    ]
    by_user = pl.DataFrame([draft.rows["user"], *values]).group_by("user", maintain_order=True)
    return by_user.agg(pl.all().drop_nulls().last()).cast(pl.String)
