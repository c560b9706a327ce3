"""The mixture estimator, whose raw gap is shown beside the headline for comparison."""

import numpy as np
import pandas as pd

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import PILOT_ROWS, Sample, row_weights
from fairness_core.data.table import Array, Sums
from fairness_core.membership.linear import LinearWeights, invert_gram
from fairness_core.membership.model import Membership
from fairness_core.membership.weights import Numbers, Weights
from fairness_core.proxy.shares import estimate_shares, posterior, share_step

OUTCOME_BANDS = 8
"""A judgement: more bands sharpen the weights little, and leave each with fewer records."""


def comparison_weights(sample: Sample, membership: Membership) -> list[Weights]:
    """Every way to use the names that the headline gaps have not summed already."""
    if (names := membership.names) is None:
        return []
    return [_fit_mixture(sample, names), *membership.usual]


class MixtureWeights(Weights):
    """The maximum-likelihood mixture, with no shape assumed for the outcome.

    It finds the groups' shares within each band of the outcome, and uses the linear estimator
    inside each band, so that wide bands cost precision and add no bias.
    """

    name: str = "mixture"
    names: LinearWeights
    edges: Numbers
    band_shares: Numbers
    disattenuation: Numbers = np.empty(0)

    def of(self, block: pd.DataFrame) -> Array:
        return np.einsum(
            "nj,njk->nk", self._posterior(block), self.disattenuation[self._bands(block)]
        )

    def band_sums(self, block: pd.DataFrame) -> Sums:
        p, bands = self._posterior(block), self._bands(block)
        weighted = p.T * row_weights(block).T
        gram = np.stack([(weighted * (bands == b)) @ p for b in range(len(self.band_shares))])
        return {"counts": gram.sum(axis=2), "gram": gram}

    def _bands(self, block: pd.DataFrame) -> Array:
        return np.searchsorted(self.edges, block[OUTCOME].to_numpy())

    def _posterior(self, block: pd.DataFrame) -> Array:
        prior = self.band_shares.T.take(self._bands(block), axis=1).T
        named = ~self.names.names.nameless(block)
        return named[:, None] * posterior(self.names.likelihood(block), prior)


def _fit_mixture(sample: Sample, names: LinearWeights) -> Weights:
    columns, named = [OUTCOME, *names.columns], names.draw(sample, PILOT_ROWS)
    outcome = named[OUTCOME].to_numpy()
    levels = np.arange(1, OUTCOME_BANDS) / OUTCOME_BANDS
    edges = np.unique(np.quantile(outcome, levels, method="lower"))
    edges = edges[edges < outcome.max()]
    likelihood, bands = names.likelihood(named), np.searchsorted(edges, outcome)
    shares = [estimate_shares(likelihood[bands == band]) for band in range(len(edges) + 1)]
    mixture = MixtureWeights(
        groups=names.groups, columns=columns, names=names, edges=edges, band_shares=shares
    )
    sums = sample.defer(mixture.band_sums, columns)()
    if sample.pilot_share < 1:
        steps = map(share_step, mixture.band_shares, sums["counts"], sums["gram"])
        mixture = mixture.model_copy(update={"band_shares": np.stack(list(steps))})
        sums = sample.defer(mixture.band_sums, columns)()
    disattenuation = np.stack(list(map(invert_gram, sums["gram"]))) * sums["counts"][:, None, :]
    return mixture.model_copy(update={"disattenuation": disattenuation}).summed(sample)()
