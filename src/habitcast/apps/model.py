"""A next-app model with what it remembers of its training log."""

import hashlib
import io
from collections.abc import Iterable
from dataclasses import asdict, dataclass, is_dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from habitcast.apps.data.inputs import Ints
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.methods import METHODS
from habitcast.apps.methods.protocol import Forecaster, Method, Savable
from habitcast.apps.methods.rules import FittedRule, Rule
from habitcast.apps.methods.runtime import BUILT_IN, GRAPH, OnnxNetwork
from habitcast.core.errors import InputError
from habitcast.core.storage import folder
from habitcast.core.storage.atomic import PathLike

LEARNED = "learned.npy"
_NOTHING = np.zeros((0, 2), np.int64)


@dataclass(frozen=True, eq=False)
class Model:
    """What `train` returns and a model folder holds. `predict` and `evaluate` take either as `model`."""

    forecaster: Forecaster
    #: The manifest's `method`, `settings`, `reading`, `merge_repeats` and `trained_until`.
    manifest: dict[str, Any]
    #: [users, 2]: a hash of each training user's id, and the time of their last training row.
    learned: Ints

    @classmethod
    def of(cls, forecaster: Forecaster, name: str, method: Method, timeline: Timeline | None, **facts: Any) -> Self:
        """Record that `forecaster` was fitted by `method`, on `timeline` if it learned from one."""
        settings: dict[str, Any] = asdict(method) if is_dataclass(method) and not isinstance(method, type) else {}
        learned, until = _NOTHING, None
        if timeline is not None:
            ends = timeline.rows.group_by("user", maintain_order=True).agg(pl.col("time").max())
            learned = np.stack([_hashes(timeline.users.gather(ends["user"])), ends["time"].to_numpy()], axis=1)
            until = f"{np.datetime64(int(learned[:, 1].max()), 'ms')}Z"
        return cls(forecaster, {"method": name, "settings": settings, "trained_until": until, **facts}, learned)

    @classmethod
    def load(cls, model: "PathLike | Model | None") -> "Model":
        """A model folder, or the built-in weights for `None`."""
        if isinstance(model, Model):
            return model
        return cls._restore(folder.load(BUILT_IN if model is None else model, "apps"))

    @classmethod
    def _restore(cls, saved: folder.Contents) -> "Model":
        facts = saved.manifest
        learned = np.load(io.BytesIO(saved.files[LEARNED]), allow_pickle=False)
        if GRAPH in saved.files:
            return cls(OnnxNetwork(saved), facts, learned)
        rule = METHODS.one(facts["method"], facts["settings"])[1]
        assert isinstance(rule, Rule)
        return cls(FittedRule(rule, **facts["rule"]), facts, learned)

    def save(self, out: PathLike) -> None:
        """Write the model folder, whole or not at all."""
        saved = self._contents()
        folder.save(out, "apps", saved.manifest, saved.files)

    def __reduce__(self) -> tuple[Any, ...]:
        # Spark sends a model to its executors as the contents of its folder, so they need no PyTorch.
        return self._restore, (self._contents(),)

    def _contents(self) -> folder.Contents:
        if not isinstance(self.forecaster, Savable):
            raise InputError(f"A model of `{self.manifest['method']}` cannot be saved, as it has no `contents` method.")
        facts, files = self.forecaster.contents()
        learned = io.BytesIO()
        np.save(learned, self.learned, allow_pickle=False)
        return folder.Contents({**self.manifest, **facts}, {**files, LEARNED: learned.getvalue()})

    def learned_until(self, users: pl.Series) -> Ints:
        """For each of the ids, the time in milliseconds up to which the model has seen that user's rows."""
        learned = pl.DataFrame(self.learned, ["key", "end"], orient="row").unique("key", keep="last")
        never = np.iinfo(np.int64).min
        return pl.Series(_hashes(users)).replace_strict(*learned, default=never, return_dtype=pl.Int64).to_numpy()


def _hashes(users: Iterable[str]) -> Ints:
    return np.frombuffer(b"".join(hashlib.blake2b(user.encode(), digest_size=8).digest() for user in users), "<i8")
