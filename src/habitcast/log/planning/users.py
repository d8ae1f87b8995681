"""Whose rows they are."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePath

from habitcast.core.errors import InputError
from habitcast.log.formats.layouts import Format
from habitcast.log.planning.rows import Survey, id_role
from habitcast.log.sources.paths import DATA_ENDING
from habitcast.log.values.columns import present

NO_USER = "with no user"
#: The share of identified rows that an id column must cover.
_NEARLY_ALL = 0.9


def id_column(surveys: Sequence[Survey], counts: Counter[str], format: Format, name: str) -> tuple[str, str] | None:
    """The column with the ids, as the rows and as the tables call it; None if the tables have none.

    It is one column for the whole log: falling back row by row would split a person at login. Only rows that show
    which device became which login can fill its gaps.
    """
    without = [survey.name for survey in surveys if not survey.columns.get("user")]
    if len(without) == len(surveys):
        return None
    if without:
        raise InputError(f"{without[0]} has no user column, and other files of {name} do. Add one to it.")
    sources = {id_role(format, column): column for survey in surveys[::-1] for column in survey.columns["user"]}
    for role, column in sorted(sources.items()):
        if counts[role] >= _NEARLY_ALL * counts["identified"]:
            return role, column
    for role, column in sorted(sources.items()):
        # Some rows have both ids if the two columns together have more than there are rows.
        if counts[role] + counts["login"] > counts["identified"] and present(
            format.columns.get("anonymous", ()), [column]
        ):
            return role, column
    shares = ", ".join(f"{sources[role]!r} {counts[role] / counts['identified']:.0%}" for role in sorted(sources))
    raise InputError(
        f"No id column of {name} is in nearly every row ({shares}). "
        "Choose one with --user; rows without it are then dropped."
    )


def phones(surveys: Sequence[Survey], answer: str | None, name: str) -> list[str]:
    """The user of each table that names none: the same for all, or one for each, named after its file."""
    if len(surveys) > 1 and not answer:
        raise InputError(
            f"The {len(surveys)} files of {name} have no user column. "
            "Give --phones 'one' if they come from one phone, or --phones 'each' if each is another's. "
            "If a column does tell users apart, name it with --user."
        )
    return file_names(surveys) if answer == "each" else ["user"] * len(surveys)


def file_names(surveys: Sequence[Survey]) -> list[str]:
    """A short name for each table that no other has."""
    paths = [PurePath(survey.name).parts for survey in surveys]
    levels = zip(*(path[:-1] for path in paths), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    names = ["/".join(path[shared:]) for path in paths]
    stems = [DATA_ENDING.sub("", DATA_ENDING.sub("", name)) for name in names]
    return stems if len(set(stems)) == len(stems) else names
