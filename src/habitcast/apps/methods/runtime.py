"""Runs a saved network with ONNX Runtime. Imports neither PyTorch nor Polars."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from habitcast.apps.data.inputs import Floats, Inputs, Vocabulary
from habitcast.core.storage.folder import Contents

# Its official builds report to Microsoft and keep a device id, unless this is set before they start.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

if TYPE_CHECKING:
    from habitcast.apps.data.blocks import Block

GRAPH, VOCABULARY, VECTORS = "model.onnx", "vocabulary.json", "vectors.json"
BUILT_IN = Path(__file__).parents[1] / "built-in"


def open_graph(graph: bytes, few_shapes: bool = False) -> onnxruntime.InferenceSession:
    """A session on one thread: the operators are too small to share, so bulk scoring runs blocks side by side."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # A memory plan is kept for every input shape, which pays only if shapes recur.
    options.enable_mem_pattern = few_shapes
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class OnnxNetwork:
    """The network in a model folder."""

    thread_safe = True

    def __init__(self, saved: Contents, few_shapes: bool = False) -> None:
        self._saved = saved
        self._session = open_graph(saved.files[GRAPH], few_shapes)
        listed = saved.files.get(VOCABULARY)
        self.vocabulary = Vocabulary(**json.loads(listed)) if listed else None

    def run(self, inputs: Inputs) -> Floats:
        """[U, Q, C] probabilities."""
        probabilities: Floats = self._session.run(None, inputs._asdict())[0]
        return probabilities

    def predict(self, block: "Block") -> Floats:
        return self.run(block.inputs(self.vocabulary))

    def contents(self) -> Contents:
        return Contents({"graph": self._saved.manifest["graph"]}, self._saved.files)
