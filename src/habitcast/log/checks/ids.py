"""Checks that one id is one person: across shards, hostnames and logins, and but for placeholders."""

import re
from collections.abc import Callable

import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.checks.evidence import FINE, Evidence, Mend, Outcome
from habitcast.log.cleaning.combine import as_text, identified
from habitcast.log.cleaning.loading import Loaded
from habitcast.log.planning import users
from habitcast.log.planning.plan import Plan
from habitcast.log.planning.signs import CASES, SPELLINGS, UUID
from habitcast.log.values.columns import listing

_USER, _TABLE, _LOGIN, _DEVICE = (pl.col(name) for name in ("user", "table", "login", "anonymous"))
_LINK = ["user", "anonymous", "login"]
_BARE = _USER.str.replace(r"^0*(\d+)(\.0)?$", "${1}")

#: What programs write when they have no id. Nobody is called so.
_NO_ONE = (
    r"undefined|\[object object\]|anonymous|not[ _]?(authenticated|set|logged[ _]?in)|distinct_?id|user_?id|\(null\)"
    r"|<(null|nil)>|\(none\)|0{8}(-?0{4}){3}-?0{12}|\{\{.*\}\}|\$\{.*\}"
)
#: These could be names, among other names.
_WORDS = r"null|none|nil|nan|n/?a|unknown|guest|anon|true|false|email|id|default|(grand )?total|-"
#: ... and these real numbers.
_NUMBERS = r"0|-1|(0|-1)\.0"
#: Whoever has this many times the rows of the busiest other user is a crowd.
_CROWD = 10
_SEVERAL = 4


def decimal_ids(plan: Plan, _loaded: Loaded) -> Outcome:
    """pandas writes 438 as 438.0 in any shard that has a missing id."""
    if not isinstance(plan.user, str):
        return None
    kinds = {kind for table in plan.tables for kind in SPELLINGS if table.counts[f"{plan.user} {kind}"]}
    if not ("point zero" in kinds and kinds & {"whole", "padded"}) or "fraction" in kinds:
        return FINE
    return _renamed(
        plan,
        f"Some ids in {plan.name} end in '.0' and others do not, so that ending was removed.",
        lambda rows: rows.with_columns(_USER.str.replace(r"^(-?\d+)\.0$", "${1}")),
    )


def letter_case(plan: Plan, loaded: Loaded) -> Outcome:
    """Apple's systems write a UUID in capitals, and most others in small letters."""
    cases = {tuple(bool(table.counts[f"{plan.user} {case}"]) for case in CASES) for table in plan.tables}
    if not (isinstance(plan.user, str) and any(map(any, cases))):
        return None
    # One file with both is from several platforms, which is too common to be worth a pass over the rows.
    if not {(True, False), (False, True)} <= cases:
        return FINE
    ids = _distinct(plan, loaded, ["user"]).filter(_USER.str.contains(UUID))["user"]
    if not len(twins := ids.filter(ids.str.to_lowercase().is_duplicated())):
        return FINE
    small = pl.when(_USER.is_in(twins.implode())).then(_USER.str.to_lowercase()).otherwise(_USER)
    said = f"Some files of {plan.name} have the others' ids in capitals, so those were put in small letters."
    return _renamed(plan, said, lambda rows: rows.with_columns(user=small))


def leading_zeros(plan: Plan, loaded: Loaded) -> Outcome:
    """A spreadsheet turns 007 into 7, but the two can also be different users."""
    if not isinstance(plan.user, str) or plan.options.get("ids") == "text":
        return None
    if plan.options.get("ids") == "numbers":
        said = f"Ids in {plan.name} were read as numbers, without leading zeros."
        return _renamed(plan, said, lambda rows: rows.with_columns(_BARE))
    padded = [number for number, table in enumerate(plan.tables) if table.counts[f"{plan.user} padded"]]
    # Shards may have been pasted into one file.
    within = any(table.counts[f"{plan.user} short"] >= _CROWD for table in plan.tables)
    if len(padded) in (0, len(plan.tables)) and not within:
        return FINE
    seen = _distinct(plan, loaded, ["user", "table"]).with_columns(bare=_BARE)
    long = seen.filter(_USER.str.contains(r"^0\d+$")).unique("user", maintain_order=True)
    # A shard whose ids all have the full width has lost nothing.
    width = long["user"].str.len_bytes().max()
    apart = ~_USER.str.contains(SPELLINGS["padded"]) if within else ~_TABLE.is_in(long["table"].implode())
    short = seen.filter(apart, _USER.str.len_bytes() < width)
    short = short.unique("user", maintain_order=True)
    pairs = long.join(short, on="bare", maintain_order="left")
    if pairs.height < max(3 if within else 2, min(long.height, short.height) / 10):
        return FINE
    one = pairs.row(0, named=True)
    raise InputError(
        f"{plan.tables[one['table']].name} has ids such as {one['user']!r}, and "
        f"{plan.tables[one['table_right']].name} has {pairs.height:,} of them without their leading zeros. "
        "Give --ids 'numbers' if they are the same users, or --ids 'text' if they are not."
    )


def shared_hostnames(plan: Plan, loaded: Loaded) -> Outcome:
    """A phone's export names its user after the device, and many devices have the same name."""
    answer = plan.options.get("phones")
    if not isinstance(plan.user, str) or len(plan.tables) == 1 or not (plan.format.clean or answer == "each"):
        return None
    seen = _distinct(plan, loaded, ["user", "table"])
    shared = seen.filter(_USER.is_duplicated())["user"].unique().sort()
    if answer == "each" and len(shared):
        files = pl.Series(users.file_names(plan.tables))
        own = pl.when(_USER.is_in(shared.implode())).then(pl.lit(files).gather(_TABLE) + "/" + _USER)
        said = f"Several files of {plan.name} have the user {shared[0]!r}, so each file's was named after it."
        return _renamed(plan, said, lambda rows: rows.with_columns(user=own.otherwise(_USER)))
    if not answer and (nameless := {"unknown", "localhost", "android"} & set(shared.str.to_lowercase())):
        raise InputError(
            f"Several files of {plan.name} come from a device called {min(nameless)!r}. "
            "Give --phones 'one' if that is one device, or --phones 'each' if each file is another's."
        )
    return FINE


def logins(plan: Plan, loaded: Loaded) -> Outcome:
    """Rows from before a login, and from a person's other devices, are that person's."""
    if not plan.facts.get("links"):
        return None
    if not any(table.counts["login"] for table in plan.tables):
        return FINE
    # Most visitors never log in, so only the devices of those who do are gathered.
    links = _distinct(plan, loaded, _LINK, _LOGIN.is_not_null())
    related = pl.concat([links["anonymous"], links["login"]]).drop_nulls().unique().implode()
    links = pl.concat([links, _distinct(plan, loaded, _LINK, _LOGIN.is_null() & _DEVICE.is_in(related))])
    named = links.hstack(_people(links)).filter(pl.col("name").is_not_null(), pl.col("name").ne_missing(_USER))
    if named.is_empty():
        return FINE
    whole = named.filter("own").select("user", "name").unique(maintain_order=True)
    by_row = named.filter(~pl.col("own"))

    def join(rows: pl.DataFrame) -> pl.DataFrame:
        names = rows.select("user").join(whole, on="user", how="left", maintain_order="left")["name"]
        rest = rows.select(_LINK).with_row_index().filter(_USER.is_null() | _USER.is_in(by_row["user"].implode()))
        rest = rest.join(by_row, on=_LINK, nulls_equal=True)
        return rows.with_columns(user=names.scatter(rest["index"], rest["name"]).fill_null(rows["user"]))

    devices, people = named.select(pl.coalesce(_DEVICE, _USER).n_unique(), pl.col("name").n_unique()).row(0)
    said = f"Joined {devices:,} anonymous ids in {plan.name} to the {people:,} logins that they became."
    return _renamed(plan, said, join)


def _people(links: pl.DataFrame) -> pl.DataFrame:
    """For each row of `_LINK`, the `name` of its person if it has one, and whether its `user` is all their `own`."""
    seen = pl.DataFrame([ids.set(is_suspect(ids).fill_null(False), None) for ids in links])
    # A login that a crowd of devices share is some program's word for none.
    devices = _DEVICE.drop_nulls().n_unique()
    crowd = devices.over("login") > (devices / 5).clip(_CROWD, _CROWD**2)
    seen = seen.with_columns(pl.when(~crowd).then(_LOGIN))
    # Some exports have one column for both kinds of id, so a device's may be a login already.
    known, person = pl.when(_DEVICE.is_in(_LOGIN.drop_nulls().implode())).then(_DEVICE), pl.col("person")
    seen = seen.with_columns(person=pl.coalesce(_LOGIN, known, _only(_LOGIN, _DEVICE)))
    seen = seen.with_columns(owner=_only(person, _USER)).with_columns(person=pl.coalesce(person, "owner"))
    seen = seen.with_columns(own=pl.col("owner").is_not_null(), single=_only(_USER, person))
    # Someone with a single id keeps it, unless it is a shared device's.
    return seen.select("own", name=pl.coalesce(pl.when(pl.col("own").any().over(person)).then("single"), person))


def is_suspect(ids: pl.Series) -> pl.Series:
    """Which ids could be placeholders."""
    return ids.str.contains(f"(?i)^({_NO_ONE}|{_WORDS}|{_NUMBERS})$")


def placeholders(evidence: Evidence) -> Outcome:
    """An id such as `undefined` pools everyone who has none."""
    if not isinstance(evidence.plan.user, str) or evidence.plan.format.clean:
        return None
    ids = evidence.sample.users
    suspects, others = evidence.untrusted(ids.filter(is_suspect(ids))), ids.filter(~is_suspect(ids))
    if not (suspects and len(others)):
        return FINE
    rows = dict(evidence.rows["user"].value_counts().iter_rows())
    crowd = [
        name for name in suspects if len(others) >= 10 and rows[name] > _CROWD * max(map(rows.__getitem__, others))
    ]
    # The analytics vendors refuse such words as ids. Elsewhere they stand out only among ids that a program made up.
    made_up = evidence.plan.format.linked or others.str.contains(r"[\d@]").sum() >= max(_SEVERAL, 0.9 * len(others))
    certain = f"{_NO_ONE}|{_WORDS}" if made_up else _NO_ONE
    found = [name for name in suspects if name in crowd or re.fullmatch(certain, name, re.IGNORECASE)]
    # Real ids that start at 0 leave no wide gap after it.
    numbers = others.cast(pl.Float64, strict=False).drop_nulls().sort()
    apart = numbers.is_empty() or numbers[0] * (len(numbers) - 1) > _CROWD * (numbers[-1] - numbers[0])
    if made_up and not (numbers < 0).any():
        found += [name for name in suspects if re.fullmatch(_NUMBERS, name) and (apart or name.startswith("-"))]
    if not (found := sorted(set(found))):
        return FINE
    return Mend(
        f"Took {listing(found, 8)} in {evidence.plan.name} for no user. If one is a real id, name it with --trust.",
        rows=lambda draft: draft.drop(draft.among("user", found, exact=True), users.NO_USER),
    )


def _only(value: pl.Expr, key: pl.Expr) -> pl.Expr:
    """The one value that the rows with a key have; null if they have none or several."""
    return pl.when(key.is_not_null() & (value.min() == value.max()).over(key)).then(value.min().over(key))


def _distinct(plan: Plan, loaded: Loaded, columns: list[str], *where: pl.Expr) -> pl.DataFrame:
    """The log's distinct rows in some columns of `identified`, with ids as text."""

    def split(place: int, rows: pl.DataFrame) -> dict[int, pl.DataFrame]:
        return {
            0: as_text(identified(plan, place, rows).select(columns)).filter(*where, True).unique(maintain_order=True)
        }

    groups = loaded.batches.regroup(split, 1).map(lambda tables: pl.concat(tables).unique(maintain_order=True))
    return groups.collect("Comparing ids")[0]


def _renamed(plan: Plan, said: str, rename: Callable[[pl.DataFrame], pl.DataFrame]) -> Mend:
    return Mend(said, plan={"renames": (*plan.renames, rename)})
