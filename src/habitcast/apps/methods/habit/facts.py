"""What was true at each past launch and at each query. One definition serves both, which is what lets them match.

Tensors here are [U, rows, H + Q]: launches, then queries. Rows are stacked wherever they can be, since a single
ranking costs more in the number of operators than in their size.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from habitcast.apps.data.inputs import APP, DAY_MS, MAX_APPS, NONE

#: Longer spans, and those since an event that never happened, count as this long.
LONGEST_MS = 60.0 * DAY_MS

#: Each fact, and how many values it can take. All are whole numbers.
FACTS = {
    "last": MAX_APPS + 1,  # the app launched last
    "second": MAX_APPS + 1,  # the different app before it
    "repeated": 2,  # whether the last launch was a repeat
    "position": 3,  # launches since screen-on, up to 2
    "headset": 3,
    "wifi": 3,
    "weekend": 2,
    "gap": 16,  # class of the time since the last launch
    "fine_gap": 64,
    "last_gap": 16,  # class of the gap before that
    "lit": 32,  # class of the time since screen-on
    "daypart": 4,
    "hours": 12,  # two hours of the day
    "quarter": 96,  # a quarter of an hour
}
ROLES, SPANS = 3, 6
#: The last seven facts are classes: floor(scale x value), of log seconds or of the hour of the day.
_CLASS_SCALES = [[0.7], [2.9], [0.4], [1.3], [1 / 6], [1 / 2], [4]]


class Moments(NamedTuple):
    """`time` and `app` (int64) have one row, and `facts` one for each of `FACTS`.

    `roles` are three apps: the last one, the different one before it, and the one before that.
    `spans` [U, SPANS, Q] are the queries' gaps to earlier launches and screen events, in log seconds.
    `gap` is the time since the launch before, likewise.
    """

    time: Tensor
    app: Tensor
    roles: Tensor
    facts: Tensor
    spans: Tensor
    gap: Tensor


def log_seconds(milliseconds: Tensor) -> Tensor:
    """A span's size. One that is negative, as after a clock went back, counts as none."""
    return (milliseconds.float().clamp(0.0, LONGEST_MS) * 1e-3).log1p()


def moments(launches: Tensor, queries: Tensor, count: int) -> Moments:
    """`launches` [U, H, 7] must begin with padding. `queries` [U, Q, 9] has `count` entries, fewer than H."""

    def back(rows: Tensor) -> Tensor:
        """The values at the launch before. For the queries, those are the last Q launches."""
        own = rows[..., :-count]
        return torch.cat([own[..., :1], own[..., :-1], own[..., -count:]], 2)

    # The reshape stops ONNX Runtime from moving the transpose to the end, which makes every step here crawl.
    fields = (
        torch.cat([launches, pad(queries[..., :APP], (0, 1), value=NONE)], 1)
        .transpose(1, 2)
        .reshape(launches.shape[0], APP + 1, -1)
    )
    time, offset, screen_on, screen_off, switches, app = fields.split([1, 1, 1, 1, 2, 1], 1)
    one_back = back(torch.cat([time, screen_on, app], 1))
    last_time, last_screen, last = one_back.split([1, 1, 1], 1)
    # A run is a stretch of launches of one app. A query's own column is no launch, and lies past every run read here.
    run = (app != last).long().cumsum(2)
    earlier_time, earlier_screen, earlier, last_run = back(torch.cat([one_back, run], 1)).split([1, 1, 1, 1], 1)
    run_app = torch.full_like(run, NONE).scatter_reduce(2, run, app, "amax")
    second, third = (run_app.gather(2, (last_run - runs).clamp(min=0)) for runs in (1, 2))
    roles = torch.cat([last, second, third], 1).float()

    shares_screen = (last_screen == screen_on).float() + (earlier_screen == screen_on).float()
    position = shares_screen * (screen_on >= screen_off).float()
    spans = log_seconds(torch.cat([time - last_time, last_time - earlier_time, time - screen_on], 1))
    dark = torch.cat([screen_on - screen_off, screen_off - screen_on, screen_off - last_time], 1)

    # 1970 began on a Thursday, so three days on, a week starts with Monday.
    days = ((time + offset + 3 * DAY_MS) % (7 * DAY_MS)).double() / DAY_MS
    hour = ((days - days.floor()) * 24).float()
    gap = spans[:, :1]
    measured = torch.cat([gap, spans, hour, hour, hour], 1)
    classes = (measured * measured.new_tensor(_CLASS_SCALES)).floor()
    plain = [roles[:, :2], (last == earlier).float(), position, switches.float(), (days >= 5).float()]
    asked = torch.cat([spans[..., -count:], log_seconds(dark[..., -count:])], 1)
    return Moments(time, app, roles, torch.cat([*plain, classes], 1), asked, gap)
