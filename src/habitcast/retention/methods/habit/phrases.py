"""The facts behind each driver, as a person would say them. Counts are of calendar days, as the log has them."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from habitcast.retention.data.activity import NEVER, Array
from habitcast.retention.data.task import Task
from habitcast.retention.methods.habit.features import WINDOW
from habitcast.retention.methods.habit.memory import EVENT
from habitcast.retention.methods.habit.profile import PREFIX

_WEEK, _FORTNIGHT, _MONTH = 7, 14, 28


def phrases(task: Task, inputs: pl.DataFrame, drivers: Sequence[str]) -> pl.DataFrame:
    """A column for each driver and a row for each of `task.rows`, whose `inputs` they are. Null says nothing."""
    activity, rows, name = task.activity, task.rows, task.facts.amount_name
    first, last = activity.first_active(rows), activity.last_active(rows)
    seen = first != NEVER
    away, tenure, days = (rows.day - last) * seen, (rows.day - first + 1) * seen, activity.count(rows, NEVER, 0)
    week, month = (activity.count(rows, 1 - span, 0) for span in (_WEEK, _MONTH))
    streak = np.expm1(inputs["regularity/log streak"].to_numpy()).round()
    seldom = (inputs["regularity/stays"].to_numpy() < 0.3) & (away < WINDOW) & (days > 2)
    lately = activity.total(rows, 1 - _FORTNIGHT, 0, "amount")

    def say(driver: str) -> pl.Series:
        if driver.startswith(PREFIX):
            return f"{driver.removeprefix(PREFIX)} is " + inputs[driver].cast(pl.String).str.strip_suffix(".0")
        if driver.startswith(EVENT):
            event = driver.removeprefix(EVENT)
            return _each(lambda count: f"{_count(count, f'{event} event')} so far", activity.events_so_far(event)(rows))
        return wordings[driver]()

    wordings: dict[str, Callable[[], pl.Series]] = {
        "recency": lambda: _each(lambda n: f"last active {_span(n)} ago" if n else "active on the last day", away),
        "last week": lambda: _each(_last_week, week, tenure.clip(max=_WEEK + 1)),
        "frequency": lambda: _each(_frequency, month, tenure.clip(max=_MONTH + 1)),
        "regularity": lambda: _each(_regularity, streak, seldom),
        "tenure": lambda: _each(_tenure, tenure),
        "history": lambda: _each(_history, days, (days > month) | (days == 1) & (tenure > 1)),
        "gaps": lambda: _each(_gaps, days.clip(max=3), ((last - first) / np.maximum(days - 1, 1)).round()),
        "events": lambda: _each(_events, activity.total(rows, 1 - _FORTNIGHT, 0, "launches"), tenure > _FORTNIGHT),
        "amount": lambda: _each(
            lambda recent, total: _amount(name, recent, total),
            (lately > 0) & (tenure > _FORTNIGHT),
            pl.Series(np.where(lately > 0, lately, activity.so_far("amount")(rows))).round_sig_figs(3).to_numpy(),
        ),
        "weekday": lambda: _each(_weekday, np.nan_to_num(inputs["weekday/rate"].to_numpy() * 10, nan=-1).round()),
    }
    return pl.DataFrame([say(driver).alias(driver) for driver in drivers])


def _each(wording: Callable[..., str | None], *numbers: Array) -> pl.Series:
    """The wording for each row's numbers. Many users share theirs, so each distinct set is worded once."""
    table = pl.DataFrame({str(place): values for place, values in enumerate(numbers)})
    distinct = table.unique(maintain_order=True)
    said = pl.Series("said", [wording(*row) for row in distinct.iter_rows()], pl.String)
    return table.join(distinct.with_columns(said), on=table.columns, how="left", maintain_order="left")["said"]


def _last_week(days: int, tenure: int) -> str | None:
    if tenure > _WEEK:
        return f"active on {days} of the last 7 days" if days else None
    return f"active on {days} of their first {tenure} days" if tenure > 1 else None


def _frequency(days: int, tenure: int) -> str | None:
    if tenure > _MONTH:
        return f"active on {days} of the last {_MONTH} days" if days else None
    return f"active on {days} of their first {tenure} days" if tenure > _WEEK else None


def _regularity(streak: float, seldom: bool) -> str | None:
    if streak > 1:
        return f"active {streak:.0f}{' or more' * (streak >= WINDOW)} days in a row"
    return "seldom active two days running" if seldom else None


def _tenure(days: int) -> str:
    return f"first seen {_span(days - 1)} ago" if days > 1 else "first seen on the last day"


def _history(days: int, adds_something: bool) -> str | None:
    if not adds_something:
        return None
    return f"active on {days:,} days in all" if days > 1 else "came only once"


def _gaps(days: int, gap: float) -> str | None:
    if gap < 2:
        return None
    return f"came twice, {_span(gap)} apart" if days == 2 else f"comes about every {_span(gap)}"


def _events(count: float, recent: bool) -> str | None:
    return f"{_count(count, 'event')} {_when(recent)}" if count else None


def _amount(name: str, recent: bool, total: float) -> str | None:
    number = f"{total:,.0f}" if total >= 100 else np.format_float_positional(total, 3, fractional=False, trim="-")
    return f"{name} came to {number} {_when(recent)}" if total > 0 else None


def _when(recent: bool) -> str:
    return f"in the last {_FORTNIGHT} days" if recent else "in all"


def _weekday(tenths: float) -> str | None:
    if tenths < 0:
        return None
    often = {0: "seldom", 10: "nearly always"}.get(int(tenths))
    return f"{often} comes on these weekdays" if often else f"comes on these weekdays {_count(tenths, 'time')} in 10"


def _span(days: float) -> str:
    if days < 100:
        return _count(days, "day")
    return _count(round(days / 30.4), "month") if days < 730 else _count(round(days / 365), "year")


def _count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'s' * (number != 1)}" if number else f"no {noun}s"
