"""What the open logs lack, invented for build_weights.py: quick switches, screens, notifications and routines."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

PLACE = pl.int_range(pl.len()).over("user")
GAP = pl.col("time").diff().over("user").dt.total_seconds().fill_null(10**5)


def margin(log: pl.DataFrame, rng: np.random.Generator, *keys: str) -> pl.Expr:
    """A standard normal number for each value of `keys`, or without them, for each row."""
    draws = pl.lit(pl.Series(rng.normal(size=log.height)))
    return draws.first().over(*keys) if keys else draws


def hurried(log: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Shorten the gaps within each session, by a factor drawn for each user, app and launch.

    UbiqLog looked every ten seconds, so it lacks the quick switches that a phone's own log is full of.
    """
    factor = 0.7 * margin(log, rng, "user") + 0.5 * margin(log, rng, "user", "app") + 0.7 * margin(log, rng) - 0.7
    gap, pause = pl.col("gap"), pl.col("gap") > 300
    rows = log.with_columns(gap=GAP).with_columns(
        session=pause.cum_sum(), saved=pl.when(pause).then(0).otherwise(gap * (1 - factor.exp()).clip(0))
    )
    earlier = pl.duration(seconds=pl.col("saved").cum_sum().over("session").floor())
    return rows.with_columns(pl.col("time") - earlier).select(log.columns)


def steadier(log: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Move sessions between days, within each user and part of the day, so that tastes come and go less."""
    rows = log.with_columns(session=(GAP > 300).cum_sum(), part=pl.col("time").dt.hour() // 4)
    starts = rows.group_by("session", maintain_order=True).agg(pl.first("user", "part"), start=pl.first("time"))
    luck = pl.Series(rng.random(starts.height))
    starts = starts.with_columns(luck=luck).select(
        "session", "start", moved=pl.col("start").sort_by("luck").over("user", "part")
    )
    rows = rows.join(starts, "session", maintain_order="left")
    moved = rows.with_columns(pl.col("time") - pl.col("start") + pl.col("moved"))
    return moved.sort("user", "time", maintain_order=True).select(log.columns)


def with_screen_events(log: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Invent screen events, which UbiqLog lacks.

    A wake is likelier after a long gap. By margins drawn at random, it is also likelier before a repeat and before
    some apps, and each app follows its wake after a delay of its own, as one left open comes at once.
    """
    draw = partial(margin, log, rng)
    rows = log.with_row_index().with_columns(
        gap=GAP,
        repeat=(pl.col("app") == pl.col("app").shift()).fill_null(False),
        share=pl.Series(rng.random(log.height)),
    )
    gap, repeat = pl.col("gap"), pl.col("repeat")
    odds = 1.2 * (gap / 90).log() + 1.2 * draw("user", "app") + repeat * (1.5 + 1.5 * draw("user"))
    delay = (1 + 0.8 * draw("user", "app") + repeat * (draw("user") - 0.7) + 0.8 * draw()).exp()
    wakes = rows.with_columns(
        screen_off=gap - gap.clip(upper_bound=600) * 0.5 * pl.col("share"), screen_on=pl.min_horizontal(gap / 2, delay)
    ).filter(odds > pl.Series(rng.logistic(size=log.height)))
    added = [
        wakes.select("index", "user", pl.col("time") - pl.duration(seconds=pl.col(event).floor()), event=pl.lit(event))
        for event in ("screen_off", "screen_on")
    ]
    return pl.concat([*added, log.with_row_index()], how="diagonal").sort("index", maintain_order=True).drop("index")


def with_unlocks(log: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Invent a phone's sessions around the launches, with habits drawn for each user and app.

    An app that was left open comes back by itself at unlock, some wakes are only a glance, and on half of the phones
    some launches answer a notification, while others are ignored.
    """
    rows = []
    for (user,), own in log.group_by("user", maintain_order=True):
        names, apps = np.unique(own["app"].to_numpy(), return_inverse=True)
        times = np.sort(own["time"].dt.epoch("s").to_numpy() + rng.random(len(apps)))
        for time, event, app in _sessions(times.tolist(), apps.tolist(), rng):
            rows.append((user, int(time), event, None if app is None else names[app]))
    table = pl.DataFrame(rows, ["user", "time", "event", "app"], orient="row")
    return table.sort("user", "time", maintain_order=True).with_columns(time=pl.from_epoch("time"))


def _sessions(times: list[float], apps: list[int], rng: np.random.Generator) -> Iterator[tuple[float, str, int | None]]:
    count, chance, seconds = max(apps) + 1, rng.random, rng.lognormal
    left_open = 1 / (1 + np.exp(-rng.normal(rng.normal(0.3, 1.2), 1, count)))
    repeats, glances, unlocking, choosing, timeout = rng.uniform([0.1, 0, -0.3, 1, 30], [0.8, 1.2, 0.8, 2.2, 200])
    answered, ignored = rng.beta(0.25, 1.2, (2, count)) * (chance() < 0.5)
    for before, last, time, app in zip(times, apps, times[1:], apps[1:], strict=False):
        gap, notifies = time - before, chance() < answered[app]
        sender = apps[rng.integers(len(apps))] if chance() < 0.7 else rng.integers(count)
        if chance() < ignored[sender] * min(2, gap / 100):
            yield before + gap * chance(), "notification", sender
        if chance() > 1 / (1 + (timeout / (gap + 0.1)) ** 1.5):
            if notifies and chance() < 0.5:
                yield time - seconds(2, 1.2), "notification", app
            if app != last or chance() < repeats:
                yield time, "launch", app
            continue
        is_open, lead = chance() < left_open[last], min(gap / 3, seconds(choosing, 0.8))
        wakes = [*np.sort(rng.uniform(before, time - lead, rng.poisson(glances * np.log1p(gap / 200)))), time - lead]
        for wake, end in zip(wakes, [*wakes[1:], time], strict=True):
            yield before + min(seconds(3.5, 1.3), (wake - before) * chance()), "screen_off", None
            if chance() < ignored[sender] / 2 and end < time:
                yield wake - 1, "notification", sender
            if notifies and end == time:
                yield wake - (1 if chance() < 0.3 else seconds(3, 1.7)), "notification", app
            yield wake, "screen_on", None
            resumed, before = is_open and chance() < 0.9, wake + min(seconds(unlocking, 0.6), (end - wake) * 0.7)
            if resumed:
                yield before, "launch", last
            is_open = is_open and chance() < 0.85
        if app != last or not resumed:
            yield time, "launch", app


def whole_minutes(log: pl.DataFrame) -> pl.DataFrame:
    """As exports that drop the seconds."""
    return log.with_columns(pl.col("time").dt.truncate("1m"))


def short_histories(log: pl.DataFrame, rows: int) -> pl.DataFrame:
    """Each stretch of so many rows becomes a user of its own."""
    return log.with_columns(user=pl.format("{}-{}", "user", PLACE // rows))


def routines(rng: np.random.Generator, launches: int = 2500) -> pl.DataFrame:
    """A simulated user at a desk, who works through sequences of tools, and whose favourite sequences come and go.

    No open log has such long patterns, or gaps that depend so much on the step, and the simulator plants none.
    """
    apps, count = rng.integers(15, 120), rng.integers(10, 150)
    liking = np.arange(1, apps + 1) ** -rng.uniform(0.8, 1.6)
    liking /= liking.sum()
    sequences = [rng.choice(apps, 1 + rng.geometric(0.4), p=liking) for _ in range(count)]
    before, after = rng.normal(0, rng.uniform(0.2, 1), (2, apps))
    paces = [rng.normal(1, 0.6, len(steps)) for steps in sequences]
    taste, mood = -rng.uniform(0.7, 1.5) * np.log(np.arange(1, count + 1)), np.zeros(count)
    sticky, memory, slips, slowness = rng.uniform([0, 0.9, 0.05, 0], [2, 0.995, 0.35, 2])
    opened, gaps = [0, 1], [0.0, 1.0]
    while len(opened) < launches:
        pause = rng.random() < 0.02
        choice = np.argmax(taste + np.log1p(10 * sticky * mood) + rng.gumbel(size=count))
        mood *= memory ** (10 if pause else 1)
        mood[choice] += 0.3
        for step, (app, pace) in enumerate(zip(sequences[choice], paces[choice], strict=True)):
            if rng.random() < slips:
                app, pace = rng.choice([opened[-2], rng.choice(apps, p=liking)]), rng.normal(1.5)
            seconds = rng.normal(pace + slowness + before[app] + after[opened[-1]] + (step == 0), 1.1)
            gaps.append(np.exp(rng.normal(9, 1.3) if pause and not step else seconds))
            opened.append(app)
    time = pl.from_epoch(pl.Series(np.cumsum(gaps).astype(np.int64) + 1_700_000_000))
    return pl.DataFrame({"time": time, "app": [f"tool{app}" for app in opened]})
