"""A model at work on one device's state: the chance of each app, and a lesson from each launch."""

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias

import numpy as np

from habitcast.apps.data.inputs import APP_ID, CANDIDATE, MAX_APPS, NONE, Floats, Inputs, Ints, ranked
from habitcast.apps.device.reading.values import App, names_of
from habitcast.apps.device.state import UNSEEN, Device
from habitcast.apps.methods.runtime import BUILT_IN, GRAPH, OnnxNetwork
from habitcast.core.errors import InputError
from habitcast.core.storage import folder
from habitcast.core.storage.atomic import PathLike

if TYPE_CHECKING:
    from habitcast.apps.model import Model

#: What `train` returned, a model folder, or None for the built-in weights.
ModelSource: TypeAlias = "Model | PathLike | None"


class DeviceModel(NamedTuple):
    """A model's files, and how a device is to use it."""

    saved: folder.Contents
    #: Whether it learns on the device unless told otherwise.
    learns: bool
    merge_repeats: bool
    #: In lower case: home screens beyond the well-known ones, other apps whose events are passed over, and names
    #: that are to be taken as they stand.
    home: list[str]
    ignored: list[str]
    trusted: list[str]

    @classmethod
    def open(cls, model: ModelSource) -> Self:
        """Read a model, refusing a rule."""
        if model is None or isinstance(model, str | os.PathLike):
            saved = folder.load(BUILT_IN if model is None else model, "apps")
        elif hasattr(model, "contents"):
            saved = model.contents()
        else:
            raise InputError(f"Cannot use a {type(model).__name__} as a model. Give a model folder, or train one.")
        method, reading = saved.manifest["method"], saved.manifest.get("reading", {})
        if GRAPH not in saved.files:
            raise InputError(f"This model is the rule `{method}`, and a device needs a network. Train `habit`.")
        lists = ([name.lower() for name in reading.get(key, ())] for key in ("home", "ignore_apps", "trust"))
        learns = model is None or method == "personal"
        return cls(saved, learns, bool(saved.manifest.get("merge_repeats")), *lists)


class _Offer(NamedTuple):
    """Candidates as slots. Those that were never seen take the slots after the device's own."""

    names: list[str]
    slots: Ints


class Forecasts:
    """Runs the graph on `device`. If it `learns`, what it learns is kept there."""

    def __init__(self, saved: folder.Contents, device: Device, learns: bool) -> None:
        self._network, self._device = OnnxNetwork(saved, few_shapes=True), device
        if learns and not self._network.can_learn:
            raise InputError(
                f"This `{saved.manifest['method']}` model cannot learn on the device. "
                "Leave out --learn, or train `habit` with this version of habitcast."
            )
        self._learner = self._network.learner if learns else None
        self._last_offer: tuple[object, _Offer] | None = None
        self.take(device)

    def take(self, device: Device) -> None:
        """Turn to this state, dropping what another model has learned."""
        if device.learned:
            learner, own = self._network.learner, (device.learned_for, device.learned.numbers.shape)
            if not learner or own != (learner.fingerprint, learner.start().numbers.shape):
                device.learned = None
        self._device, self._last_offer = device, None

    def learn(self, app: str, clock: tuple[int, int]) -> None:
        """Take a lesson from a launch that has yet to be recorded."""
        device, learner = self._device, self._learner
        if learner and len(device.launches):
            inputs, chosen = self._inputs(*device.ask(clock), device.names), np.array([[device.slots.get(app, NONE)]])
            device.learned = learner.learn(inputs, chosen, device.learned or learner.start())
            device.learned_for = learner.fingerprint

    def chances(self, clock: tuple[int, int] | None, candidates: Iterable[App] | None) -> Iterator[tuple[str, float]]:
        """Each candidate and its probability, likeliest first."""
        device = self._device
        query, apps = device.ask(clock)
        if candidates is None:
            names, slots = device.names, apps[:, CANDIDATE].nonzero()[0]
        else:
            names, slots = self._offer(candidates)
            apps = np.concatenate([apps, np.broadcast_to(UNSEEN, (len(names) - len(apps), len(UNSEEN)))])
            apps[:, CANDIDATE] = 0
            apps[slots, CANDIDATE] = 1
        if not len(slots):
            return iter(())
        probabilities = self._run(self._inputs(query, apps, names))
        # Apps that were never seen are all alike, and rounding must not shuffle them.
        probabilities[len(device.names) :] = probabilities[-1]
        if candidates is not None and not len(device.launches):
            # Use of apps falls off roughly as one over their rank.
            shares = 1 / np.arange(1, len(slots) + 1)
            probabilities[slots] = shares * (probabilities[slots].sum() / shares.sum())
        order = ranked(probabilities)
        order = order[apps[order, CANDIDATE] == 1]
        return zip(map(names.__getitem__, order.tolist()), probabilities[order].tolist(), strict=True)

    def _offer(self, candidates: Iterable[App]) -> _Offer:
        """A launcher gives the same long list each time, so the last one is kept."""
        device = self._device
        given = tuple(candidates) if isinstance(candidates, Iterable) and type(candidates) is not str else (candidates,)
        key = given, device.renamings
        if self._last_offer is None or self._last_offer[0] != key:
            wanted = names_of(given)
            unseen = [name for name in wanted if name not in device.slots][:MAX_APPS]
            places = {**device.slots, **{name: len(device.names) + n for n, name in enumerate(unseen)}}
            slots = np.array([places[name] for name in wanted if name in places], np.int64)
            self._last_offer = key, _Offer([*device.names, *unseen], slots)
        return self._last_offer[1]

    def _inputs(self, query: Ints, apps: Ints, names: list[str]) -> Inputs:
        if vocabulary := self._network.vocabulary:
            apps[:, APP_ID] = vocabulary.with_spares(np.array([vocabulary.known.get(name, NONE) for name in names]))
        return Inputs(self._device.padded_launches[None], query[None, None], apps[None, None])

    def _run(self, inputs: Inputs) -> Floats:
        learned = self._device.learned
        answer = self._learner.run(inputs, learned) if self._learner and learned else self._network.run(inputs)
        probabilities: Floats = answer[0, 0]
        return probabilities
