"""Checks of a log's launches: their name, whether they have an order, and screens that are no apps."""

import polars as pl

from habitcast.core import kinds
from habitcast.core.errors import InputError
from habitcast.log.checks.evidence import FINE, Evidence, Mend, Outcome
from habitcast.log.cleaning.activity import SYSTEM
from habitcast.log.cleaning.draft import Draft
from habitcast.log.formats import android
from habitcast.log.values import cells
from habitcast.log.values.columns import key, listing
from habitcast.log.values.names import COVERED_MINUTES, SAME_LAUNCH_SECONDS, is_opening

_USER, _TIME, _EVENT, _APP = (pl.col(name) for name in ("user", "time", "event", "app"))
#: A person's launches are of at least so many apps, where a product's own log names a platform or two.
_SEVERAL_APPS = 3
_LEAST_ROWS = 15
#: A home screen lies between this share of the launches of other apps, and is mostly left within so many seconds.
_BETWEEN, _SECONDS = 0.6, 15
#: With such a name, it takes less evidence.
_HOME_NAME = r"(?i)launcher|\bhome(\b|screen)"


def renamed_launches(evidence: Evidence) -> Outcome:
    """Launches may be called `app_open`: throughout, on one platform, or since a release."""
    if not (len(evidence.head.apps) and evidence.column("event")) or evidence.plan.format.clean:
        return None
    rows = evidence.rows.filter("active", _APP.is_not_null())
    names = [name for name in evidence.untrusted(rows["event"].unique().sort().cast(pl.String)) if name != kinds.LAUNCH]
    found = [name for name in evidence.like.get("launches", ()) if name in evidence.head.names("event")]
    if names and rows.group_by("user").agg(_APP.n_unique())["app"].max() >= _SEVERAL_APPS:  # type: ignore[operator]
        # The best-known name first, since a log may tell of one launch both as a start and as a resume.
        for name in sorted(names, key=lambda name: (not is_opening(name), "open" not in key(name)))[:20]:
            launches = rows.filter(_EVENT.cast(pl.String).is_in([kinds.LAUNCH, *found]))
            if name not in found and _stands_in(rows.filter(name == _EVENT), launches, name):
                found.append(name)
    if not found:
        return FINE

    def rename(draft: Draft) -> None:
        draft.set(event=cells.recode(draft.rows["event"], lambda text: text.replace(found, kinds.LAUNCH)))

    said = f"Took the event {listing(found)} in {evidence.plan.name} for a launch. If it is none, name it with --trust."
    return Mend(said, rows=rename, reading={"launches": sorted({*found, *evidence.like.get("launches", ())})})


def _stands_in(rows: pl.DataFrame, launches: pl.DataFrame, name: str) -> bool:
    """Whether an event's rows come in place of launches, and not along with them."""
    before = rows.select("user", "time").join_asof(
        launches.select("user", "time", near=_TIME), on="time", by="user", strategy="nearest", check_sortedness=False
    )
    seconds = (before["time"] - before["near"]).dt.total_seconds().abs()
    if is_opening(name):
        return (seconds <= SAME_LAUNCH_SECONDS).sum() <= rows.height / 2
    # Under any other name, it must take over from launches, for the same users and apps.
    spans = launches.group_by("user").agg(first=_TIME.min(), last=_TIME.max())
    among = rows.join(spans, on="user").select(_TIME.is_between("first", "last")).to_series()
    same_apps = rows["app"].is_in(launches["app"].unique().implode()).sum() >= rows.height / 2
    if len(among) < _LEAST_ROWS / 2:
        return False
    times = launches["time"].sort()
    in_turn = (rows["time"] >= times[len(times) // 2]).all() or (rows["time"] <= times[len(times) // 2]).all()
    return bool(in_turn and same_apps and among.sum() <= len(among) / 50)


def totals(evidence: Evidence) -> Outcome:
    """Rows that give each app once for a day or an hour are totals, in no order of use."""
    if len(evidence.head.apps) < 2 or not (evidence.column("amount") or evidence.spare):
        return None
    launches = _launches(evidence)
    on_the_hour = (_TIME.dt.minute() == 0) & (_TIME.dt.second() == 0)
    if not (evidence.daily or launches.select(on_the_hour.all()).item()):
        return FINE
    stamps, distinct = launches.n_unique(["user", "time"]), launches.n_unique(["user", "time", "app"])
    if stamps < 2 or launches.height < max(_LEAST_ROWS / 2, 1.5 * stamps) or distinct < 0.99 * launches.height:
        return FINE
    said = f"{evidence.plan.name} has each app's totals, in no order of use, so it supports no next-app forecast."
    return Mend(said, log={"ordered": False})


def known_screens(evidence: Evidence) -> Outcome:
    """Home and lock screens, keyboards and System UI, in a layout that does not drop them by itself."""
    apps = evidence.head.apps
    if len(apps) < 2 or evidence.plan.format.clean:
        return None
    system = evidence.untrusted(
        apps.filter(apps.str.to_lowercase().str.contains(f"^({android.HOME}|{android.OVERLAY})$"))
    )
    # Beside `ios` and `web`, `android` is a platform.
    if not apps.str.contains(r"\w\.\w+\.\w").any():
        system = [name for name in system if name.lower() != "android"]
    if not system or len(system) == len(apps) or kinds.LAUNCH not in evidence.sample.names("event"):
        return FINE

    def drop(draft: Draft) -> None:
        launch = draft.among("event", [kinds.LAUNCH])
        over = launch & draft.among("app", [name for name in system if android.is_overlay(name)])
        # An app that comes back from under a keyboard or a dialog was never left.
        same = [pl.when(~over).then(value).forward_fill().shift() == value for value in (_USER, _APP, launch)]
        back = launch & over.shift() & pl.all_horizontal(same) & (_TIME.diff().dt.total_minutes() < COVERED_MINUTES)
        draft.drop((launch & draft.among("app", system)) | back.fill_null(False), SYSTEM)

    return Mend(
        f"Left out {listing(system, 8)} from {evidence.plan.name} as system screens. Name a real app with --trust.",
        rows=drop,
    )


def unknown_homes(evidence: Evidence) -> Outcome:
    """An app that lies between most pairs of others, and is left within seconds, is how the user gets to them."""
    if len(evidence.head.apps) <= _SEVERAL_APPS or evidence.daily:
        return None
    stay = pl.when(_USER.shift(-1) == _USER).then(_TIME.shift(-1) - _TIME).dt.total_seconds()
    # People go home before they put the phone away, and that stay ends when the screen goes dark.
    launch, dark = (_EVENT.cast(pl.String) == kind for kind in (kinds.LAUNCH, kinds.SCREEN_OFF))
    steps = evidence.rows.select("user", "time", app=pl.when(launch).then(_APP), dark=dark)
    steps = steps.filter(_APP.is_not_null() | pl.col("dark")).filter(
        _APP.ne_missing(_APP.shift()) | (_USER.shift() != _USER)
    )
    apps = (
        steps.with_columns(stay=stay)
        .drop_nulls("app")
        .filter(_APP.ne_missing(_APP.shift()) | (_USER.shift() != _USER))
        .group_by("user", "app")
        .agg(pl.len(), pl.median("stay"), long=pl.col("stay").clip(0, 120).sum())
    )
    count, others = pl.col("len"), pl.col("len").sum().over("user") - pl.col("len")
    brief = (pl.col("stay") <= (pl.col("stay").median().over("user") / 2).clip(0, _SECONDS)) & (
        pl.col("long") / count < (pl.col("long").sum().over("user") - pl.col("long")) / others
    )
    # A favourite app can reach the share by chance on a log's first day.
    between, named = count >= _BETWEEN * others + others.sqrt() / 2, _APP.cast(pl.String).str.contains(_HOME_NAME)
    likely = (between & brief) | (named & (between | (brief & (count >= _BETWEEN / 2 * others))))
    hubs = apps.filter(count >= _LEAST_ROWS, pl.len().over("user") > _SEVERAL_APPS, likely)
    # Most of an app's use must be of this kind, or it is only one person's favourite.
    total = apps.group_by("app").agg(total=count.sum())
    hubs = hubs.group_by("app").agg(count.sum()).join(total, on="app").filter(count >= pl.col("total") / 2)
    if not (found := evidence.untrusted(hubs.sort("len", "app", descending=[True, False])["app"].cast(pl.String))):
        return FINE
    raise InputError(
        f"In {evidence.plan.name}, {found[0]!r} keeps coming between other apps, like a home screen. "
        f"Give --home {found[0]!r} if it is one, or --trust {found[0]!r} if it is an app."
        + (f" The same goes for {listing(found[1:])}." if found[1:] else "")
    )


def _launches(evidence: Evidence) -> pl.DataFrame:
    return evidence.rows.select("user", "time", "app", "event").filter(
        _EVENT.cast(pl.String) == kinds.LAUNCH, _APP.is_not_null()
    )
