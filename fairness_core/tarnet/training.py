"""The training loop: Adam on all cross-fitting folds at once, each with its own early stopping."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from fairness_core.progress import Progress
from fairness_core.spec import Model
from fairness_core.tarnet import losses
from fairness_core.tarnet.losses import Rows
from fairness_core.tarnet.network import (
    HEAD_UNITS,
    Network,
    dropout_mask,
    head_outputs,
    log_softmax,
)

# These are judgements, held to the benchmarks `coverage`, `ihdp` and `tarnet_speed`.
LEARNING_RATE = 5e-3
STEPS_PER_EPOCH = 32
"""An epoch is this many steps: one pass over a table of middling size, and part of a large one."""
BATCH_ROWS = (64, 1024)
AVERAGING = 0.05
"""The rate of the exponential moving average of the weights (Polyak averaging). The averaged
network is the one that is kept."""
PATIENCE, MIN_GAIN = 3, 1e-3
"""Training stops after this many epochs in which the held-out loss fell by less than this."""
MAX_HELD_OUT = 10_000
PRIOR_PRECISION = 10.0
BALANCE_PROBABILITY = 0.25
"""The Wasserstein penalty is costly, so it is applied on this share of the steps, and scaled up to
keep its expectation."""


@dataclass(frozen=True)
class Objective:
    settings: Model
    binary: bool
    log_shares: Tensor
    residual_variance: float
    generator: torch.Generator

    def __call__(self, network: Network, rows: Rows, *, learning: bool) -> Tensor:
        """The heads' and the gate's mean loss in each fold: (2, F)."""
        log_gate, trunk = network.gate(rows.x), network.heads(rows.x)
        mask = None
        if learning:
            shape = (network.folds, 1, trunk.units.shape[2], HEAD_UNITS)
            mask = dropout_mask(shape, self.settings.dropout, self.generator).to(rows.x.device)
        means = head_outputs(trunk, mask)
        log_posterior = log_softmax(log_gate.detach() + rows.log_likelihood)
        if self.settings.rule == "paper":
            loss = self._paper(means, rows)
        elif self.binary:
            loss = losses.mixture_loss(log_posterior, losses.bernoulli_log_density(means, rows.y))
        else:
            density = losses.noise_log_density(network.heads, trunk.representation, rows.y - means)
            loss = losses.mixture_loss(log_posterior, density)
            loss = loss + losses.moment_loss(log_posterior, means, rows.y, self.residual_variance)
        loss = (loss * rows.weight).mean(1)
        if learning and torch.rand((), generator=self.generator) < BALANCE_PROBABILITY:
            distance = losses.imbalance(trunk.representation, log_posterior.exp(), self.generator)
            loss = loss + self.settings.balance / BALANCE_PROBABILITY * distance
        return torch.stack([loss, (losses.gate_loss(log_gate, rows) * rows.weight).mean(1)])

    def _paper(self, means: Tensor, rows: Rows) -> Tensor:
        proxy = log_softmax(self.log_shares + rows.log_likelihood)
        errors = -losses.bernoulli_log_density(means, rows.y) if self.binary else means - rows.y
        return losses.drawn_label_loss(proxy, errors.abs(), self.generator)


def train(
    network: Network, rows: Rows, fold: Tensor, objective: Objective, progress: Progress
) -> tuple[int, float]:
    """Train network f on the rows outside fold f. Returns the epochs and the held-out loss."""
    generator, max_epochs = objective.generator, objective.settings.max_epochs
    inside = [torch.nonzero(fold == f)[:, 0] for f in range(network.folds)]
    outside = [torch.nonzero(fold != f)[:, 0] for f in range(network.folds)]
    held_out = rows.take(
        _shuffled_rows(inside, min(max(map(len, inside)), MAX_HELD_OUT), generator)
    )
    size = max(map(len, outside))
    batch = min(max(size // STEPS_PER_EPOCH, BATCH_ROWS[0]), BATCH_ROWS[1])

    learner, average = copy.deepcopy(network), copy.deepcopy(network)
    weights, gradient = _flatten(learner)
    averaged, decay = _flatten(average)[0], _prior_precisions(learner) / size
    step = _optimiser(weights, gradient)
    with torch.no_grad():
        best = objective(network, held_out, learning=False)
    record, stalled, epoch = best.sum(0).mean().item(), 0, 0
    while epoch < max_epochs and stalled < PATIENCE:
        for index in _shuffled_rows(outside, STEPS_PER_EPOCH * batch, generator).split(
            batch, dim=1
        ):
            torch.mul(weights, decay, out=gradient)
            objective(learner, rows.take(index), learning=True).sum().backward()
            step()
            averaged.lerp_(weights, AVERAGING)
        with torch.no_grad():
            loss = objective(average, held_out, learning=False)
            _keep_improved_folds(network.heads, average.heads, loss[0] < best[0])
            _keep_improved_folds(network.gate, average.gate, loss[1] < best[1])
        best = torch.fmin(best, loss)
        total = best.sum(0).mean().item()
        record, stalled = (total, 0) if total < record - MIN_GAIN else (record, stalled + 1)
        epoch += 1
        progress("Training the Tarnet", epoch, max_epochs)
    progress("Training the Tarnet", max_epochs, max_epochs)
    return epoch, best[0].mean().item()


def _optimiser(weights: Tensor, gradient: Tensor) -> Callable[[], None]:
    """torch's Adam as a function. Its class would import torch's compiler, which takes seconds."""
    mean, square = torch.zeros(2, len(weights), device=weights.device)
    steps = torch.zeros((), device=weights.device)
    usual: Any = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
    usual |= {"amsgrad": False, "maximize": False, "fused": True, "lr": LEARNING_RATE}
    return partial(adam, [weights], [gradient], [mean], [square], [], [steps], **usual)


def _shuffled_rows(pools: list[Tensor], count: int, generator: torch.Generator) -> Tensor:
    """(F, count) row numbers: each fold's pool in random order, reshuffled if it runs out."""
    drawn = []
    for pool in pools:
        rounds = range(math.ceil(count / len(pool)))
        order = torch.cat([torch.randperm(len(pool), generator=generator) for _ in rounds])
        drawn.append(pool[order[:count]])
    return torch.stack(drawn)


def _flatten(network: Network) -> tuple[Tensor, Tensor]:
    """One vector that all parameters are views of, and one for their gradients.

    The network is so small that a step's time goes on the number of tensors, not on their size.
    """
    parameters = list(network.parameters())
    weights = nn.utils.parameters_to_vector(parameters).detach()
    nn.utils.vector_to_parameters(weights, parameters)
    gradient = torch.zeros_like(weights)
    pieces = gradient.split([parameter.numel() for parameter in parameters])
    for parameter, piece in zip(parameters, pieces, strict=True):
        parameter.grad = piece.view_as(parameter)
    return weights, gradient


def _prior_precisions(network: Network) -> Tensor:
    """Each parameter's weight decay, as the precision of a Gaussian prior.

    Intercepts, biases and the linear baseline are not penalised.
    """
    return nn.utils.parameters_to_vector(
        torch.full_like(parameter, PRIOR_PRECISION)
        * (name.endswith(("weight", "output")) and name != "heads.direct.weight")
        for name, parameter in network.named_parameters()
    )


def _keep_improved_folds(kept: nn.Module, candidate: nn.Module, better: Tensor) -> None:
    for old, new in zip(kept.parameters(), candidate.parameters(), strict=True):
        old[better] = new[better]
