"""What was true at each past launch and at each query. One definition serves both, which is what lets them match.

Tensors here are [U, rows, H + Q]: launches, then queries. Rows are stacked wherever they can be, since a single
ranking costs more in the number of operators than in their size.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from habitcast.apps.data.inputs import APP, DAY_MS, FIELDS, MINUTE_MS, NONE
from habitcast.apps.methods.habit import tables

#: So many launches of padding come first. Every launch then has two before it, and no part of the history is empty.
PADDING = 2
_FIELDS = list(FIELDS["launches"])
_OF_LAUNCHES = {fact.measure for fact in tables.FACTS.values()} | {trait.measure for trait, _ in tables.TRAITS.values()}
#: The spans that are measured at every launch. Only the queries need the others.
_SPANS = {name: span for name, span in tables.SPANS.items() if name in _OF_LAUNCHES}


class Moments(NamedTuple):
    """`time` and `app` (int64) have one row, `times` (float64) one for each of `TIMES`, and `roles` of `ROLES`.

    `filled` says which of the roles a launch's own app has, and each of the `measures` has one row.
    """

    time: Tensor
    app: Tensor
    times: Tensor
    roles: Tensor
    filled: Tensor
    measures: dict[str, Tensor]

    def rows(self, names: Iterable[str]) -> Tensor:
        """The measures of those names."""
        return torch.cat([self.measures[name] for name in names], 1)

    def of_queries(self, names: Collection[str], count: int) -> Tensor:
        """[U, names, Q]: the same for the queries alone, which have every span."""
        plain = [name for name in names if name not in tables.SPANS]
        spans = [tables.SPANS[name] for name in names if name in tables.SPANS]
        return torch.cat([self.rows(plain)[..., -count:], _measured(spans, self.times[..., -count:])], 1)


def moments(launches: Tensor, queries: Tensor, count: int) -> Moments:
    """Describe the `launches` [U, H, fields], with `PADDING` before them, and the `count` `queries` [U, Q, fields]."""

    def back(rows: Tensor, first: int = NONE) -> Tensor:
        """The values at the launch before. For the queries, those are the last Q launches."""
        moved = pad(rows, (1, -1), value=first)
        return moved if count == 1 else torch.cat([moved[..., :-count], rows[..., -2 * count : -count]], 2)

    fields = dict(zip(_FIELDS, _fields(launches, queries).split([1] * len(_FIELDS), 1), strict=True))
    time, screen_on, screen_off, app = (fields[name] for name in ("time", "screen_on", "screen_off", "app"))
    last_time, last_screen, last = map(back, (time, screen_on, app))
    earlier_time, earlier_screen, earlier = map(back, (last_time, last_screen, last))
    # A run is a stretch of launches of one app. A query's own column is no launch, and lies past every run read here.
    run = (app != last).long().cumsum(2)
    run_app, last_run = torch.full_like(run, NONE, dtype=torch.float).scatter(2, run, app.float()), back(run, 0)
    second, third = (pad(run_app, (runs, 0), value=NONE).gather(2, last_run) for runs in (1, 2))
    measures = {name: rows.float() for name, rows in fields.items()}
    fresh = (time - fields["notified"] < tables.FRESH_MS + 1).float()
    notifier = (measures["notified_app"] + 1) * fresh - 1
    measures |= dict(zip(tables.ROLES, (last.float(), second, third, notifier), strict=True))
    roles = torch.cat([measures[role] for role in tables.ROLES], 1)
    filled = (roles == measures["app"]).float()

    times = torch.cat([time, screen_on, screen_off, fields["notified"], last_time, earlier_time], 1).double()
    shares_screen = (last_screen == screen_on).float() + (earlier_screen == screen_on).float()
    measures |= {"repeated": (last == earlier).float(), "position": shares_screen * (screen_on >= screen_off).float()}
    measures |= _clock(time + fields["utc_offset"])
    measures |= _named([f"is_{role}" for role in tables.ROLES], filled)
    measures |= _named(_SPANS, _measured(_SPANS.values(), times))
    return Moments(time, app, times, roles, filled, measures)


def differences(spans: Collection[tables.Span], names: Sequence[str], like: Tensor) -> Tensor:
    """[spans, names]. Times the times of those `names`, it gives their part of each span's milliseconds."""
    return like.new_tensor([[(name == span.later) - (name == span.earlier) for name in names] for span in spans])


def seconds(milliseconds: Tensor, spans: Collection[tables.Span]) -> Tensor:
    """[..., spans, N]: their seconds, plus 1. One that is negative, as after a clock went back, counts as none."""
    lengths = milliseconds.float().relu()
    return torch.minimum(lengths, lengths.new_tensor([[span.longest_ms] for span in spans])) * 1e-3 + 1


def _measured(spans: Collection[tables.Span], times: Tensor) -> Tensor:
    return seconds(differences(spans, tables.TIMES, times) @ times, spans).log()


def _named(names: Collection[str], rows: Tensor) -> dict[str, Tensor]:
    return dict(zip(names, rows.split([1] * len(names), 1), strict=True))


def _fields(launches: Tensor, queries: Tensor) -> Tensor:
    """[U, fields, H + Q]. The fields that come after `app` may be left off, and are then unknown."""
    width, spare = len(_FIELDS), len(FIELDS["queries"])
    columns = [spare if name == "app" else list(FIELDS["queries"]).index(name) for name in _FIELDS]
    asked = pad(queries, (0, width - APP), value=NONE).index_select(2, queries.new_tensor(columns))
    # The reshape stops ONNX Runtime from moving the transpose to the end, which makes every step here crawl.
    past = launches.transpose(1, 2).reshape(launches.shape[0], launches.shape[2], -1)
    past = pad(past, (PADDING, 0, 0, width - launches.shape[2]), value=NONE)
    return torch.cat([past, asked.transpose(1, 2)], 2)


def _clock(local: Tensor) -> dict[str, Tensor]:
    """The hour and the weekday. Each is the middle of its minute or day, so no rounding can cross a fact's edge."""
    # 1970 began on a Thursday, so three days on, a week starts with Monday.
    minute = ((((local + 3 * DAY_MS) % (7 * DAY_MS)).double() + 0.5) * (1 / MINUTE_MS)).floor().float() + 0.5
    day = (minute * (1 / 1440)).floor()
    return {"hour": minute * (1 / 60) - day * 24, "day": day + 0.5}
