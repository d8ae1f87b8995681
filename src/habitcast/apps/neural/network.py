"""A trained PyTorch module as a model: run in memory, or exported whole to ONNX."""

import io
import json
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from habitcast.apps.blocks import Block
from habitcast.apps.inputs import AXES, FIELDS, MAX_APPS, STEP, WINDOW, Floats, Inputs, Vocabulary
from habitcast.apps.neural.vectors import SAVED_SIZES, invent
from habitcast.apps.protocol import Contents
from habitcast.apps.runtime import GRAPH, VECTORS, VOCABULARY, open_graph

OPSET = 18
TOLERANCE = 1e-4
#: A logit that takes no share of a softmax.
ABSENT = -1e4


def tensors(inputs: Inputs, device: torch.device | str = "cpu") -> tuple[Tensor, ...]:
    """The arguments of a network's `forward`."""
    return tuple(torch.from_numpy(array).to(device) for array in inputs)


@dataclass(frozen=True, eq=False)
class FittedNetwork:
    """`network(launches, queries, apps)` gives [U, Q, C] probabilities. `files` are saved beside its export."""

    network: nn.Module
    vocabulary: Vocabulary | None = None
    files: dict[str, bytes] = field(default_factory=dict)

    @torch.inference_mode()
    def run(self, inputs: Inputs) -> Floats:
        """[U, Q, C] probabilities."""
        probabilities: Floats = self.network(*tensors(inputs, next(self.network.parameters()).device)).cpu().numpy()
        return probabilities

    def predict(self, block: Block) -> Floats:
        return self.run(block.inputs(self.vocabulary))

    def contents(self) -> Contents:
        graph = self._export()
        files = {GRAPH: graph, VECTORS: self.vectors(graph, SAVED_SIZES), **self.files}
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

    def _export(self) -> bytes:
        """Trace the network. The newer `torch.export` route takes 25 times as long, and fixes some dynamic axes."""
        axes = {**AXES, "probabilities": AXES["apps"]}
        stream = io.BytesIO()
        torch.onnx.utils.register_custom_op_symbolic("aten::scatter_reduce", _scatter_max, OPSET)
        try:
            with warnings.catch_warnings(action="ignore"):
                torch.onnx.export(
                    self.network.cpu(),
                    tensors(invent(40, 9, self.vocabulary, users=2, queries=5)),
                    stream,  # type: ignore[arg-type]
                    dynamo=False,
                    opset_version=OPSET,
                    input_names=list(AXES),
                    output_names=["probabilities"],
                    dynamic_axes={name: dict(enumerate(names)) for name, names in axes.items()},
                )
        finally:
            torch.onnx.utils.unregister_custom_op_symbolic("aten::scatter_reduce", OPSET)
        return _shortened(stream.getvalue(), keep=set(axes))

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


def _scatter_max(graph: Any, data: Any, axis: Any, index: Any, values: Any, *_: Any) -> Any:
    """`scatter_reduce(..., "amax")` as one operator. PyTorch's own translation adds slow branches."""
    return graph.op("ScatterElements", data, index, values, axis_i=int(axis.node().t("value")), reduction_s="max")


def _shortened(graph: bytes, keep: set[str]) -> bytes:
    """Number the graph's values: the traced names are half the size of a small model."""
    model = onnx.load_from_string(graph)
    names = {name: name for name in [*keep, "", *(tensor.name for tensor in model.graph.initializer)]}
    graphs = [model.graph]
    for part in graphs:
        for value in [*part.input, *part.output]:
            names.setdefault(value.name, value.name)
        for node in part.node:
            graphs += [attribute.g for attribute in node.attribute if attribute.HasField("g")]
    for node in (node for part in graphs for node in part.node):
        node.ClearField("name")
        for values in (node.input, node.output):
            values[:] = [names.setdefault(name, f"v{len(names)}") for name in values]
    return bytes(model.SerializeToString())
