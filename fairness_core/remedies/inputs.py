"""Feature encoding for the candidates: splines, indicators, quartile bins and target encoding."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairness_core.data.encoding import Encoder, positions
from fairness_core.data.table import Array, row_lottery
from fairness_core.remedies.evaluation import Rows

BANDS = 4
"""A judgement: quartiles, about as few as a tariff's coarsest factor has."""
MAX_LEVELS, MIN_LEVELS, ALL_LEVELS = 48, 8, 1000
"""A category keeps its levels if it has no more than its even part of the last number, held
between the first two. A judgement, which keeps the linear family's matrix within memory."""
PRIOR_ROWS = 20
"""The smoothing of the target encoding: a level's mean is shrunk toward the overall one as if by
this many rows. A judgement."""
FOLDS = 5
"""For the mean targets of wide categories, as in scikit-learn's TargetEncoder."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """How features become numbers, as learned from the training rows."""

    features: list[str]
    level_means: dict[str, pd.Series]
    """Per category, each level's mean target less the overall one."""
    wide: list[str]
    """The high-cardinality categories, which are target-encoded."""
    edges: dict[str, Array]
    """Per feature that can be coarsened, where its bands meet. A category's are in mean target."""
    encoder: Encoder

    def read(self, frame: pd.DataFrame) -> "Matrices":
        means = {column: self._means(frame, column) for column in self.wide}
        return Matrices(self, frame.assign(**means))

    def band(self, frame: pd.DataFrame, column: str) -> Array:
        """Each row's band, from 0; a blank number has a band of its own, the last."""
        is_text = not pd.api.types.is_numeric_dtype(frame[column])
        values = self._means(frame, column) if is_text else frame[column].to_numpy(np.float64)
        return np.where(np.isnan(values), BANDS, np.searchsorted(self.edges[column], values))

    def _means(self, frame: pd.DataFrame, column: str) -> Array:
        return _look_up(self.level_means[column], frame[column])

    @cached_property
    def band_spans(self) -> dict[str, slice]:
        """Where each feature's bands lie in the linear matrix, after the encoder's columns."""
        starts = self.encoder.width + BANDS * np.arange(len(self.edges))
        return {column: slice(s, s + BANDS) for column, s in zip(self.edges, starts, strict=True)}


@dataclass(frozen=True, eq=False)
class Matrices:
    """The design matrices of some rows. They hold features and challengers' scores only."""

    inputs: Inputs
    frame: pd.DataFrame

    @cached_property
    def linear(self) -> Array:
        """Splines and indicators, then an indicator of each band but the first."""
        bands = [band == each for band in self._bands.values() for each in range(1, BANDS + 1)]
        fine = self.inputs.encoder.encode(self.frame, np.float32)
        return np.vstack([fine.T, *bands], dtype=np.float32).T

    def for_trees(self, features: list[str], coarsened: tuple[str, ...]) -> Array:
        """One column for each of `features`; a category holds the number of its level."""
        columns = [(self._bands if name in coarsened else self._numbers)[name] for name in features]
        return np.array(columns, dtype=np.float64).T

    @cached_property
    def _bands(self) -> dict[str, Array]:
        return {column: self.inputs.band(self.frame, column) for column in self.inputs.edges}

    @cached_property
    def _numbers(self) -> dict[str, Array]:
        return {
            column: values.to_numpy(np.float64)
            if pd.api.types.is_numeric_dtype(values)
            else positions(values, self.inputs.level_means[column].index) + 1
            for column, values in self.frame[self.inputs.features].items()
        }


def fit_inputs(train: Rows, features: list[str], seed: int) -> Matrices:
    """The training rows' matrices, whose `inputs` read any other rows."""
    frame = train.frame[features]
    residual = train.target - np.average(train.target, weights=train.weight)
    categories = [name for name in features if not pd.api.types.is_numeric_dtype(frame[name])]
    means = {name: _level_means(frame[name], residual, train.weight) for name in categories}
    most = min(max(ALL_LEVELS // len(features), MIN_LEVELS), MAX_LEVELS)
    wide = [name for name in categories if len(means[name]) > most]
    fold = (row_lottery(train.cluster, seed + 12) * FOLDS).astype(int)
    frame = frame.assign(**{n: _out_of_fold(frame[n], residual, train.weight, fold) for n in wide})

    edges = {}
    for name in features:
        if frame[name].nunique() > BANDS:
            narrow = name in means and name not in wide
            values = _look_up(means[name], frame[name]) if narrow else frame[name].dropna()
            edges[name] = np.unique(np.quantile(values, np.arange(1, BANDS) / BANDS))
    encoder = Encoder.fit(frame, features, "spline")
    return Matrices(Inputs(features, means, wide, edges, encoder), frame)


def _level_means(levels: pd.Series, residual: Array, weight: Array) -> pd.Series:
    weight = weight / weight.mean()
    sums = pd.DataFrame({"sum": residual * weight, "rows": weight}).groupby(levels.to_numpy()).sum()
    return sums["sum"] / (sums["rows"] + PRIOR_ROWS)


def _look_up(means: pd.Series, levels: pd.Series) -> Array:
    """Each row's target encoding. An unseen or blank level gets the overall mean."""
    return np.append(means.to_numpy(), 0.0)[positions(levels, means.index)]


def _out_of_fold(levels: pd.Series, residual: Array, weight: Array, fold: Array) -> Array:
    """Cross-fitted target encoding, so that a row's own target does not leak into its feature."""
    encoded = np.zeros(len(levels))
    for index in np.unique(fold):
        own = fold == index
        means = _level_means(levels[~own], residual[~own], weight[~own])
        encoded[own] = _look_up(means, levels[own])
    return encoded
