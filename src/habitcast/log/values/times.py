"""Every spelling of a time, read into one form. What needs the whole log is settled in `clock`."""

import datetime as dt
import re
from collections.abc import Mapping, Sequence

import polars as pl

from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.log.values import spellings
from habitcast.log.values.zones import DIGIT_STAMPS, EPOCH_SCALES, offset_of

#: What a value is: a day number, a date, a time on the wall clock, or a time in UTC.
DAY, DATE, WALL, UTC = range(4)
#: A date such as 03/04/2026 has two readings, which wait in these columns with `time` null.
DAY_FIRST, MONTH_FIRST = "day_first", "month_first"

TIME = pl.Datetime("us")
#: Spreadsheets pad a time of day with their first date, and pandas with no days.
_PADDING = r"^(1899-12-3[01]|0 days) "
_TIME_OF_DAY = re.compile(rf"({_PADDING})?\d\d?(:\d\d.*| ?[AP]M)", re.IGNORECASE)
_SECOND, _DAY = 10**6, 86_400 * 10**6
#: Spreadsheets count days from the end of 1899. Lower numbers, dates before 1990, are taken for day numbers.
_SERIAL_1970, _SERIAL_1990, _SERIAL_2091 = 25_569, 32_874, 69_764
#: Microseconds to 1970 from the epochs of Chrome and Windows, and of .NET.
_SINCE_1601, _SINCE_YEAR_1 = 11_644_473_600 * _SECOND, 62_135_596_800 * _SECOND
_YEAR_100 = 36_159 * _DAY - _SINCE_YEAR_1
#: The values of `date_format` that say where a count of seconds starts.
_UNIX, _APPLE = "unix", "apple"
_APPLE_COLUMN = re.compile(r"Z\w*(DATE|TIME|STAMP)\w*|(?i:.*(apple|cocoa|core.?data|absolute).*)")
#: MovieLens 100K begins here. As Apple's seconds, it is 2028.
_FIRST_LOGS = dt.datetime(1997, 9, 1)
#: How often the spelling of the first unread value is tried on the rest, before the slower search for them all.
_QUICK_TRIES = 3


def parse(values: pl.Series, date_format: str | None = None, zone: str | None = None) -> pl.DataFrame:
    """Columns `time`, with no zone and null where unreadable, and `kind`; also both readings where there are two.

    `zone` only says what an abbreviation such as CST means.
    """
    date_format = None if date_format in (_UNIX, _APPLE) else date_format
    if isinstance(values.dtype, pl.Datetime):
        if values.dtype.time_zone:
            return _reading(values.dt.convert_time_zone("UTC").dt.replace_time_zone(None), UTC)
        return _reading(values, WALL)
    if values.dtype == pl.Date:
        return _reading(values, DATE)
    if values.dtype.is_numeric() and not date_format:
        return _from_numbers(values.cast(pl.Int64 if values.dtype.is_integer() else pl.Float64, strict=False))
    return _from_text(values.cast(pl.String), date_format, zone)


def parse_times(
    batch: pl.DataFrame,
    columns: Mapping[str, Sequence[str]],
    date_format: str | None,
    where: str,
    zone: str | None = None,
) -> tuple[pl.Series, pl.DataFrame]:
    """The times as spelled, and as `parse` reads them. A date column is used only beside a time of day."""
    spelled = batch[columns["time"][0]]
    if spelled.dtype.is_nested():
        raise InputError(f"In {where}, the column {spelled.name!r} holds lists. Name a column of times with --time.")
    if isinstance(spelled.dtype, pl.Duration):
        # Beside a date it is a time of day, and alone it counts days.
        nanoseconds = spelled.dt.total_nanoseconds()
        spelled = nanoseconds.cast(pl.Time, strict=False) if columns.get("date") else nanoseconds / (1000 * _DAY)
    if columns.get("date") and is_time_of_day(spelled):
        spelled = _join(batch[columns["date"][0]], spelled).alias(f"{columns['date'][0]},{spelled.name}")
    elif columns.get("date") and _disagree(spelled.head(200), batch[columns["date"][0]].head(200), date_format, zone):
        raise InputError(
            f"In {where}, the time could be in the column {columns['date'][0]!r} or in {spelled.name!r}, "
            "and they give different days. Say which with --time."
        )
    parsed = parse(spelled, date_format, zone)
    apps = [batch[name] for name in columns.get("app", [])]
    if date_format == _APPLE or (not date_format and _from_apple(spelled, apps, where)):
        parsed = parsed.with_columns(pl.col("time") + (dt.datetime(2001, 1, 1) - dt.datetime(1970, 1, 1)))
    return spelled, parsed


def is_read(parsed: pl.DataFrame) -> pl.Series:
    """Which rows of `parse`'s result have a reading."""
    readings = [name for name in ("time", DAY_FIRST, MONTH_FIRST) if name in parsed.columns]
    return parsed.select(pl.any_horizontal(pl.col(readings).is_not_null())).to_series()


def is_time_of_day(values: pl.Series) -> bool:
    """Whether a column has times with no date."""
    sample = values.drop_nulls().head(20).cast(pl.String).str.strip_chars()
    return any(map(_TIME_OF_DAY.fullmatch, sample)) or values.name.strip().lower() in ("hour", "hr", "hour_of_day")


def _join(dates: pl.Series, times: pl.Series) -> pl.Series:
    """A column of dates and one of times of day, as one. A spreadsheet pads each to a whole timestamp."""
    day = dates.cast(pl.String).str.strip_chars().str.replace(r"[ T]00:00:00(\.0+)?$", "")
    return day + " " + times.cast(pl.String).str.strip_chars().str.replace(_PADDING, "")


def _disagree(stamps: pl.Series, dates: pl.Series, date_format: str | None, zone: str | None) -> bool:
    """Whether a date column tells of other days than the times do, and is not just a copy or a day of the month."""
    stamp, date = (parse(values, date_format, zone) for values in (stamps, dates))
    comparable = is_read(stamp) & is_read(date) & ((date["kind"] != DAY) | (stamp["kind"] == DAY))
    gaps = [(one - other).dt.total_hours().abs() for one in stamp.drop("kind") for other in date.drop("kind")]
    # Zones can put the two up to a day and a half apart.
    apart = pl.select(pl.min_horizontal(gaps) > 40).to_series().filter(comparable)
    return bool(apart.sum() > len(apart) / 2)


def may_be_apple(spelled: pl.Series, parsed: pl.DataFrame) -> bool:
    """Whether numbers, counted from 1970, all end before the web's first well-known logs begin."""
    if spelled.dtype.is_temporal() or not spelled.head(20).cast(pl.Float64, strict=False).count():
        return False
    latest = parsed["time"].max()
    return isinstance(latest, dt.datetime) and dt.datetime(1976, 1, 1) < latest < _FIRST_LOGS and UTC in parsed["kind"]


def _from_apple(values: pl.Series, apps: Sequence[pl.Series], where: str) -> bool:
    """Whether seconds count from 2001. From 1970 they would be the 1990s, whose logs have no apps or fractions."""
    if not (values.dtype == pl.String or values.dtype.is_numeric()):
        return False
    first = values.head(200).cast(pl.Float64, strict=False)
    if not first.count():
        return False
    early = first.is_between(2e8, 1e9) | first.is_between(3e11, 1e12)
    early |= first.is_between(2e17, 1e18) & bool(_APPLE_COLUMN.fullmatch(values.name))
    if 2 * early.sum() <= first.count():
        return False
    if _APPLE_COLUMN.fullmatch(values.name):
        return True
    named = any(names.head(200).cast(pl.String).str.contains(r"\p{L}").any() for names in apps)
    if not (named or (first % 1 != 0).any()):
        return False
    notice(f"Took the times in {where} as seconds since 2001, as Apple counts. If not, give --date-format 'unix'.")
    return True


def _reading(time: pl.Series, kind: int) -> pl.DataFrame:
    kinds = pl.Series("kind", [kind], pl.UInt8).new_from_index(0, len(time))
    return pl.DataFrame([time.cast(TIME, strict=False).rename("time"), kinds])


def _from_numbers(numbers: pl.Series) -> pl.DataFrame:
    """Each number is read by its size, since the ranges that give a time between 1990 and 2090 hardly overlap."""
    number, frame = pl.col("number"), numbers.to_frame("number")

    def whole(value: pl.Expr) -> pl.Expr:
        return (value.round() if numbers.dtype.is_float() else value).cast(pl.Int64, strict=False)

    def digits(format: str, scale: int = 1) -> pl.Expr:
        return whole(number * scale).cast(pl.String).str.to_datetime(format, time_unit="us", strict=False)

    low, high = frame.select(number.min().fill_null(0), high=number.max().fill_null(0)).row(0)
    scales = [
        (0, _SERIAL_1990, DAY, pl.when(number % 1 == 0).then(whole(number) * _DAY)),
        (_SERIAL_1990, _SERIAL_2091, WALL, whole((number - _SERIAL_1970) * 86_400) * _SECOND),
        (19e6, 1e8, DATE, digits("%Y%m%d")),
        *((start, end, WALL, digits(format)) for start, end, format in DIGIT_STAMPS),
        (19e15, 21e15, WALL, digits("%Y%m%d%H%M%S%3f")),
        (12e15, 16e15, UTC, whole(number) - _SINCE_1601),
        (12e16, 16e16, UTC, whole(number) // 10 - _SINCE_1601),
        (63e16, 65e16, WALL, whole(number) // 10 - _SINCE_YEAR_1),
        *(
            (start, end, UTC, whole(number * (unit // 1000)) if unit > 1 else whole(number) // 1000)
            for start, end, unit in EPOCH_SCALES
        ),
    ]
    # As seconds, 2026010515 would be in 2034. But of true seconds, not one in a hundred spells a date and an hour.
    hours, may_be_hours = digits("%Y%m%d%H%M", 100), number.is_between(199 * 10**7, 21 * 10**8)
    if high >= 199e7 and low <= 21e8 and frame.filter(may_be_hours).select(hours.count() > pl.len() / 2).item():
        scales.insert(0, (199e7, 21e8, WALL, hours))
    # Any other number is a clock fault, and 1970 gets it counted as one.
    time, kind = pl.when(number.is_finite()).then(pl.lit(0).cast(TIME)), pl.lit(UTC, pl.UInt8)
    for start, end, scale_kind, value in reversed(scales):
        if low < end and high >= start:
            inside = number.is_between(int(start), int(end), "left")
            time = pl.when(inside).then(value.cast(TIME)).otherwise(time)  # type: ignore[assignment]
            kind = pl.when(inside).then(pl.lit(scale_kind, pl.UInt8)).otherwise(kind)
    return frame.with_columns(time=time, kind=kind).drop("number")


def _from_text(text: pl.Series, date_format: str | None, zone: str | None) -> pl.DataFrame:
    """Try the first value's spelling on every row, which nearly always ends the work; then those of the rest."""
    if date_format:
        text, date_format = _for_polars(text, date_format, zone)

    def spelling_of_first(values: pl.Series) -> str:
        return date_format or spellings.exact(next(filter(None, values.head(100)), "")) or "%F"

    tried = [spelling_of_first(text)]
    parsed = _apply(text, tried[0], date_format)
    if parsed["time"].null_count() == text.null_count() and DAY_FIRST not in parsed.columns:
        return parsed
    pending, pieces = text.to_frame("text").with_row_index(), []

    def keep(parsed: pl.DataFrame) -> None:
        nonlocal pending
        unread = ~is_read(parsed) & pending["text"].is_not_null()
        pieces.append(parsed.with_columns(pending["index"]).filter(~unread))
        pending = pending.filter(unread)

    keep(parsed)
    while (
        pending.height and len(tried) < _QUICK_TRIES and (spelling := spelling_of_first(pending["text"])) not in tried
    ):
        tried.append(spelling)
        keep(_apply(pending["text"], spelling, date_format))
    if pending.height:
        pending = pending.with_columns(spellings.tidy(pending["text"], zone))
        for spelling in [tried[0], *spellings.commonest(pending["text"])]:
            keep(_apply(pending["text"], spelling, date_format))
    if len(pieces) == 1:
        return parsed
    return _unswap(text, pl.concat([*pieces, pending.select("index")], how="diagonal").sort("index").drop("index"))


def _for_polars(text: pl.Series, date_format: str, zone: str | None) -> tuple[pl.Series, str]:
    """A user's format as Polars must have it, and the text to match."""
    if "%Z" in date_format and not re.search("%[#:]*z", date_format):
        text = spellings.spell_offsets(text, zone).str.replace(r"\b(UTC|GMT)\b|Z$", "+0000")
        date_format = date_format.replace("%Z", "%z")
    if re.search("%-?[HIkl]", date_format) and not re.search("%-?M", date_format) and re.search("%[YyF]", date_format):
        text, date_format = text.str.strip_chars() + " 00", date_format + " %M"
    # Polars would take Python's fraction for nanoseconds.
    return text, date_format.replace(".%f", "%.f")


def _unswap(text: pl.Series, parsed: pl.DataFrame) -> pl.DataFrame:
    """Undo the work of a spreadsheet that has the other order of day and month.

    It converts each date that it can, up to the 12th, with the two exchanged, and leaves the later ones as text.
    """
    time = parsed.select(pl.coalesce(pl.exclude("kind"))).to_series()
    typed = text.str.contains(r"^\s*\d\d?[-/.]\d\d?[-/.]\d").fill_null(False)
    left, converted = time.filter(typed).drop_nulls(), time.filter(~typed).drop_nulls()
    if not (len(left) and len(converted) and (left.dt.day() > 12).all() and (converted.dt.day() <= 12).all()):
        return parsed
    swapped = converted.dt.replace(month=converted.dt.day(), day=converted.dt.month())

    def span(*parts: pl.Series) -> int:
        return int(pl.concat(parts).to_physical().to_frame("t").select(pl.max("t") - pl.min("t")).item())

    # An export that changed its spelling on some day has the two kinds one after the other.
    in_turn = span(left, converted) >= span(left) + span(converted)
    if in_turn and span(left, swapped) >= span(left, converted):
        return parsed
    notice(
        f"A spreadsheet has exchanged day and month in the dates up to the 12th in the column {text.name!r}. "
        f"Exchanged them back, so that {converted[0]:%Y-%m-%d} is {swapped[0]:%Y-%m-%d}."
    )
    return parsed.with_columns(parsed["time"].clone().scatter((~typed & time.is_not_null()).arg_true(), swapped))


def _apply(text: pl.Series, spelling: str, date_format: str | None) -> pl.DataFrame:
    if spelling == spellings.WHOLE:
        return _from_numbers(text.cast(pl.Int64, strict=False))
    if spelling == spellings.DECIMAL:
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
    offset = re.search(r"%[HIT].*?([+-]\d\d(:?\d\d)?)$", format)
    zoned = offset or re.search(r"%[#:]*z|%[s+]|(?<!%)(?i:Z|UTC|GMT)$", format)
    kind = UTC if zoned else WALL if re.search("%-?[HIklTRXrc]", format) else DATE
    try:
        time = text.str.to_datetime(format, time_unit="us", strict=False, cache=kind == DATE)
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"Cannot use the date format {format!r} ({cause}). Write it like '%d/%m/%Y %H:%M'.") from None
    time = time.to_physical().cast(TIME)
    if offset:
        time -= dt.timedelta(seconds=offset_of(offset[1]) or 0)
    # %Y takes a two-digit year for one in antiquity; such values must wait for their own spelling.
    if isinstance(earliest := time.to_physical().min(), int) and earliest < _YEAR_100:
        time = time.set((time.to_physical() < _YEAR_100).fill_null(False), None)
    return _reading(time, kind)
