"""What was true at each past launch and at each query. One definition serves both, which is what lets them match.

Tensors here are [U, rows, H + Q]: launches, then queries. Rows are stacked wherever they can be, since a single
ranking costs more in the number of operators than in their size.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from habitcast.apps.data.inputs import APP, FIELDS, MINUTE_MS, NONE
from habitcast.apps.methods.habit import tables

#: The rows of `Moments.measures`.
MEASURES = (
    *tables.ROLES,
    *(f"is_{role}" for role in tables.ROLES),
    *("repeated", "position", "headset", "wifi", "charging", "hour", "day"),
    *tables.SPANS,
)
#: So many launches of padding come first. Every launch then has two before it, and no part of the history is empty.
PADDING = 2
_FIELDS = list(FIELDS["launches"])


class Moments(NamedTuple):
    """`time` and `app` (int64) have one row, `times` (float64) one for each of `TIMES`, and `roles` of `ROLES`.

    `filled` says which of the roles a launch's own app has.
    """

    time: Tensor
    app: Tensor
    times: Tensor
    roles: Tensor
    filled: Tensor
    measures: Tensor


def moments(launches: Tensor, queries: Tensor) -> Moments:
    """Describe the `launches` [U, H, fields], with `PADDING` before them, and the `queries` [U, Q, fields]."""
    count = queries.shape[1]

    def back(rows: Tensor) -> Tensor:
        """The values at the launch before. For the queries, those are the last Q launches."""
        own = rows[..., :-count]
        return torch.cat([own[..., :1], own[..., :-1], own[..., -count:]], 2)

    fields = _fields(launches, queries)
    time, offset, screen_on, screen_off, switches, app, charging, notified, notified_app = fields.split(
        [1, 1, 1, 1, 2, 1, 1, 1, 1], 1
    )
    one_back = back(torch.cat([time, screen_on, app], 1))
    last_time, last_screen, last = one_back.split([1, 1, 1], 1)
    # A run is a stretch of launches of one app. A query's own column is no launch, and lies past every run read here.
    run = (app != last).long().cumsum(2)
    earlier_time, earlier_screen, earlier, last_run = back(torch.cat([one_back, run], 1)).split([1, 1, 1, 1], 1)
    run_app = torch.full_like(run, NONE).scatter_reduce(2, run, app, "amax")
    second, third = (run_app.gather(2, (last_run - runs).clamp(min=0)) for runs in (1, 2))
    notifier = torch.where(time - notified > tables.FRESH_MS, NONE, notified_app)
    roles = torch.cat([last, second, third, notifier], 1)
    filled = (roles == app).float()

    times = torch.cat([time, screen_on, screen_off, notified, last_time, earlier_time], 1).double()
    spans = tables.SPANS.values()
    lengths = log_seconds(differences(spans, tables.TIMES, times) @ times, spans)
    shares_screen = (last_screen == screen_on).float() + (earlier_screen == screen_on).float()
    position = shares_screen * (screen_on >= screen_off).float()
    states = torch.cat([switches, charging], 1).float()
    measures = [roles.float(), filled, (last == earlier).float(), position, states, *_clock(time + offset), lengths]
    return Moments(time, app, times, roles, filled, torch.cat(measures, 1))


def differences(spans: Collection[tables.Span], names: Sequence[str], like: Tensor) -> Tensor:
    """[spans, names]. Times the times of those `names`, it gives their part of each span's milliseconds."""
    return like.new_tensor([[(name == span.later) - (name == span.earlier) for name in names] for span in spans])


def log_seconds(milliseconds: Tensor, spans: Collection[tables.Span]) -> Tensor:
    """[..., spans, N]: their sizes. One that is negative, as after a clock went back, counts as none."""
    lengths = milliseconds.float().relu()
    return (torch.minimum(lengths, lengths.new_tensor([[span.longest_ms] for span in spans])) * 1e-3).log1p()


def rows_of(measures: Tensor, names: Sequence[str]) -> Tensor:
    """The measures of those names."""
    return measures.index_select(1, torch.tensor([MEASURES.index(name) for name in names], device=measures.device))


def _fields(launches: Tensor, queries: Tensor) -> Tensor:
    """[U, fields, H + Q]. The fields that come after `app` may be left off, and are then unknown."""
    width, spare = len(_FIELDS), len(FIELDS["queries"])
    columns = [spare if name == "app" else list(FIELDS["queries"]).index(name) for name in _FIELDS]
    asked = pad(queries, (0, width - APP), value=NONE).index_select(2, queries.new_tensor(columns))
    past = pad(launches.transpose(1, 2), (PADDING, 0, 0, width - APP - 1), value=NONE)[:, :width]
    return torch.cat([past, asked.transpose(1, 2)], 2)


def _clock(local: Tensor) -> tuple[Tensor, Tensor]:
    """The hour and the weekday. Each is the middle of its minute or day, so no rounding can cross a fact's edge."""
    # 1970 began on a Thursday, so three days on, a week starts with Monday.
    minutes = (local.double() / MINUTE_MS).floor() + (3 * 1440 + 0.5)
    turns = minutes / minutes.new_tensor([[1440], [7 * 1440]])
    hour, day = ((turns - turns.floor()) * turns.new_tensor([[24], [7]])).float().split([1, 1], 1)
    return hour, day.floor() + 0.5
