"""MC-dropout draws and Tarnet training, each beside the plain torch loop that does the same."""

import copy
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.studies import fitted, print_table, timed
from benchmarks.synthetic import paper
from benchmarks.synthetic.scenarios import Scenario
from fairness_core.progress import Progress
from fairness_core.tarnet import fit_tarnet, fitting
from fairness_core.tarnet.losses import Rows
from fairness_core.tarnet.network import Network, head_outputs
from fairness_core.tarnet.sampling import Sampler
from fairness_core.tarnet.training import Objective

ROWS = 50_000
PAPER_EPOCHS, PAPER_RATE, USUAL_BATCH = 80, 1e-3, 32


@torch.no_grad()
def plain_draws(sampler: Sampler, frame: pd.DataFrame) -> Tensor:
    """(K, draws, n): one whole forward pass per draw."""
    network, x = sampler.model.network, sampler.model.inputs(frame)[None]
    draws = [
        sampler.model.in_units(head_outputs(network.heads(x, slice(fold, fold + 1)), mask))[0].T
        for fold, masks in enumerate(sampler.masks.tensor_split(network.folds))
        for mask in masks
    ]
    return torch.stack(draws, dim=1)


def plain_training(
    network: Network, rows: Rows, fold: Tensor, objective: Objective, target: float
) -> tuple[int, float]:
    """One network from the same start, on the same loss, until it reaches `target` on fold 0."""
    single = Network(1, rows.x.shape[1], rows.log_likelihood.shape[1])
    single.load_state_dict({name: value[:1] for name, value in network.state_dict().items()})
    loader = DataLoader(TensorDataset(*rows.take(fold != 0)), USUAL_BATCH, shuffle=True)
    held_out = Rows(*(tensor[None] for tensor in rows.take(fold == 0)))
    optimiser, best = torch.optim.Adam(single.parameters(), lr=PAPER_RATE), np.inf
    for epoch in range(1, PAPER_EPOCHS + 1):
        for batch in loader:
            optimiser.zero_grad()
            objective(single, Rows(*(t[None] for t in batch)), learning=True).sum().backward()
            optimiser.step()
        with torch.no_grad():
            best = min(best, objective(single, held_out, learning=False)[0].item())
        if best <= target:
            return epoch, best
    return PAPER_EPOCHS, best


def _lines() -> Iterator[list[str]]:
    torch.manual_seed(0)
    frame = paper.with_names(paper.SITUATIONS[2], ROWS, np.random.default_rng(0))
    spec = Scenario().spec
    fit_tarnet(*fitted(frame.head(200), spec))  # Pays for torch's own first-use imports.

    starts = []

    def keep_start(
        network: Network, rows: Rows, fold: Tensor, objective: Objective, _: Progress
    ) -> tuple[int, float]:
        starts.append((copy.deepcopy(network), rows, fold, objective))
        return 0, 0.0

    with patch.object(fitting, "train", keep_start):
        fit_tarnet(*fitted(frame, spec))
    [(start, rows, fold, objective)] = starts
    ours, model = timed(lambda: fit_tarnet(*fitted(frame, spec)))
    held_out = Rows(*(t.expand(start.folds, *t.shape) for t in rows.take(fold == 0)))
    with torch.no_grad():
        target = objective(model.network, held_out, learning=False)[0, 0].item()
    plain, (epochs, reached) = timed(lambda: plain_training(start, rows, fold, objective, target))
    note = (
        f"held-out loss {target:.3f} for ours, which trains {start.folds} networks; "
        f"{reached:.3f} for the loop's one, after {epochs} epochs"
    )
    yield ["Tarnet training", f"{ours:.1f} s", f"{plain:.1f} s", f"{plain / ours:.1f}×", note]

    sampler = Sampler.seeded(model, spec.model.draws, seed=0)
    ours, draws = timed(lambda: list(sampler.draws(frame)))
    plain, expected = timed(lambda: plain_draws(sampler, frame))
    note = f"largest difference {(torch.cat(draws, dim=2) - expected).abs().max():.1e}"
    yield ["100 MC-dropout draws", f"{ours:.2f} s", f"{plain:.2f} s", f"{plain / ours:.1f}×", note]


if __name__ == "__main__":
    print_table([f"{ROWS:,} rows", "Ours", "Plain loop", "Faster by", "Note"], _lines())
