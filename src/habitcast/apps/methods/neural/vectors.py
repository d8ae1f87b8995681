"""Test vectors: invented inputs, so that no user's events end up in a model folder."""

import numpy as np

from habitcast.apps.data.inputs import APP, LATER, NONE, NOTIFIED, NOTIFIED_APP, Inputs, Vocabulary

_START = 1_767_225_600_000
#: (launches, slots) of the vectors that are saved with a model.
SAVED_SIZES = ((0, 3), (1, 1), (12, 5), (100, 24))


def invent(launches: int, slots: int, vocabulary: Vocabulary | None = None, users: int = 1, queries: int = 1) -> Inputs:
    """Plausible inputs of the given size: the same every time."""
    rng = np.random.default_rng([launches, slots])
    shape = (users, launches + 1)
    gap = np.exp(rng.normal(11, 2, shape)).astype(np.int64) + 3000
    time = _START + gap.cumsum(1)
    woke = gap > 200_000
    screen_on, screen_off = (np.maximum.accumulate(np.where(woke, time - ago, NONE), 1) for ago in (2000, gap // 2))
    switches = (rng.random((3, *shape)) < 0.1).cumsum(-1) % 3 - 1
    app = (slots * rng.random(shape) ** 3).astype(np.int64)
    # Some launches follow a notification, which half of the time is their own app's.
    posts = np.maximum.accumulate(np.where(rng.random(shape) < 0.3, np.arange(launches + 1), NONE), 1)
    sender = np.where(rng.random(shape) < 0.5, app, rng.integers(slots, size=shape))
    notified = [np.where(posts == NONE, NONE, np.take_along_axis(each, posts, 1)) for each in (time - 2500, sender)]
    context = [time, np.full(shape, 3_600_000), screen_on, screen_off, *switches[:2]]
    moments = np.stack([*context, app, switches[2], *notified], -1)

    shape, asked = (users, queries), moments[:, -queries:]
    install = [np.full(shape, slots - 1), np.zeros(shape, np.int64), np.full(shape, (launches + 1) % 2)]
    slot = np.arange(slots)
    ids = rng.integers(len(vocabulary), size=slots) if vocabulary else 0 * slot
    posted = np.where(asked[..., NOTIFIED_APP, None] == slot, asked[..., NOTIFIED, None], NONE)
    apps = [slot % 7 != 4, np.where(slot == slots - 1, _START - 60_000, NONE), ids, np.maximum.accumulate(posted, 1)]
    return Inputs(
        moments[:, :-1].copy(),
        np.concatenate([asked[..., :APP], np.stack(install, -1), asked[..., LATER]], -1),
        np.stack(np.broadcast_arrays(*apps), -1),
    )
