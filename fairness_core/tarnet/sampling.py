"""Monte Carlo dropout: draws from the Tarnet's approximate posterior, and their summary tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from fairness_core.data.columns import DRAWS_FILE, MC_DEVIATION, MC_MEAN, ROW, family
from fairness_core.data.sample import Sample
from fairness_core.data.table import Sums, Table
from fairness_core.progress import Progress, silent
from fairness_core.results import SampleSummary
from fairness_core.spec import AuditSpec
from fairness_core.tarnet.model import BayesianTarnet
from fairness_core.tarnet.network import HEAD_UNITS, Trunk, dropout_mask

SAMPLE_FILE = "sample.parquet"
"""One row per sampled record, group and draw."""
ROWS_AT_ONCE = 512
"""Few enough for all of their draws to stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Sampler:
    """Draws MC-dropout predictions. A draw is one fold's network under one mask, for all rows."""

    model: BayesianTarnet
    masks: Tensor
    """(draws, 1 + K, HEAD_UNITS). The draws are split among the folds in order."""

    @classmethod
    def seeded(cls, model: BayesianTarnet, draws: int, seed: int) -> "Sampler":
        shape = (draws, 1 + len(model.groups), HEAD_UNITS)
        generator = torch.Generator().manual_seed(seed)
        return cls(model, dropout_mask(shape, model.description.dropout, generator))

    @torch.no_grad()
    def draws(self, block: pd.DataFrame) -> Iterator[Tensor]:
        """(K, draws, n) predictions for a few rows at a time.

        All that precedes the dropout runs once per fold; the draws are then one matrix product.
        """
        network, readouts = self.model.network, list[tuple[Tensor, Tensor]]()
        for chunk in self.model.description.encoder.chunks(block):
            for x in self.model.inputs(chunk).split(ROWS_AT_ONCE):
                trunk = network.heads(x.expand(network.folds, -1, -1))
                readouts, folds = readouts or list(self._readouts(trunk)), []
                for units, direct, (weights, levels) in zip(
                    trunk.units.permute(0, 2, 3, 1), trunk.direct.mT, readouts, strict=True
                ):
                    baseline = torch.addmm(direct, weights[0], units[0])
                    folds.append((baseline + levels).baddbmm_(weights[1:], units[1:]))
                yield self.model.in_units(torch.cat(folds, dim=1))

    def _readouts(self, trunk: Trunk) -> Iterator[tuple[Tensor, Tensor]]:
        """For each fold, (1 + K, its draws, HEAD_UNITS) weights and (K, its draws, 1) levels."""
        for fold, masks in enumerate(self.masks.tensor_split(self.model.network.folds)):
            weights, levels = (each[fold].transpose(0, 1) for each in trunk.readout(masks))
            yield weights.contiguous(), (levels[:1] + levels[1:]).contiguous()[..., None]

    def summarise(self, block: pd.DataFrame) -> tuple[pd.DataFrame, Sums]:
        """Each row's mean and deviation over the draws, and each draw's sums over the rows."""
        centre = self.model.description.centre
        per_row, total, squares = [], torch.zeros(()), torch.zeros(())
        for draws in self.draws(block):
            mean = draws.mean(1, keepdim=True)
            deviation = (draws - mean).square_().mean(1).sqrt_()
            per_row.append(torch.cat([mean[:, 0], deviation]))
            draws -= centre
            total = total + draws.sum(2).double()
            squares = squares + draws.square_().sum(2).double()
        names = family(MC_MEAN, self.model.groups) + family(MC_DEVIATION, self.model.groups)
        frame = pd.DataFrame(torch.cat(per_row, dim=1).numpy().T, columns=names)
        frame.insert(0, ROW, block[ROW].to_numpy())
        return frame, {"total": total.numpy(), "squares": squares.numpy()}


def summarise_draws(model: BayesianTarnet, frame: pd.DataFrame, spec: AuditSpec) -> pd.DataFrame:
    """Each row's mean and deviation for each group, without storing anything."""
    return Sampler.seeded(model, spec.model.draws, spec.seed).summarise(Table.of(frame).frame())[0]


def draw_samples(
    sample: Sample, model: BayesianTarnet, out: Path, progress: Progress = silent
) -> SampleSummary:
    """Write the per-row table and the two small ones, for about `model.max_draw_rows` rows."""
    table, spec = sample.table, sample.spec
    if table.rows > spec.model.max_draw_rows:
        table = Table.of(sample.draw(spec.model.max_draw_rows))
    out.mkdir(parents=True, exist_ok=True)
    sampler = Sampler.seeded(model, spec.model.draws, spec.seed)
    total = squares = np.zeros((len(model.groups), spec.model.draws))
    for done, sums in enumerate(table.derive_and_sum(sampler.summarise, model.columns, out), 1):
        total, squares = total + sums["total"], squares + sums["squares"]
        progress("Drawing MC-dropout samples", done, len(table.blocks))
    mean = total / table.rows
    cells = {"group": model.groups, "draw": range(spec.model.draws)}
    per_draw = _grid(cells).assign(
        mean=mean.ravel() + model.description.centre,
        deviation=np.sqrt(np.maximum(squares / table.rows - mean**2, 0)).ravel(),
    )
    per_draw.to_parquet(out / DRAWS_FILE, index=False)

    size = spec.model.sample_rows
    kept = sample.draw(2 * size)
    kept = kept.sample(min(size, len(kept)), random_state=spec.seed).sort_values(ROW)
    predictions = torch.cat(list(sampler.draws(kept)), dim=2).permute(2, 0, 1).numpy()
    in_full = _grid({ROW: kept[ROW], **cells}).assign(prediction=predictions.ravel())
    in_full.to_parquet(out / SAMPLE_FILE, index=False)
    return SampleSummary(
        rows=table.rows, draws=spec.model.draws, sample_rows=len(kept), groups=model.groups
    )


def _grid(axes: Mapping[str, object]) -> pd.DataFrame:
    return pd.MultiIndex.from_product(list(axes.values()), names=list(axes)).to_frame(index=False)
