"""Tables that spread the date over columns: one for each day, or one each for the year, the month and the day."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from habitcast.log.sources.table import MALFORMED, Table, streamed
from habitcast.log.values import times
from habitcast.log.values.columns import key, present, usual

#: R and SQL cannot begin a name with a digit, and pandas names the measure as well.
_DATE = re.compile(r"(?:[^\W\d]+[ _]?)??(\d{1,4}([-/._])\d\d?\2\d{1,4}|\d{8})(?:[ T]00:00(?::00)?\S*)?")
_DAY_NUMBER = re.compile(r"(?:day|d)?[ _]?(\d{1,5})", re.IGNORECASE)
_TOTAL = r"(?i)^\s*((grand |sub)?totals?|sum|all|average|mean)\s*:?\s*$"
_CELLS_A_BATCH = 500_000


def with_date(table: Table) -> Table:
    """The table with `date` in place of `year`, `month` and `day`, where the last would pass for a day number."""
    parts = present(("year", "month", "day"), table.columns)
    if len(parts) != 3 or present(usual("date"), table.columns) != parts[2:]:
        return table
    # Beside a whole timestamp they are only copies, such as a warehouse's partitions.
    if (stamps := present(usual("time"), table.columns)) and not times.is_time_of_day(
        table.head(stamps[:1], 20).to_series()
    ):
        return table
    year, month, day = (pl.col(name).cast(pl.String).str.strip_chars().str.strip_suffix(".0") for name in parts)
    fits = year.str.contains(r"^(\d\d){1,2}$") & day.cast(pl.Int8, strict=False).is_between(1, 31)
    if not table.head(parts, 20).select(fits.any()).item():
        return table
    named = month.str.contains(r"\pL")
    date = pl.when(named).then(day + " " + month + " " + year).otherwise(year + "-" + month + "-" + day)

    def scan(names: Sequence[str]) -> pl.LazyFrame:
        if "date" not in names:
            return table.scan(names)
        return table.scan(list(dict.fromkeys([*(name for name in names if name != "date"), *parts]))).with_columns(
            date=date
        )

    return replace(table, columns=["date" if name == parts[2] else name for name in table.columns], scan=scan)


def by_day(table: Table) -> Table:
    """The table with `date` and `amount` in place of its columns for days; any other table as it is."""
    if table.headerless or table.sparse or not (days := _days(table)):
        return table
    # Whatever else is a time or an amount here, such as a sign-up date or a total, is about the user and not the day.
    replaced = {key(name) for role in ("time", "date", "amount") for name in usual(role)}
    rest = [name for name in table.columns if name not in days and key(name) not in replaced]
    frame = table.scan([*rest, *days])
    kept = [name for name in (*rest, MALFORMED) if name in frame.collect_schema()]
    amount = pl.col("amount")
    if rest and frame.collect_schema()[rest[0]] == pl.String:
        amount = pl.when(~pl.col(rest[0]).str.contains(_TOTAL).fill_null(False)).then(amount)
    frame = frame.select(*map(pl.col, kept), *(pl.col(name).cast(pl.String).alias(day) for name, day in days.items()))

    def unpivot(part: pl.DataFrame) -> pl.DataFrame:
        cells = part.unpivot(list(days.values()), index=kept, variable_name="date", value_name="amount")
        return cells.with_columns(amount=amount)

    def batches(_rows: int | None) -> Iterator[pl.DataFrame]:
        return map(unpivot, frame.collect_batches(chunk_size=max(1, _CELLS_A_BATCH // len(days))))

    long = streamed(unpivot(frame.collect_schema().to_frame()).schema, batches)
    if rest == [""]:
        long, rest = long.rename({"": "user"}), ["user"]
    return replace(table, columns=[*rest, "date", "amount"], scan=lambda _: long, by_day=True)


def _days(table: Table) -> dict[str, str]:
    """The columns that are named for days, each with its day as `times.parse` can read it."""
    named = {name: found[1].replace("_", "-") for name in table.columns if (found := _DATE.fullmatch(name.strip()))}
    named |= {name: name for name in table.columns if name not in named and re.fullmatch(r".*[A-Za-z]{3}.*\d{4}", name)}
    if len(named) > 2:
        parsed = times.parse(pl.Series(list(named.values())))
        is_date = (times.is_read(parsed) & (parsed["kind"] != times.DAY)).to_list()
        named = {name: day for (name, day), sound in zip(named.items(), is_date, strict=True) if sound}
    if len(named) < 3:
        numbers = {name: int(found[1]) for name in table.columns if (found := _DAY_NUMBER.fullmatch(name.strip()))}
        # D1, D7 and D30 count from each user's own first day.
        every_day = len(numbers) > 6 and max(numbers.values()) - min(numbers.values()) == len(numbers) - 1
        timed = any(key(name) in map(key, (*usual("time"), *usual("date"))) for name in table.columns)
        named = {name: str(number) for name, number in numbers.items()} if every_day and not timed else {}
    return named if len(set(named.values())) == len(named) else {}
