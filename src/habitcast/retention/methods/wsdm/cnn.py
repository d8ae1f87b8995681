"""The two classifiers on the multichannel sequences (section 2.4 and Figure 4)."""

import io
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from habitcast.core.display.progress import track
from habitcast.core.pytorch import repeatable
from habitcast.retention.data.activity import Array, Rows
from habitcast.retention.data.task import Task
from habitcast.retention.methods.wsdm.features import Features
from habitcast.retention.methods.wsdm.postprocess import OVERRIDES
from habitcast.retention.methods.wsdm.samples import Samples

FILE = "cnn.npz"
_EMBEDDING, _SUMMARY = 32, 16
_DROPOUT, _RATE, _DECAY = 0.03, 0.002, 0.03
#: The published batch gave 777 steps an epoch. On a smaller log, the batch shrinks to leave this many.
_BATCH, _STEPS, _SMALLEST_BATCH = 4096, 100, 128
_SCORED_AT_ONCE = 1024


class Network(nn.Module):
    """Sequences [rows, channels, 8, 8] and features [rows, names] to a logit [rows]."""

    def __init__(self, features: Features) -> None:
        super().__init__()
        self.categories = features.categories
        self.numeric = [column for column in range(len(features.names)) if column not in self.categories]
        self.convolutions = nn.Sequential(
            *_convolution(3 if features.amounts else 2, 16),  # to 5 x 5
            *_convolution(16, 32),  # to 3 x 3
            nn.Flatten(),
            nn.Linear(32 * 3 * 3, _SUMMARY),
        )
        self.embeddings = nn.ModuleList(nn.Embedding(size, _EMBEDDING) for size in self.categories.values())
        self.centre = nn.Buffer(torch.zeros(len(self.numeric)))
        self.spread = nn.Buffer(torch.ones(len(self.numeric)))
        width = _SUMMARY + _EMBEDDING * len(self.categories) + len(self.numeric)
        # The authors' last layer ends in a ReLU too, which gives every user below the average the same score.
        self.dense = nn.Sequential(*_dense(width, 64), *_dense(64, 32), nn.Linear(32, 1))

    def standardise(self, table: Tensor) -> None:
        """Fix the scale of the numeric features from training rows."""
        numbers = self._numbers(table)
        self.centre[:] = numbers.nanmean(dim=0).nan_to_num()
        self.spread[:] = (numbers - self.centre).square().nanmean(dim=0).sqrt().nan_to_num().clamp(min=0.01)

    def forward(self, sequences: Tensor, table: Tensor) -> Tensor:
        # Pooling and batch normalisation run several times faster on a CPU with the channels innermost.
        summary = self.convolutions(sequences.contiguous(memory_format=torch.channels_last))
        codes = [embed(table[:, column].long()) for column, embed in zip(self.categories, self.embeddings, strict=True)]
        numbers = ((self._numbers(table) - self.centre) / self.spread).nan_to_num()
        logit: Tensor = self.dense(torch.cat([summary, *codes, numbers], dim=1))
        return logit[:, 0]

    def _numbers(self, table: Tensor) -> Tensor:
        """On a logarithmic scale, as play times and counts have long tails."""
        return table[:, self.numeric].asinh()


@dataclass(frozen=True)
class Classifiers:
    """A `Network` for each of the `OVERRIDES`."""

    features: Features
    networks: nn.ModuleList

    @classmethod
    def fit(
        cls, task: Task, features: Features, samples: Samples, table: Array, epochs: list[Array], device: str, seed: int
    ) -> "Classifiers":
        """Train both on the same batches. Each of `epochs` lists its positions in `samples` and their `table`."""
        with repeatable(seed, device):
            networks = [Network(features) for _ in OVERRIDES]
            for network in networks:
                network.standardise(torch.from_numpy(table[epochs[0]]))
            fitted = cls(features, nn.ModuleList(networks).to(device))
            optimiser = torch.optim.AdamW(fitted.networks.parameters(), _RATE, weight_decay=_DECAY, fused=True)
            size = np.clip(len(epochs[0]) // _STEPS, _SMALLEST_BATCH, _BATCH)
            batches = [batch for epoch in epochs for batch in np.array_split(epoch, max(1, len(epoch) // size))]
            for batch in track(batches, "Training the CNNs"):
                logits = fitted._logits(task, samples.rows.take(batch), table[batch], device)
                wanted = np.array([np.isin(samples.label[batch], override.labels) for override in OVERRIDES])
                optimiser.zero_grad()
                nn.functional.binary_cross_entropy_with_logits(logits, torch.from_numpy(wanted).to(logits)).backward()
                optimiser.step()
        fitted.networks.cpu().eval()
        return fitted

    def scores(self, task: Task, rows: Rows, table: Array) -> Array:
        """Logits [overrides, rows]."""
        blocks = (slice(start, start + _SCORED_AT_ONCE) for start in range(0, len(table), _SCORED_AT_ONCE))
        with repeatable(), torch.inference_mode():
            return torch.cat([self._logits(task, rows.take(block), table[block], "cpu") for block in blocks], 1).numpy()

    def dump(self) -> bytes:
        """The weights as plain arrays, since PyTorch's own file is a pickle."""
        stream = io.BytesIO()
        np.savez(stream, **{name: value.numpy() for name, value in self.networks.state_dict().items()})
        return stream.getvalue()

    @classmethod
    def load(cls, file: bytes, features: Features) -> "Classifiers":
        """From `dump`."""
        with repeatable():
            networks = nn.ModuleList(Network(features) for _ in OVERRIDES)
        networks.load_state_dict({name: torch.from_numpy(value) for name, value in np.load(io.BytesIO(file)).items()})
        return cls(features, networks.eval())

    def _logits(self, task: Task, rows: Rows, table: Array, device: str) -> Tensor:
        inputs = [torch.from_numpy(array).to(device) for array in (self.features.sequences(task, rows), table)]
        return torch.stack([network(*inputs) for network in self.networks])


def _convolution(inputs: int, outputs: int) -> list[nn.Module]:
    # Pooling before the ReLU gives the same numbers as after it, for a quarter of the ReLU's work.
    return [nn.Conv2d(inputs, outputs, 3, padding=2), nn.BatchNorm2d(outputs), nn.MaxPool2d(2), nn.ReLU()]


def _dense(inputs: int, outputs: int) -> list[nn.Module]:
    linear = nn.Linear(inputs, outputs)
    nn.init.normal_(linear.weight, std=1e-4)
    return [linear, nn.BatchNorm1d(outputs), nn.ReLU(), nn.Dropout(_DROPOUT)]
