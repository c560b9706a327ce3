"""What the Tarnet minimises. Losses are per fold and row, (F, n), unless they say otherwise."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from fairness_core.tarnet.network import Heads

MIN_SCALE = 0.03
"""Of the outcome's deviation: a formula-made price must not give an unbounded likelihood."""
MIN_COMPONENT_SCALE = 0.2
"""Likewise for one Gaussian of the noise, which could else collapse on a lump. A judgement."""
DIRECTIONS, BALANCE_ROWS = 4, 128
"""Of each step's Wasserstein term. They are drawn anew every time, so few are enough."""


class Rows(NamedTuple):
    x: Tensor
    y: Tensor
    """Standardised, or 0 and 1: (..., 1)."""
    log_likelihood: Tensor
    """log P(name | group): (..., K)."""
    weight: Tensor
    """How much the row counts, one on average: (...)."""

    def take(self, index: Tensor) -> "Rows":
        return Rows(*(tensor[index] for tensor in self))


def gate_loss(log_gate: Tensor, rows: Rows) -> Tensor:
    """-log Σₖ gateₖ(x) Lₖ.

    The gate learns from names alone. Were it to see the outcome, a wrong noise model would
    spoil the gate and the heads together, and the doubly robust gap needs one of them right.
    """
    return -(log_gate + rows.log_likelihood).logsumexp(-1)


def mixture_loss(log_posterior: Tensor, log_density: Tensor) -> Tensor:
    """-log Σₖ P(k | x, name) p(y | headₖ), where P(k | x, name) ∝ gateₖ(x) Lₖ."""
    return -(log_posterior + log_density).logsumexp(-1)


def moment_loss(log_posterior: Tensor, means: Tensor, y: Tensor, variance: float) -> Tensor:
    """The linear estimator's squared error, which holds the heads to means whatever the noise."""
    blend = (log_posterior.exp() * means).sum(-1)
    return (y[..., 0] - blend) ** 2 / (2 * variance)


def drawn_label_loss(log_posterior: Tensor, errors: Tensor, generator: torch.Generator) -> Tensor:
    """The paper's rule: the error of the head of one group, drawn from the proxy."""
    chance = torch.rand((*errors.shape[:-1], 1), generator=generator).to(errors.device)
    drawn = (log_posterior.exp().cumsum(-1)[..., :-1] < chance).sum(-1, keepdim=True)
    return errors.gather(-1, drawn)[..., 0]


def bernoulli_log_density(logits: Tensor, y: Tensor) -> Tensor:
    return -binary_cross_entropy_with_logits(logits, y.expand_as(logits), reduction="none")


def noise_log_density(heads: Heads, representation: Tensor, residuals: Tensor) -> Tensor:
    """log p(y - μₖ), up to a constant, under a mixture of Gaussians with mean zero.

    All groups share it. It takes up skew and lumps, which the heads would otherwise split
    among themselves in place of following the names.
    """
    scale = MIN_SCALE + heads.log_scale(representation).clamp(max=5).exp()
    logits, centres, widths = heads.noise_shape.permute(1, 2, 0)[..., None, None]
    log_weights = logits.log_softmax(0)
    centres = centres - (log_weights.exp() * centres).sum(0)
    widths = MIN_COMPONENT_SCALE + softplus(widths)
    z = (residuals / scale - centres) / widths
    return (log_weights - widths.log() - z * z / 2).logsumexp(0) - scale.log()


def imbalance(representation: Tensor, membership: Tensor, generator: torch.Generator) -> Tensor:
    """The sliced Wasserstein-1 distance from each group's φ(x) to everyone's, by share: (F,).

    Along one direction, it is the area between two cumulative distributions.
    """
    phi, mass = representation[:, :BALANCE_ROWS], membership[:, :BALANCE_ROWS]
    directions = torch.randn(DIRECTIONS, phi.shape[-1], generator=generator).to(phi.device)
    positions, order = ((directions / directions.norm(dim=1, keepdim=True)) @ phi.mT).sort(-1)
    excess = (mass - mass.mean(1, keepdim=True)) / mass.shape[1]
    folds = torch.arange(len(phi), device=phi.device)[:, None, None]
    between = excess[folds, order].cumsum(2)[:, :, :-1].abs().sum(-1)
    return (between * positions.diff(dim=-1)).sum(-1).mean(-1)
