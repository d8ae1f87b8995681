"""`retention campaign`: each day's list, split into users to contact and users to compare them with."""

import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
import polars as pl

from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.core.settings import Settings, whole_number
from habitcast.core.storage.atomic import PathLike, located
from habitcast.log.events import ids_as_given
from habitcast.log.options import ReadOptions, Source, Time
from habitcast.log.output import check_output, write_table
from habitcast.log.partitions.lottery import lottery, user_keys
from habitcast.log.sources.paths import is_moment
from habitcast.retention.data.partitions import PartitionedTask
from habitcast.retention.data.preparing import Profile, QuietDays
from habitcast.retention.decisions.ledger import CONTACT, HOLDOUT, Ledger, check_ids, check_out, check_path
from habitcast.retention.lists import RankBy, Selection
from habitcast.retention.methods.protocol import Method
from habitcast.retention.model import Model
from habitcast.retention.prediction import set_up, win_back, with_kept

_UPLOADED = ("user", "as_of", "churn_probability", "usual_days", "days_at_risk", "amount_at_risk", "segment", "reasons")


def campaign(
    log: Source,
    *,
    ledger: PathLike,
    top: int,
    out: PathLike | None = None,
    holdout: float = 0.1,
    cooldown: int = 14,
    as_of: Time | None = None,
    rank_by: RankBy = "days",
    active_within: int | None = None,
    segment: str | Sequence[str] = (),
    model: Model | PathLike | None = None,
    method: str | Method | None = None,
    profile: Profile = None,
    horizon: int | None = None,
    quiet_days: QuietDays = None,
    settings: Settings | None = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> pl.DataFrame:
    """Choose the day's users, hold some out, and record both groups. A day already recorded is only given again.

    Args:
        log: The log: a file, folder, glob or database, a table, or the result of `habitcast.read`.
        ledger: The .csv file that records every day's choice. It is made if it does not exist.
        top: How many users to choose, those held out included.
        out: A .csv, .csv.gz or .parquet file for the users to contact.
        holdout: The share of users who are never contacted, so that `check` can measure the lift.
        cooldown: For so many days after being chosen, a user is passed over.
        as_of: The last day to use. The default is the last complete day.
        rank_by: Choose by the `"days"` at risk, the `"amount"` at risk, or the `"churn"` probability alone.
        active_within: Choose among users who were active in so many days, and not among the recently active.
        segment: Choose among users of this segment, or these.
        model: A trained model or its folder. Without one, `method` is trained on the log first.
        method: A name or a `Method`. The default is `habit`.
        profile: A file or table of facts about users, with a `user` column.
        horizon: How many days a forecast is about, and so over how many the lift is measured. The default is the
            model's, or 7.
        quiet_days: Days on which an absence means nothing, each a day or a range such as `"2025-12-24..2025-12-26"`.
        settings: Values for the method's settings, by name.
        seed: Fixes the random choices of training. Who is held out depends on the id alone.
        **options: How to read the log; see `ReadOptions`. `keep` names columns of the log or of the profile to add.

    Returns:
        The users to contact, in the list's order, with why each was chosen.

    >>> import tempfile
    >>> log = {"user": ["ann", "bob"] * 28, "time": sorted([*range(1, 29)] * 2)}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for day in (27, 27, 28):
    ...         print(*campaign(log, ledger=f"{folder}/ledger.csv", top=1, as_of=day, method="last-week")["user"])
    ann
    ann
    bob
    """
    selection = Selection.asked(whole_number(top, "--top"), rank_by, active_within, segment)
    assert selection is not None
    cooldown = whole_number(cooldown, "--cooldown", low=0)
    if not (isinstance(holdout, numbers.Real) and holdout >= 0 and holdout < 1):
        raise InputError(f"Cannot use {holdout} for --holdout. Give a share from 0 to below 1, such as 0.1 for 10%.")
    if as_of is not None and not is_moment(as_of):
        raise InputError("A campaign chooses among all users on one day. Give --as-of a day, not a table.")
    _check_files(ledger, out, log, profile, model)
    tasks, trained = set_up(log, model, method, profile, as_of, horizon, quiet_days, settings, seed, options)
    selection.check(tasks.facts)
    day, label = tasks.facts.last_day, tasks.facts.day_name(tasks.facts.last_day)

    with Ledger.locked(ledger, tasks.facts) as book:
        _check_users(book, tasks)
        if again := day in book.chosen["day"]:
            notice(f"{ledger} already has {label}, so these are the same contacts as before. Do not send them twice.")
        else:
            # A day that is filled in late must keep its distance from later days too.
            resting = book.chosen.filter((pl.col("day") - day).abs() <= cooldown)["user"]
            chosen = win_back(trained(), tasks, replace(selection, skipped=resting))
            book = book.add(chosen.with_columns(group=np.where(held_out(chosen["user"], holdout), HOLDOUT, CONTACT)))
        # The contacts always come from the ledger, so that nobody is contacted whom it does not know about.
        rows = book.rows(day)
        contacts = rows.filter(group=CONTACT).select(_UPLOADED).drop([] if tasks.facts.amounts else "amount_at_risk")
        contacts = ids_as_given(with_kept(contacts, tasks), tasks.reading)
        if out is not None:
            write_table(contacts, out)
    if not again:
        short = f" Only {rows.height:,} users could be chosen." if rows.height < top else ""
        notice(f"For {label}: {contacts.height:,} to contact and {rows.height - contacts.height:,} held out.{short}")
    return contacts


def held_out(users: pl.Series, share: float) -> pl.Series:
    """Whether each id is held out. It is the same on every day and machine, and a larger share only adds users.

    Ledgers rely on this draw: if it changed, a running campaign would contact its own holdout.
    """
    # Day -2 is in no log, and training samples draw on day -1.
    return pl.Series(lottery(user_keys(users), np.array([-2]), seed=0) < share)


def _check_users(book: Ledger, tasks: PartitionedTask) -> None:
    if book.chosen.height:
        known = pl.concat(tasks.partitions.map(lambda partition: partition.task.ids).collect("Listing users"))
        check_ids(book.chosen["user"].filter(~book.chosen["user"].is_in(known.implode())), known, book.path)


def _check_files(ledger: PathLike, out: PathLike | None, *inputs: object) -> None:
    check_output(ledger, *inputs, flag="--ledger")
    check_path(ledger)
    if out is not None:
        # Some file systems ignore letter case, and the ledger may not exist yet.
        if str(located(out)).casefold() == str(located(ledger)).casefold():
            raise InputError(f"Writing {out} would replace the ledger. Choose another --out.")
        check_out(out, *inputs)
