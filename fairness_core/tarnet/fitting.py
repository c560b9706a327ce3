"""Fitting a Tarnet: a warm start from ridge regression, cross-fitted training, and recentring."""

import numpy as np
import pandas as pd
import torch

from fairness_core.data.columns import OUTCOME
from fairness_core.data.encoding import MAX_DENSE_LEVELS, Encoder
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.membership.model import Membership
from fairness_core.progress import Progress, silent
from fairness_core.proxy.shares import posterior
from fairness_core.results import Training
from fairness_core.tarnet.losses import MIN_SCALE, Rows
from fairness_core.tarnet.model import BayesianTarnet, Description, encode, folds_of
from fairness_core.tarnet.network import Network
from fairness_core.tarnet.training import Objective, train
from fairness_core.threads import one_thread

MAX_CELLS = 10**8
"""The largest encoded training matrix: 400 MB. With very many features, fewer rows are used."""
SMALL = 5000
"""A table with fewer rows gets five folds in place of three, so each network sees more of it."""
RECENTRE_Z = 3.0
"""A head is recentred if its mean residual is this many standard errors from zero. The usual three,
so that a sound head is hardly ever moved."""
RIDGES = (0.01, 0.3, 3.0, 30.0)
"""The warm start's ridge penalties, chosen among by cross-validation. A price made by formula needs
almost none, or the shrunken effects of rare territories would be mistaken for a gap."""


def choose_device(wanted: str) -> str:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise InputError(
            'model.device is "cuda", but torch finds no GPU on this machine. Remove the setting, '
            "or install a CUDA build of torch and its driver."
        )
    return "cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu"


@one_thread()
def fit_tarnet(
    sample: Sample, membership: Membership, progress: Progress = silent
) -> BayesianTarnet:
    """Train on at most `model.max_train_rows` rows of the sample, on a GPU if there is one."""
    spec = sample.spec
    settings, binary = spec.model, spec.outcome.kind == "binary"
    frame = membership.headline.draw(sample, settings.max_train_rows)
    encoder = Encoder.fit(frame, sample.features, max_levels=MAX_DENSE_LEVELS)
    frame = frame.iloc[:: len(frame) * encoder.width // MAX_CELLS + 1]

    outcome, weight = frame[OUTCOME].to_numpy(), row_weights(frame)[:, 0]
    mean = np.average(outcome, weights=weight)
    deviation = np.sqrt(np.average((outcome - mean) ** 2, weights=weight))
    centre, scale = (0.0, 1.0) if binary else (mean, deviation or 1.0)
    likelihood = membership.likelihood(frame)
    # Finite, and low enough that no density can outvote a reported group.
    log_likelihood = np.log(likelihood + 1e-300) * np.where(likelihood > 0, 1, 100)
    shares = np.maximum(membership.headline.counts, 0.5)
    shares /= shares.sum()
    rows = Rows(
        encode(encoder, frame),
        torch.tensor((outcome - centre) / scale, dtype=torch.float32)[:, None],
        torch.tensor(log_likelihood, dtype=torch.float32).contiguous(),
        torch.tensor(weight / weight.mean(), dtype=torch.float32),
    )
    folds = 5 if len(frame) < SMALL else 3
    fold = torch.from_numpy(folds_of(frame, folds, spec.seed))
    network = Network(folds, rows.x.shape[1], len(shares), spec.seed)
    variance = _warm_start(network, rows, fold, shares, binary, settings.rule == "mixture")

    device = choose_device(settings.device)
    log_shares = torch.tensor(np.log(shares), dtype=torch.float32, device=device)
    generator = torch.Generator().manual_seed(spec.seed)
    epochs, loss = 0, 0.0
    if len(fold.unique()) == folds:
        objective = Objective(settings, binary, log_shares, variance, generator)
        on_device = Rows(*(tensor.to(device) for tensor in rows))
        epochs, loss = train(network.to(device), on_device, fold, objective, progress)

    training = Training(
        rule=settings.rule,
        rows=len(frame),
        folds=folds,
        epochs=epochs,
        held_out_loss=loss,
        device=device,
    )
    description = Description(
        groups=membership.groups,
        encoder=encoder,
        binary=binary,
        centre=centre,
        scale=scale,
        dropout=settings.dropout,
        seed=spec.seed,
        training=training,
    )
    model = BayesianTarnet(network.cpu(), description)
    return _recentre_heads(model, frame, membership) if settings.rule == "mixture" else model


@torch.no_grad()
def _warm_start(
    network: Network, rows: Rows, fold: torch.Tensor, shares: Array, binary: bool, offsets: bool
) -> float:
    """Initialise each fold's network at a ridge regression on x and the name probabilities.

    Returns the residual variance. The mixture likelihood has many local optima, and this starts
    training near the one in which each head belongs to the group that the names indicate.
    """
    y, root = rows.y.double(), rows.weight.sqrt()[:, None]
    # Around the mean rate, a logistic curve is a line with this slope.
    rate = (y[:, 0] * rows.weight).mean().clamp(0.01, 0.99)
    slope, middle, level = (rate * (1 - rate), rate, rate.logit()) if binary else (1.0, 0.0, 0.0)
    p = posterior(rows.log_likelihood.double().exp().numpy(), shares) * offsets
    design = torch.cat([torch.ones(len(y), 1), torch.from_numpy(p).float(), rows.x], dim=1)
    groups = len(shares)
    weighted = torch.cat([design, (y - middle).float()], dim=1).mul_(root)
    parts = (weighted[fold == f] for f in range(network.folds))
    grams = torch.stack([(part.T @ part).double() for part in parts])
    others = grams.sum(0) - grams

    def fit(ridge: float) -> tuple[float, torch.Tensor]:
        penalty = torch.tensor([1e-6] + [1.0] * groups + [ridge] * rows.x.shape[1]).diag()
        beta = torch.linalg.solve(others[:, :-1, :-1] + penalty, others[:, :-1, -1]).float()
        residual = y[:, 0] - middle - (design @ beta.T).gather(1, fold[:, None])[:, 0]
        return float((residual.square() * rows.weight).mean()), beta

    error, beta = min(map(fit, RIDGES), key=lambda found: found[0])
    variance = max(error, MIN_SCALE**2)

    heads = network.heads
    heads.direct.bias[:, 0, 0] = level + beta[:, 0] / slope
    heads.level[:, 0, 1:, 0] = beta[:, 1 : 1 + groups] / slope
    heads.direct.weight[:, :, 0] = beta[:, 1 + groups :] / slope
    heads.log_scale.bias.fill_(np.log(variance) / 2)
    network.gate.direct.bias[:, 0] = torch.from_numpy(np.log(shares))
    return variance


@torch.no_grad()
def _recentre_heads(
    model: BayesianTarnet, frame: pd.DataFrame, membership: Membership
) -> BayesianTarnet:
    """Shift the intercept of any head that fails the moment condition E[wₖ (y - μₖ(x))] = 0.

    wₖ is the weight that stands in for the indicator of group k, and μₖ that group's head.
    """
    description = model.description
    means, weights = model.predict(frame), membership.weights(frame)
    scores = weights * (frame[OUTCOME].to_numpy()[:, None] - means)
    counts = weights.sum(axis=0)
    off = (np.abs(scores.sum(axis=0)) > RECENTRE_Z * np.linalg.norm(scores, axis=0)) & (counts > 1)
    slope = (means * (1 - means)).mean(axis=0) + 1e-3 if description.binary else description.scale
    shift = np.where(off, scores.sum(axis=0) / np.maximum(counts, 1) / slope, 0)
    model.network.heads.level[:, 0, 1:, 0] += torch.from_numpy(shift).float()
    anchored = [group for group, moved in zip(model.groups, off, strict=True) if moved]
    training = model.training.model_copy(update={"anchored": anchored})
    return BayesianTarnet(model.network, description.model_copy(update={"training": training}))
