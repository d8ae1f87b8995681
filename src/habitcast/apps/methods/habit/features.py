"""From raw events to what `habit` knows of each candidate. Nothing here is learned, or depends on which app it is."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from habitcast.apps.inputs import CANDIDATE, INSTALLED, NONE, TIME_KNOWN
from habitcast.apps.methods.habit.weightings import FACTS, WEIGHTINGS, Tally

ROLES = 3
APP_FEATURES = 2 * len(WEIGHTINGS) + ROLES + 10
QUERY_FEATURES = len(WEIGHTINGS) + 19
_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS
_LONGEST_MS = 60.0 * _DAY_MS


class Features(NamedTuple):
    """`apps` [..., C, APP_FEATURES] and `query` [..., QUERY_FEATURES]."""

    apps: Tensor
    query: Tensor


class Describe(nn.Module):
    """Computes `Features` from the three inputs."""

    def __init__(self) -> None:
        super().__init__()
        self.tally = Tally()

    def forward(self, launches: Tensor, queries: Tensor, apps: Tensor) -> Features:
        count, slots = apps.shape[1:3]
        # Three launches of padding: every launch then has one before it, and no part of the history is empty.
        launches = pad(launches, (0, 0, 3, 0), value=NONE)
        history = launches.shape[1] - 1
        moments = torch.cat([launches[:, 1:], queries[..., :7]], 1).transpose(1, 2)
        time, offset, screen_on, screen_off, headset, wifi, _ = moments.unbind(1)
        app, launch_time, launch_screen = launches[..., 6], launches[..., 0], launches[..., 2]

        run = (app != _shift(app)).long().cumsum(1)
        run_app = torch.full_like(pad(app, (0, 3)), NONE).scatter_reduce(1, run + 2, app, "amax")
        second, third = run_app.gather(1, run + 1), run_app.gather(1, run)
        session = (launch_screen == _shift(launch_screen)).long()
        depth = 1 + session * (1 + _shift(session).relu())
        after = torch.stack([app, second, third, (app == _shift(app)).long(), depth, launch_time, launch_screen], 1)
        before = torch.cat([after[..., :-1], after[..., -count:]], 2)
        last_time, last_screen = before[:, 5], before[:, 6]
        last, second, third, repeated, depth = before[:, :5].float().unbind(1)

        bounced = (third == last).float()
        dark = screen_off > screen_on
        position = depth * ((screen_on == last_screen) & ~dark)
        gap = _log_seconds(time - last_time)
        local = time + offset
        day = local // _DAY_MS
        hour = (local - day * _DAY_MS).float() / _HOUR_MS
        weekend = ((day + 3) % 7 > 4).float()
        facts = {
            "last": last,
            "second": second,
            "third": third,
            "repeated": repeated,
            "bounced": bounced,
            "position": position,
            "gap": (gap * 0.7).floor(),
            "fine_gap": (gap * 2.9).floor(),
            "hour": (hour / 2).floor(),
            "later_hour": ((hour + 1) / 2).floor() % 12,
            "quarter": (hour * 4).floor(),
            "daypart": (hour / 6).floor(),
            "weekend": weekend,
            "headset": headset.float(),
            "wifi": wifi.float(),
        }

        chosen = app[:, 1:]
        roles = torch.stack([last, second, third - (third + 2) * bounced], 2)
        valid = (chosen >= 0).float()[..., None]
        votes = torch.cat(
            [
                valid.new_zeros(1).expand(chosen.shape[0], history, slots),
                (roles[:, :history] == chosen[..., None]) * valid,
            ],
            2,
        )
        votes = votes.scatter(2, chosen.relu()[..., None], valid)
        number = torch.arange(1, history + 1, device=app.device)
        clocks = torch.stack([torch.cat([number, number[-count:]]).expand_as(time), time], 1)
        sums = self.tally(torch.stack([facts[name] for name in FACTS], 1), clocks, votes).transpose(1, 2)

        total = sums[..., :slots].sum(-1, keepdim=True)
        prior = (sums[:, :, :1] + 0.1) / (total[:, :, :1] + 2)
        shares = ((sums + 0.3 * prior) / (total + 0.3)).log() / 3 + 1
        slot = torch.arange(slots, device=app.device)
        role = (roles[:, history:, :, None] == slot).float()

        latest, previous = _last_two(chosen, votes[:, -count:, :slots])
        now = time[:, history:, None]

        def at(values: Tensor, index: Tensor) -> Tensor:
            return values.gather(1, index.flatten(1)).view_as(index)

        seen = number[-count:, None]
        used, reused = (latest > 0).float(), (previous > 0).float()
        used_at = at(launch_time, latest)
        age = _log_seconds(now - used_at)
        interval = _log_seconds(used_at - at(launch_time, previous))
        ended = torch.where(latest == seen, now, at(launch_time, torch.minimum(latest + 1, seen)))
        uses = sums[:, :, 0, :slots]
        installed = apps[..., INSTALLED]
        own = [
            used,
            age * used / 5 - 1.5,
            (seen - latest + 1).float().log() * used / 3 - 1,
            _log_seconds(ended - used_at) * used / 4 - 1,
            interval * reused / 5 - 1.5,
            (-4 * (age - interval).abs()).clamp(min=-30.0).exp() * reused,
            (seen - previous + 1).float().log() * reused / 3 - 1,
            uses.log1p() / 2 - 1,
            (at(launch_screen, latest) == screen_on[:, history:, None]) * used,
            (math.log1p(_LONGEST_MS / 1000) - _log_seconds(now - installed)) * (installed != NONE) / 5,
        ]
        described = torch.cat([shares[..., :slots], shares[..., slots:] @ role, role, torch.stack(own, 2)], 2)

        candidate = apps[..., CANDIDATE].float()
        lit = (screen_on != NONE).float()
        angle = hour * (math.pi / 12)
        context = [
            gap / 4 - 1,
            (-gap).exp(),
            lit,
            _log_seconds(time - screen_on) * lit / 4,
            _log_seconds((screen_on - screen_off).abs()) * lit / 4,
            _log_seconds((screen_off - last_time).relu()) * lit / 4,
            dark.float(),
            (position == 0).float(),
            position / 3,
            repeated,
            bounced,
            angle.sin(),
            angle.cos(),
            weekend,
            headset.float(),
            wifi.float(),
        ]
        extra = [
            queries[..., TIME_KNOWN].float(),
            candidate.sum(-1).log1p() / 2 - 1.5,
            (used - reused).sum(-1).log1p() - 1.5,
        ]
        query = [(total[..., 0] + 0.1).log() / 3 - 0.5, torch.stack([c[:, history:] for c in context] + extra, 2)]
        return Features(described.transpose(2, 3), torch.cat(query, 2))


def _shift(values: Tensor) -> Tensor:
    return pad(values[:, :-1], (1, 0), value=NONE)


def _log_seconds(milliseconds: Tensor) -> Tensor:
    return (milliseconds.float().clamp(0.0, _LONGEST_MS) / 1000).log1p()


def _last_two(app: Tensor, recent: Tensor) -> tuple[Tensor, Tensor]:
    """The numbers, from 1, of each slot's last two launches before each query; 0 for none."""
    users, count, slots = recent.shape
    number = torch.arange(1, app.shape[1] + 1, device=app.device).float()
    old, old_number = app[:, :-count] + 1, number[:-count].expand(users, -1)
    none = number.new_zeros(users, slots + 1)
    latest = none.scatter_reduce(1, old, old_number, "amax")
    previous = none.scatter_reduce(1, old, old_number * (latest.gather(1, old) > old_number), "amax")
    latest, previous = latest[:, None, 1:], previous[:, None, 1:]
    uses = recent.cumsum(1)
    since = (uses @ recent.transpose(1, 2)) - (uses * recent).sum(-1)[:, None]
    new_latest, new_previous = (((since == n) * number[-count:]).tril() @ recent for n in (0, 1))
    previous = torch.maximum(torch.maximum(new_previous, previous), torch.minimum(new_latest, latest))
    return torch.maximum(new_latest, latest).long(), previous.long()
