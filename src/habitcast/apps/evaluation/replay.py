"""Plays test launches through the device's own policies: the steady row, and preloading."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from habitcast.apps.data.blocks import Block
from habitcast.apps.data.inputs import WINDOW, Floats, Ints, ranked
from habitcast.apps.device import policies
from habitcast.apps.evaluation.trial import Moment, Tested, Trial, drawn_up_to
from habitcast.apps.methods.protocol import Forecaster
from habitcast.apps.methods.scoring import score

#: The policies take one launch at a time, so past this many targets they are played on a sample.
MOST_TARGETS = 10_000
_SHORTEST_STRETCH = 200
LATEST = "keep latest"

Chances = dict[int, float]


class _Stretch(NamedTuple):
    """One user's consecutive targets: their places among all those played, their apps, and the apps used before."""

    places: range
    apps: list[int]
    #: Distinct, and the latest last.
    earlier: list[int]


@dataclass(frozen=True)
class Replay:
    """Stretches of test launches. Apps go by their numbers."""

    tested: Tested
    stretches: list[_Stretch]

    @classmethod
    def of(cls, trial: Trial) -> Self:
        """All the targets, or of too many, the latest ones of randomly drawn users."""
        users, counts = trial.targets.group_by("user", maintain_order=True).len()
        fits = trial.targets.height <= MOST_TARGETS
        longest = MOST_TARGETS if fits else max(_SHORTEST_STRETCH, MOST_TARGETS // len(users))
        chosen = drawn_up_to(counts.to_numpy().astype(np.int64).clip(max=longest), MOST_TARGETS, 0)
        timeline, targets = trial.of_users_only(users.filter(chosen))
        user, app = timeline.launched("user"), timeline.launched("app")
        targets = targets[np.searchsorted(user[targets], user[targets], "right") - np.arange(len(targets)) <= longest]
        stretches = []
        for start, end in pairwise(np.flatnonzero(np.diff(user[targets], prepend=-1, append=-1)).tolist()):
            first = targets[start]
            past = app[max(timeline.first_launch[user[first]], first - WINDOW) : first].tolist()
            earlier = list(dict.fromkeys(reversed(past)))[::-1]
            stretches.append(_Stretch(range(start, end), app[targets[start:end]].tolist(), earlier))
        return cls(Tested(timeline, targets), stretches)

    def row(self, forecasters: Mapping[str, Forecaster], moment: Moment, sizes: Sequence[int]) -> pl.DataFrame:
        """The table of `Evaluation.row`."""
        count, found = len(self.tested.targets), []
        # A user's first row has no earlier one to differ from.
        changes = count - len(self.stretches)
        for name, forecaster in forecasters.items():
            totals = np.zeros((len(sizes), 4))
            for stretch, chances in self._forecasts(forecaster, moment):
                totals += [_play_row(stretch, chances, size) for size in sizes]
            for size, (hits, moved, sorted_hits, sorted_moved) in zip(sizes, totals.tolist(), strict=True):
                steady = 100 * hits / count, moved / changes if changes else None
                plain = 100 * sorted_hits / count, sorted_moved / changes if changes else None
                found.append((name, size, count, *steady, *plain))
        figures = dict.fromkeys(("hits", "moved", "sorted_hits", "sorted_moved"), pl.Float64)
        return pl.DataFrame(
            found, {"method": pl.String, "size": pl.Int64, "targets": pl.Int64, **figures}, orient="row"
        )

    def preloading(self, forecasters: Mapping[str, Forecaster], budgets: Sequence[int]) -> pl.DataFrame:
        """The table of `Evaluation.preloading`."""
        count, totals = len(self.tested.targets), {name: np.zeros((len(budgets), 2)) for name in (LATEST, *forecasters)}
        for stretch in self.stretches:
            totals[LATEST][:, 0] += [_play_latest(stretch, budget) for budget in budgets]
        for name, forecaster in forecasters.items():
            for stretch, chances in self._forecasts(forecaster, "previous-event"):
                totals[name] += [_play_preload(stretch, chances, budget) for budget in budgets]
        found = [
            (name, budget, count, 100 * cold / count, preloads / count, (cold + preloads) / count)
            for name, total in totals.items()
            for budget, (cold, preloads) in zip(budgets, total.tolist(), strict=True)
        ]
        return pl.DataFrame(found, ["method", "budget", "targets", "cold_starts", "preloads", "loads"], orient="row")

    def _forecasts(self, forecaster: Forecaster, moment: Moment) -> Iterator[tuple[_Stretch, list[Chances]]]:
        """Each stretch, with the chances before each of its launches, likeliest first."""
        rankings: dict[int, tuple[Ints, Floats]] = {}

        def keep(block: Block, probabilities: Floats) -> None:
            slots = ranked(probabilities)
            apps, chances = (
                np.take_along_axis(block.app[:, None], slots, -1),
                np.take_along_axis(probabilities, slots, -1),
            )
            index, counts = block.index[block.real].tolist(), block.candidates.sum(-1)[block.real].tolist()
            for place, app, chance, count in zip(index, apps[block.real], chances[block.real], counts, strict=True):
                rankings[place] = app[:count], chance[:count]

        list(score(forecaster, self.tested.timeline, self.tested.queries(moment), keep))
        for stretch in self.stretches:
            known = (rankings.get(place) for place in stretch.places)
            yield (
                stretch,
                [dict(zip(pair[0].tolist(), pair[1].tolist(), strict=True)) if pair else {} for pair in known],
            )


def _play_row(stretch: _Stretch, forecasts: list[Chances], size: int) -> list[int]:
    """Hits and moved slots of the steady row, and then of one that is sorted afresh each time."""
    steady, shown = [], list[int]()
    for chances in forecasts:
        shown = policies.row(shown, chances, size)
        steady.append(shown)
    figures = []
    for rows in (steady, [policies.row((), chances, size) for chances in forecasts]):
        hits = sum(app in row for app, row in zip(stretch.apps, rows, strict=True))
        figures += [hits, sum(sum(map(int.__ne__, old, new)) for old, new in pairwise(rows))]
    return figures


def _play_preload(stretch: _Stretch, forecasts: list[Chances], budget: int) -> tuple[int, int]:
    """Cold starts and preloads, with one decision before each launch. Memory starts with the latest apps."""
    resident, in_use = stretch.earlier[-budget:], stretch.earlier[-1] if stretch.earlier else None
    cold = preloads = 0
    for app, chances in zip(stretch.apps, forecasts, strict=True):
        load, release = policies.preload(resident, chances, budget, in_use)
        resident = [held for held in resident if held not in release] + load
        preloads += len(load)
        if app not in resident:
            cold += 1
            resident.append(app)
        in_use = app
    return cold, preloads


def _play_latest(stretch: _Stretch, budget: int) -> int:
    """Cold starts when memory holds the apps used last."""
    resident, cold = stretch.earlier[-budget:], 0
    for app in stretch.apps:
        cold += app not in resident
        resident = [*(held for held in resident if held != app), app][-budget:]
    return cold
