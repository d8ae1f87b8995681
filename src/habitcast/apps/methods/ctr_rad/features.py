"""The paper's inputs (section 3.1) from raw events, for training and for the exported graph alike."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from habitcast.apps.data import inputs
from habitcast.apps.data.inputs import APP, DAY_MS, MINUTE_MS, NONE, SCREEN_OFF, SCREEN_ON, TIME, WINDOW
from habitcast.apps.methods.ctr_rad.config import Config

#: Later clicks since screen-on share the last position.
_POSITIONS = 16


class Features(NamedTuple):
    """N queries, all as whole numbers from 0 but for `installed`.

    `clicks` [N, M - 1, 3] holds each click's slot, gap and screen position, oldest first; the first `length` [N] count.
    `moment` [N, 6] holds the target's gap and screen position, the time slot, headset, WiFi and kind of install.
    `installed` [N] is the slot of that install, or -1. `affinity` is [N, C].
    """

    clicks: Tensor
    length: Tensor
    moment: Tensor
    installed: Tensor
    affinity: Tensor


class Pairs(NamedTuple):
    """What a click model reads. Apps go by id, and rows run from the longest window to the shortest.

    `candidates` [N, C, 3] holds each one's id, its affinity, and the kind of the latest install if it was this app's.
    """

    clicks: Tensor
    length: Tensor
    moment: Tensor
    candidates: Tensor


def value_counts(config: Config) -> list[int]:
    """How many values each column of `moment` can take, and then a candidate's affinity and install."""
    slots = -(-1440 // config.slot_minutes)
    return [_oldest_gap(config) + 2, _POSITIONS + 1, slots, 3, 3, 3, WINDOW.bit_length() + 1, 3]


def describe(config: Config, launches: Tensor, queries: Tensor, slots: int) -> Features:
    """The features of the U x Q queries, in that order. Where an event has never occurred, its feature is 0."""
    steps, count, device = config.window - 1, queries.shape[1], queries.device
    reach = steps + _POSITIONS
    launches = pad(launches, (0, 0, reach, 0), value=NONE)
    last_seen = torch.arange(launches.shape[1], device=device)[-count:, None]
    recent = launches[:, last_seen + torch.arange(1 - reach, 1, device=device)].flatten(0, 1)
    affinity = _affinity(config, launches, queries, last_seen, slots)
    queries = queries.flatten(0, 1)
    known = queries[:, inputs.TIME_KNOWN]

    slot = recent[:, -steps:, APP]
    age = queries[:, TIME, None] - recent[:, -steps:, TIME]  # Eq. 1
    length = ((slot != NONE) & (age <= round(config.window_minutes * MINUTE_MS))).sum(1)
    gap = (age // round(config.gap_minutes * MINUTE_MS)).clamp(0, _oldest_gap(config))
    position = _positions(recent, queries, steps + 1) * int(config.screen)
    clicks = torch.stack([slot.clamp(min=0), gap * int(config.gap), position[:, :-1]], -1)
    oldest_first = (torch.arange(steps, 2 * steps, device=device) - length[:, None]).clamp(max=steps - 1)

    local = queries[:, TIME] + queries[:, inputs.UTC_OFFSET]
    moment = [
        # The target's own gap is 0 by Eq. 1, which leaves this column free to say that its time is unknown.
        (1 - known) * (_oldest_gap(config) + 1),
        position[:, -1],
        local % DAY_MS // (config.slot_minutes * MINUTE_MS) * int(config.time_of_day),
        (queries[:, inputs.HEADSET] + 1) * int(config.headset),  # Eq. 4
        (queries[:, inputs.WIFI] + 1) * int(config.wifi),  # Eq. 5
        (queries[:, inputs.INSTALL_KIND] + 1) * int(config.install),  # Eq. 6
    ]
    clicks = clicks.gather(1, oldest_first[..., None].expand(-1, -1, 3))
    return Features(clicks, length, torch.stack(moment, -1), queries[:, inputs.INSTALL_APP], affinity)


def pair(features: Features, slots: Tensor, ids: Callable[[Tensor], Tensor]) -> Pairs:
    """Join each query with the candidates `slots`, whose affinities `features` holds. `ids` looks up [N, any] slots."""
    clicks, length, moment, installed, affinity = features
    install = (slots == installed[:, None]).long() * moment[:, -1:]
    clicks = torch.cat([ids(clicks[..., 0])[..., None], clicks[..., 1:]], -1)
    return Pairs(clicks, length, moment, torch.stack([ids(slots), affinity, install], -1))


def _oldest_gap(config: Config) -> int:
    return round(config.window_minutes * MINUTE_MS) // round(config.gap_minutes * MINUTE_MS)


def _positions(recent: Tensor, queries: Tensor, count: int) -> Tensor:
    """[N, count]: which click since screen-on each of the last clicks was, and then the target (Eq. 2 and 3)."""
    woke = torch.cat([recent[..., SCREEN_ON], queries[:, SCREEN_ON, None]], 1)
    place = torch.arange(count + _POSITIONS, device=woke.device)
    same = (woke[:, -count:, None] == woke[:, None]) & (place[-count:, None] >= place)
    # A launch at some later time, after the screen has gone dark, will be the first of its session.
    dark = (queries[:, SCREEN_OFF] > queries[:, SCREEN_ON]) & (queries[:, inputs.TIME_KNOWN] == 0)
    position = same.sum(-1).clamp(max=_POSITIONS)
    position = torch.cat([position[:, :-1], torch.where(dark, 1, position[:, -1])[:, None]], 1)
    return position * (woke[:, -count:] != NONE)


def _affinity(config: Config, launches: Tensor, queries: Tensor, last_seen: Tensor, slots: int) -> Tensor:
    """[N, C]: Eq. 7 plus 1, and 0 for an app with no click in the period."""
    since = queries[..., TIME, None] - round(config.affinity_days * DAY_MS)
    seen = torch.arange(launches.shape[1], device=launches.device) <= last_seen
    counted = ((launches[:, None, :, TIME] >= since) & seen).float()
    # Padding is counted in a first column, which is dropped.
    column = (launches[:, None, :, APP] + 1).expand_as(counted)
    clicks = counted.new_zeros(counted.shape[0], counted.shape[1], slots + 1).scatter_add(2, column, counted)
    # The added fraction keeps every count clear of a power of two, where runtimes might round differently.
    bucket = (clicks[..., 1:].flatten(0, 1) + 0.75).log2().floor().long() + 1
    return bucket.clamp(max=WINDOW.bit_length()) * int(config.affinity)
