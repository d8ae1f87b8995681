"""What each row's event is, and which rows count as activity."""

from collections.abc import Sequence

import polars as pl

from habitcast.core import kinds
from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.log.cleaning.draft import Draft
from habitcast.log.events import EventLog
from habitcast.log.partitions.logs import PartitionedLog
from habitcast.log.planning.plan import Plan
from habitcast.log.values import cells
from habitcast.log.values.columns import listing
from habitcast.log.values.names import built_in_kind

ZERO = pl.col("active") & (pl.col("amount") == 0)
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
        return cells.tidy(text, draft.plan.escaped).str.normalize("NFC")

    def kind(text: pl.Expr) -> pl.Expr:
        built_in = text.map_elements(built_in_kind, return_dtype=pl.String)
        return pl.coalesce(built_in, name(text), pl.lit(kinds.LAUNCH))

    draft.set(**{role: value for role, value in _ABSENT.items() if role not in draft.rows.columns})
    draft.set(app=cells.recode(draft.rows["app"], name))
    if draft.plan.format.clean:
        draft.set(event=draft.plan.format.clean(draft.rows, draft.plan.options["home"]).cast(pl.Enum(_BUILT_IN)))
        draft.drop(_EVENT.is_null(), "a repeat or a system screen")
        of_an_app = _EVENT.is_in([kinds.LAUNCH, kinds.NOTIFICATION, kinds.INSTALL])
        draft.set(app=cells.recode(draft.rows.select(pl.when(of_an_app).then(_APP)).to_series()))
    elif draft.rows["event"].has_nulls():
        draft.set(event=_EVENT.fill_null(kinds.LAUNCH))
    draft.set(event=cells.recode(draft.rows["event"], kind))
    if ignored := [*draft.plan.options["ignore_apps"], *draft.plan.options["home"]]:
        draft.drop(_among(draft, "app", ignored), "of an ignored app")


def set_activity(draft: Draft) -> None:
    """Mark the rows that make a day active. Other named events go, as no forecast could use them."""
    only, passive = draft.plan.options["activity"], draft.plan.facts["passive"]
    counted = _among(draft, "event", only)
    if not only or "*" in only:
        counted |= ~_among(draft, "event", [*kinds.CONTEXT, *(() if only else passive)])
    features = pl.col("features_only").fill_null(False) if "features_only" in draft.rows.columns else pl.lit(False)
    draft.set(active=counted & ~_among(draft, "event", draft.plan.options["not_activity"]) & ~features)
    draft.drop(~(pl.col("active") | features | _among(draft, "event", _BUILT_IN)), "not activity")
    if draft.plan.options.get("zero_amounts") == "inactive":
        draft.drop(ZERO, "with amount 0")


def check_events(plan: Plan, names: Sequence[str], by_user: bool) -> None:
    """Check the choice of activity, if it is `by_user` and not a model's, against the whole log's event `names`."""
    if plan.format.if_only_launches and names == [kinds.LAUNCH]:
        notice(f"{plan.name}: {plan.format.if_only_launches}")
    known = {name.lower() for name in ("*", *names)}
    if by_user and names and (unknown := [name for name in plan.options["activity"] if name.lower() not in known]):
        raise InputError(f"{plan.name} has no event {unknown[0]!r}. Give --activity one of: {listing(names)}.")


def check_zeros(plan: Plan, log: PartitionedLog, zeros: int) -> None:
    """A daily table may list every user on every day, and then a zero means that they stayed away."""
    if plan.options.get("zero_amounts") or (share := zeros / log.rows) < 0.1:
        return

    def by_day(partition: EventLog) -> tuple[pl.DataFrame, int]:
        return partition.events.group_by(partition.day).agg(first=_TIME.min(), last=_TIME.max()), len(partition.users)

    spans, counts = zip(*log.partitions.map(by_day).collect("Checking amounts"), strict=True)
    days = pl.concat(spans).group_by("day").agg(one_stamp=pl.min("first") == pl.max("last"))
    everyone_daily = days.height > 1 and sum(counts) > 1 and log.rows >= 0.9 * sum(counts) * days.height
    if days["one_stamp"].all() and (share > 0.5 or everyone_daily):
        raise InputError(
            f"{plan.name} is a daily table, and {share:.0%} of its rows have 0 in the column "
            f"{plan.facts['columns']['amount']!r}. Are those rows activity? "
            "Give --zero-amounts inactive if they are days without use, or --zero-amounts active if they count."
        )


def _among(draft: Draft, role: str, names: Sequence[str]) -> pl.Expr:
    """Whether a row's event or app is one of `names`, in any letter case."""
    wanted, known = [name.lower() for name in names], draft.names(role)
    return pl.col(role).to_physical().is_in(known.str.to_lowercase().is_in(wanted).arg_true().to_list())
