"""What each row's event is, and which rows count as activity."""

from collections.abc import Sequence

import polars as pl

from habitcast.core import kinds
from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.log.cleaning.draft import Draft
from habitcast.log.formats.passive import is_passive, is_removal
from habitcast.log.planning.plan import Plan
from habitcast.log.values import cells
from habitcast.log.values.columns import listing
from habitcast.log.values.names import built_in_kind

#: Reasons for which a row is dropped, here or by a check.
PASSIVE, IDLE, SYSTEM = "not activity", "with amount 0", "a repeat or a system screen"
_EVENT, _APP = pl.col("event"), pl.col("app")
_BUILT_IN = (kinds.LAUNCH, *kinds.CONTEXT)
_ABSENT = {
    "event": pl.lit(kinds.LAUNCH, pl.Enum([kinds.LAUNCH])),
    "app": pl.lit(None, pl.Enum([])),
    "amount": pl.lit(None, pl.Float64),
}


def set_events(draft: Draft) -> None:
    """Give events and apps their final names, and drop what the format or the user does not want."""

    def name(text: pl.Expr) -> pl.Expr:
        return cells.tidy(text, draft.plan.escaped).str.normalize("NFC")

    def kind(text: pl.Expr) -> pl.Expr:
        built_in = text.map_elements(built_in_kind, return_dtype=pl.String)
        return pl.coalesce(built_in, name(text), pl.lit(kinds.LAUNCH))

    draft.set(**{role: value for role, value in _ABSENT.items() if role not in draft.rows.columns})
    draft.set(app=cells.recode(draft.rows["app"], name))
    if draft.plan.format.clean:
        draft.set(event=draft.plan.format.clean(draft.rows, draft.plan.options["home"]).cast(pl.Enum(_BUILT_IN)))
        draft.drop(_EVENT.is_null(), SYSTEM)
        of_an_app = _EVENT.is_in([kinds.LAUNCH, kinds.NOTIFICATION, kinds.INSTALL])
        draft.set(app=cells.recode(draft.rows.select(pl.when(of_an_app).then(_APP)).to_series()))
    elif draft.rows["event"].has_nulls():
        draft.set(event=_EVENT.fill_null(kinds.LAUNCH))
    draft.set(event=cells.recode(draft.rows["event"], kind))
    if ignored := [*draft.plan.options["ignore_apps"], *draft.plan.options["home"]]:
        draft.drop(draft.among("app", ignored), "of an ignored app")


def passive_names(plan: Plan, names: Sequence[str]) -> list[str]:
    """The events that the format or a model knows users not to cause, and those of `names` that say so themselves."""
    trusted = {name.lower() for name in plan.options.get("trust", ())}
    known = {
        name.lower(): name for name in [*filter(is_passive, names), *plan.facts["passive"]] if name not in _BUILT_IN
    }
    return sorted(name for lower, name in known.items() if lower not in trusted)


def set_activity(draft: Draft) -> None:
    """Mark the rows that make a day active. Other named events go, as no forecast could use them."""
    names = draft.names("event").to_list()
    only, passive = draft.plan.options["activity"], passive_names(draft.plan, names)
    counted = draft.among("event", only)
    if not only or "*" in only:
        counted |= ~draft.among("event", [*kinds.CONTEXT, *(() if only else passive)])
    features = pl.col("features_only").fill_null(False) if "features_only" in draft.rows.columns else pl.lit(False)
    draft.set(active=counted & ~draft.among("event", draft.plan.options["not_activity"]) & ~features)
    if removals := [name for name in names if is_removal(name) or name in draft.plan.format.removals]:
        removed = draft.rows["event"].filter(
            draft.rows.select(draft.among("event", removals) & ~pl.col("active")).to_series()
        )
        renamed = dict.fromkeys(removed.unique(), kinds.UNINSTALL)
        draft.set(event=cells.recode(draft.rows["event"], lambda text: text.replace(renamed)))
    draft.drop(~(pl.col("active") | features | draft.among("event", _BUILT_IN)), PASSIVE)
    if draft.plan.options.get("zero_amounts") == "inactive":
        draft.drop(pl.col("active") & (pl.col("amount") == 0), IDLE)


def check_events(plan: Plan, names: Sequence[str], by_user: bool) -> None:
    """Check the choice of activity, if it is `by_user` and not a model's, against the whole log's event `names`."""
    if plan.format.if_only_launches and names == [kinds.LAUNCH]:
        notice(f"{plan.name}: {plan.format.if_only_launches}")
    known = {name.lower() for name in ("*", *names)}
    if by_user and names and (unknown := [name for name in plan.options["activity"] if name.lower() not in known]):
        raise InputError(f"{plan.name} has no event {unknown[0]!r}. Give --activity one of: {listing(names)}.")
