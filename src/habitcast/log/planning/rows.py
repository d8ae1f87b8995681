"""One table to normalised rows, a batch at a time and with no knowledge of any other table."""

import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from habitcast.core.threads import side_by_side
from habitcast.log.events import KEPT
from habitcast.log.formats.layouts import OTHER, Format
from habitcast.log.formats.roles import Roles
from habitcast.log.partitions import storage
from habitcast.log.planning import zone as zones
from habitcast.log.planning.signs import count_signs
from habitcast.log.sources.table import MALFORMED, Table
from habitcast.log.values import cells, clock, times
from habitcast.log.values.columns import key

#: Reasons for which a row is dropped here.
UNREADABLE, NO_TIME, OTHER_KIND = "unreadable", "with no time", "neither a launch nor context"
IDLE = "of a day without use, or a total"
BATCH = 500_000
_SAMPLES_A_PARTITION = 500
#: A dictionary of more ids than this outgrows the processor's cache, and is then slower than their text. Further
#: batches keep theirs as text, until each partition numbers its own.
_MOST_IDS = 100_000
#: The columns of user ids in normalised rows.
IDS = pl.selectors.matches(r"^user\d$")
#: The roles that normalised rows hold as text, besides user ids and kept columns.
_LINKS = ("anonymous", "login")
_TEXT_ROLES = ("event", "app", "subtype", "features_only", *_LINKS)


def id_role(format: Format, name: str) -> str:
    """What normalised rows call a column of user ids: `user0`, or `user1`, ... for a format's later choices."""
    choices = [key(choice) for choice in format.columns.get("user", ())]
    return f"user{choices.index(key(name)) if key(name) in choices else 0}"


@dataclass
class Survey:
    """What became of the rows of a table, or of one batch of them. It stays small however many they are."""

    name: str
    columns: Roles
    #: All the table's columns, used or not.
    available: list[str]
    escaped: bool
    #: The columns of the normalised rows.
    schema: dict[str, pl.DataType] = field(default_factory=dict)
    #: The type of each column of user ids, as the table has it.
    id_types: dict[str, str] = field(default_factory=dict)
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
    #: From `zone.clues`, if the user has named no zone.
    zone_clues: pl.DataFrame = field(default_factory=pl.DataFrame)

    @staticmethod
    def total(surveys: Sequence["Survey"]) -> "Survey":
        """The surveys together, under the name and the columns of the first."""
        return replace(
            surveys[0],
            escaped=any(survey.escaped for survey in surveys),
            schema={name: dtype for survey in surveys for name, dtype in survey.schema.items()},
            read=sum(survey.read for survey in surveys),
            dropped=sum((survey.dropped for survey in surveys), Counter[str]()),
            examples={fault: example for survey in surveys[::-1] for fault, example in survey.examples.items()},
            counts=sum((survey.counts for survey in surveys), Counter[str]()),
            dates=pl.concat([survey.dates for survey in surveys], how="diagonal"),
            some_ids=pl.concat([survey.some_ids for survey in surveys], how="diagonal"),
        )


class RowReader:
    """Reads the tables of one log. They share its dictionaries of names, so their rows join at no cost."""

    def __init__(self, date_format: str | None, zone: str | None) -> None:
        self._date_format, self._zone = date_format, zone
        self._spacing = max(1, storage.partition_rows() // _SAMPLES_A_PARTITION)
        # Dictionaries go by name, so that copies of this reader in other processes share them too.
        self._namespace = uuid.uuid4().hex
        self._ids_known = 0

    def read(self, table: Table, format: Format, columns: Roles) -> Iterator[tuple[pl.DataFrame, Survey]]:
        """Read only `columns`, a batch at a time and in the table's own order.

        The rows have the columns that `times.parse` gives, and those of the table's roles: user ids, Categorical or
        text, with `anonymous` and `login` if the format links them; Categorical `event`, `app` and kept columns;
        `amount`, `subtype`, `features_only`; and `id`, a hash that an event's repeats share.
        """
        names = list(dict.fromkeys(name for names in columns.values() for name in names))
        frame = table.scan(names)
        frame = frame.select(pl.col(name) for name in [*names, MALFORMED] if name in frame.collect_schema())
        for name in columns.get("properties", ()) if format.of_properties else ():
            text = pl.col(name) if frame.collect_schema()[name] == pl.String else pl.lit(None, pl.String)
            frame = frame.with_columns(text.str.extract_all(format.of_properties or "").list.join(",").alias(name))

        def normalise(batch: pl.DataFrame) -> tuple[pl.DataFrame, Survey]:
            survey = Survey(table.name, columns, list(table.columns), table.separator is not None)
            survey.id_types = {name: str(batch.schema[name]) for name in columns.get("user", ())}
            rows = self._batch(batch, table, format, survey)
            self._count(rows, survey)
            return rows, survey

        yield from side_by_side(normalise, frame.collect_batches(chunk_size=BATCH))

    def _count(self, rows: pl.DataFrame, survey: Survey) -> None:
        counts, fault = clock.survey(rows, self._zone or zones.likeliest(survey.zone_clues) or "UTC")
        ids = rows.select(IDS)
        survey.counts.update(counts, rows=rows.height, **{each.name: each.count() for each in ids})
        if ids.width:
            survey.counts["identified"] = ids.select(pl.any_horizontal(pl.all().is_not_null()).sum()).item()
        survey.counts.update(count_signs(rows, ids.columns))
        survey.examples |= {"clock": fault} if fault else {}
        survey.schema, survey.dates = dict(rows.schema), clock.two_way_dates(rows)
        places = pl.int_range(0, rows.height, self._spacing, dtype=pl.UInt32, eager=True).alias("row")
        some = pl.DataFrame([places, *(each.gather(places).cast(pl.String) for each in ids)])
        # Through lists, because a selection of text would hold on to the memory of all of it.
        survey.some_ids = pl.DataFrame(some.to_dict(as_series=False), some.schema)

    def _batch(self, batch: pl.DataFrame, table: Table, format: Format, survey: Survey) -> pl.DataFrame:
        spelled, rows = times.parse_times(batch, survey.columns, self._date_format, table.name, self._zone)
        survey.counts["may be Apple's"] = int(not self._date_format and times.may_be_apple(spelled, rows))
        if format.times:
            old, new = (times.WALL, times.UTC) if format.times == "utc" else (times.UTC, times.WALL)
            rows = rows.with_columns(pl.col("kind").replace(old, new))
        if not self._zone:
            survey.zone_clues = zones.clues(batch, survey.columns, spelled, rows)
        text = _text(batch, format, survey)
        wanted = times.is_read(rows)
        if MALFORMED in batch.columns and batch[MALFORMED].count():
            wanted &= batch[MALFORMED].str.strip_chars().fill_null("") == ""
        other = text["event"].eq_missing(OTHER) if "event" in format.derive else wanted & False
        wanted &= ~other
        rows = rows.with_columns(*self._compacted(text, survey), *_event_id(batch, format, survey.columns))
        survey.read += int(wanted.sum())
        if not wanted.all():
            _tally(batch.filter(~wanted), spelled.filter(~wanted), other.filter(~wanted), survey)
            batch, rows = batch.filter(wanted), rows.filter(wanted)
        for name in survey.columns.get("amount", []):
            amounts, bad = cells.numbers(batch[name], table.name, table.separator)
            rows = rows.with_columns(amount=amounts)
            survey.counts["bad amounts"] += len(bad)
            if len(bad):
                survey.examples.setdefault("amount", f"{bad[0][:60]!r} in the column {name!r}")
            if table.by_day:
                rows = rows.filter(pl.col("amount") != 0)
                survey.dropped[IDLE] += batch.height - rows.height
        return rows

    def _compacted(self, text: pl.DataFrame, survey: Survey) -> Iterator[pl.Series]:
        # An export's ids often play two roles, as a choice of user and in a link.
        done: list[tuple[pl.Series, pl.Series]] = []
        for values in text:
            if not (values.name.startswith("user") or values.name in _LINKS):
                yield self._compact(values)
                continue
            same = (ids for other, ids in done if other.head(100).equals(values.head(100)) and other.equals(values))
            if (ids := next(same, None)) is None:
                done.append((values, ids := self._ids(values, survey.escaped)))
            yield ids.alias(values.name)

    def _compact(self, text: pl.Series) -> pl.Series:
        if text.name == "subtype":
            return text.str.strip_chars().cast(pl.Float64, strict=False).cast(pl.Int8, strict=False)
        if text.name == "features_only":
            return text.str.to_lowercase() == "true"
        return text.cast(self._dictionary(text.name))

    def _ids(self, text: pl.Series, escaped: bool) -> pl.Series:
        tidy = partial(cells.tidy_ids, escaped=escaped)
        if self._ids_known > _MOST_IDS:
            return tidy(text)
        ids = text.cast(dictionary := self._dictionary("user"))
        known = cells.distinct(ids)
        self._ids_known = known.to_physical()[-1] if len(known) else 0
        if tidy(names := known.cast(pl.String)) is names:
            return ids
        return cells.by_distinct(ids, lambda each: tidy(each).cast(dictionary))

    def _dictionary(self, name: str) -> pl.Categorical:
        return pl.Categorical(pl.Categories(name, self._namespace))


def _text(batch: pl.DataFrame, format: Format, survey: Survey) -> pl.DataFrame:
    """Every role but the time, the amount and the event id, as text and after the format's own rules."""
    sources = {
        id_role(format, name) if role == "user" else role: name
        for role, names in survey.columns.items()
        for name in names
        if role not in ("time", "date", "amount", "id", "zone", "offset", "local_date")
    }
    text = [cells.as_text(batch[name], survey.name).alias(role) for role, name in sources.items()]
    needed = {name for rule in format.derive.values() for name in rule.meta.root_names()}
    absent = dict.fromkeys(sorted(needed - sources.keys()), pl.lit(None, pl.String))
    frame = pl.DataFrame(text).with_columns(**absent).with_columns(**format.derive)
    return frame.select(IDS | pl.selectors.by_name(_TEXT_ROLES, require_all=False) | pl.selectors.starts_with(KEPT))


def _event_id(batch: pl.DataFrame, format: Format, columns: Roles) -> list[pl.Expr]:
    ids = [
        batch[name].replace("", None) if batch.schema[name] == pl.String else batch[name]
        for name in columns.get("id", [])
    ]
    hashes = [pl.when(values.is_not_null()).then(values.hash()) for values in ids]
    hashes += [pl.when(True).then(pl.lit(0, pl.UInt64))] if format.always_keyed else []
    return [pl.coalesce(hashes).alias("id")] if hashes else []


def _tally(rejected: pl.DataFrame, spelled: pl.Series, other: pl.Series, survey: Survey) -> None:
    """Count rejected rows by reason. Empty rows and repeated headers are not rows at all."""
    plain = [
        values.cast(pl.String).str.strip_chars().fill_null("") for values in rejected if not values.dtype.is_nested()
    ]
    filler = pl.select(pl.all_horizontal((values == "") | (values == values.name) for values in plain)).to_series()
    malformed = next((values != "" for values in plain if values.name == MALFORMED), filler & False)
    text = spelled.cast(pl.String).str.strip_chars().fill_null("")
    faulty = ~filler & ~other
    garbled, empty = faulty & ~malformed & (text != ""), faulty & ~malformed & (text == "")
    survey.read += int((~filler).sum())
    survey.dropped.update(
        {UNREADABLE: int((faulty & ~empty).sum()), NO_TIME: int(empty.sum()), OTHER_KIND: int((~filler & other).sum())}
    )
    if garbled.any():
        survey.examples.setdefault(
            UNREADABLE,
            f"the time {text.filter(garbled)[0][:60]!r} in the column {spelled.name!r}. "
            "Correct such times, give their spelling with --date-format, or name another column with --time",
        )
    elif (broken := text.filter(faulty & malformed)).len():
        place = f" at {broken[0][:60]!r}" if broken[0] else ""
        survey.examples.setdefault(
            UNREADABLE,
            f"a row{place} that is cut short or has more cells than the header. "
            "Mend such rows, and put cells that hold the separator in quotes",
        )
