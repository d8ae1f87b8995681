"""The ledger of a campaign: a CSV that only grows, with a row for each user chosen on each day.

It is a stored format. Add a version to `VERSION` for any change to its columns, and keep reading the earlier ones.
"""

import io
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl
from filelock import FileLock, Timeout

from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.core.storage.atomic import PathLike, located, write_errors, writing
from habitcast.log.output import check_table_output
from habitcast.log.values.escape import escape, restore
from habitcast.retention.data.task import Facts

VERSION = 1
CONTACT, HOLDOUT = "contact", "holdout"
_FORECAST = ("forecast", "expected_days", "churn_probability", "low", "high")
_NUMBERS = (*_FORECAST, "usual_days", "days_at_risk", "amount_at_risk")
#: `horizon` comes last and is never empty, so a row that was cut short shows.
COLUMNS = ("format_version", "user", "as_of", "group", *_NUMBERS, "segment", "reasons", "horizon")
_FREE_TEXT = ("user", "reasons")
_RESTORE = "Restore the ledger from a copy. Only habitcast should write to it: a spreadsheet changes ids and dates."


@dataclass(frozen=True)
class Ledger:
    """A ledger that this process alone may write."""

    path: Path
    facts: Facts
    #: `user` and `day`, as `facts` counts days, for every row.
    chosen: pl.DataFrame

    @classmethod
    @contextmanager
    def locked(cls, given: PathLike, facts: Facts) -> Iterator[Self]:
        """Wait for other runs, and check that the ledger can take forecasts of a log with these `facts`."""
        path = located(given)
        with write_errors(given):
            path.parent.mkdir(parents=True, exist_ok=True)
            # The system frees the lock of a process that dies. Its file is hidden, so no folder of logs picks it up.
            lock = FileLock(path.with_name(f".{path.name}.lock"))
            try:
                lock.acquire(timeout=1)
            except Timeout:
                notice(f"Waiting for another run that is using {given}.")
                lock.acquire()
        try:
            yield cls(path, facts, _chosen(path, facts))
        finally:
            lock.release()

    def rows(self, day: int) -> pl.DataFrame:
        """What was recorded for a day, in its order."""
        if day in self.chosen["day"]:
            table = _scan(self.path).filter(pl.col("as_of") == str(self.facts.day_label(day))).collect()
        else:
            table = pl.DataFrame(schema=dict.fromkeys(COLUMNS, pl.String))
        return table.with_columns(
            pl.col(_NUMBERS).cast(pl.Float64, strict=False), as_of=pl.lit(self.facts.day_label(day))
        )

    def add(self, rows: pl.DataFrame) -> Self:
        """Put a day's rows after the others, whose bytes stay as they are. Either all of them get there, or none."""
        rows = rows if self.facts.amounts else rows.with_columns(amount_at_risk=None)
        rows = rows.with_columns(escape(pl.col(_FREE_TEXT)).name.keep(), format_version=VERSION).select(COLUMNS)
        begun = _begun(self.path)
        with writing(self.path, private=True) as stream:
            if begun:
                with self.path.open("rb") as earlier:
                    shutil.copyfileobj(earlier, stream)
                    earlier.seek(-1, io.SEEK_END)
                    stream.write(b"" if earlier.read() == b"\n" else b"\n")
            stream.write(rows.write_csv(include_header=not begun).encode())
        return type(self)(self.path, self.facts, _chosen(self.path, self.facts))


def check_path(path: PathLike) -> None:
    """Refuse a path that is neither a ledger nor free to become one."""
    place = located(path)
    if not Path(path).name.lower().endswith(".csv") or place.is_dir():
        raise InputError(f"A ledger is a CSV file, which {path} is not. Give --ledger a name that ends in .csv.")
    if _begun(place) and not _is_ledger(place):
        raise InputError(f"{path} is not a ledger, and it was left as it is. Give --ledger a ledger or a new name.")


def check_out(out: PathLike, *inputs: object) -> None:
    """`check_table_output`, which also spares any ledger, since nothing can make one again."""
    check_table_output(out, *inputs)
    if _is_ledger(located(out)):
        raise InputError(f"Writing {out} would replace a campaign's ledger. Choose another --out.")


def groups(table: pl.DataFrame, name: object) -> list[pl.Series]:
    """The column `group`, if the table is a ledger or a list whose users were split by other means; else nothing."""
    if "group" not in table.columns:
        return []
    group = table["group"].cast(pl.String)
    if "format_version" in table.columns:
        _check_rows(table, name)
    return [group] if group.is_in([CONTACT, HOLDOUT]).fill_null(False).all() else []


def check_ids(absent: pl.Series, known: pl.Series, name: object) -> None:
    """Refuse if any ids that are `absent` from a log's `known` ones were spoiled by being read as numbers.

    Those users would be chosen again within their cooldown, and would seem never to have come back.
    """
    if len(rounded := absent.filter(absent.str.contains(r"^\d[.,]\d+E\+\d+$"))):
        raise InputError(f"{name} has the user {rounded[0]!r}, which is an id that was rounded. {_RESTORE}")
    if (digits := absent.filter(absent.str.contains(r"^\+?\d+$"))).is_empty():
        return
    ours, theirs = (ids.to_frame("id").with_columns(bare=ids.str.strip_chars_start("+0")) for ids in (digits, known))
    if (twins := ours.join(theirs, "bare", maintain_order="left")).height:
        raise InputError(
            f"{name} has the user {twins['id'][0]!r} where the log has {twins['id_right'][0]!r}, so one of them had "
            "its ids read as numbers. Read them as text, or restore a file that a spreadsheet saved from a copy."
        )


def _check_rows(table: pl.DataFrame, name: object) -> None:
    """Refuse a ledger's rows unless their `format_version` and `group` are known."""
    versions = table["format_version"].cast(pl.Float64, strict=False)
    if (later := versions.filter(versions > VERSION)).len():
        raise InputError(f"{name} is a ledger of format {later[0]:g}, and this is for {VERSION}. Upgrade habitcast.")
    _require(versions == VERSION, table["format_version"], name)
    _require(table["group"].cast(pl.String).is_in([CONTACT, HOLDOUT]), table["group"], name)


def _begun(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _is_ledger(path: Path) -> bool:
    if not _begun(path):
        return False
    with write_errors(path), path.open("rb") as stream:
        return stream.read(32).lstrip(b'\xef\xbb\xbf"').startswith(COLUMNS[0].encode())


def _scan(path: Path) -> pl.LazyFrame:
    table = pl.scan_csv(path, infer_schema=False, glob=False).filter(pl.any_horizontal(pl.all().is_not_null()))
    return table.with_columns(restore(pl.selectors.by_name(*_FREE_TEXT, require_all=False)).name.keep())


def _chosen(path: Path, facts: Facts) -> pl.DataFrame:
    if not _begun(path):
        return pl.DataFrame(schema={"user": pl.String, "day": pl.Int64})
    try:
        scan = _scan(path)
        columns = tuple(scan.collect_schema())
        if {"format_version", "group"} <= set(columns):
            _check_rows(scan.select("format_version", "group").collect(engine="streaming"), path)
        if columns != COLUMNS:
            raise InputError(f"The header of {path} is not that of a ledger of format {VERSION}. {_RESTORE}")
        table = scan.select("user", "as_of", "horizon").collect(engine="streaming")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Cannot read {path}: {str(error).splitlines()[0]}. {_RESTORE}") from None
    horizons = table["horizon"].cast(pl.Int64, strict=False)
    for column in table["user"], horizons:
        _require(column.is_not_null(), table[column.name], path)
    if (other := horizons.filter(horizons != facts.horizon)).len():
        raise InputError(
            f"The forecasts in {path} are about {other[0]} days, not {facts.horizon}. "
            f"Give --horizon {other[0]}, or start another --ledger."
        )
    written = table["as_of"]
    numbers, dates = written.cast(pl.Int64, strict=False), written.str.to_date("%Y-%m-%d", strict=False)
    days, others = (numbers, dates) if facts.clock == "day" else (dates, numbers)
    if others.count():
        raise InputError(
            f"{path} has days such as {others.drop_nulls()[0]}, and the log has days such as "
            f"{facts.day_label(facts.last_day)}. Give the log of this campaign, or start another --ledger."
        )
    _require(days.cast(pl.String) == written, written, path)
    return table.select("user", day=days.cast(pl.Int64))


def _require(sound: pl.Series, values: pl.Series, name: object) -> None:
    if len(bad := (~sound.fill_null(False)).arg_true()):
        value = "nothing" if values[bad[0]] is None else repr(str(values[bad[0]])[:60])
        raise InputError(f"Row {bad[0] + 1:,} of {name} has {value} in the column {values.name!r}. {_RESTORE}")
