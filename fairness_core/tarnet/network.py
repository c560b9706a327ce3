"""The Tarnet's layers, as one network per fold, all held in the same tensors."""

import copy
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

WIDTH, REPRESENTATION, HEAD_UNITS, GATE_UNITS = 64, 32, 24, 16
"""Layer sizes. Judgements: small enough to train in seconds on a CPU. `benchmarks/ihdp.py` tests
the fit."""
NOISE_COMPONENTS = 3
"""Of the residuals' Gaussian mixture: the fewest that can fit both skewness and a point mass."""

EVERY_FOLD = slice(None)


class _Elu(torch.autograd.Function):
    """The ELU activation, computed through 2ˣ. torch's own takes twice as long."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        y = x.clamp(max=0).mul_(math.log2(math.e)).exp2_().sub_(1).clamp_(min=x)
        context.save_for_backward(y)
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.elu_backward(gradient, 1, 1, 1, True, context.saved_tensors[0])


elu = _Elu.apply


def affine(bias: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """`bias + x @ weight` for each fold, stored column by column.

    Most layers have a few columns and many rows. Only the long side fills the processor's vectors.
    """
    return torch.baddbmm(bias.mT, weight.mT, x.mT).mT


def log_softmax(logits: Tensor) -> Tensor:
    """Over the last axis, still stored column by column."""
    return logits.mT.log_softmax(-2).mT


class Dense(nn.Module):
    """A linear layer per fold: (F, n, inputs) to (F, n, outputs). Zero without a generator."""

    def __init__(
        self, folds: int, inputs: int, outputs: int, generator: torch.Generator | None = None
    ) -> None:
        super().__init__()
        weight = torch.zeros(folds, inputs, outputs)
        if generator:
            weight.normal_(std=1 / math.sqrt(max(inputs, 1)), generator=generator)
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(torch.zeros(folds, 1, outputs))

    def forward(self, x: Tensor, folds: slice = EVERY_FOLD) -> Tensor:
        if folds == EVERY_FOLD:
            return affine(self.bias, x, self.weight)
        return affine(self.bias[folds], x, self.weight[folds])


class Gate(nn.Module):
    """The propensity model, log P(group | x).

    It has layers of its own, since the heads' representation φ is trained to hide the group.
    """

    def __init__(self, folds: int, inputs: int, groups: int, generator: torch.Generator) -> None:
        super().__init__()
        self.direct = Dense(folds, inputs, groups)
        self.hidden = Dense(folds, inputs, GATE_UNITS, generator)
        self.output = Dense(folds, GATE_UNITS, groups)

    def forward(self, x: Tensor, folds: slice = EVERY_FOLD) -> Tensor:
        logits = self.direct(x, folds) + self.output(elu(self.hidden(x, folds)), folds)
        return log_softmax(logits)


class Trunk(NamedTuple):
    """The activations before the dropout layer, which are the same in every MC-dropout draw."""

    representation: Tensor
    """φ(x): (F, n, REPRESENTATION)."""
    direct: Tensor
    """The baseline's linear part: (F, n, 1)."""
    units: Tensor
    """The heads' hidden units: (F, n, 1 + K, HEAD_UNITS). Head 0 is the baseline."""
    weights: Tensor
    """Of each unit in its head: (F, 1, 1 + K, HEAD_UNITS)."""
    levels: Tensor
    """Each head's intercept: (F, 1, 1 + K, 1)."""

    def readout(self, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The output weights and intercepts under a dropout mask.

        Masking these equals masking the hidden units, and costs nothing per row.
        """
        return self.weights * mask, self.levels[..., 0] * mask.mean(-1)


class Heads(nn.Module):
    """The outcome model μₖ(x) = baseline(x) + offsetₖ(x): small groups borrow strength."""

    def __init__(self, folds: int, inputs: int, groups: int, generator: torch.Generator) -> None:
        super().__init__()
        self.direct = Dense(folds, inputs, 1)
        self.first = Dense(folds, inputs, WIDTH, generator)
        self.second = Dense(folds, WIDTH, REPRESENTATION, generator)
        self.hidden = Dense(folds, REPRESENTATION, (1 + groups) * HEAD_UNITS, generator)
        self.output = nn.Parameter(torch.zeros(folds, 1, 1 + groups, HEAD_UNITS))
        # A head's intercept is spread over its units, so that dropout perturbs it too.
        self.level = nn.Parameter(torch.zeros(folds, 1, 1 + groups, 1))
        # The noise around every head: a scale that follows x, and one shape for all groups.
        self.log_scale = Dense(folds, REPRESENTATION, 1)
        shape = torch.zeros(3, NOISE_COMPONENTS)
        shape[1] = torch.linspace(-0.5, 0.5, NOISE_COMPONENTS)
        self.noise_shape = nn.Parameter(shape.repeat(folds, 1, 1))

    def forward(self, x: Tensor, folds: slice = EVERY_FOLD) -> Trunk:
        phi = elu(self.second(elu(self.first(x, folds)), folds))
        units = elu(self.hidden(phi, folds)).unflatten(-1, (-1, HEAD_UNITS))
        return Trunk(phi, self.direct(x, folds), units, self.output[folds], self.level[folds])

    def only(self, group: int) -> "Heads":
        """A copy with one group's head. Measured: of six groups, it predicts in half the time."""
        kept, heads = copy.deepcopy(self), [0, 1 + group]
        for layer in kept.hidden.weight, kept.hidden.bias:
            layer.data = layer.unflatten(-1, (-1, HEAD_UNITS))[:, :, heads].flatten(-2)
        for layer in kept.output, kept.level:
            layer.data = layer[:, :, heads]
        return kept


class Network(nn.Module):
    def __init__(self, folds: int, inputs: int, groups: int, seed: int = 0) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)
        self.heads = Heads(folds, inputs, groups, generator)
        self.gate = Gate(folds, inputs, groups, generator)

    @property
    def folds(self) -> int:
        return len(self.heads.level)


def head_outputs(trunk: Trunk, mask: Tensor | None = None) -> Tensor:
    """Each group's standardised mean, or logit: (F, n, K). Without a mask nothing is dropped."""
    weights, levels = trunk.readout(trunk.weights.new_ones(1) if mask is None else mask)
    own = torch.eye(levels.shape[-1] - 1, device=levels.device)
    selection = torch.cat([own.new_ones(1, len(own)), own])  # The baseline plus a group's own head.
    mixing = (weights[:, 0, :, :, None] * selection[:, None]).flatten(1, 2)
    return affine(trunk.direct + levels @ selection, trunk.units.flatten(2), mixing)


def dropout_mask(shape: tuple[int, ...], rate: float, generator: torch.Generator) -> Tensor:
    """An inverted-dropout mask: zero with probability `rate`, else 1 / (1 - rate)."""
    return (torch.rand(shape, generator=generator) >= rate) / (1 - rate)
