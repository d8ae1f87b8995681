"""Whose rows they are."""

from itertools import takewhile
from pathlib import PurePath

import polars as pl

from habitcast.errors import InputError
from habitcast.log import cells
from habitcast.log.draft import Draft
from habitcast.log.paths import DATA_ENDING
from habitcast.log.rows import id_role

#: The share of identified rows that an id column must cover.
_NEARLY_ALL = 0.9


def set_users(draft: Draft) -> None:
    """Take ids from one column for the whole log: falling back row by row would split a person at login."""
    without = [part.name for part in draft.parts if not part.columns.get("user")]
    if len(without) == len(draft.parts):
        draft.set(user=_phones(draft))
        return
    if without:
        raise InputError(f"{without[0]} has no user column, and other files of {draft.name} do. Add one to it.")
    sources = {id_role(draft.format, name): name for part in draft.parts[::-1] for name in part.columns["user"]}
    ids = [cells.recode(draft.rows[role], lambda text: cells.ids(text, draft.escaped)) for role in sorted(sources)]
    identified = pl.select(pl.any_horizontal(values.is_not_null() for values in ids).sum()).item()
    chosen = next((values for values in ids if values.count() >= _NEARLY_ALL * identified), None)
    if chosen is None:
        shares = ", ".join(f"{sources[values.name]!r} {values.count() / identified:.0%}" for values in ids)
        raise InputError(
            f"No id column of {draft.name} is in nearly every row ({shares}). "
            "Choose one with --user; rows without it are then dropped."
        )
    draft.rows = draft.rows.drop(*sources).with_columns(user=chosen)
    draft.columns["user"] = sources[chosen.name]
    draft.drop(pl.col("user").is_null(), "with no user")


def _phones(draft: Draft) -> pl.Expr:
    """One user for all the files, or one for each, named after it."""
    answer, several = draft.options.get("phones"), len(draft.parts) > 1
    if several and not answer:
        raise InputError(
            f"The {len(draft.parts)} files of {draft.name} have no user column. "
            "Give --phones one if they come from one phone, or --phones each if each is another's."
        )
    users = ["user"]
    if answer == "each":
        paths = [PurePath(part.name).parts for part in draft.parts]
        shared = len(
            list(takewhile(lambda level: len(set(level)) == 1, zip(*(path[:-1] for path in paths), strict=False)))
        )
        names = ["/".join(path[shared:]) for path in paths]
        stems = [DATA_ENDING.sub("", DATA_ENDING.sub("", name)) for name in names]
        users = stems if len(set(stems)) == len(stems) else names
    ids = pl.Series(users, dtype=pl.Enum(sorted(set(users))))
    return pl.lit(ids).gather("part") if len(users) > 1 else pl.lit(users[0], ids.dtype)
