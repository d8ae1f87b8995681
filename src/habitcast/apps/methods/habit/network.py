"""The learned part of `habit`: one small network, applied to each candidate, and the step that learns on a device."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu

from habitcast.apps.methods.habit.features import Describe
from habitcast.apps.methods.habit.tables import DIRECTNESS, LEARNING, RATES, layer_shapes
from habitcast.apps.methods.neural.network import ABSENT
from habitcast.apps.methods.runtime import NO_LESSON


class Layers(NamedTuple):
    """The arrays of `layer_shapes`. With leading axes, they are each user's own."""

    context: Tensor
    context_bias: Tensor
    steer: Tensor
    steer_bias: Tensor
    apps: Tensor
    middle: Tensor
    middle_bias: Tensor
    out: Tensor

    @classmethod
    def of_users(cls, weights: Tensor, hidden: int) -> Self:
        """[U, P], shaped so that the query's layers meet [U, Q, any] and the candidates' [U, Q, C, any]."""
        shapes = layer_shapes(hidden)
        parts = weights.split([math.prod(shape) for shape in shapes.values()], 1)
        views = [(1, *shape)[-2:] for shape in shapes.values()]
        views[4:] = [(1, *view) for view in views[4:-1]] + [(1, hidden // 2, 1)]
        return cls(*(part.view(-1, *view) for part, view in zip(parts, views, strict=True)))


class Pass(NamedTuple):
    """`logits` [..., C + 1], of which the last is that of an app that is no candidate, and each `silu`'s input."""

    logits: Tensor
    asked: Tensor
    first: Tensor
    second: Tensor


def forward(layers: Layers, described: Tensor, context: Tensor, offsets: Tensor) -> Pass:
    """Score the candidates `described` [..., C, F], and add their `offsets` [..., C].

    The `context` [..., G] shifts the hidden layer, and also says how far to trust each feature directly.
    """
    features, hidden = (int(size) for size in layers.apps.shape[-2:])
    asked = context @ layers.context + layers.context_bias
    other, bias, trust = (silu(asked) @ layers.steer + layers.steer_bias).split([1, hidden, features], -1)
    first = described @ layers.apps + bias.unsqueeze(-2)
    second = silu(first) @ layers.middle + layers.middle_bias
    logits = silu(second) @ layers.out + described @ (trust * DIRECTNESS).unsqueeze(-1)
    return Pass(torch.cat([logits[..., 0] + offsets, other], -1), asked, first, second)


def gradient(layers: Layers, described: Tensor, context: Tensor, done: Pass, error: Tensor) -> Tensor:
    """[U, P]: back through `forward`, from the gradient `error` [U, Q, C + 1] of its logits, summed over queries.

    It is written out because an exported graph has no automatic differentiation.
    """

    users = error.shape[0]

    def outer(inputs: Tensor, errors: Tensor) -> Tensor:
        inputs, errors = (part.reshape(users, -1, int(part.shape[-1])) for part in (inputs, errors))
        return inputs.transpose(1, 2) @ errors

    (asked, asked_slope), (first, first_slope), (second, second_slope) = map(_silu_and_slope, done[1:])
    own = error[..., :-1].unsqueeze(-1)
    # A product with ones is a sum, and several times faster in ONNX Runtime.
    ones = torch.ones_like(own)
    at_second = (own @ layers.out.transpose(2, 3)) * second_slope
    at_first = (at_second @ layers.middle.transpose(2, 3)) * first_slope
    at_trust = (own.transpose(2, 3) @ described)[:, :, 0] * DIRECTNESS
    at_steer = torch.cat([error[..., -1:], (ones.transpose(2, 3) @ at_first)[:, :, 0], at_trust], -1)
    at_asked = (at_steer @ layers.steer.transpose(1, 2)) * asked_slope
    parts = Layers(
        context=context.transpose(1, 2) @ at_asked,
        context_bias=at_asked.sum(1),
        steer=asked.transpose(1, 2) @ at_steer,
        steer_bias=at_steer.sum(1),
        apps=outer(described, at_first),
        middle=outer(first, at_second),
        middle_bias=outer(ones, at_second),
        out=outer(own, second),
    )
    return torch.cat([part.flatten(1) for part in parts], 1)


def _silu_and_slope(inputs: Tensor) -> tuple[Tensor, Tensor]:
    gate = inputs.sigmoid()
    value = inputs * gate
    return value, gate + value * (1 - gate)


class Scorer(nn.Module):
    """The weights that all users share."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.hidden = hidden
        self.layers = nn.ParameterDict()
        for name, shape in layer_shapes(hidden).items():
            bound = 0 if name.endswith("bias") else shape[0] ** -0.5
            self.layers[name] = torch.empty(shape).uniform_(-bound, bound)

    def forward(self, described: Tensor, context: Tensor, offsets: Tensor) -> Tensor:
        """[..., C + 1] logits."""
        layers = Layers(**self.layers)
        return forward(layers._replace(out=layers.out[:, None]), described, context, offsets).logits


class Frozen(nn.Module):
    """From features to probabilities, with the weights as they are."""

    def __init__(self, scorer: Scorer) -> None:
        super().__init__()
        self.scorer = scorer

    def forward(self, described: Tensor, context: Tensor, standing: Tensor) -> Tensor:
        logits: Tensor = self.scorer(described, context, standing.clamp(max=0))
        return logits.softmax(-1)[..., :-1]


class HabitNetwork(nn.Module):
    """From raw events to probabilities."""

    def __init__(self, scorer: Scorer) -> None:
        super().__init__()
        self.describe, self.rank = Describe(), Frozen(scorer)

    def forward(self, launches: Tensor, queries: Tensor, apps: Tensor) -> Tensor:
        probabilities: Tensor = self.rank(*self.describe(launches, queries, apps))
        return probabilities


class Personal(nn.Module):
    """From features to probabilities, with what each user's device has learned: a `change` [U, P] to the weights."""

    def __init__(self, scorer: Scorer) -> None:
        super().__init__()
        self.hidden = scorer.hidden
        self.start = nn.Buffer(nn.utils.parameters_to_vector(scorer.parameters()).detach().half())

    def layers(self, change: Tensor) -> Layers:
        return Layers.of_users(self.start.float() + change, self.hidden)

    def forward(self, described: Tensor, context: Tensor, standing: Tensor, change: Tensor) -> Tensor:
        logits = forward(self.layers(change), described, context, standing.clamp(max=0)).logits
        return logits.softmax(-1)[..., :-1]


class Step(nn.Module):
    """Takes in launches, and moves the weights when they complete a batch. They must not reach past its end."""

    def __init__(self, scorer: Scorer) -> None:
        super().__init__()
        self.personal = Personal(scorer)

    def forward(
        self, described: Tensor, context: Tensor, standing: Tensor, chosen: Tensor, numbers: Tensor, lessons: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`chosen` [U, Q] is each launch's slot. `numbers` [U, 4, P] and `lessons` [U] come back as they are after."""
        change, mean, square, pending = numbers.unbind(1)
        real = chosen > NO_LESSON
        pending = pending + self._gradient(self.personal.layers(change), described, context, standing, chosen, real)
        new = real.long().sum(1)
        lessons = lessons + new

        # `due` is 1 or 0, and rides on each scalar, so that a user with no step due keeps the same numbers.
        every, _, beta1, beta2, epsilon, pull, slowing = LEARNING
        due = ((lessons % every == 0) & (new > 0)).float()[:, None]
        steps = (lessons[:, None].float() / every).clamp(min=1)
        mean = mean * (1 - due * (1 - beta1)) + pending * (due * ((1 - beta1) / every))
        square = square * (1 - due * (1 - beta2)) + pending * pending * (due * ((1 - beta2) / every**2))
        spread = (1 - beta2**steps).sqrt()
        pace = due * spread / ((1 - beta1**steps) * (1 + steps / slowing).sqrt())
        change = change * (1 - due * pull) - mean / (square.sqrt() + epsilon * spread) * self._rates() * pace
        return torch.stack([change, mean, square, pending * (1 - due)], 1), lessons

    def _rates(self) -> Tensor:
        sizes = {name: math.prod(shape) for name, shape in layer_shapes(self.personal.hidden).items()}
        return torch.cat([torch.tensor([RATES[name]]).expand(size) for name, size in sizes.items()])

    def _gradient(
        self, layers: Layers, described: Tensor, context: Tensor, standing: Tensor, chosen: Tensor, real: Tensor
    ) -> Tensor:
        users, count, slots = standing.shape
        is_chosen = torch.arange(slots) == chosen[..., None]
        other = 1 - (is_chosen & (standing >= 0)).float().sum(-1, keepdim=True)
        standing, kept = pad(standing, (0, LEARNING.kept), value=ABSENT).topk(LEARNING.kept, sorted=False)
        row = kept.clamp(max=slots - 1) + (torch.arange(users * count) * slots).view(users, count, 1)
        described = nn.functional.embedding(row, described.reshape(-1, int(described.shape[-1])))

        done = forward(layers, described, context, standing.clamp(max=0))
        right = torch.cat([((kept == chosen[..., None]) & (standing >= 0)).float(), other], -1)
        # A launch of a candidate that was not kept has no right answer here, and so teaches nothing.
        error = (done.logits.softmax(-1) * right.sum(-1, keepdim=True) - right) * real[..., None].float()
        return gradient(layers, described, context, done, error)
