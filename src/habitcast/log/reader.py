"""`read`: from a path or a table to an `EventLog`."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from habitcast.core.display.progress import notice
from habitcast.log.checks.stage import load
from habitcast.log.cleaning.combine import spell
from habitcast.log.cleaning.loading import Loader, Origin
from habitcast.log.events import EventLog
from habitcast.log.options import ReadOptions, Source
from habitcast.log.partitions.logs import PartitionedLog
from habitcast.log.planning import choices


def read(
    source: Source, *, like: Mapping[str, Any] | None = None, traits: bool = False, **options: Unpack[ReadOptions]
) -> EventLog:
    """Read a log into memory, and check the reading against its values. Every verb takes the result as its log.

    Args:
        source: A file, folder, glob or URL; or a Polars, pandas or Arrow table.
        like: The `reading` of a model's training log, which this one must follow.
        traits: Whether to find columns that sort users into groups, such as a country, for `EventLog.traits`.
        **options: How to read the log. See `ReadOptions`.

    Returns:
        The events, sorted by user and time, with what was dropped and what was checked.

    Raises:
        InputError: If the log cannot be read, or could be read in two ways. The message names the option to give.

    >>> import polars as pl
    >>> log = read(pl.DataFrame({"UserID": ["7", "007"], "Date": ["13/03/2026", "02/03/2026"]}))
    >>> log.users.to_list(), log.clock, [f"{time:%d %b}" for time in log.events["time"]]
    (['007', '7'], 'date', ['02 Mar', '13 Mar'])
    """
    log = _checked(source, like or {}, options, {"traits": traits})
    return log.whole() if isinstance(log, PartitionedLog) else log


def read_partitioned(
    source: Source | PartitionedLog,
    *,
    like: Mapping[str, Any] | None = None,
    traits: bool = False,
    wanted: Sequence[str] = (),
    **options: Unpack[ReadOptions],
) -> PartitionedLog:
    """`read`, for work that goes user by user, and so needs no more than a partition of the log in memory.

    `wanted` is `keep` for columns that the log need not have.
    """
    return PartitionedLog.of(_checked(source, like or {}, options, {"traits": traits, "wanted": list(wanted)}))


def _checked(
    source: Source | PartitionedLog, like: Mapping[str, Any], options: ReadOptions, extras: Mapping[str, Any]
) -> EventLog | PartitionedLog:
    chosen = choices.given(options)
    settled = choices.merged(chosen, like)
    if isinstance(source, EventLog | PartitionedLog):
        head = source.head if isinstance(source, PartitionedLog) else source
        choices.check_options(head, chosen, like)
        choices.check_like(head, like)
        return source
    loader = Loader({**settled, **extras}, like, zone_given="timezone" in chosen or "timezone" in like)
    log = load(source if isinstance(source, Origin) else Origin(source), loader)
    head = log.head
    choices.check_like(head, like)
    if head.dropped:
        notice(
            f"Dropped {sum(head.dropped.values()):,} of {head.rows_read:,} rows of {head.name}: {spell(head.dropped)}."
        )
    return log
