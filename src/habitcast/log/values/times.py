"""Every spelling of a time, read into one form. What needs the whole log is settled in `clock`."""

import datetime as dt
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from habitcast.core.errors import InputError

#: What a value is: a day number, a date, a time on the wall clock, or a time in UTC.
DAY, DATE, WALL, UTC = range(4)
#: A date such as 03/04/2026 has two readings, which wait in these columns with `time` null.
DAY_FIRST, MONTH_FIRST = "day_first", "month_first"

TIME = pl.Datetime("us")
TIME_OF_DAY = re.compile(r"(?:1899-12-3[01] )?\d\d?:\d\d.*")
_SECOND, _DAY = 10**6, 86_400 * 10**6
#: Spreadsheets count days from the end of 1899. Lower numbers, dates before 1990, are taken for day numbers.
_SERIAL_1970, _SERIAL_1990, _SERIAL_2091 = 25_569, 32_874, 69_764
_MOST_SPELLINGS = 24

# These patterns describe a value whose digits have all been replaced by 0.
_NUMBER = re.compile(r"[+-]?0+([.,]0*)?(E[+-]?0+)?", re.IGNORECASE)
_PARTS = re.compile(
    r"(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*(?=,? ))?(?P<comma>,? )?(?P<date>.{6,24}?)"
    r"(?:(?P<gap>T|_|,? +(?:at |- )?)(?P<clock>00?[:.h]00(?:[:.]00)?|000000)(?P<fraction>\.0+)?(?P<half> ?[AP]M)?"
    r"(?P<zone> ?(?:Z|UTC|GMT)?)(?P<offset>[+-]00(?::?00)?)?(?P<suffix> UTC)?)?",
    re.IGNORECASE,
)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATES = {
    r"0000([-/.]|\. )00?\1(?:00?)(\.?)": r"%Y\1%m\1%d\2",
    r"0000年00?月00?日": "%Y年%m月%d日",
    r"00000000": "%Y%m%d",
    r"00?([-/.]|\. )00?\1(?:0000)": r"%1\1%2\1%Y",
    r"00?([-/.])00?\1(?:00)": r"%1\1%2\1%y",
    rf"00?([- /]|\. |){_MONTH}([- /]|[.,] |)0000": r"%d\1%B\2%Y",
    rf"00?([- /]){_MONTH}\1(?:00)": r"%d\1%B\1%y",
    rf"{_MONTH}(\.? |-)00?(,? |-)0000": r"%B\1%d\2%Y",
}
#: What `strptime` cannot take: p.m., a decimal comma, and the year at the end, as C and Java print it.
_REWRITES = {
    r"(?i)([ap])\. ?m\.$": "${1}M",
    r"(:\d\d),(\d)": "$1.$2",
    r"^(\w{3} \w{3}) +(\d\d?) (\d\d:.+) (\d{4})$": "$1 $2 $4 $3",
}


def parse(values: pl.Series, date_format: str | None = None) -> pl.DataFrame:
    """Columns `time`, with no zone and null where unreadable, and `kind`; also both readings where there are two."""
    if isinstance(values.dtype, pl.Datetime):
        if values.dtype.time_zone:
            return _reading(values.dt.convert_time_zone("UTC").dt.replace_time_zone(None), UTC)
        return _reading(values, WALL)
    if values.dtype == pl.Date:
        return _reading(values, DATE)
    if values.dtype.is_numeric() and not date_format:
        return _from_numbers(values.cast(pl.Int64 if values.dtype.is_integer() else pl.Float64, strict=False))
    return _from_text(values.cast(pl.String), date_format)


def join(dates: pl.Series, times: pl.Series) -> pl.Series:
    """A column of dates and one of times of day, as one. A spreadsheet pads each to a whole timestamp."""
    day = dates.cast(pl.String).str.strip_chars().str.replace(r"[ T]00:00:00(\.0+)?$", "")
    return day + " " + times.cast(pl.String).str.strip_chars().str.replace(r"^1899-12-3[01] ", "")


def is_read(parsed: pl.DataFrame) -> pl.Series:
    """Which rows of `parse`'s result have a reading."""
    readings = [name for name in ("time", DAY_FIRST, MONTH_FIRST) if name in parsed.columns]
    return parsed.select(pl.any_horizontal(pl.col(readings).is_not_null())).to_series()


def _reading(time: pl.Series, kind: int) -> pl.DataFrame:
    return time.cast(TIME, strict=False).to_frame("time").with_columns(kind=pl.lit(kind, pl.UInt8))


def _from_numbers(numbers: pl.Series) -> pl.DataFrame:
    """Each number is read by its size, since the ranges that give a time between 1990 and 2090 do not overlap."""
    number = pl.col("number")

    def micros(value: pl.Expr) -> pl.Expr:
        return (value.round() if numbers.dtype.is_float() else value).cast(pl.Int64, strict=False)

    def digits(format: str) -> pl.Expr:
        return micros(number).cast(pl.String).str.to_datetime(format, time_unit="us", strict=False)

    scales = [
        (0, _SERIAL_1990, DAY, pl.when(number % 1 == 0).then(micros(number) * _DAY)),
        (_SERIAL_1990, _SERIAL_2091, WALL, micros((number - _SERIAL_1970) * 86_400) * _SECOND),
        (19e6, 1e8, DATE, digits("%Y%m%d")),
        (19e10, 21e10, WALL, digits("%Y%m%d%H%M")),
        (19e12, 21e12, WALL, digits("%Y%m%d%H%M%S")),
        (1e8, 1e11, UTC, micros(number * _SECOND)),
        (1e11, 1e14, UTC, micros(number * 1000)),
        (1e14, 1e17, UTC, micros(number)),
        (1e17, 9e18, UTC, micros(number) // 1000),
    ]
    frame = numbers.to_frame("number")
    low, high = frame.select(number.min().fill_null(0), high=number.max().fill_null(0)).row(0)
    # Any other number is a clock fault, and 1970 gets it counted as one.
    time, kind = pl.when(number.is_finite()).then(pl.lit(0).cast(TIME)), pl.lit(UTC, pl.UInt8)
    for start, end, scale_kind, value in reversed(scales):
        if low < end and high >= start:
            inside = number.is_between(int(start), int(end), "left")
            time = pl.when(inside).then(value.cast(TIME)).otherwise(time)  # type: ignore[assignment]
            kind = pl.when(inside).then(pl.lit(scale_kind, pl.UInt8)).otherwise(kind)
    return frame.with_columns(time=time, kind=kind).drop("number")


def _from_text(text: pl.Series, date_format: str | None) -> pl.DataFrame:
    """Try the first value's spelling on every row, which nearly always ends the work; then those of the rest."""
    # Polars spells a decimal fraction in its own way, and would take Python's for nanoseconds.
    date_format = date_format and date_format.replace(".%f", "%.f")
    first = date_format or next(_spellings(text.head(100).drop_nulls().head(1)), "%F")
    parsed = _apply(text, first, date_format)
    done = is_read(parsed)
    if (done | text.is_null()).all():
        return parsed
    pieces = [parsed.with_row_index().filter(done)]
    tidy = pl.col("text").str.normalize("NFKC").str.strip_chars()
    for pattern, replacement in _REWRITES.items():
        tidy = tidy.str.replace(pattern, replacement)
    pending = text.to_frame("text").with_row_index().filter(~done).with_columns(tidy)
    for spelling in [first, *_spellings(pending["text"])]:
        parsed = _apply(pending["text"], spelling, date_format)
        done = is_read(parsed)
        pieces.append(parsed.with_columns(pending["index"]).filter(done))
        pending = pending.filter(~done)
    return pl.concat([*pieces, pending.select("index")], how="diagonal").sort("index").drop("index")


def _spellings(text: pl.Series) -> Iterator[str]:
    """The `strptime` formats of the commonest values. `%1` and `%2` are day and month in an order yet unknown."""
    masks = text.drop_nulls().str.head(80).str.replace_all("[0-9]", "0").rename("mask").value_counts()
    commonest = masks.sort("count", "mask", descending=True)["mask"].head(5000)
    formats = dict.fromkeys(_spelling(unicodedata.normalize("NFKC", mask)) for mask in commonest)
    return iter([format for format in formats if format][:_MOST_SPELLINGS])


def _spelling(mask: str) -> str | None:
    if _NUMBER.fullmatch(mask):
        return "whole" if mask.isdigit() else "decimal"
    if not (match := _PARTS.fullmatch(mask)):
        return None
    part = match.groupdict("")
    dates = ((re.fullmatch(pattern, part["date"], re.IGNORECASE), format) for pattern, format in _DATES.items())
    if not (date := next((found.expand(format) for found, format in dates if found), None)):
        return None
    fields = iter(["%I" if part["half"] else "%H", "%M", "%S"])
    return "".join(
        [
            "%A" * bool(part["weekday"]) + part["comma"] + date + part["gap"],
            re.sub("00?", lambda _: next(fields), part["clock"]) + "%.f" * bool(part["fraction"]),
            re.sub("(?i)[AP]M", "%p", part["half"]),
            part["zone"] + "%#z" * bool(part["offset"]) + part["suffix"],
        ]
    )


def _apply(text: pl.Series, spelling: str, date_format: str | None) -> pl.DataFrame:
    if spelling == "whole":
        return _from_numbers(text.cast(pl.Int64, strict=False))
    if spelling == "decimal":
        numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        # A spreadsheet shortens a long number to 1.77335E+12, which is hours away from what it was.
        shortened = text.str.contains(r"^\d(?:[.,]\d{1,8})?[eE]") & (numbers > _SERIAL_2091)
        return _from_numbers(numbers.set(shortened.fill_null(False), None))
    if "%1" not in spelling:
        return _strptime(text, spelling)
    day, month = (spelling.replace("%1", one).replace("%2", two) for one, two in (("%d", "%m"), ("%m", "%d")))
    if date_format and (order := re.search("%-?[de].*%-?m|(%-?m.*%-?[de])", date_format)):
        return _strptime(text, month if order[1] else day)
    both = _strptime(text, day).with_columns(_strptime(text, month)["time"].alias(MONTH_FIRST))
    return both.with_columns(pl.col("time").alias(DAY_FIRST), time=pl.lit(None, TIME))


def _strptime(text: pl.Series, format: str) -> pl.DataFrame:
    zoned = re.search(r"%[#:]*z|%[s+]|(?<!%)(?i:Z|UTC|GMT)$", format)
    kind = UTC if zoned else WALL if re.search("%-?[HIklTRXrc]", format) else DATE
    try:
        time = text.str.to_datetime(format, time_unit="us", strict=False, cache=kind == DATE)
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"Cannot use the date format {format!r} ({cause}). Write it like '%d/%m/%Y %H:%M'.") from None
    # %Y takes a two-digit year for one in antiquity; such values must wait for their own spelling.
    year, time = pl.col("time"), time.dt.replace_time_zone(None).rename("time")
    return _reading(time.to_frame().select(pl.when(year >= dt.datetime(100, 1, 1)).then(year)).to_series(), kind)


def parse_times(
    batch: pl.DataFrame, columns: Mapping[str, Sequence[str]], date_format: str | None, where: str
) -> tuple[pl.Series, pl.DataFrame]:
    """The times as spelled, and as `parse` reads them. A date column is used only beside a time of day."""
    spelled = batch[columns["time"][0]]
    if spelled.dtype.is_nested():
        raise InputError(f"In {where}, the column {spelled.name!r} holds lists. Name a column of times with --time.")
    sample = spelled.drop_nulls().head(20).cast(pl.String).str.strip_chars()
    if columns.get("date") and any(map(TIME_OF_DAY.fullmatch, sample)):
        spelled = join(batch[columns["date"][0]], spelled).alias(f"{columns['date'][0]},{spelled.name}")
    elif columns.get("date") and _disagree(spelled.head(200), batch[columns["date"][0]].head(200), date_format):
        raise InputError(
            f"In {where}, the time could be in the column {columns['date'][0]!r} or in {spelled.name!r}, "
            "and they give different days. Say which with --time."
        )
    return spelled, parse(spelled, date_format)


def _disagree(stamps: pl.Series, dates: pl.Series, date_format: str | None) -> bool:
    """Whether a date column tells of other days than the times do, and is not just a copy or a day of the month."""
    stamp, date = (parse(values, date_format) for values in (stamps, dates))
    comparable = is_read(stamp) & is_read(date) & ((date["kind"] != DAY) | (stamp["kind"] == DAY))
    gaps = [(one - other).dt.total_hours().abs() for one in stamp.drop("kind") for other in date.drop("kind")]
    # Zones can put the two up to a day and a half apart.
    apart = pl.select(pl.min_horizontal(gaps) > 40).to_series().filter(comparable)
    return bool(apart.sum() > len(apart) / 2)
