"""The studies of the CTR-RAD paper: which variants each one fits, and the table that it makes of them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from habitcast.apps.data.task import Task
from habitcast.apps.evaluation.results import TOPS, Evaluation
from habitcast.apps.methods.protocol import Method
from habitcast.core.display.progress import notice
from habitcast.core.settings import Settings

_TOPS = [f"top{top}" for top in TOPS]
_FEATURES = ("headset", "wifi", "install", "screen", "gap", "affinity")
_GROUPS = {"sequence": ("screen", "gap"), "context": ("headset", "wifi", "install")}
_BARE = "clicks only"


class Findings(NamedTuple):
    """`labels` has a row for each variant. Its column `method` is the variant's name in `methods` and `evaluation`."""

    labels: pl.DataFrame
    methods: Mapping[str, Method]
    task: Task
    evaluation: Evaluation
    categories: pl.DataFrame | None

    def scores(self, *extra: str) -> pl.DataFrame:
        """The labels with their accuracy, its spread if there are several seeds, and the `extra` scores."""
        scores = self.evaluation.scores
        spread = [f"{top}_sd" for top in _TOPS if scores[f"{top}_sd"].count()]
        return self.labels.join(scores.select("method", *_TOPS, *spread, *extra), "method", maintain_order="left")


class Preset(NamedTuple):
    """Each variant is the labels of its row, and its settings."""

    variants: Sequence[tuple[dict[str, Any], Settings]]
    tabulate: Callable[[Findings], pl.DataFrame]


def varying(values: Mapping[str, Sequence[Any]]) -> Preset:
    """Change one setting at a time."""
    variants = [({"setting": name, "value": str(value)}, {name: value}) for name in values for value in values[name]]
    return Preset(variants, lambda findings: findings.scores("train_seconds"))


def _only(*features: str) -> Settings:
    return {name: name in features for name in ("time_of_day", *_FEATURES)}


def _added(*features: str) -> list[tuple[dict[str, Any], Settings]]:
    """The click window alone, and then with each of the features or groups of them."""
    added = [({"features": f"+{name}"}, _only(*_GROUPS.get(name, [name]))) for name in features]
    return [({"features": _BARE}, _only()), *added]


def _ablation(findings: Findings) -> pl.DataFrame:
    """Table 4, with the gains of Fig. 3 and the unseen apps of Table 8."""
    gains = {f"gain{top}": pl.col(f"top{top}") - pl.col(f"top{top}").first() for top in TOPS}
    unseen = findings.evaluation.slices.filter(slice="unseen app").select(
        "method", pl.col(_TOPS).name.prefix("unseen_")
    )
    return findings.scores().with_columns(**gains).join(unseen, "method", "left", maintain_order="left")


def _pairs(findings: Findings) -> pl.DataFrame:
    """Table 6: `beats` is how many of its two features a pair outdoes, on the mean of the three accuracies."""
    scores, mean = findings.scores(), pl.mean_horizontal(_TOPS)
    alone = dict(scores.filter(pl.col("second").is_null()).select("first", mean).rows())
    first, second = ((mean > pl.col(name).replace_strict(alone)).cast(pl.Int8) for name in ("first", "second"))
    return scores.with_columns(beats=first + second)


def _cost(findings: Findings) -> pl.DataFrame:
    """Table 7."""
    names = findings.labels["method"]
    methods: list[Any] = [findings.methods[name] for name in names]
    models: list[Any] = [findings.evaluation.outcomes[name][0].forecaster for name in names]
    return findings.scores("train_seconds").with_columns(
        launches=pl.Series([len(method.targets(findings.task)) for method in methods]),
        model_mb=pl.Series([sum(map(len, model.contents().files.values())) / 1e6 for model in models]),
    )


def _gains(findings: Findings) -> pl.DataFrame:
    """Fig. 5 to 7: what each feature adds to the clicks alone, for each category, app frequency and app.

    A target is rescued if only the feature puts it first. `rescued` is a row's percent of all those.
    """
    outcomes, (bare, *others) = findings.evaluation.outcomes, findings.labels.rows()
    targets = findings.evaluation.targets.select(pl.col("frequency", "app").cast(pl.String))
    targets = targets.with_columns(pl.col("frequency").fill_null("unseen"))
    if findings.categories is not None:
        targets = targets.join(findings.categories, "app", "left", maintain_order="left")
        if missing := targets.filter(pl.col("category").is_null())["app"].unique(maintain_order=True).to_list():
            notice(f"{len(missing):,} apps, such as {missing[0]!r}, have no category and count as 'none'.")
        targets = targets.select(pl.col("category").fill_null("none"), "frequency", "app")
    tables = []
    for label, name in others:
        runs = list(zip(outcomes[name], outcomes[bare[1]], strict=True))
        changes = {top: np.array([new.hits(top) - old.hits(top) for new, old in runs]) for top in TOPS}
        rescued = changes[1].clip(0).sum(0)
        gains = {f"gain{top}": change.mean(0) for top, change in changes.items()}
        each = targets.with_columns(**gains, rescued=100 * rescued / max(rescued.sum(), 1))
        for by in targets.columns:
            table = each.group_by(value=by).agg(pl.len().alias("targets"), pl.mean(*gains), pl.sum("rescued"))
            table = table.sort(-pl.col("rescued"), "value")
            tables.append(table.select(pl.lit(label).alias("features"), pl.lit(by).alias("by"), pl.all()))
    return pl.concat(tables)


PRESETS = {
    "hyperparameters": varying(  # Table 3
        {
            "tau": (0.01, 0.05, 0.1),
            "slot_minutes": (15, 10, 5),
            "gap_minutes": (5, 2, 1),
            "train_days": (1, 7, 14),
            "affinity_days": (1, 7, 14),
            "window_minutes": (8, 15, 30, 60),
            "window": (8, 16, 32),
        }
    ),
    "ablation": Preset(
        [*_added("time_of_day", *_FEATURES, *_GROUPS), ({"features": "all"}, _only("time_of_day", *_FEATURES))],
        _ablation,
    ),
    "pairs": Preset(
        [({"first": name, "second": None}, _only(name)) for name in _FEATURES]
        + [({"first": first, "second": second}, _only(first, second)) for first, second in combinations(_FEATURES, 2)],
        _pairs,
    ),
    "cost": Preset([({"days": days}, {"train_days": days}) for days in (1, 7, 14)], _cost),
    "gains": Preset(_added(*_GROUPS["context"], "affinity", "sequence"), _gains),
}
