"""One table to normalised rows, a batch at a time and with no knowledge of any other table."""

import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from habitcast.errors import InputError
from habitcast.log import pieces
from habitcast.log.files.table import MALFORMED, Table
from habitcast.log.formats.columns import key
from habitcast.log.formats.layouts import Format
from habitcast.log.formats.phones import OTHER
from habitcast.log.formats.roles import Roles
from habitcast.log.values import cells, clock, times

#: Reasons for which a row is dropped here.
UNREADABLE, NO_TIME, OTHER_KIND = "unreadable", "with no time", "neither a launch nor context"
BATCH = 1_000_000
_SAMPLES_A_PIECE = 500
#: The columns of user ids in normalised rows.
IDS = pl.selectors.matches(r"^user\d$")


def id_role(format: Format, name: str) -> str:
    """What normalised rows call a column of user ids: `user0`, or `user1`, ... for a format's later choices."""
    choices = [key(choice) for choice in format.columns.get("user", ())]
    return f"user{choices.index(key(name)) if key(name) in choices else 0}"


@dataclass
class Part:
    """What became of the rows of a table, or of one batch of them. It stays small however many they are."""

    name: str
    columns: Roles
    #: All the table's columns, used or not.
    available: list[str]
    escaped: bool
    #: The columns of the normalised rows.
    schema: dict[str, pl.DataType] = field(default_factory=dict)
    read: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    #: For each kind of fault, the first one as a phrase.
    examples: dict[str, str] = field(default_factory=dict)
    #: The `rows` kept, those `identified` by any id and by each, those with `bad amounts`, and `clock.survey`'s counts.
    counts: Counter[str] = field(default_factory=Counter)
    #: From `clock.two_way_dates`.
    dates: pl.DataFrame = field(default_factory=pl.DataFrame)
    #: The number and the user ids of evenly spaced rows.
    some_ids: pl.DataFrame = field(default_factory=pl.DataFrame)

    @staticmethod
    def total(parts: Sequence["Part"]) -> "Part":
        """The parts together, under the name and the columns of the first."""
        return replace(
            parts[0],
            escaped=any(part.escaped for part in parts),
            schema={name: dtype for part in parts for name, dtype in part.schema.items()},
            read=sum(part.read for part in parts),
            dropped=sum((part.dropped for part in parts), Counter[str]()),
            examples={fault: example for part in parts[::-1] for fault, example in part.examples.items()},
            counts=sum((part.counts for part in parts), Counter[str]()),
            dates=pl.concat([part.dates for part in parts], how="diagonal"),
            some_ids=pl.concat([part.some_ids for part in parts], how="diagonal"),
        )


class RowReader:
    """Reads the tables of one log. They share its dictionaries of names, so their rows join at no cost."""

    def __init__(self, date_format: str | None, zone: str) -> None:
        self._date_format, self._zone = date_format, zone
        self._spacing = max(1, pieces.piece_rows() // _SAMPLES_A_PIECE)
        # Dictionaries go by name, so that copies of this reader in other processes share them too.
        self._namespace = uuid.uuid4().hex

    def read(self, table: Table, format: Format, columns: Roles) -> Iterator[tuple[pl.DataFrame, Part]]:
        """Read only `columns`, a batch at a time and in the table's own order.

        The rows have the columns that `times.parse` gives, and those of the table's roles: user ids as text;
        Categorical `event`, `app` and kept columns; `amount`, `subtype`, `features_only`; and `id`, a hash that an
        event's repeats share.
        """
        names = list(dict.fromkeys(name for names in columns.values() for name in names))
        frame = table.scan(names)
        frame = frame.select(pl.col(name) for name in [*names, MALFORMED] if name in frame.collect_schema())
        for batch in frame.collect_batches(chunk_size=BATCH):
            part = Part(table.name, columns, list(table.columns), table.separator is not None)
            rows = self._batch(batch, table, format, part)
            self._survey(rows, part)
            yield rows, part

    def _survey(self, rows: pl.DataFrame, part: Part) -> None:
        counts, fault = clock.survey(rows, self._zone)
        ids = rows.select(IDS)
        identified = ids.select(identified=pl.coalesce(pl.all())) if ids.width else ids
        part.counts.update(counts, rows=rows.height, **{each.name: each.count() for each in (*ids, *identified)})
        part.examples |= {"clock": fault} if fault else {}
        part.schema, part.dates = dict(rows.schema), clock.two_way_dates(rows)
        some = rows.with_row_index("row").select("row", IDS).gather_every(self._spacing)
        # Through lists, because a selection of text would hold on to the memory of all of it.
        part.some_ids = pl.DataFrame(some.to_dict(as_series=False), some.schema)

    def _batch(self, batch: pl.DataFrame, table: Table, format: Format, part: Part) -> pl.DataFrame:
        spelled, rows = parse_times(batch, part.columns, self._date_format, table.name)
        if format.times:
            old, new = (times.WALL, times.UTC) if format.times == "utc" else (times.UTC, times.WALL)
            rows = rows.with_columns(pl.col("kind").replace(old, new))
        text = _text(batch, format, part)
        wanted = times.is_read(rows)
        if MALFORMED in batch.columns and batch[MALFORMED].count():
            wanted &= batch[MALFORMED].str.strip_chars().fill_null("") == ""
        other = text["event"].eq_missing(OTHER) if format.derive else wanted & False
        wanted &= ~other
        rows = rows.with_columns(
            *(self._compact(values, part) for values in text), *_event_id(batch, format, part.columns)
        )
        part.read += int(wanted.sum())
        if not wanted.all():
            _tally(batch.filter(~wanted), spelled.filter(~wanted), other.filter(~wanted), part)
            batch, rows = batch.filter(wanted), rows.filter(wanted)
        for name in part.columns.get("amount", []):
            amounts, bad = cells.numbers(batch[name], table.name, table.separator)
            rows = rows.with_columns(amount=amounts)
            part.counts["bad amounts"] += len(bad)
            if len(bad):
                part.examples.setdefault("amount", f"{bad[0][:60]!r} in the column {name!r}")
        return rows

    def _compact(self, text: pl.Series, part: Part) -> pl.Series:
        if text.name.startswith("user"):
            # Users are too many for one dictionary, so they stay text until each piece numbers its own.
            escaped = part.escaped and text.str.starts_with("'").any()
            return text.to_frame().select(cells.ids(pl.first(), escaped).alias(text.name)).to_series()
        if text.name == "subtype":
            return text.str.strip_chars().cast(pl.Float64, strict=False).cast(pl.Int8, strict=False)
        if text.name == "features_only":
            return text.str.to_lowercase() == "true"
        return text.cast(pl.Categorical(pl.Categories(text.name, self._namespace)))


def _text(batch: pl.DataFrame, format: Format, part: Part) -> pl.DataFrame:
    """Every role but the time, the amount and the event id, as text and after the format's own rules."""
    sources = {
        id_role(format, name) if role == "user" else role: name
        for role, names in part.columns.items()
        for name in names
        if role not in ("time", "date", "amount", "id")
    }
    text = [cells.as_text(batch[name], part.name).alias(role) for role, name in sources.items()]
    return pl.DataFrame(text).with_columns(**format.derive).drop("call", strict=False)


def _event_id(batch: pl.DataFrame, format: Format, columns: Roles) -> list[pl.Expr]:
    ids = [
        batch[name].replace("", None) if batch.schema[name] == pl.String else batch[name]
        for name in columns.get("id", [])
    ]
    hashes = [pl.when(values.is_not_null()).then(values.hash()) for values in ids]
    hashes += [pl.when(True).then(pl.lit(0, pl.UInt64))] if format.always_keyed else []
    return [pl.coalesce(hashes).alias("id")] if hashes else []


def parse_times(
    batch: pl.DataFrame, columns: Roles, date_format: str | None, where: str
) -> tuple[pl.Series, pl.DataFrame]:
    """The times as spelled, and as `times.parse` reads them. A date column is used only beside a time of day."""
    spelled = batch[columns["time"][0]]
    if spelled.dtype.is_nested():
        raise InputError(f"In {where}, the column {spelled.name!r} holds lists. Name a column of times with --time.")
    sample = spelled.drop_nulls().head(20).cast(pl.String).str.strip_chars()
    if columns.get("date") and any(map(times.TIME_OF_DAY.fullmatch, sample)):
        spelled = times.join(batch[columns["date"][0]], spelled).alias(f"{columns['date'][0]},{spelled.name}")
    elif columns.get("date") and _disagree(spelled.head(200), batch[columns["date"][0]].head(200), date_format):
        raise InputError(
            f"In {where}, the time could be in the column {columns['date'][0]!r} or in {spelled.name!r}, "
            "and they give different days. Say which with --time."
        )
    return spelled, times.parse(spelled, date_format)


def _disagree(stamps: pl.Series, dates: pl.Series, date_format: str | None) -> bool:
    """Whether a date column tells of other days than the times do, and is not just a copy or a day of the month."""
    stamp, date = (times.parse(values, date_format) for values in (stamps, dates))
    comparable = (
        times.is_read(stamp) & times.is_read(date) & ((date["kind"] != times.DAY) | (stamp["kind"] == times.DAY))
    )
    gaps = [(one - other).dt.total_hours().abs() for one in stamp.drop("kind") for other in date.drop("kind")]
    # Zones can put the two up to a day and a half apart.
    apart = pl.select(pl.min_horizontal(gaps) > 40).to_series().filter(comparable)
    return bool(apart.sum() > len(apart) / 2)


def _tally(rejected: pl.DataFrame, spelled: pl.Series, other: pl.Series, part: Part) -> None:
    """Count rejected rows by reason. Empty rows and repeated headers are not rows at all."""
    plain = [
        values.cast(pl.String).str.strip_chars().fill_null("") for values in rejected if not values.dtype.is_nested()
    ]
    filler = pl.select(pl.all_horizontal((values == "") | (values == values.name) for values in plain)).to_series()
    malformed = next((values != "" for values in plain if values.name == MALFORMED), filler & False)
    text = spelled.cast(pl.String).str.strip_chars().fill_null("")
    faulty = ~filler & ~other
    garbled, empty = faulty & ~malformed & (text != ""), faulty & ~malformed & (text == "")
    part.read += int((~filler).sum())
    part.dropped.update(
        {UNREADABLE: int((faulty & ~empty).sum()), NO_TIME: int(empty.sum()), OTHER_KIND: int((~filler & other).sum())}
    )
    if garbled.any():
        part.examples.setdefault(
            UNREADABLE,
            f"the time {text.filter(garbled)[0][:60]!r} in the column {spelled.name!r}. "
            "Correct such times, give their spelling with --date-format, or name another column with --time",
        )
    elif (broken := text.filter(faulty & malformed)).len():
        place = f" at {broken[0][:60]!r}" if broken[0] else ""
        part.examples.setdefault(
            UNREADABLE,
            f"a row{place} that is cut short or has more cells than the header. "
            "Mend such rows, and put cells that hold the separator in quotes",
        )
