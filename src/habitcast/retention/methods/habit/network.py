"""Small networks with one output for each count of active days. At this size NumPy trains them in a blink."""

import io
from dataclasses import dataclass, fields

import numpy as np
from threadpoolctl import ThreadpoolController

from habitcast.retention.data.activity import Array

_HIDDEN, _BATCH = 64, 512
_RATE, _DECAY = 0.01, 0.5
_MOMENTUM, _SMOOTHING = 0.9, 0.99


@dataclass(frozen=True)
class Networks:
    """Several one-layer networks that share their inputs. The first axis of each weight counts the networks."""

    #: [features]
    centre: Array
    scale: Array
    #: [networks, features + 1, hidden] and [networks, hidden + 1, counts]; the last row of each is the bias.
    inner: Array
    outer: Array

    @classmethod
    def fit(cls, features: Array, labels: Array, horizon: int, networks: int, steps: int, seed: int) -> "Networks":
        """Minimise cross-entropy with AdamW. `features` is float32 [rows, features] and may hold NaN."""
        rng = np.random.default_rng(seed)
        some = np.ma.masked_invalid(features[:: len(features) // 20_000 + 1])
        centre, scale = some.mean(axis=0).filled(0), some.std(axis=0).filled(0) + 1e-3
        width = features.shape[1]
        inner = rng.normal(0, 0.5 / width**0.5, (networks, width + 1, _HIDDEN)).astype(np.float32)
        outer = np.zeros((networks, _HIDDEN + 1, horizon + 1), np.float32)
        outer[:, -1] = np.log((np.bincount(labels, minlength=horizon + 1) + 1) / len(labels))
        fitted = cls(centre.astype(np.float32), scale.astype(np.float32), inner, outer)

        inputs, truth = fitted._standard(features), np.eye(horizon + 1, dtype=np.float32)
        moments = [(np.zeros_like(weight), np.zeros_like(weight)) for weight in (inner, outer)]
        pools = ThreadpoolController()
        for step in range(1, steps + 1):
            batch = rng.integers(len(inputs), size=(networks, _BATCH))
            # More threads would sum in another order, and training magnifies that into different forecasts.
            with pools.limit(limits=1, user_api="blas"):
                gradients = fitted._gradients(inputs[batch], truth[labels[batch]])
            rate = _RATE * (1 - (step - 1) / steps)
            for weight, gradient, (mean, square) in zip((inner, outer), gradients, moments, strict=True):
                mean += (1 - _MOMENTUM) * (gradient - mean)
                square += (1 - _SMOOTHING) * (gradient**2 - square)
                weight[:, :-1] *= 1 - rate * _DECAY
                weight -= rate * mean / (1 - _MOMENTUM**step) / (np.sqrt(square / (1 - _SMOOTHING**step)) + 1e-8)
        return fitted

    def __call__(self, features: Array) -> Array:
        """The networks' mean distribution [rows, counts]. In float64, the size of a batch leaves no trace in it."""
        blocks = np.array_split(features, len(features) // _BATCH + 1)
        return np.concatenate(
            [self._forward(self._standard(block).astype(np.float64))[1].mean(axis=0) for block in blocks]
        )

    def dump(self) -> bytes:
        """As NumPy arrays, one after the other."""
        stream = io.BytesIO()
        for array in vars(self).values():
            np.save(stream, array)
        return stream.getvalue()

    @classmethod
    def load(cls, file: bytes) -> "Networks":
        """From `dump`."""
        stream = io.BytesIO(file)
        return cls(*(np.load(stream, allow_pickle=False) for _ in fields(cls)))

    def _standard(self, features: Array) -> Array:
        inputs = np.clip((features - self.centre) / self.scale, -5, 5)
        inputs[np.isnan(inputs)] = 0
        return np.asarray(inputs)

    def _forward(self, inputs: Array) -> tuple[Array, Array]:
        hidden = np.maximum(inputs @ self.inner[:, :-1] + self.inner[:, -1:], 0)
        logits = hidden @ self.outer[:, :-1] + self.outer[:, -1:]
        odds = np.exp(logits - logits.max(axis=2, keepdims=True))
        return hidden, odds / odds.sum(axis=2, keepdims=True)

    def _gradients(self, inputs: Array, truth: Array) -> list[Array]:
        """Of the mean loss, for `inner` and `outer`. Both arguments are [networks, rows, ...]."""
        hidden, distribution = self._forward(inputs)
        at_logits = (distribution - truth) / _BATCH
        at_hidden = (at_logits @ self.outer[:, :-1].mT) * (hidden > 0)
        return [
            np.concatenate([below.mT @ above, above.sum(axis=1, keepdims=True)], axis=1)
            for below, above in ((inputs, at_hidden), (hidden, at_logits))
        ]
