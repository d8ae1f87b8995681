"""What only a whole log can settle about its times: the order of day and month, the kind of clock, and the zone."""

from collections import Counter
from collections.abc import Callable, Iterable

import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.values.times import DATE, DAY, DAY_FIRST, MONTH_FIRST, TIME, UTC
from habitcast.log.values.zones import EARLIEST, LATEST

_TIME = pl.col("time")


def date_order(parsed: pl.DataFrame, where: str) -> str | None:
    """`DAY_FIRST` or `MONTH_FIRST`, if any value settles it."""
    if DAY_FIRST not in parsed.columns:
        return None
    day, month = parsed[DAY_FIRST], parsed[MONTH_FIRST]
    only_day, only_month = day.filter(month.is_null()).drop_nulls(), month.filter(day.is_null()).drop_nulls()
    if len(only_day) and len(only_month):
        raise InputError(
            f"{where} mixes day-first dates ({only_day[0]:%d/%m/%Y}) with month-first ones ({only_month[0]:%m/%d/%Y}). "
            "Correct them, or give the right spelling with --date-format."
        )
    # Read day-first, 26-03-12 and 26-03-13 are a year apart, and a log of them has many years but few days.
    if day.dt.year().drop_nulls().n_unique() > max(2, day.dt.day().drop_nulls().n_unique()) and len(only_day):
        raise InputError(
            f"{where} has dates such as {only_day[0]:%d-%m-%y} that may begin with the year. "
            "Give their spelling with --date-format, such as '%y-%m-%d'."
        )
    return DAY_FIRST if len(only_day) else MONTH_FIRST if len(only_month) else None


def agreed(orders: Iterable[str | None]) -> str | None:
    """The order of all the files that settle it, if they agree."""
    found = set(orders) - {None}
    return found.pop() if len(found) == 1 else None


def apply_order(parsed: pl.DataFrame, order: str | None, where: str) -> pl.DataFrame:
    """Keep one of the two readings, refusing to guess."""
    if DAY_FIRST not in parsed.columns:
        return parsed
    if order is None and len(doubtful := parsed[DAY_FIRST].filter(parsed[DAY_FIRST] != parsed[MONTH_FIRST])):
        raise InputError(
            f"In {where}, no date shows whether {doubtful[0]:%d/%m/%Y} has its day or its month first. "
            "Say which with --date-format '%d/%m/%Y' or --date-format '%m/%d/%Y', or write dates as YYYY-MM-DD."
        )
    return parsed.with_columns(_TIME.fill_null(pl.col(order or DAY_FIRST))).drop(DAY_FIRST, MONTH_FIRST)


def is_sound(day_numbers: bool) -> pl.Expr:
    """Whether a row's time fits its log, rather than being a clock fault."""
    if day_numbers:
        return pl.col("kind") == DAY
    return (pl.col("kind") != DAY) & _TIME.is_between(EARLIEST, LATEST, "left")


def localise(rows: pl.DataFrame, zone: str) -> pl.Series:
    """`time` in `zone`, by each row's `kind`. With a `user` column, row order settles the hour that occurs twice."""
    in_utc = rows["time"].dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    is_utc = rows["kind"] == UTC
    if zone == "UTC" or is_utc.all():
        return in_utc
    time = rows["time"].dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    changing = time.is_null() & ~is_utc
    if changing.any():
        date = _TIME.dt.date()
        days = rows.with_row_index().filter(date.is_in(rows["time"].filter(changing).dt.date().unique().implode()))
        time = time.scatter(days["index"], days.select(_across_change(zone, "user" in rows.columns)).to_series())
    return time.zip_with(~is_utc, in_utc)


def _across_change(zone: str, has_user: bool) -> pl.Expr:
    """Wall-clock times on days when the clocks change."""
    back = (_TIME.shift() > _TIME).fill_null(False)
    # In a day that runs forward but for one step back, that step is the clocks going back.
    second_pass = (
        ((back.sum() == 1) & (back.cum_sum() == 1)).over("user", _TIME.dt.date()) if has_user else pl.lit(False)
    )
    which = pl.when(second_pass).then(pl.lit("latest")).otherwise(pl.lit("earliest"))
    # A time that the clocks skipped is read with the offset from before they did.
    day = pl.duration(hours=24)
    skipped = (_TIME - day).dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null") + day
    return _TIME.dt.replace_time_zone(zone, ambiguous=which, non_existent="null").fill_null(skipped)


def survey(rows: pl.DataFrame, zone: str) -> tuple[Counter[str], str | None]:
    """Counts that add up over batches and tell what kind of clock a log has; and a date that is out of range."""
    if DAY_FIRST in rows.columns:
        rows = rows.with_columns(pl.coalesce(_TIME, DAY_FIRST, MONTH_FIRST))
    rows = rows.select("time", "kind", sound=is_sound(day_numbers=False))
    stamps, faults = rows, rows.clear()
    if not rows["sound"].all(ignore_nulls=False):
        stamps, faults = rows.filter("sound"), rows.filter(~pl.col("sound")).head(1)

    def at_midnight(read: Callable[[pl.DataFrame], pl.Series]) -> int:
        """All the rows or none. The first few mostly tell."""
        walls = (read(some).to_physical().to_numpy() for some in (stamps.head(100), stamps))
        return stamps.height * all(not (wall % (86_400 * 10**6)).any() for wall in walls)

    midnights = at_midnight(lambda some: some["time"])
    local = midnights if zone == "UTC" else at_midnight(lambda some: localise(some, zone).dt.replace_time_zone(None))
    counts = {
        "day numbers": int((rows["kind"] == DAY).sum()),
        "sound": stamps.height,
        "dates": int((stamps["kind"] == DATE).sum()),
        "midnights": midnights,
        "local midnights": local,
    }
    return Counter(counts), faults["time"].dt.to_string("%F")[0] if faults.height else None


def two_way_dates(rows: pl.DataFrame) -> pl.DataFrame:
    """The distinct dates with two readings: all of a table that `date_order` and `apply_order` need to decide."""
    if DAY_FIRST not in rows.columns:
        return pl.DataFrame()
    dates = rows.select(pl.col(DAY_FIRST, MONTH_FIRST).dt.truncate("1d")).unique(maintain_order=True)
    return dates.with_columns(time=pl.lit(None, TIME))
