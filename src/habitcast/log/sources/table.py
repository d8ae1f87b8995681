"""A table whose columns are known before any of them is read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import polars as pl

from habitcast.core.errors import InputError

#: The column in which a text file's rows hold something only if they are malformed.
MALFORMED = "\0malformed"


@dataclass(frozen=True)
class Table:
    """One file, sheet or in-memory table. A nested field is the column `outer.inner`."""

    name: str
    columns: Sequence[str]
    #: Gives at least the columns asked for, and perhaps `MALFORMED`.
    scan: Callable[[Sequence[str]], pl.LazyFrame]
    #: The format, where the file's own structure settles it.
    format: str | None = None
    #: The separator of delimited text, whose cells may be escaped.
    separator: str | None = None
    #: Whether the columns are called "1", "2", ... for want of a header.
    headerless: bool = False
    #: Whether it need not be part of the log: a sheet among others, or a file with an unknown ending.
    optional: bool = False

    @classmethod
    def of(cls, name: str, frame: pl.LazyFrame, format: str | None = None, separator: str | None = None) -> "Table":
        """Wrap a frame, with the fields of its structs as columns of their own."""
        frame = flatten(frame)
        names = [name for name in frame.collect_schema() if name != MALFORMED]
        columns = distinct(names)
        frame = frame.rename(dict(zip(names, columns, strict=True)))
        return cls(name, columns, lambda _: frame, format, separator)

    def head(self, names: Sequence[str], rows: int) -> pl.DataFrame:
        """The first rows of some columns."""
        return self.scan(names).select(pl.col(name) for name in dict.fromkeys(names)).head(rows).collect()

    def headed(self, names: Sequence[str]) -> "Table":
        """A headerless table with these names for its columns."""
        frame = self.scan(self.columns).rename(dict(zip(self.columns, names, strict=True)))
        return replace(self, columns=names, scan=lambda _: frame, headerless=False)


def flatten(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Replace each struct by its fields, at any depth."""
    while structs := [name for name, dtype in frame.collect_schema().items() if isinstance(dtype, pl.Struct)]:
        frame = frame.unnest(pl.selectors.by_name(structs), separator=".")
    return frame


def distinct(names: Iterable[object]) -> list[str]:
    """Column names that Polars can select by. Spaces, which `key` ignores, set repeats and patterns apart."""
    seen: dict[str, int] = {}
    result = []
    for name in names:
        text = "" if name is None else str(name).strip()
        seen[text] = seen.get(text, -1) + 1
        result.append(" " * text.startswith(("*", "^")) + text + " " * seen[text])
    return result


@contextmanager
def explained(name: str, *errors: type[BaseException]) -> Iterator[None]:
    """Turn a library's complaint about the file `name` into a message for the user."""
    expected: tuple[type[BaseException], ...] = (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        UnicodeError,
        OSError,
        *errors,
    )
    try:
        yield
    except expected as error:
        cause = str(getattr(error, "strerror", None) or error).partition("\n")[0][:200]
        if isinstance(error, UnicodeError) or "utf-8" in cause.lower():
            raise InputError(f'{name} is not UTF-8 text. Save it again as "CSV UTF-8" or xlsx.') from None
        if "CSV malformed" in cause or 'could not parse `"' in cause:
            raise InputError(
                f'{name} has a stray or unclosed " mark. Put such a cell in quotes, and double the marks inside it.'
            ) from None
        raise InputError(f"Cannot read {name}: {cause!r}. Check the file, or export it again.") from None
