"""What each row's event is, and which rows count as activity."""

from collections.abc import Sequence

import polars as pl

from habitcast.errors import InputError
from habitcast.log import cells, kinds
from habitcast.log.columns import key, listing
from habitcast.log.draft import Draft
from habitcast.progress import notice

_EVENT, _APP, _TIME = pl.col("event"), pl.col("app"), pl.col("time")
_BUILT_IN = (kinds.LAUNCH, *kinds.CONTEXT)
_ABSENT = {
    "event": pl.lit(kinds.LAUNCH, pl.Enum([kinds.LAUNCH])),
    "app": pl.lit(None, pl.Enum([])),
    "amount": pl.lit(None, pl.Float64),
}


def set_events(draft: Draft) -> None:
    """Give events and apps their final names, and drop what the format or the user does not want."""

    def name(text: pl.Expr) -> pl.Expr:
        return cells.tidy(text, draft.escaped).str.normalize("NFC")

    def kind(text: pl.Expr) -> pl.Expr:
        # A built-in kind is known however it is typed, such as `Screen On`.
        bare = text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s_.-]", "")
        built_in = bare.replace_strict({key(kind): kind for kind in _BUILT_IN}, default=None)
        return pl.coalesce(built_in, name(text), pl.lit(kinds.LAUNCH))

    draft.set(**{role: value for role, value in _ABSENT.items() if role not in draft.rows.columns})
    draft.set(app=cells.recode(draft.rows["app"], name))
    if draft.format.clean:
        draft.set(event=draft.format.clean(draft.rows, draft.options["home"]).cast(pl.Enum(_BUILT_IN)))
        draft.drop(_EVENT.is_null(), "a repeat or a system screen")
        draft.set(app=cells.recode(draft.rows.select(pl.when(_EVENT == kinds.LAUNCH).then(_APP)).to_series()))
    elif draft.rows["event"].has_nulls():
        draft.set(event=_EVENT.fill_null(kinds.LAUNCH))
    draft.set(event=cells.recode(draft.rows["event"], kind))
    if draft.format.name == "app-usage" and draft.names("event").to_list() == [kinds.LAUNCH]:
        notice(f"Found no screen rows in English or French in {draft.name}. Drop any others with --ignore-app.")
    if ignored := [*draft.options["ignore_apps"], *draft.options["home"]]:
        draft.drop(_among(draft, "app", ignored), "of an ignored app")


def set_activity(draft: Draft, passive: Sequence[str], check_names: bool) -> None:
    """Mark the rows that make a day active. Other named events go, as no forecast could use them."""
    only, names = draft.options["activity"], draft.names("event")
    known = {name.lower() for name in ("*", *names)} if only else set()
    if check_names and (unknown := [name for name in only if name.lower() not in known]):
        raise InputError(f"{draft.name} has no event {unknown[0]!r}. Give --activity one of: {listing(names)}.")
    counted = _among(draft, "event", only)
    if not only or "*" in only:
        counted |= ~_among(draft, "event", [*kinds.CONTEXT, *(() if only else passive)])
    features = pl.col("features_only").fill_null(False) if "features_only" in draft.rows.columns else pl.lit(False)
    draft.set(active=counted & ~_among(draft, "event", draft.options["not_activity"]) & ~features)
    draft.drop(~(pl.col("active") | features | _among(draft, "event", _BUILT_IN)), "not activity")
    _drop_zeros(draft)


def _drop_zeros(draft: Draft) -> None:
    """A daily table may list every user on every day, and then a zero means that they stayed away."""
    zero, answer = pl.col("active") & (pl.col("amount") == 0), draft.options.get("zero_amounts")
    if answer == "inactive":
        draft.drop(zero, "with amount 0")
    if answer or (share := draft.rows.select(zero.sum() / pl.len()).item()) < 0.1:
        return
    days, stamps, users = draft.rows.select(
        days=_TIME.dt.date().n_unique(), stamps=_TIME.n_unique(), users=pl.col("user").n_unique()
    ).row(0)
    everyone_daily = days > 1 and users > 1 and draft.rows.height >= 0.9 * users * days
    if stamps == days and (share > 0.5 or everyone_daily):
        raise InputError(
            f"{draft.name} is a daily table, and {share:.0%} of its rows have 0 in the column "
            f"{draft.columns['amount']!r}. Are those rows activity? "
            "Give --zero-amounts inactive if they are days without use, or --zero-amounts active if they count."
        )


def _among(draft: Draft, role: str, names: Sequence[str]) -> pl.Expr:
    """Whether a row's event or app is one of `names`, in any letter case."""
    wanted, known = [name.lower() for name in names], draft.names(role)
    return pl.col(role).to_physical().is_in(known.str.to_lowercase().is_in(wanted).arg_true().to_list())
