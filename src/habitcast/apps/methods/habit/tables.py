"""What `habit` knows of a candidate, and how it learns, as tables. docs/apps-method.md gives their meaning.

The tables are saved with each model, so a port that reads them follows any change here. The shipped weights do not:
rebuild those with scripts/build_weights.py.
"""

import math
from typing import Any, NamedTuple

from habitcast.apps.data.inputs import DAY_MS, HOUR_MS, MAX_APPS, MINUTE_MS, STEP, WINDOW

#: A moment's times, and those that belong to one app.
TIMES = ("time", "screen_on", "screen_off", "notified", "last_time", "earlier_time")
APP_TIMES = ("used", "left", "installed", "posted")
#: The app launched last, the different one before it, the one before that, and the one that has just notified.
ROLES = ("last", "second", "third", "notifier")
#: For so long after its notification, an app is the notifier.
FRESH_MS = 30 * MINUTE_MS
#: How many launches' worth of the app's overall share is added to each weighting.
SMOOTHING = 0.2
#: The weight of the scorer's direct path, from features to logit.
DIRECTNESS = 1 / 3


class Span(NamedTuple):
    """The log seconds from one time to another, from none up to `longest_ms`. Capped at a second, it is a flag."""

    later: str
    earlier: str
    longest_ms: int = 60 * DAY_MS


class Fact(NamedTuple):
    """A class of moments: floor(`scale` x `measure`). A measure that is a whole number needs no scale."""

    measure: str
    scale: float | None = None


class Weighting(NamedTuple):
    """A launch counts if it had the `same` facts as the query. It fades by e over so many `launches` or `ms`."""

    same: tuple[str, ...] = ()
    launches: float = math.inf
    ms: float = math.inf


class Trait(NamedTuple):
    """The mean of a `measure` at an app's launches, or so many `ahead` of them, with one `imagined` launch."""

    measure: str
    imagined: float
    ahead: int = 0


class Scale(NamedTuple):
    """What brings a feature to about unit size: it is multiplied by `times`, and `plus` is added."""

    times: float
    plus: float = 0.0


class Learning(NamedTuple):
    """An Adam step on `every` so many launches, each against the `kept` candidates that were used last."""

    every: int = 16
    kept: int = 16
    beta1: float = 0.9
    beta2: float = 0.99
    #: Large enough that rounding errors in a gradient near zero move nothing.
    epsilon: float = 1e-4
    #: The share of what has been learned that each step gives back.
    pull: float = 0.001
    #: After so many steps, the rates have fallen by the root of two.
    slowing: float = 64.0


SPANS = {
    "gap": Span("time", "last_time"),
    "last_gap": Span("last_time", "earlier_time"),
    "lit": Span("time", "screen_on"),
    "dark_before": Span("screen_on", "screen_off"),
    "lit_before": Span("screen_off", "screen_on"),
    "lingered": Span("screen_off", "last_time"),
    "quiet": Span("time", "notified", DAY_MS),
}

#: Those with no scale come first.
FACTS = {
    **{name: Fact(name) for name in (*ROLES, "position", "headset", "wifi", "charging")},
    "gap": Fact("gap", 0.7),
    "fine_gap": Fact("gap", 2.9),
    "lit": Fact("lit", 1.3),
    "quiet": Fact("quiet", 0.5),
    "weekend": Fact("day", 1 / 5),
    "daypart": Fact("hour", 1 / 6),
    "hours": Fact("hour", 1 / 2),
    "quarter": Fact("hour", 4),
}

WEIGHTINGS = {
    "all": Weighting(),  # the plain count comes first: every other share is smoothed toward it
    "latest minutes": Weighting(ms=10 * MINUTE_MS),
    "latest hours": Weighting(ms=3 * HOUR_MS),
    "latest days": Weighting(ms=2 * DAY_MS),
    "last app, lately": Weighting(("last",), 40),
    "last app": Weighting(("last",), 1500),
    "latest weeks": Weighting(ms=20 * DAY_MS),
    "last three apps": Weighting(("last", "second", "third"), 1000),
    "last two apps and gap": Weighting(("last", "second", "gap"), 1000),
    "last app and fine gap": Weighting(("last", "fine_gap"), 1000),
    "last app and screen": Weighting(("last", "lit", "position"), 1000),
    "screen": Weighting(("lit", "position"), 1000),
    "fine gap": Weighting(("fine_gap",), 500),
    "two hours": Weighting(("hours",), 1500),
    "quarter of an hour": Weighting(("quarter",), 1500),
    "part of the day": Weighting(("daypart", "weekend"), 1500),
    "connections": Weighting(("headset", "wifi", "charging"), 1000),
    "notification": Weighting(("notifier", "quiet"), 1500),
}

TRAITS = {
    "repeats": (Trait("is_last", 0.2), Scale(0.5, 0.75)),
    "returns": (Trait("is_second", 0.2), Scale(0.5, 0.75)),
    "returns later": (Trait("is_third", 0.2), Scale(0.5, 0.75)),
    "answers": (Trait("is_notifier", 0.2), Scale(0.3, 1)),
    "time since screen-on": (Trait("lit", 4), Scale(2, -3)),
    "gap before": (Trait("gap", 4), Scale(2.3, -3.3)),
    "gap after": (Trait("gap", 4, ahead=1), Scale(2.3, -3.3)),
}

#: Those that name `posted` come to about zero for an app that has never notified.
APP_SPANS = {
    "idle": (Span("time", "used"), Scale(0.2, -2)),
    "last stay": (Span("left", "used"), Scale(0.27, -1)),
    "used since screen-off": (Span("used", "screen_off", 1000), Scale(1.44)),
    "age": (Span("time", "installed"), Scale(0.2, -3.1)),
    "notification's age": (Span("time", "posted", DAY_MS), Scale(-0.25, 2.842)),
    "notified since its use": (Span("posted", "used", 1000), Scale(1.44)),
    "notified since any use": (Span("posted", "last_time", 1000), Scale(1.44)),
    "notified since screen-off": (Span("posted", "screen_off", 1000), Scale(1.44)),
    "notified since screen-on": (Span("posted", "screen_on", 20_000), Scale(0.33)),
}

#: The measures of the query that the scorer reads. Spans come last.
CONTEXT = {
    "repeated": Scale(1, -0.7),
    "position": Scale(0.67, -0.7),
    "headset": Scale(0.67),
    "wifi": Scale(0.67),
    "charging": Scale(0.3, 0.3),
    "hour": Scale(1 / 12, -1),
    "day": Scale(0.2, -0.7),
    **{name: Scale(0.2, -0.7) for name in SPANS},
    "quiet": Scale(-0.2, 2.273),
}

#: Every feature of a candidate, and then of a query, in the order in which the scorer takes them.
APP_FEATURES = {
    **{f"share: {name}": Scale(1 / 3, 1) for name in WEIGHTINGS},
    **{f"role's share: {name}": Scale(1 / 3, 0.4) for name in WEIGHTINGS},
    **{name: scale for name, (_, scale) in (TRAITS | APP_SPANS).items()},
    "launches since": Scale(1 / 3, -1),
    "launches": Scale(1 / 3, -0.67),
    **{f"is {role}": Scale(1) for role in ROLES},
}
CONTEXT_FEATURES = {
    **{f"total: {name}": Scale(1 / 3, -0.7) for name in WEIGHTINGS},
    "candidates": Scale(1 / 3, -0.7),
    **CONTEXT,
    "time known": Scale(1, -0.7),
}

LEARNING = Learning()
#: Each layer's learning rate on a device.
RATES = dict.fromkeys(
    ("context", "context_bias", "steer", "steer_bias", "apps", "middle", "middle_bias", "out"), 0.0012
)


def layer_shapes(hidden: int) -> dict[str, tuple[int, ...]]:
    """The scorer's arrays, in the order in which they are laid end to end."""
    features, steered, half = len(APP_FEATURES), 1 + hidden + len(APP_FEATURES), hidden // 2
    return {
        "context": (len(CONTEXT_FEATURES), hidden),
        "context_bias": (hidden,),
        "steer": (hidden, steered),
        "steer_bias": (steered,),
        "apps": (features, hidden),
        "middle": (hidden, half),
        "middle_bias": (half,),
        "out": (half,),
    }


def as_json(hidden: int) -> dict[str, Any]:
    """All of the above, as a model folder holds it."""
    tables: dict[str, Any] = {
        "window": WINDOW,
        "step": STEP,
        "most_slots": MAX_APPS,
        "fresh_ms": FRESH_MS,
        "smoothing": SMOOTHING,
        "directness": DIRECTNESS,
        "spans": {name: span._asdict() for name, span in SPANS.items()},
        "facts": {name: {"measure": fact.measure, "scale": fact.scale or 1} for name, fact in FACTS.items()},
        "weightings": {
            name: {"same": same, "per_launch": 1 / launches, "per_ms": 1 / ms}
            for name, (same, launches, ms) in WEIGHTINGS.items()
        },
        "traits": {name: trait._asdict() for name, (trait, _) in TRAITS.items()},
        "app_spans": {name: span._asdict() for name, (span, _) in APP_SPANS.items()},
        "context": list(CONTEXT),
    }
    for kind, features in (("app", APP_FEATURES), ("context", CONTEXT_FEATURES)):
        scales, shifts = zip(*features.values(), strict=True)
        tables |= {f"{kind}_features": list(features), f"{kind}_scales": scales, f"{kind}_shifts": shifts}
    layers = {name: {"shape": shape, "rate": RATES[name]} for name, shape in layer_shapes(hidden).items()}
    return tables | {"layers": layers, "learning": LEARNING._asdict()}
