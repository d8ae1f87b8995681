"""A trained PyTorch module as a forecaster, and what its model folder holds."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor, nn

from habitcast.apps.data.blocks import Block
from habitcast.apps.data.inputs import AXES, FIELDS, MAX_APPS, STEP, WINDOW, Floats, Inputs, Vocabulary
from habitcast.apps.methods.neural.export import OPSET, example_inputs, to_onnx
from habitcast.apps.methods.neural.vectors import SAVED_SIZES, invent
from habitcast.apps.methods.runtime import GRAPH, VECTORS, VOCABULARY, open_graph
from habitcast.core.storage.folder import Contents

TOLERANCE = 1e-4
#: A logit that takes no share of a softmax.
ABSENT = -1e4


def tensors(inputs: Inputs, device: torch.device | str = "cpu") -> tuple[Tensor, ...]:
    """The arguments of a network's `forward`."""
    return tuple(torch.from_numpy(array).to(device) for array in inputs)


@dataclass(frozen=True, eq=False)
class FittedNetwork:
    """`network(launches, queries, apps)` gives [U, Q, C] probabilities."""

    network: nn.Module
    vocabulary: Vocabulary | None = None

    @torch.inference_mode()
    def run(self, inputs: Inputs) -> Floats:
        """[U, Q, C] probabilities."""
        probabilities: Floats = self.network(*tensors(inputs, next(self.network.parameters()).device)).cpu().numpy()
        return probabilities

    def predict(self, block: Block) -> Floats:
        return self.run(block.inputs(self.vocabulary))

    def files(self) -> dict[str, bytes]:
        """The graph, and whatever else this kind of network saves."""
        return {GRAPH: to_onnx(self.network, example_inputs(self.vocabulary), ["probabilities"])}

    def contents(self) -> Contents:
        files = self.files()
        files[VECTORS] = self.vectors(files[GRAPH], SAVED_SIZES)
        if self.vocabulary:
            files[VOCABULARY] = json.dumps(asdict(self.vocabulary)).encode()
        inputs = {name: {"type": "int64", "axes": [*AXES[name], "fields"], "fields": FIELDS[name]} for name in AXES}
        description = {
            "opset": OPSET,
            "inputs": inputs,
            "outputs": {"probabilities": {"type": "float32", "axes": AXES["apps"]}},
            "window": WINDOW,
            "step": STEP,
            "most_slots": MAX_APPS,
            "tolerance": TOLERANCE,
        }
        return Contents({"graph": description}, files)

    def vectors(self, graph: bytes, sizes: Sequence[tuple[int, int]]) -> bytes:
        """Test vectors of the given (launches, slots), as JSON with PyTorch's answers, which `graph` must reproduce."""
        session, vectors = open_graph(graph), []
        for launches, slots in sizes:
            inputs = invent(launches, slots, self.vocabulary)
            expected = self.run(inputs)
            np.testing.assert_allclose(session.run(None, inputs._asdict())[0], expected, atol=TOLERANCE)
            arrays = {**inputs._asdict(), "probabilities": expected.astype(np.float64).round(7)}
            vectors.append({name: {"shape": a.shape, "data": a.ravel().tolist()} for name, a in arrays.items()})
        return json.dumps(vectors, separators=(",", ":")).encode()
