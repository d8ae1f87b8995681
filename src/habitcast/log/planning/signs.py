"""Counts from a batch, in the table's own order, for the checks that must run before its rows are sorted."""

from collections import Counter

import polars as pl

from habitcast.log.values.times import DAY_FIRST, MONTH_FIRST

#: The ways of writing a number as an id.
SPELLINGS = {
    "whole": r"^(0|-?[1-9][0-9]*)$",
    "padded": r"^0[0-9]+$",
    "point zero": r"^-?[0-9]+\.0$",
    "fraction": r"^[0-9]+\.[0-9]*[1-9]",
}
UUID, CASES = r"(?i)^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", ("[a-f]", "[A-F]")
_SOME_IDS = 1_000
#: The direction of a large batch is judged by so many stretches of so many rows.
_STRETCHES, _STRETCH = 5, 2_000


def count_signs(rows: pl.DataFrame, ids: list[str]) -> Counter[str]:
    """How some ids of each column in `ids` are spelled, the rows with a login or no event, and how times move."""
    counts = Counter[str]()
    for name in ids:
        some = rows[name].gather_every(rows.height // _SOME_IDS + 1).cast(pl.String)
        if len(numbers := some.filter(some.str.contains(r"^-?[0-9]+(\.[0-9]+)?$"))):
            counts.update({f"{name} {kind}": int(numbers.str.contains(way).sum()) for kind, way in SPELLINGS.items()})
            widths, padded = numbers.str.len_bytes(), numbers.str.contains(SPELLINGS["padded"])
            counts[f"{name} short"] = int((widths.filter(~padded) < (widths.filter(padded).min() or 0)).sum())
        elif len(uuids := some.filter(some.str.contains(UUID))):
            counts.update({f"{name} {case}": int(uuids.str.contains(case).sum()) for case in CASES})
    if "login" in rows.columns:
        counts["login"] = rows["login"].count()
    if "event" in rows.columns:
        counts["unnamed"] = rows["event"].null_count()
    if rows.height > _STRETCHES * _STRETCH:
        rows = pl.concat(rows.slice(rows.height // _STRETCHES * place, _STRETCH) for place in range(_STRETCHES))
    step = pl.col("time").to_physical().diff()
    if DAY_FIRST in rows.columns:
        # Of a date's two readings, the right one moves less.
        one, other = (pl.col(name).to_physical().diff() for name in (DAY_FIRST, MONTH_FIRST))
        step = pl.coalesce(step, pl.when(one.abs() <= other.abs()).then(one), other, one)
    own = pl.col(ids[0]).eq_missing(pl.col(ids[0]).shift()) if ids else pl.lit(True)
    moves = {"rises": step > 0, "falls": step < 0, "level": step == 0}
    moves |= {"own rises": own & (step > 0), "own falls": own & (step < 0)}
    counts.update(rows.select(**{name: move.sum() for name, move in moves.items()}).row(0, named=True))
    return counts
