"""Whose rows a model has learned from, so that no figure is taken on them unawares.

The record is [users, 3]: a hash of each id, and the times of that user's last and first training launch or event.
Ids alone prove nothing, as many logs call their users 1, 2, 3.
"""

import hashlib

import numpy as np
import polars as pl

from habitcast.apps.data.inputs import Ints
from habitcast.apps.data.timeline import Timeline, clock_fields
from habitcast.log.events import EventLog
from habitcast.log.partitions.storage import Partitions

NOBODY = np.zeros((0, 3), np.int64)
_NEVER = np.iinfo(np.int64).min


def learned_from(timeline: Timeline) -> Ints:
    """The record of a model that learns from `timeline`. Those of several logs can be put end to end."""
    user, first, last = _spans(timeline)
    return np.stack([_hashes(timeline.users.gather(user)), last, first], axis=1)


def learned_until(record: Ints, timeline: Timeline) -> Ints:
    """[users]: the time up to which the model has seen each user's rows.

    A user whose rows all lie before the first that the model saw of that id is someone else.
    """
    user, _, last = _spans(timeline)
    until = np.full(len(timeline.users), _NEVER)
    if len(record):
        found = _matches(record, timeline.users.gather(user))
        found = found.filter(pl.col("first") <= last[found["place"].to_numpy()])
        np.maximum.at(until, user[found["place"].to_numpy()], found["last"].to_numpy())
    return until


def recognised(record: Ints, partitions: Partitions[EventLog]) -> pl.DataFrame:
    """`user` and `last` time of the record's users in a log that may well have nothing to do with it.

    It takes a row at the very time that is recorded, for at least half of the ids whose times meet the recorded ones.
    """

    def compare(log: EventLog) -> pl.DataFrame:
        listed = _matches(record, log.users).with_row_index()
        rows = log.events.select(place=pl.col("user").to_physical().cast(pl.UInt32), **clock_fields(pl.col("time")))
        # The same file may have been read in another time zone.
        clocks, ends = (pl.col("time"), pl.col("time") + pl.col("utc_offset")), (pl.col("first"), pl.col("last"))
        found = (
            rows.join(listed, "place")
            .group_by("index")
            .agg(
                pl.first("place", "last"),
                meets=pl.col("time").is_between(*ends).any(),
                same=pl.any_horizontal(clock == end for clock in clocks for end in ends).any(),
            )
        )
        return found.select(log.users.gather(found["place"]), "last", "meets", "same")

    found = pl.concat(partitions.map(compare).collect("Comparing users")).filter(pl.col("meets") | pl.col("same"))
    return found.filter(pl.col("same").mean() >= 0.5).group_by("user").agg(pl.max("last")).sort("user")


def _spans(timeline: Timeline) -> tuple[Ints, Ints, Ints]:
    """The users who have rows, with the time of their first and last."""
    user, time = np.flatnonzero(np.diff(timeline.first_row)), timeline.column("time")
    return user, time[timeline.first_row[user]], time[timeline.first_row[user + 1] - 1]


def _matches(record: Ints, users: pl.Series) -> pl.DataFrame:
    """`place` in `users`, `first` and `last` for each entry of the record that has one of these ids."""
    # Model folders of format 1 hold no first time.
    first = record[:, 2] if record.shape[1] > 2 else np.full(len(record), _NEVER)
    entries = pl.DataFrame({"key": record[:, 0], "last": record[:, 1], "first": first})
    return pl.DataFrame({"key": _hashes(users)}).with_row_index("place").join(entries, "key", maintain_order="left")


def _hashes(users: pl.Series) -> Ints:
    return np.frombuffer(b"".join(hashlib.blake2b(user.encode(), digest_size=8).digest() for user in users), "<i8")
