"""Tables and values that accompany a log: moments, as-of days, profiles and earlier forecasts."""

import datetime as dt
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import reduce
from operator import or_

import polars as pl

from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.log.events import EventLog
from habitcast.log.options import Source, Time
from habitcast.log.sources.opening import describe, open_tables
from habitcast.log.sources.paths import is_moment
from habitcast.log.sources.table import MALFORMED, Request, Table, explained
from habitcast.log.values import cells, clock
from habitcast.log.values.columns import choose, listing, present, usual
from habitcast.log.values.times import parse_times

_MOMENT_NAMES = ("as_of", "at", "end_date", "as_of_date", "as_of_day", "moment")
#: The share of a profile column's values that must be numbers for it to count as numeric.
_NUMERIC = 0.9


def read_table(source: Source) -> pl.DataFrame:
    """Any table, without its empty rows. Columns of a text file stay text, with escapes undone."""
    return _gather(source, _whole)


def read_moments(at: Time | Source, log: EventLog) -> dt.datetime | pl.DataFrame:
    """One moment in the log's zone, or a table of `user` and `time` in the order given."""
    if is_moment(at):
        value = pl.Series("time", [at])
        moment: dt.datetime = _times(value.to_frame(), {"time": ["time"]}, log, "the time given").item()
        return moment
    return _gather(at, lambda table: _moments(table, log), log)


def read_days(as_of: Time | Source, log: EventLog) -> int | pl.DataFrame:
    """One day as `EventLog.day` counts them, or a table of `user` and `day` in the order given."""
    moments = read_moments(as_of, log)
    if isinstance(moments, pl.DataFrame):
        return moments.select("user", log.day)
    return (moments.date() - dt.date(1970, 1, 1)).days


def read_profile(source: Source, log: EventLog, typed: bool = True) -> pl.DataFrame:
    """One row for each `user`, the last if it has several.

    If `typed`, numeric columns are Float64 and the rest are text. Otherwise they stay as the table has them.
    """
    names = _id_column(log)
    profile = _gather(source, lambda table: (profile_of if typed else _with_user)(table, names), log)
    return _last_of_each(profile.with_columns(_matched(profile["user"], log)))


def profile_of(table: Table, id_names: Sequence[str] = ()) -> pl.DataFrame:
    """`read_profile` for one table, such as one that came with the log."""
    frame = _last_of_each(_with_user(table, id_names))
    facts = [_fact(values, table) for values in frame.get_columns()[1:] if not values.dtype.is_nested()]
    return pl.DataFrame([frame["user"], *facts])


def _last_of_each(profile: pl.DataFrame) -> pl.DataFrame:
    last = profile["user"].is_last_distinct() & profile["user"].is_not_null()
    return profile if last.all() else profile.filter(last)


def _gather(source: object, read: Callable[[Table], pl.DataFrame], log: EventLog | None = None) -> pl.DataFrame:
    """Every table of a source. One that goes with a `log` may share its encoding and the name of its ids."""
    request = Request(_id_column(log), log.reading.get("encoding")) if log else Request()
    name, files = describe(source)
    frames = []
    with closing(open_tables(source, files, request=request)) as tables:
        for table in tables:
            with explained(table.name):
                frames.append(read(table))
    if not any(frame.height for frame in frames):
        raise InputError(f"{name} has no rows. Give a table with a header and at least one row.")
    with explained(name):
        return pl.concat(frames, how="diagonal_relaxed")


def _whole(table: Table) -> pl.DataFrame:
    frame = table.scan(table.columns).collect()
    frame = pl.DataFrame([_tidied(values, table) for values in frame])
    filled = reduce(or_, (values.is_not_null() for values in frame))
    frame = frame if filled.all() else frame.filter(filled)
    if MALFORMED in frame.columns and (broken := frame[MALFORMED].is_not_null()).any():
        raise InputError(
            f"Row {broken.arg_max() + 1:,} of {table.name} is cut short or has more cells than the header. "  # type: ignore[operator]
            "Mend it, and put cells that hold the separator in quotes."
        )
    return pl.DataFrame([frame[name] for name in table.columns if name.strip()])


def _tidied(values: pl.Series, table: Table) -> pl.Series:
    """One column at a time, and with no pattern unless it is needed: each costs memory, however few the rows."""
    if values.dtype != pl.String:
        return values
    escaped = table.separator is not None and values.str.starts_with("'").any()
    return values.to_frame("text").select(cells.tidy(pl.col("text"), escaped)).to_series().rename(values.name)


def _id_column(log: EventLog) -> list[str]:
    return list(filter(None, [log.reading.get("columns", {}).get("user")]))


def _with_user(table: Table, own: Sequence[str], only_user: str | None = None) -> pl.DataFrame:
    """The whole table with its ids as text in a first column `user`. The log's `own` name for them comes first."""
    frame, remedy = _whole(table), "Call the one meant 'user'."
    found = next(iter(present([*own, "user"], frame.columns)), None)
    found = found or choose([*usual("user"), "id"], frame.columns, table.name, "user", remedy)
    if found is None and only_user is None:
        raise InputError(f"Found no user column in {table.name}; its columns are {listing(frame.columns)}. {remedy}")
    if found is None:
        return frame.select(pl.lit(only_user).alias("user"), pl.all())
    ids = cells.tidy_ids(cells.as_text(frame[found], table.name), escaped=False).to_frame("user")
    cells.check_names(ids["user"], f"The column {found!r} of {table.name}")
    return ids.hstack([values for values in frame if values.name not in (found, "user")])


def _matched(ids: pl.Series, log: EventLog) -> pl.Series:
    """Ids as the log spells them, where pandas has made floats of whole numbers in just one of the two tables."""
    other = ids.str.strip_suffix(".0").zip_with(ids.str.ends_with(".0"), ids + ".0")
    known = log.users.implode()
    return other.zip_with(~ids.is_in(known) & other.is_in(known), ids)


def _moments(table: Table, log: EventLog) -> pl.DataFrame:
    frame = _with_user(table, _id_column(log), log.users[0] if len(log.users) == 1 else None)
    rest, remedy = frame.columns[1:], "Call the one meant 'time'."
    time = choose(_MOMENT_NAMES, rest, table.name, "time", remedy)
    date = None if time else choose(usual("date"), rest, table.name, "date", remedy)
    time = time or choose(usual("time"), rest, table.name, "time", remedy)
    if not (time or date or len(rest) == 1):
        raise InputError(f"Found no time column in {table.name}; its columns are {listing(table.columns)}. {remedy}")
    if frame["user"].has_nulls():
        raise InputError(
            f"Row {frame['user'].is_null().arg_true()[0] + 1:,} of {table.name} has no user. Fill it in or remove it."
        )
    columns = {"time": [time or date or rest[0]]} | ({"date": [date]} if time and date else {})
    return pl.DataFrame([_matched(frame["user"], log), _times(frame, columns, log, table.name)])


def _times(frame: pl.DataFrame, columns: dict[str, list[str]], log: EventLog, where: str) -> pl.Series:
    """Times that must all be readable, and of the same kind as the log's."""
    spelled, parsed = parse_times(frame, columns, log.reading.get("date_format"), where, log.timezone)
    parsed = clock.apply_order(parsed, clock.date_order(parsed, where) or log.reading.get("date_order"), where)
    sound = (
        parsed.select(clock.is_sound(log.clock == "day") & pl.col("time").is_not_null()).to_series().fill_null(False)
    )
    if not sound.all():
        wanted = "a day number" if log.clock == "day" else "a time such as 2026-03-13 or 2026-03-13 07:05"
        value = (spelled.filter(~sound).cast(pl.String)[0] or "")[:60]
        place = f"the column {spelled.name!r} of {where}" if frame.width > 1 else f"{where}, which names no file either"
        raise InputError(f"Cannot use {value!r} in {place}. For {log.name}, give {wanted}.")
    return clock.localise(parsed, log.timezone)


def _fact(values: pl.Series, table: Table) -> pl.Series:
    """A profile column as numbers if it nearly all is. A list such as 4000;8000 stands for its mean."""
    if values.dtype.is_temporal() and not isinstance(values.dtype, pl.Duration):
        return values.cast(pl.String)
    if not (values.dtype.is_numeric() or isinstance(values.dtype, pl.Duration)):
        values = values.cast(pl.String)
    # Words stay words, "yes" and "no" among them.
    if values.dtype == pl.String and not values.str.contains(r"(?i)\d|true|false").any() and values.count():
        return values
    pieces = values.to_frame("piece").with_row_index()
    if values.dtype == pl.String and values.str.contains(";", literal=True).any():
        pieces = pieces.with_columns(pl.col("piece").str.split(";")).explode("piece")
    parsed, unreadable = cells.numbers(pieces["piece"].rename(values.name), table.name, table.separator)
    if parsed.count() < _NUMERIC * (parsed.count() + len(unreadable)):
        return values
    if len(unreadable):
        notice(f"In {table.name}, took values of {values.name!r} such as {unreadable[0][:60]!r} as missing.")
    if pieces.height > len(values):
        parsed = pieces.with_columns(piece=parsed).group_by("index", maintain_order=True).mean()["piece"]
    return parsed.rename(values.name)
