"""How the report spells numbers, days, groups and methods. A figure that does not exist is a dash."""

import datetime as dt
from collections.abc import Iterable, Mapping
from typing import Any

from habitcast.core.display.charts import apart

FORECASTS = {"apps": "next-app", "retention": "retention"}
DASH, MINUS = "\N{EN DASH}", "\N{MINUS SIGN}"
_METHODS = {
    "habit": "habitcast",
    "last-week": "Same as last week",
    "four-weeks": "Average of four weeks",
    "lookup": "A table of similar users",
    "personal": "habitcast",
    "mfu": "Most used",
    "mru": "Last used",
    "previous": "The app before",
    "markov": "What usually follows",
    "frecency": "Frequent and recent",
}
_DRIVERS = {
    "events": "Events a day",
    "frequency": "Share of days active",
    "gaps": "Gaps between visits",
    "history": "The whole history",
    "last week": "The last 7 days",
    "recency": "Days since last active",
    "regularity": "Regular rhythm",
    "tenure": "Time since first seen",
    "weekday": "Day of the week",
}


def method(name: str, horizon: int = 7) -> str:
    """A method in words. The retention rules look back by horizons, which need not be weeks.

    >>> method("last-week"), method("last-week", 30)
    ('Same as last week', 'Same as last period')
    """
    return _METHODS[name] if horizon == 7 else _METHODS[name].replace("week", "period")


def driver(name: str, amount_name: str) -> str:
    """One of a retention model's drivers in words.

    >>> driver("gaps", "revenue"), driver("amount", "revenue"), driver("event: like", "revenue")
    ('Gaps between visits', 'Revenue', 'Event: like')
    """
    said = amount_name if name == "amount" else _DRIVERS.get(name, name)
    return said[:1].upper() + said[1:]


def number(value: float | None, decimals: int = 0) -> str:
    """With thousands set apart, and with no sign on a zero."""
    return DASH if value is None else f"{value:z,.{decimals}f}".replace("-", MINUS)


def amount(value: float) -> str:
    """A mean or an expected count, with a decimal if it is small.

    >>> amount(1234.5), amount(2.25), amount(3)
    ('1,234', '2.2', '3')
    """
    return number(value, int(abs(value) < 10)).removesuffix(".0")


def percent(share: float | None) -> str:
    """A share from 0 to 1. Only none and all are 0% and 100%.

    >>> percent(0.256), percent(0.034), percent(0.9991), percent(0.00001), percent(1)
    ('26%', '3.4%', '99.9%', '<0.1%', '100%')
    """
    if share is None:
        return DASH
    if 0 < share < 0.001 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.{int(0 < share < 0.0995 or 0.99 < share < 1)}%}"


def numbers(values: Iterable[float | None], decimals: int = 0, most: int = 4, unit: str = "") -> list[str]:
    """Figures to be compared, with up to `most` decimals so that those that differ do not print alike.

    >>> numbers([0.031, None, -0.034, 0.034], 2)
    ['0.031', '\N{EN DASH}', '\N{MINUS SIGN}0.034', '0.034']
    """
    given = list(values)
    texts = iter(apart([value for value in given if value is not None], decimals, most))
    return [DASH if value is None else next(texts).replace("-", MINUS) + unit for value in given]


def percents(shares: Iterable[float | None], decimals: int = 0, most: int = 2) -> list[str]:
    """`numbers`, for shares from 0 to 1."""
    return numbers((None if share is None else 100 * share for share in shares), decimals, most, "%")


def signed(value: float, unit: str = "%") -> str:
    """A change that is given as a share.

    >>> signed(0.12), signed(0.004, " points"), signed(0)
    ('+12%', '+0.4 points', '0%')
    """
    size = number(100 * abs(value), int(abs(value) < 0.0095)).removesuffix(".0")
    return ("" if size == "0" else "+" if value > 0 else MINUS) + size + unit


def counted(count: int, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "user"), counted(1200, "day")
    ('1 user', '1,200 days')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(days: int) -> str:
    """What follows "the last" or "the next".

    >>> span(1), span(7), span(30)
    ('day', '7 days', '30 days')
    """
    return "day" if days == 1 else f"{days} days"


def listed(items: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last


def day(value: dt.date | int | str, year: bool = True) -> str:
    """A date, which may be ISO text, or a day number.

    >>> day("2026-03-02"), day(dt.date(2026, 3, 2), year=False), day(5)
    ('2 Mar 2026', '2 Mar', 'day 5')
    """
    if isinstance(value, int):
        return f"day {value}"
    date = dt.date.fromisoformat(value) if isinstance(value, str) else value
    return f"{date.day} {date:%b}" + (f" {date.year}" if year else "")


def quoted(text: str, most: int = 60) -> str:
    """Text from the log, made fit for a sentence: short, on one line, and with no codes for a terminal to obey."""
    text = "".join(letter if letter.isprintable() else "\N{REPLACEMENT CHARACTER}" for letter in text[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"


def group(change: Mapping[str, Any]) -> str:
    """The users of a row of `retention.changes`.

    >>> group({"column": "country", "value": "Peru"}), group({"column": "plan", "value": None})
    ('Users whose country is Peru', 'Users with no plan')
    """
    column, value = quoted(change["column"]), change["value"]
    return f"Users with no {column}" if value is None else f"Users whose {column} is {quoted(value)}"


def sign(row: Mapping[str, Any]) -> str:
    """What the users of a row of `retention.early_signs` did.

    >>> sign({"kind": "event", "name": "invite", "at_least": 3})
    'had the event "invite" at least 3 times'
    """
    count, name = row["at_least"], quoted(row["name"] or "")
    return {
        "event": f'had the event "{name}"' + {1: "", 2: " at least twice"}.get(count, f" at least {count:,} times"),
        "active days": f"came on {count} days or more",
        "actions": f"had {count:,} events or more in all",
        "amount": f"had a total {name} of {count:,} or more",
    }[row["kind"]]
