"""Names and numbers as tables hold them."""

from collections.abc import Callable
from typing import cast

import numpy as np
import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.values.escape import restore

#: How databases and spreadsheets write a missing id. `NA`, `None` and `null` can be real ones.
_NO_ID = ["", "NULL", "\\N", "#N/A", "<NA>", "(not set)"]
_NO_NUMBER = r"(?i)^(|-|\?|null|none|n/?a|[+-]?nan|nat|[+-]?inf(inity)?|\\N|<NA>|#.*[!?A])$"
_ANSWERS = {
    **dict.fromkeys(("true", "t", "yes", "y", "active", "present", "x", "✓", "✔"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "inactive", "absent"), 0.0),
    # A spreadsheet writes these in its user's language.
    **dict.fromkeys(("wahr", "ja", "vrai", "oui", "verdadero", "sí", "si", "sim", "да", "是"), 1.0),
    **dict.fromkeys(("falsch", "nein", "faux", "non", "falso", "não", "нет", "否"), 0.0),
}
#: Days, hours, minutes and seconds: as a clock shows them, with days as pandas and Python write them, and in ISO 8601.
_SPANS = (
    r"^(?:(-?\d+) days?,? \+?)?(\d+):(\d\d):(\d\d(?:\.\d+)?)$",
    r"^(\d+) days?()()()$",
    r"^P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?$",
)
_MAX_NAME = 4096
_POINT = r"^[+-]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][+-]?\d+)?$"
_COMMA = r"^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][+-]?\d+)?$"


def as_text(values: pl.Series, where: str) -> pl.Series:
    """Ids or names of any type as text. pandas makes floats of whole numbers as soon as one is missing."""
    if values.dtype.is_nested():
        raise InputError(f"In {where}, the column {values.name!r} holds lists. Name a column of single values.")
    if values.dtype.is_float():
        values = values.fill_nan(None)
        if len(rounded := values.filter(values.abs() >= 2 ** (24 if values.dtype == pl.Float32 else 53))):
            raise InputError(
                f"In {where}, the column {values.name!r} holds ids as floats, which has rounded {rounded[0]}. "
                "Load that column as text."
            )
        if (values % 1 == 0).all():
            values = values.cast(pl.Int64)
    return values.cast(pl.String)


def spelled(values: pl.Series) -> pl.Series:
    """Single values of any type as text, for a look at them."""
    if isinstance(values.dtype, pl.Duration):
        values = values.dt.total_seconds()
    if values.dtype == pl.Binary:
        return values.bin.encode("hex")
    return values.cast(pl.String, strict=False)


def tidy(text: pl.Expr, escaped: bool) -> pl.Expr:
    """Text without the spaces around it or, if `escaped`, the quote before a formula; null if nothing is left."""
    text = (restore(text) if escaped else text).str.strip_chars()
    return pl.when(text != "").then(text)


def tidy_ids(text: pl.Series, escaped: bool) -> pl.Series:
    """`tidy`, and null for the marks that stand for a missing id. Ids that need neither come back as they are."""
    escaped = escaped and text.str.starts_with("'").any()
    if not (
        escaped or (text.str.strip_chars().str.len_bytes() < text.str.len_bytes()).any() or text.is_in(_NO_ID).any()
    ):
        return text
    tidied = tidy(pl.col("id"), escaped)
    return text.to_frame("id").select(pl.when(~tidied.is_in(_NO_ID)).then(tidied)).to_series().alias(text.name)


def distinct(values: pl.Series) -> pl.Series:
    """The values that a Categorical or an Enum has, in the order of their codes. It is quicker than `unique`."""
    codes = values.to_physical()
    used = np.zeros(cast(int, codes.max() or 0) + 1, np.bool_)
    for chunk in codes.drop_nulls().get_chunks():
        used[chunk.to_numpy()] = True
    return pl.Series(values.name, np.flatnonzero(used)).cast(codes.dtype).cat.to(values.dtype)


def by_distinct(values: pl.Series, work: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`work` on the text of a Categorical or an Enum, done once for each distinct value."""
    known = distinct(values)
    results, codes = work(known.cast(pl.String)).rename(values.name), known.to_physical().cast(pl.UInt32).to_numpy()
    if results.is_empty():
        return results.clear(len(values))
    places = np.zeros(codes[-1] + 1, np.uint32)
    places[codes] = np.arange(len(codes))
    return results.gather(places).gather(values.to_physical())


def recode(values: pl.Series, change: Callable[[pl.Expr], pl.Expr] = lambda text: text) -> pl.Series:
    """A Categorical or Enum as an Enum of just its sorted values. `change` runs once for each distinct value."""

    def number(text: pl.Series) -> pl.Series:
        names = text.to_frame("name").select(change(pl.col("name"))).to_series()
        return names.cast(pl.Enum(names.drop_nulls().unique().sort()))

    return by_distinct(values, number)


def check_names(names: pl.Series, where: str) -> None:
    """Refuse ids or names that have been damaged on the way."""
    if len(long := names.filter(names.str.len_chars() > _MAX_NAME)):
        raise InputError(
            f"{where} has a value of over {_MAX_NAME:,} characters, beginning {long[0][:40]!r}. Check the column."
        )
    if len(rounded := names.filter(names.str.contains(r"^\d[.,]\d+E\+\d\d$"))):
        raise InputError(
            f"{where} has {rounded[0]!r}, a long id that a spreadsheet has rounded, so different ids have merged. "
            "Use the original export."
        )


def numbers(values: pl.Series, where: str, separator: str | None) -> tuple[pl.Series, pl.Series]:
    """A column as finite Float64 or null, and its unreadable values. The decimal mark is the one that fits most."""
    if isinstance(values.dtype, pl.Duration):
        values = values.dt.total_microseconds() / 1e6
    if not (values.dtype.is_numeric() or values.dtype == pl.Boolean):
        values = values.cast(pl.String)
    result, unreadable = values.cast(pl.Float64, strict=False), pl.Series(dtype=pl.String)
    # Beside semicolons, 1.200 may be twelve hundred.
    if values.dtype == pl.String and (result.null_count() > values.null_count() or separator == ";"):
        text = values.str.normalize("NFKC").str.replace_all(r"^\s+|\s+$|[ '’](\d{3})", "${1}")  # noqa: RUF001
        result = _spelled(text, f"{where}, column {values.name!r},", separator)
        unreadable = values.filter(result.is_null() & ~text.str.contains(_NO_NUMBER))
    return result.set((~result.is_finite()).fill_null(False), None), unreadable


def is_no(text: str) -> bool:
    """Whether a word means no, as `inactive` does."""
    return _ANSWERS.get(text.lower()) == 0


def _seconds(cell: pl.Expr, pattern: str) -> pl.Expr:
    parts = cell.str.extract_groups(pattern).struct
    terms = [parts[place].cast(pl.Float64, strict=False) * unit for place, unit in enumerate((86_400, 3600, 60, 1))]
    return pl.when(pl.coalesce(terms).is_not_null()).then(pl.sum_horizontal(terms))


def _spelled(text: pl.Series, where: str, separator: str | None) -> pl.Series:
    cell = pl.col("cell")
    other = pl.coalesce(
        *(_seconds(cell, pattern) for pattern in _SPANS),
        cell.str.to_lowercase().replace_strict(_ANSWERS, default=None),
    )
    bare = {
        "point": pl.when(cell.str.contains(_POINT)).then(cell.str.replace_all(",", "")),
        "comma": pl.when(cell.str.contains(_COMMA)).then(cell.str.replace_all(r"\.", "").str.replace(",", ".")),
    }
    readings = {mark: digits.cast(pl.Float64, strict=False) for mark, digits in bare.items()}
    point, comma, rest = text.to_frame("cell").select(**readings, other=other).get_columns()
    if point.null_count() == comma.null_count():
        doubtful = text.filter(point != comma)
        # A writer that gives every number three decimals leaves no bare whole number among them.
        suspect = doubtful.str.contains(",").any() or (separator == ";" and text.str.contains(r"^\d+$").any())
        if len(doubtful) and suspect:
            raise InputError(
                f"In {where} the mark in {doubtful[0]!r} could be a decimal or a thousands separator. "
                "Save the column without thousands separators, and with decimal points."
            )
    return (comma if comma.null_count() < point.null_count() else point).fill_null(rest).rename(text.name)
