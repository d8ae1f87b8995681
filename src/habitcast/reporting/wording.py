"""How the report spells numbers, days and methods. A figure that does not exist is a dash."""

import datetime as dt

FORECASTS = {"apps": "next-app", "retention": "retention"}
_METHODS = {
    "habit": "habitcast",
    "last-week": "Same as last week",
    "four-weeks": "Average of four weeks",
    "built-in": "habitcast",
    "mfu": "Most used",
    "mru": "Last used",
    "previous": "The app before",
    "markov": "What usually follows",
    "frecency": "Frequent and recent",
}
DRIVERS = {
    "amount": "Amount a day",
    "events": "Events a day",
    "frequency": "Share of days active",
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


def number(value: float | None, decimals: int = 0) -> str:
    """With thousands set apart."""
    return "\N{EN DASH}" if value is None else f"{value:,.{decimals}f}"


def percent(share: float | None, decimals: int = 0) -> str:
    """A share from 0 to 1."""
    return number(None) if share is None else f"{share:.{decimals}%}"


def counted(count: int, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "user"), counted(1200, "day")
    ('1 user', '1,200 days')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def day(value: dt.date | int | str, year: bool = True) -> str:
    """A date, which may be ISO text, or a day number.

    >>> day("2026-03-02"), day(dt.date(2026, 3, 2), year=False), day(5)
    ('2 Mar 2026', '2 Mar', 'day 5')
    """
    if isinstance(value, int):
        return f"day {value}"
    date = dt.date.fromisoformat(value) if isinstance(value, str) else value
    return f"{date.day} {date:%b}" + (f" {date.year}" if year else "")
