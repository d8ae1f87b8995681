"""Checks of the rows' order and number: a table that runs newest first, and one that was pasted twice."""

import numpy as np
import polars as pl

from habitcast.log.checks.evidence import FINE, Evidence, Mend, Outcome
from habitcast.log.cleaning.draft import Draft
from habitcast.log.cleaning.loading import Loaded
from habitcast.log.planning.plan import Plan
from habitcast.log.planning.rows import Survey

_TIME = pl.col("time")
_CONTENT = ("user", "time", "event", "app", "amount")
#: Times must fall so often, and so many times as often as they rise, for chance not to explain it.
_LEAST_FALLS, _FALLS_A_RISE = 5, 9
_NEARLY_ALL = 0.98
#: So many different rows must have twins: in the whole log, or one after another in a part of it.
_LEAST_ROWS, _LEAST_RUN = 10, 30
#: ... and at so many different times.
_LEAST_TIMES = 5
_CHANCE = 1e-9


def newest_first(plan: Plan, _loaded: Loaded) -> Outcome:
    """Where times fall through a table, its rows with equal times are in reverse too."""
    backward = [number for number, table in enumerate(plan.tables) if _runs_backward(table, plan.format.either_way)]
    # Without ties between different events, sorting gives the same either way.
    tied = [plan.tables[number] for number in backward if plan.tables[number].counts["level"]]
    if not (tied and {"event", "app"} & plan.schema.keys()):
        return FINE
    others = f" and {len(tied) - 1:,} more" if len(tied) > 1 else ""
    return Mend(
        f"Times run newest first in {tied[0].name}{others}, so rows with equal times were reversed too.",
        plan={"backward": backward},
    )


def _runs_backward(table: Survey, likely: bool) -> bool:
    counts = table.counts
    if likely:
        return counts["falls"] >= counts["rises"]
    # A table sorted by user first has a rise at the start of each user.
    pairs = [(counts["falls"], counts["rises"]), (counts["own falls"], counts["own rises"])]
    return any(falls >= max(_LEAST_FALLS, _FALLS_A_RISE * rises) for falls, rises in pairs)


def pasted_twice(evidence: Evidence) -> Outcome:
    """Equal rows are separate events, unless every row of the log, or of a long stretch of it, has a twin."""
    if "id" in evidence.plan.schema:
        return None
    rows = evidence.rows.filter("active")
    if not _has_tied_stretch(rows) or _told_apart(evidence):
        return FINE
    distinct = rows.group_by(_CONTENT).len().sort("time", *_CONTENT[:1], *_CONTENT[2:])
    copies = int(distinct["len"].mode().sort()[0])
    if copies > 1 and distinct.height >= _LEAST_ROWS and _share(distinct["len"] % copies == 0) >= _NEARLY_ALL:
        return _thinned(f"Every row of {evidence.plan.name} is there {copies} times", pl.lit(True), copies)

    distinct = distinct.with_columns(twin=pl.col("len") % 2 == 0).with_columns(run=pl.col("twin").rle_id())
    runs = distinct.filter("twin").group_by("run").agg(pl.len(), start=_TIME.min(), end=_TIME.max())
    # A short run will do in a log with no other twins, and no column that could tell them apart.
    runs = runs.filter(pl.col("len") >= (_LEAST_ROWS if runs.height == 1 and not evidence.spare else _LEAST_RUN))
    # Where twins are common anyway, as with dates and few kinds of event, it takes a longer run to tell.
    usual = _share(distinct.filter(~pl.col("run").is_in(runs["run"].implode()))["twin"])
    runs = runs.filter(distinct.height * usual ** pl.col("len") < _CHANCE).sort("start")
    if runs.is_empty():
        return FINE
    within = pl.any_horizontal(_TIME.is_between(runs["start"][[n]], runs["end"][[n]]) for n in range(runs.height))
    first, last = (
        evidence.head.day_label(time.dt.date().cast(pl.Int32)[0]) for time in (runs["start"], runs["end"][-1:])
    )
    return _thinned(f"Between {first} and {last}, {evidence.plan.name} has stretches of rows twice", within, 2)


def _has_tied_stretch(rows: pl.DataFrame) -> bool:
    """A quick first test: whether for some time every row shares its user and its time with another."""
    user, time = (rows[name].to_physical().to_numpy() for name in ("user", "time"))
    same = (user[1:] == user[:-1]) & (time[1:] == time[:-1])
    tied = np.sort(time[1:][same])
    if np.count_nonzero(np.diff(tied)) + 1 < _LEAST_TIMES:
        return False
    lone = np.sort(time[~(np.append(same, False) | np.append(False, same))])
    before = np.searchsorted(lone, tied)
    return bool(np.bincount(before[before == np.searchsorted(lone, tied, "right")]).max(initial=0) >= _LEAST_ROWS)


def _told_apart(evidence: Evidence) -> bool:
    """Whether neighbouring twins differ in a spare column, as the start and the end of one event would."""
    if not evidence.spare:
        return False
    roles = pl.selectors.by_name(_CONTENT, require_all=False)
    same, alike = (pl.all_horizontal(each.eq_missing(each.shift())) for each in (roles.as_expr(), pl.all()))
    return bool(evidence.glimpse.select((same & ~alike).mean()).item() > 0.25)


def _thinned(finding: str, within: pl.Expr, copies: int) -> Mend:
    def thin(draft: Draft) -> None:
        # Among rows with one time, the copies follow each row, as in AABB, or all of them, as in ABAB.
        number, moment = pl.int_range(pl.len()), ("user", "time")
        again = pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).shift()) for name in _CONTENT)
        rows = draft.rows.select(*_CONTENT, again=again, place=number.over(moment), copy=number.over(_CONTENT))
        row_by_row = (pl.col("again") | (pl.col("place") % copies == 0)).all().over(moment)
        late = pl.col("copy") * copies >= pl.len().over(_CONTENT)
        surplus = rows.select(pl.when(row_by_row).then(pl.col("copy") % copies > 0).otherwise(late)).to_series()
        draft.drop(within & surplus, "pasted twice")

    return Mend(f"{finding}, so the copies were left out.", rows=thin)


def _share(mask: pl.Series) -> float:
    return int(mask.sum()) / max(1, len(mask))
