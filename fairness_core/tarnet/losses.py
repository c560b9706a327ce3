"""The Tarnet's loss functions. Each is per fold and row, (F, n), unless it says otherwise."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from fairness_core.tarnet.network import Heads

MIN_SCALE = 0.03
"""The least residual scale, as a share of the outcome's standard deviation. Without it, a price
made by formula would give an unbounded likelihood."""
MIN_COMPONENT_SCALE = 0.2
"""The least scale of one component of the residuals' Gaussian mixture, which could otherwise
collapse on a point mass. A judgement."""
DIRECTIONS, BALANCE_ROWS = 4, 128
"""The random projections and the rows in each step's sliced Wasserstein penalty. They are drawn
anew every time, so few are enough."""


class Rows(NamedTuple):
    x: Tensor
    y: Tensor
    """Standardised, or 0 and 1: (..., 1)."""
    log_likelihood: Tensor
    """log P(name | group): (..., K)."""
    weight: Tensor
    """How much the row counts, one on average: (...)."""

    def take(self, index: Tensor) -> "Rows":
        """The rows at an (F, n) `index`, with the likelihoods stored as the layers' outputs are."""
        taken = Rows(*(t.index_select(0, index.flatten()).unflatten(0, index.shape) for t in self))
        return taken._replace(log_likelihood=taken.log_likelihood.mT.contiguous().mT)


def gate_loss(log_gate: Tensor, rows: Rows) -> Tensor:
    """The propensity model's negative log likelihood, -log Σₖ gateₖ(x) P(name | k).

    The gate learns from names alone. Were it to see the outcome, a wrong noise model would spoil
    the gate and the heads together, and the doubly robust gap needs one of them right.
    """
    return -(log_gate + rows.log_likelihood).logsumexp(-1)


def mixture_loss(log_posterior: Tensor, log_density: Tensor) -> Tensor:
    """The negative log likelihood of a finite mixture, with the group as its latent class.

    It is -log Σₖ P(k | x, name) p(y | headₖ), where P(k | x, name) ∝ gateₖ(x) P(name | k).
    """
    return -(log_posterior + log_density).logsumexp(-1)


def moment_loss(log_posterior: Tensor, means: Tensor, y: Tensor, variance: float) -> Tensor:
    """The squared error of the heads' probability-weighted mean.

    It keeps each head at its group's conditional mean even if the noise model is misspecified.
    """
    blend = (log_posterior.exp() * means).sum(-1)
    return (y[..., 0] - blend) ** 2 / (2 * variance)


def drawn_label_loss(log_posterior: Tensor, errors: Tensor, generator: torch.Generator) -> Tensor:
    """The paper's loss: impute a group at random from the proxy, and take its head's error."""
    chance = torch.rand((*errors.shape[:-1], 1), generator=generator).to(errors.device)
    drawn = (log_posterior.exp().cumsum(-1)[..., :-1] < chance).sum(-1, keepdim=True)
    return errors.gather(-1, drawn)[..., 0]


def bernoulli_log_density(logits: Tensor, y: Tensor) -> Tensor:
    return -binary_cross_entropy_with_logits(logits, y.expand_as(logits), reduction="none")


def noise_log_density(heads: Heads, representation: Tensor, residuals: Tensor) -> Tensor:
    """The residuals' log density, up to a constant, under a zero-mean Gaussian mixture.

    All groups share it. It absorbs skewness and point masses, which the heads would otherwise fit
    as if they were differences between groups.
    """
    scale = MIN_SCALE + heads.log_scale(representation).clamp(max=5).exp()
    logits, centres, widths = heads.noise_shape.permute(1, 2, 0)[..., None, None]
    log_weights = logits.log_softmax(0)
    centres = centres - (log_weights.exp() * centres).sum(0)
    widths = MIN_COMPONENT_SCALE + softplus(widths)
    z = (residuals / scale - centres) / widths
    return (log_weights - widths.log() - z * z / 2).logsumexp(0) - scale.log()


def imbalance(representation: Tensor, membership: Tensor, generator: torch.Generator) -> Tensor:
    """The covariate-balance penalty of counterfactual regression, for each fold: (F,).

    It is the sliced Wasserstein-1 distance from each group's representation φ(x) to everyone's,
    weighted by the group's share. Along one projection, that is the area between two cumulative
    distribution functions.
    """
    phi, mass = representation[:, :BALANCE_ROWS], membership[:, :BALANCE_ROWS]
    directions = torch.randn(DIRECTIONS, phi.shape[-1], generator=generator).to(phi.device)
    positions, order = ((directions / directions.norm(dim=1, keepdim=True)) @ phi.mT).sort(-1)
    excess = (mass - mass.mean(1, keepdim=True)) / mass.shape[1]
    folds = torch.arange(len(phi), device=phi.device)[:, None, None]
    between = excess[folds, order].cumsum(2)[:, :, :-1].abs().sum(-1)
    return (between * positions.diff(dim=-1)).sum(-1).mean(-1)
