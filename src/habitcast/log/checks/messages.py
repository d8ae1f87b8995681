"""Checks for events that users did not cause, such as the product's own messages."""

import re
from dataclasses import dataclass

import polars as pl

from habitcast.core import kinds
from habitcast.core.errors import InputError
from habitcast.log.checks.evidence import FINE, Evidence, Mend, Outcome
from habitcast.log.cleaning.activity import PASSIVE
from habitcast.log.formats.passive import is_passive, may_be_passive
from habitcast.log.values.columns import listing
from habitcast.log.values.names import is_opening

_USER, _EVENT, _DAY = pl.col("user"), pl.col("event"), pl.col("day")
#: A blast reaches at least so many users. From `_MANY`, no share of the population is needed as well.
_FEW, _MANY = 4, 20
_MOMENT_MINUTES = 10
#: A user is away once they have done nothing else for so many days.
_AWAY = 7
#: A shorter fixed delay after a visit could be a habit.
_LEAST_DELAY = 3
_MOST_SUSPECTS, _MOST_NAMES = 10, 100
_CLOSING = re.compile(r"close|background|pause|stop|exit", re.IGNORECASE)


def by_name(evidence: Evidence) -> Outcome:
    """Events such as `email_delivered`, which cleaning has left out already."""
    plan = evidence.plan
    if plan.format.clean or plan.options["activity"]:
        return None
    if not evidence.column("event"):
        _ask_for_the_column(evidence)
        return None
    if not (found := [name for name in evidence.head.reading["passive"] if name not in plan.facts["passive"]]):
        return FINE
    return Mend(_left_out(evidence, found))


def _ask_for_the_column(evidence: Evidence) -> None:
    """Messages, and the closing of apps, would count in silence if their column had an unusual name."""
    for column, values in {} if evidence.is_settled("event") else evidence.spare.items():
        # Most spare columns have too many values to be events, which a few rows show.
        if values.head(2 * _MOST_NAMES).n_unique() > _MOST_NAMES:
            continue
        names = values.drop_nulls().unique(maintain_order=True).head(_MOST_NAMES).to_list()
        opens = evidence.column("app") and any(map(is_opening, names))
        found = evidence.untrusted([name for name in names if is_passive(name) or (opens and _CLOSING.search(name))])
        # A status such as `uninstalled` describes the user, and not the row.
        if found and len(names) > 1 and evidence.varies_within_users(values):
            raise InputError(
                f"The column {column!r} of {evidence.plan.name} has {listing(found, 3)}, which may be no use of the "
                f"product. Give --event {column!r} if it names the events, or --event '' if every row is activity."
            )


def by_evidence(evidence: Evidence) -> Outcome:
    """An event that reaches users who are away as much as those who are present is not their doing."""
    rows = evidence.rows.filter("active")
    names = rows["event"].unique().sort().cast(pl.String)
    if len(names) < 2 or evidence.plan.options["activity"]:
        return None
    open_to_doubt = set(evidence.untrusted(names)) - {kinds.LAUNCH, *evidence.like.get("events", ())}
    if not open_to_doubt or len(evidence.sample.users) < _FEW:
        return FINE
    days = _user_days(rows)
    blasts = [name for name in _blasts(days, not evidence.daily) if name in open_to_doubt]
    blasts = [name for name in blasts[:_MOST_SUSPECTS] if _Reach.of(days, name, blasts).is_even()]
    sent = [*blasts, *(name for name in _reminders(days) if name in open_to_doubt)]
    # People write several messages at a sitting, where a product sends one.
    singly = days.group_by("event").agg(pl.mean("rows")).filter(pl.col("rows") < 1.5)["event"].cast(pl.String)
    named = [name for name in sorted(open_to_doubt.intersection(singly)) if may_be_passive(name)][:_MOST_SUSPECTS]
    found = list(dict.fromkeys([*sent, *(name for name in named if _Reach.of(days, name, sent).is_surely_even())]))
    if doubtful := [name for name in found if not (name in sent and may_be_passive(name))]:
        how = "many users at once" if doubtful[0] in blasts else "users"
        raise InputError(
            f"In {evidence.plan.name}, the event {doubtful[0]!r} reaches {how} whether or not they do anything else, "
            f"as a message does. Give --not-activity {doubtful[0]!r} if users do not cause it, or "
            f"--trust {doubtful[0]!r} if they do."
            + (f" The same goes for {listing(doubtful[1:])}." if doubtful[1:] else "")
        )
    if not found:
        return FINE
    return Mend(
        _left_out(evidence, found),
        rows=lambda draft: draft.drop(draft.among("event", found), PASSIVE),
        reading={"passive": sorted({*evidence.head.reading["passive"], *found})},
    )


def _left_out(evidence: Evidence, names: list[str]) -> str:
    return (
        f"Users do not cause {listing(names, 8)}, so such rows of {evidence.plan.name} are not activity. "
        "If they do, name the event with --trust."
    )


def _user_days(rows: pl.DataFrame) -> pl.DataFrame:
    """For each user, day and event: its `rows`, its first `moment`, and whether it is `alone` or on a `first` day."""
    minute = pl.col("time").dt.hour().cast(pl.Int32) * 60 + pl.col("time").dt.minute()
    days = rows.group_by("user", "day", "event", maintain_order=True).agg(pl.first("time"), rows=pl.len())
    newcomer = _USER.ne_missing(_USER.shift())
    opens = newcomer | _DAY.ne_missing(_DAY.shift())
    first = pl.when(newcomer).then(_DAY).forward_fill() == _DAY
    return days.with_columns(
        moment=minute // _MOMENT_MINUTES, alone=opens & opens.shift(-1).fill_null(True), first=first
    )


def _reminders(days: pl.DataFrame) -> list[str]:
    """The events that come by themselves some days after a user's last visit: a fixed number, or never only a few."""
    after_a_visit = ~pl.col("first") & (_EVENT.shift() != _EVENT)
    delays = days.select("event", delay=_DAY.diff() * pl.col("alone")).filter(days.select(after_a_visit).to_series())
    usual = delays.group_by("event", "delay").len().with_columns(share=pl.col("len") / pl.sum("len").over("event"))
    # A week apart is how weekly habits go.
    fixed = usual.filter(pl.col("delay") >= _LEAST_DELAY, pl.col("share") >= 0.8, pl.col("len") >= _MANY / 2)
    fixed = fixed.filter((pl.col("delay") != 7) | (usual.filter(delay=7)["len"].sum() < 1.5 * pl.col("len")))
    return sorted({*fixed["event"].cast(pl.String), *_always_late(days, delays)})


def _always_late(days: pl.DataFrame, delays: pl.DataFrame) -> list[str]:
    """The events that follow an absence far more often than chance would have it, given the users' other returns."""
    gaps = days.select(_DAY.diff().filter(~pl.col("first"))).to_series()
    returns, absences = int((gaps > 0).sum()), int((gaps >= _LEAST_DELAY).sum())
    counts = delays.group_by("event").agg(pl.len(), late=(pl.col("delay") >= _LEAST_DELAY).sum())
    found = []
    for name, _, late in counts.filter(pl.col("late") >= (0.95 * pl.col("len")).clip(_FEW)).iter_rows():
        usual = (absences - late + 1) / (returns - late + 2)
        if usual < 0.5 and usual**late < (1e-3 if may_be_passive(name) else 1e-9):
            found.append(name)
    return found


def _blasts(days: pl.DataFrame, timed: bool) -> list[str]:
    """The events that mostly come in bursts: to many users at one moment, or on one day and not on those around it."""
    users, known, at_once, alone = (pl.col(name) for name in ("users", "known", "at_once", "alone"))
    before, after = (users.rolling_sum_by(day, "8i").over("event") - users for day in (_DAY, -_DAY))
    spike = (pl.col("around") >= 7) & (users >= 3 * (before + after) / pl.col("around"))
    together = (at_once >= (known / 2).clip(_FEW, _MANY)) & (at_once >= users / 2)
    everyone = users >= (0.8 * known).clip(_FEW)
    absentees = (users >= (known / 20).clip(_MANY)) & (alone >= 0.8 * users)
    without_fail = (users >= 0.95 * known) & (known >= _MANY)
    # A daily habit can have its fixed hour too, but it does not have nearly everyone.
    burst = (spike & (together | everyone | absentees)) | (together & everyone) | without_fail
    daily = _event_days(days, timed).with_columns(burst=burst)
    totals = daily.group_by("event").agg(users.sum(), alone.filter("burst").sum(), burst=users.filter("burst").sum())
    mostly = (pl.col("burst") >= (0.6 * users).clip(_FEW)) & (alone >= 0.2 * pl.col("burst"))
    return totals.filter(mostly).sort("burst", "event", descending=[True, False])["event"].cast(pl.String).to_list()


def _event_days(days: pl.DataFrame, timed: bool) -> pl.DataFrame:
    """For each event and day, the `users` with it, those with it `alone`, and the most `at_once`.

    These are among the users `known` before that day, since everyone's first day may have a sign-up. `around` counts
    the log's other days within a week.
    """
    new = pl.col("user").filter("first").n_unique()
    around = (_DAY - _DAY.min()).clip(0, 7) + (_DAY.max() - _DAY).clip(0, 7)
    calendar = days.group_by("day").agg(new=new).sort("day")
    calendar = calendar.select("day", around=around, known=pl.col("new").cum_sum() - pl.col("new"))
    moments = days.filter(~pl.col("first")).group_by("event", "day", "moment").agg(pl.sum("alone"), users=pl.len())
    users = pl.sum("users")
    # A log that stamps all kinds of event with one time of day says nothing by it.
    shared = (users.over("moment") - users.over("moment", "event")) / (users - users.over("event"))
    moments = moments.with_columns(at_once=pl.when((shared < 0.5) & timed).then("users").otherwise(0))
    daily = moments.group_by("event", "day").agg(pl.sum("users", "alone"), pl.max("at_once"))
    return daily.join(calendar, on="day").sort("event", "day")


@dataclass(frozen=True)
class _Reach:
    """How many of an event's user-days find the user away or present, and how many there are of each kind."""

    away: int
    away_days: int
    present: int
    present_days: int

    @classmethod
    def of(cls, days: pl.DataFrame, name: str, blasts: list[str]) -> "_Reach":
        """Over the days on which the event occurs, and users who have done something else before."""
        own = days.filter(name == _EVENT).select("user", "day")
        other = days.filter(~_EVENT.is_in([name, *blasts])).select("user", "day").unique(maintain_order=True)
        dates = own["day"].unique().sort()
        following = _DAY.shift(-1).over("user").fill_null(int(dates[-1]) + 1)
        edges = other.select(_DAY, away=pl.min_horizontal(_DAY + _AWAY, following), end=following)
        start, away, end = (dates.search_sorted(edge, side="left").cast(pl.Int64) for edge in edges)
        before = own.join_asof(other.with_columns(last=_DAY), on="day", by="user", check_sortedness=False)
        is_away = (before["day"] - before["last"]).drop_nulls() >= _AWAY
        return cls(int(is_away.sum()), int((end - away).sum()), int((~is_away).sum()), int((away - start).sum()))

    @property
    def _expected(self) -> float:
        return self.away_days * self.present / max(1, self.present_days)

    def is_even(self) -> bool:
        """Whether those away get it nearly as often as those present, or are too few to tell."""
        return self.away >= 0.5 * self._expected or self._expected < 2

    def is_surely_even(self) -> bool:
        """Whether many rows show that they get it as often."""
        return self.away >= max(_MANY, 0.8 * self._expected)
