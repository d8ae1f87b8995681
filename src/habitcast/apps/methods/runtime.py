"""Runs a saved network with ONNX Runtime. Imports neither PyTorch nor Polars."""

import hashlib
import json
import math
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from habitcast.apps.data.inputs import Floats, Inputs, Ints, Vocabulary
from habitcast.core.storage.folder import Contents

# Its official builds report to Microsoft and keep a device id, unless this is set before they start.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

if TYPE_CHECKING:
    from habitcast.apps.data.blocks import Block

GRAPH, VOCABULARY, VECTORS = "model.onnx", "vocabulary.json", "vectors.json"
#: What a folder of `habit` holds besides: the graphs that learn, and its tables and weights for a port.
DESCRIBE, SCORE, LEARN, TABLES, WEIGHTS = "describe.onnx", "score.onnx", "learn.onnx", "habit.json", "weights.npz"
BUILT_IN = Path(__file__).parents[1] / "built-in"
#: In `chosen`, a place that is only padding. -1 is a launch of an app that has no slot.
NO_LESSON = -2


def open_graph(graph: bytes, few_shapes: bool = False) -> onnxruntime.InferenceSession:
    """A session on one thread: the operators are too small to share, so bulk scoring runs blocks side by side."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # A memory plan is kept for every input shape, which pays only if shapes recur.
    options.enable_mem_pattern = few_shapes
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class Learned(NamedTuple):
    """What U devices have learned from so many `lessons` [U].

    `numbers` [U, 4, P] are the change to each weight, Adam's two moments, and the gradient since the last step.
    """

    numbers: Floats
    lessons: Ints


class Described(NamedTuple):
    """The features of some queries: [U, Q, C, F], [U, Q, G] and [U, Q, C]. They do not depend on what was learned."""

    described: Floats
    context: Floats
    standing: Floats


class Learner:
    """The graphs that learn from launches, and rank with what has been learned. It keeps no state of its own."""

    def __init__(self, files: dict[str, bytes], few_shapes: bool = False) -> None:
        self._describe = open_graph(files[DESCRIBE], few_shapes)
        # These two see no history, so their shapes recur in bulk too.
        self._score, self._learn = (open_graph(files[name], few_shapes=True) for name in (SCORE, LEARN))
        tables = json.loads(files[TABLES])
        self._size = sum(math.prod(layer["shape"]) for layer in tables["layers"].values())
        #: The weights move once in so many lessons.
        self.every: int = tables["learning"]["every"]
        #: What was learned makes sense only to a model with the same fingerprint.
        self.fingerprint = hashlib.sha256(files[TABLES] + files[WEIGHTS]).hexdigest()

    def start(self, users: int = 1) -> Learned:
        """Nothing learned yet."""
        return Learned(np.zeros((users, 4, self._size), np.float32), np.zeros(users, np.int64))

    def run(self, inputs: Inputs, learned: Learned) -> Floats:
        """[U, Q, C] probabilities."""
        return self.score(self.describe(inputs), learned.numbers[:, 0])

    def learn(self, inputs: Inputs | Described, chosen: Ints, learned: Learned) -> Learned:
        """Take in that the slots `chosen` [U, Q] were launched at these queries, of which only the last ends a step."""
        features = self.describe(inputs) if isinstance(inputs, Inputs) else inputs
        return Learned(*self._learn.run(None, {**features._asdict(), "chosen": chosen, **learned._asdict()}))

    def describe(self, inputs: Inputs) -> Described:
        """The first half of `run` and of `learn`."""
        return Described(*self._describe.run(None, inputs._asdict()))

    def score(self, features: Described, change: Floats) -> Floats:
        """The second half of `run`, with each user's `change` [U, P] to the weights."""
        probabilities: Floats = self._score.run(None, {**features._asdict(), "change": change})[0]
        return probabilities


class OnnxNetwork:
    """The network in a model folder, with its weights as they were saved."""

    thread_safe = True

    def __init__(self, saved: Contents, few_shapes: bool = False) -> None:
        self._saved, self._few_shapes = saved, few_shapes
        self._widths = {name: len(given["fields"]) for name, given in saved.manifest["graph"]["inputs"].items()}
        self.can_learn = LEARN in saved.files
        listed = saved.files.get(VOCABULARY)
        self.vocabulary = Vocabulary(**json.loads(listed)) if listed else None

    @cached_property
    def learner(self) -> Learner | None:
        """The graphs that learn, which only `habit` has, from format 2 on."""
        return Learner(self._saved.files, self._few_shapes) if self.can_learn else None

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        return open_graph(self._saved.files[GRAPH], self._few_shapes)

    def run(self, inputs: Inputs) -> Floats:
        """[U, Q, C] probabilities. The graph gets the fields that its manifest lists, which are the first ones."""
        feeds = {name: getattr(inputs, name)[..., :width] for name, width in self._widths.items()}
        probabilities: Floats = self._session.run(None, feeds)[0]
        return probabilities

    def predict(self, block: "Block") -> Floats:
        return self.run(block.inputs(self.vocabulary))

    def contents(self) -> Contents:
        return Contents({"graph": self._saved.manifest["graph"]}, self._saved.files)
