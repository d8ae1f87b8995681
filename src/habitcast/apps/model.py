"""A next-app model with what it remembers of its training log."""

import io
from dataclasses import asdict, dataclass, is_dataclass, replace
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from habitcast.apps.data.inputs import Ints
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.learned import NOBODY, learned_from, learned_until
from habitcast.apps.methods import load
from habitcast.apps.methods.personal import frozen, learning, learns
from habitcast.apps.methods.protocol import Forecaster, Method, Savable
from habitcast.apps.methods.runtime import BUILT_IN
from habitcast.core.display.summaries import Summarised
from habitcast.core.errors import InputError
from habitcast.core.storage import folder
from habitcast.core.storage.atomic import PathLike
from habitcast.log.options import ReadOptions, Source, TableSource, Time

LEARNED = "learned.npy"


@dataclass(frozen=True, eq=False, repr=False)
class Model(Summarised):
    """What `train` returns and a model folder holds. `predict`, `evaluate`, `export` and `Ranker` take either.

    Attributes:
        forecaster: The fitted method.
        manifest: Its `method`, `settings`, `reading`, `merge_repeats` and `trained_until`.
        learned: For each training user, a hash of their id and the times of their last and first training row.

    >>> import habitcast
    >>> log = habitcast.simulate(users=2, days=5)
    >>> model = habitcast.apps.train(log, method="markov")
    >>> model.predict(log, top=1)["user"].to_list()
    ['u1', 'u2']
    """

    forecaster: Forecaster
    manifest: dict[str, Any]
    learned: Ints

    @classmethod
    def of(cls, forecaster: Forecaster, name: str, method: Method, timeline: Timeline | None, **facts: Any) -> Self:
        """Record that `forecaster` was fitted by `method`, on `timeline` if it learned from one."""
        settings: dict[str, Any] = asdict(method) if is_dataclass(method) and not isinstance(method, type) else {}
        learned = NOBODY if timeline is None else learned_from(timeline)
        until = f"{np.datetime64(int(learned[:, 1].max()), 'ms')}Z" if len(learned) else None
        return cls(forecaster, {"method": name, "settings": settings, "trained_until": until, **facts}, learned)

    @classmethod
    def load(cls, model: "PathLike | Model | None") -> "Model":
        """Open a model.

        Args:
            model: A model folder, or `None` for the built-in weights. A `Model` is returned as it is.
        """
        if isinstance(model, Model):
            return model
        return cls._restore(folder.load(BUILT_IN if model is None else model, "apps"))

    @classmethod
    def _restore(cls, saved: folder.Contents, learn: bool | None = None) -> "Model":
        learned = np.load(io.BytesIO(saved.files[LEARNED]), allow_pickle=False)
        return cls(load(saved), saved.manifest, learned).set_to(learn)

    def set_to(self, learn: bool | None) -> Self:
        """The same weights, learning from each user's launches or not. `None` changes nothing."""
        if learn not in (None, True, False):
            raise InputError(f"Cannot use {learn!r} for --learn. Give True, False or None.")
        return self if learn is None else replace(self, forecaster=(learning if learn else frozen)(self.forecaster))

    def learned_until(self, timeline: Timeline) -> Ints:
        """[users]: the time in milliseconds up to which `train` has seen each user's rows."""
        # The shipped weights have no such time, and their ids are of other people than this log's.
        return learned_until(self.learned if self.manifest.get("trained_until") else NOBODY, timeline)

    def predict(
        self,
        log: Source,
        *,
        at: Time | TableSource | None = None,
        top: int = 5,
        learn: bool | None = None,
        out: PathLike | None = None,
        **options: Unpack[ReadOptions],
    ) -> pl.DataFrame:
        """Rank each user's next app with this model. The arguments and the result are those of `apps.predict`."""
        from habitcast.apps.prediction import predict

        return predict(log, model=self, at=at, top=top, learn=learn, out=out, **options)

    def save(self, out: PathLike) -> None:
        """Write the model folder, whole or not at all.

        Args:
            out: A folder that is new, is empty or holds an earlier model.
        """
        saved = self.contents()
        folder.save(out, "apps", saved.manifest, saved.files)

    def contents(self) -> folder.Contents:
        """The manifest and the files, as the model's folder has them."""
        if not isinstance(self.forecaster, Savable):
            raise InputError(f"A model of `{self.manifest['method']}` cannot be saved, as it has no `contents` method.")
        facts, files = self.forecaster.contents()
        learned = io.BytesIO()
        np.save(learned, self.learned, allow_pickle=False)
        return folder.Contents({**self.manifest, **facts}, {**files, LEARNED: learned.getvalue()})

    def __reduce__(self) -> tuple[Any, ...]:
        # Spark sends a model to its executors as the contents of its folder, so they need no PyTorch.
        return self._restore, (self.contents(), learns(self.forecaster))

    def _summary(self) -> tuple[str, None]:
        text = f"Next-app model `{self.manifest.get('method')}`"
        if until := self.manifest.get("trained_until"):
            text += f", trained on {len(self.learned):,} users' rows up to {until}"
        return text + (", with repeats merged" if self.manifest.get("merge_repeats") else ""), None
