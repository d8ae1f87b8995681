"""The zone of a log's days where the user names none: the one that its own times are in."""

from collections.abc import Sequence

import polars as pl

from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.log.formats.roles import Roles
from habitcast.log.values import spellings, times
from habitcast.log.values.zones import known_zone, zone_at

#: What some rows show of their zone. It is called `zone`, or at `time` it was `low` to `high` seconds ahead of UTC.
_NO_CLUES = pl.DataFrame(schema={"time": times.TIME, "low": pl.Int64, "high": pl.Int64, "zone": pl.String})
_ZONED = r":\d\d.*([+-]\d|Z$|[A-Z]{3})"
_ROWS_A_BATCH, _ROWS = 1000, 20_000
#: The share of rows that a zone must fit for the log to be in it.
_MOST = 0.8
#: One zone for each common set of offsets and clock changes.
_COMMON = """
    America/New_York America/Chicago America/Denver America/Los_Angeles Europe/London Europe/Paris Europe/Athens
    Asia/Shanghai Asia/Tokyo Asia/Kolkata Australia/Sydney America/Sao_Paulo Europe/Moscow Asia/Jakarta Asia/Dubai
    Asia/Karachi Asia/Dhaka Africa/Lagos Africa/Johannesburg America/Bogota America/Mexico_City America/Caracas
    America/Phoenix America/Halifax America/Anchorage America/St_Johns America/Santiago Pacific/Honolulu
    Pacific/Auckland Australia/Brisbane Australia/Adelaide Asia/Jerusalem Africa/Cairo Asia/Tehran Asia/Kathmandu
    """.split()  # noqa: SIM905


def clues(batch: pl.DataFrame, columns: Roles, spelled: pl.Series, parsed: pl.DataFrame) -> pl.DataFrame:
    """What evenly spaced rows of a batch show. `spelled` and `parsed` are from `parse_times`."""
    step = batch.height // _ROWS_A_BATCH + 1

    def some(role: str) -> pl.Series:
        return batch[columns[role][0]].gather_every(step)

    # Either reading of a date such as 03/04/2026 will do to tell one zone from many.
    time = parsed["time"].gather_every(step)
    if times.DAY_FIRST in parsed.columns:
        time = parsed.gather_every(step).select(pl.coalesce("time", times.DAY_FIRST, times.MONTH_FIRST)).to_series()
    found: dict[str, pl.Series | pl.Expr]
    if columns.get("zone"):
        names = some("zone").cast(pl.String)
        zones = {name: known_zone(name) for name in names.drop_nulls().unique()}
        found = {"zone": names.replace_strict(zones, default=None, return_dtype=pl.String)}
    elif columns.get("local_date"):
        midnight = (times.parse(some("local_date"))["time"] - time).dt.total_seconds()
        found = {"low": midnight, "high": midnight + 86_399}
    elif columns.get("offset"):
        found = dict.fromkeys(
            ("low", "high"), some("offset").cast(pl.Float64, strict=False).cast(pl.Int64, strict=False)
        )
    elif (stated := getattr(spelled.dtype, "time_zone", None)) and stated != "UTC":
        found = {"zone": pl.lit(known_zone(stated), pl.String)}
    elif spelled.dtype == pl.String and (text := spelled.gather_every(step)).str.contains(_ZONED).any():
        found = dict.fromkeys(("low", "high"), _offsets(text))
    else:
        return _NO_CLUES
    return pl.concat([_NO_CLUES, time.to_frame().with_columns(**found).drop_nulls()], how="diagonal")


def _offsets(text: pl.Series) -> pl.Series:
    """The seconds east of UTC that each time states."""
    if text.str.ends_with("Z").all():
        return pl.zeros(len(text), pl.Int64, eager=True)
    part = spellings.tidy(text, None).str.extract_groups(spellings.OFFSET).struct
    seconds = 3600 * part["hours"].cast(pl.Int64) + 60 * part["minutes"].cast(pl.Int64).fill_null(0)
    stated = seconds.zip_with(part["sign"] == "+", -seconds).fill_null(0)
    return stated.set(~text.str.contains(_ZONED).fill_null(False), None)


def likeliest(found: pl.DataFrame) -> str | None:
    """The zone that most clues name or fit, if there is one."""
    if found.is_empty():
        return "UTC"
    if found["zone"].count():
        counts = found["zone"].drop_nulls().value_counts()
        return str(counts.sort("count", "zone", descending=[True, False])["zone"][0])
    exact = found.filter(pl.col("low") == pl.col("high"))
    if not (exact["low"] != 0).any():
        return "UTC"
    steady = zone_at(int(exact["low"].mode().sort()[0]))
    if steady and exact["low"].n_unique() == 1:
        return steady
    fits = _fits(exact, [*filter(None, [steady]), *_COMMON])
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] >= _MOST * exact.height else None


def settle(all_clues: Sequence[pl.DataFrame], name: str) -> str:
    """The log's zone, with a notice if that is not UTC or leaves some rows' own zones out."""
    found = pl.concat(all_clues)
    found = found.gather_every(found.height // _ROWS + 1)
    _check_dates(found.filter(pl.col("low") < pl.col("high")), name)
    zone = likeliest(found)
    if zone is None:
        notice(f"The times of {name} are in several zones. Its days are cut in UTC, unless you give --timezone.")
    elif found["zone"].drop_nulls().n_unique() > 1:
        notice(f"The rows of {name} name several zones. Took the commonest, {zone}; --timezone names another.")
    elif zone != "UTC":
        notice(f"Days and hours are in {zone}, like the times of {name}; --timezone names another zone.")
    return zone or "UTC"


def _check_dates(dated: pl.DataFrame, name: str) -> None:
    """A date beside each time shows that the owner's days are not UTC's, but seldom which zone's they are."""
    if dated.is_empty() or _fits(dated, ["UTC"])["UTC"] == dated.height:
        return
    misfits = {zone: dated.height - count for zone, count in _fits(dated, ["UTC", *_COMMON]).items()}
    best = min(misfits, key=misfits.__getitem__)
    # Events that arrive late have dates that no zone explains.
    if 2 * misfits[best] < misfits["UTC"]:
        raise InputError(
            f"In {name}, {misfits['UTC'] / dated.height:.1%} of the events are dated on another day than their time "
            f"in UTC, as in a zone like {best}. Give the zone of your reports, as in --timezone {best!r}, "
            "or --timezone 'UTC' to cut days in UTC all the same."
        )


def _fits(found: pl.DataFrame, zones: Sequence[str]) -> dict[str, int]:
    """For each zone, how many clues it agrees with."""
    time = pl.col("time")

    def agrees(zone: str) -> pl.Expr:
        wall = time.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)
        return (wall - time).dt.total_seconds().is_between("low", "high").sum()

    return found.select(**{zone: agrees(zone) for zone in zones}).row(0, named=True)
