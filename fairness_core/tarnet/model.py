"""A trained Bayesian Tarnet: its predictions and its stored form."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from fairness_core.data.columns import CLUSTER, ROW
from fairness_core.data.encoding import Encoder
from fairness_core.data.memo import once_per_frame
from fairness_core.data.sample import unit_folds
from fairness_core.data.table import Array, row_lottery
from fairness_core.results import Result, Training
from fairness_core.tarnet.network import Heads, Network, head_outputs

WEIGHTS_FILE = "weights.safetensors"
DESCRIPTION_FILE = "tarnet.json"
ROWS_AT_ONCE = 4096
"""Few enough for a layer's output to stay in the processor's cache."""


class Description(Result):
    """A Tarnet's stored metadata: everything but its weights."""

    format: Literal[1] = 1
    groups: list[str]
    encoder: Encoder
    binary: bool
    centre: float
    scale: float
    dropout: float
    seed: int
    training: Training


@dataclass(frozen=True, eq=False)
class BayesianTarnet:
    """One network per fold. It lives on the CPU, and so pickles for any worker."""

    network: Network
    description: Description

    @property
    def groups(self) -> list[str]:
        return self.description.groups

    @property
    def training(self) -> Training:
        return self.description.training

    @property
    def columns(self) -> list[str]:
        """What its predictions read."""
        return [ROW, *self.description.encoder.columns]

    def predict(self, block: pd.DataFrame) -> Array:
        """E[y | x, group] for every group, (n, K), in the outcome's units."""
        return self.cross_fitted(partial(self.outcomes, self.network.heads), block)

    def head(self, group: str) -> "Head":
        """The prediction for one group alone."""
        return self._heads[self.groups.index(group)]

    @once_per_frame
    def gate(self, block: pd.DataFrame) -> Array:
        """P(group | x): (n, K)."""
        return self.cross_fitted(lambda x, fold: self.network.gate(x, fold).exp_(), block)

    @torch.no_grad()
    def cross_fitted(self, layers: Callable[[Tensor, slice], Tensor], block: pd.DataFrame) -> Array:
        """Each row through the `layers` of the fold that was not trained on it, without dropout."""
        fold, start = folds_of(block, self.network.folds, self.description.seed), 0
        order, outputs = [], []
        for chunk in self.description.encoder.chunks(block):
            x = self.inputs(chunk)
            for f in range(self.network.folds):
                members = np.flatnonzero(fold[start : start + len(chunk)] == f)
                for rows in np.array_split(members, len(members) // ROWS_AT_ONCE + 1):
                    own = x.index_select(0, torch.from_numpy(rows))
                    outputs.append(layers(own[None], slice(f, f + 1))[0].numpy().T)
                order.append(start + members)
            start += len(chunk)
        found = np.empty((len(outputs[0]), len(block)))
        found[:, np.concatenate(order)] = np.hstack(outputs)
        return found.T

    def outcomes(self, heads: Heads, x: Tensor, folds: slice) -> Tensor:
        return self.in_units(head_outputs(heads(x, folds)))

    @cached_property
    def _heads(self) -> list["Head"]:
        """Kept, so that every measure shares one head's predictions."""
        return [Head(self, self.network.heads.only(k)) for k in range(len(self.groups))]

    def inputs(self, block: pd.DataFrame) -> Tensor:
        return encode(self.description.encoder, block)

    def in_units(self, outputs: Tensor) -> Tensor:
        """The heads' outputs as outcomes, or as rates. Overwrites `outputs`."""
        if self.description.binary:
            return outputs.sigmoid_()
        return outputs.mul_(self.description.scale).add_(self.description.centre)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        save_file(self.network.state_dict(), folder / WEIGHTS_FILE)
        (folder / DESCRIPTION_FILE).write_text(self.description.model_dump_json(), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> "BayesianTarnet":
        description = Description.model_validate_json((folder / DESCRIPTION_FILE).read_bytes())
        inputs = max(description.encoder.width, 1)
        network = Network(description.training.folds, inputs, len(description.groups))
        network.load_state_dict(load_file(folder / WEIGHTS_FILE))
        return cls(network, description)


@dataclass(frozen=True, eq=False)
class Head:
    """One group's outcome model."""

    model: BayesianTarnet
    layers: Heads

    @once_per_frame
    def __call__(self, block: pd.DataFrame) -> Array:
        """E[y | x, group]: (n,), in the outcome's units."""
        return self.model.cross_fitted(partial(self.model.outcomes, self.layers), block)[:, 0]


def encode(encoder: Encoder, block: pd.DataFrame) -> Tensor:
    """The network's input. Without features it is one column of zeros."""
    if encoder.width == 0:
        return torch.zeros(len(block), 1)
    return torch.from_numpy(encoder.encode(block, np.float32)).contiguous()


def folds_of(block: pd.DataFrame, folds: int, seed: int) -> Array:
    """Each row's cross-fitting fold, by block randomisation so that no fold is empty.

    A cluster stays in one fold, or its other rows would leak its outcome into the training data.
    """
    if CLUSTER in block:
        return unit_folds(block, folds, seed + 1)
    run, position = np.divmod(block[ROW].to_numpy(), folds)
    return (position + (row_lottery(run, seed + 1) * folds).astype(np.int64)) % folds
