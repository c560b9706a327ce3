"""Estimators shown beside the headline: a latent-class mixture, and partial identification."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from fairness_core.data.columns import OUTCOME
from fairness_core.data.memo import once_per_frame
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array, Sums
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import GroupMeans
from fairness_core.measures.decisions import favourable
from fairness_core.measures.raw import outcome_means
from fairness_core.membership.linear import LinearWeights, NameProbabilities, invert_gram
from fairness_core.membership.model import Membership
from fairness_core.membership.softmax import fit_logistic, probability_design
from fairness_core.membership.weights import Numbers, Weights
from fairness_core.proxy.shares import estimate_shares, posterior
from fairness_core.reasons import Reason, because
from fairness_core.results import Estimate

OUTCOME_BANDS = 8
"""The mixture estimator's bins of the outcome. A judgement: more sharpen the weights little, and
leave each with fewer records."""
FIT_ROWS = 50_000
"""The rows for the logistic regression behind the rate bounds. Ample for its thirteen coefficients.
"""


def comparison_means(sample: Sample, membership: Membership) -> dict[str, GroupMeans]:
    """The outcome's means by each estimator from names that the headline gaps have not computed.

    The mixture needs three passes and carries no verdict, so it is made from the pilot alone.
    """
    if (names := membership.names) is None:
        return {}
    pilot = sample.pilot_alone
    means = {"mixture": outcome_means(pilot, membership, _fit_mixture(pilot, names))}
    return means | {each.name: outcome_means(sample, membership, each) for each in membership.usual}


class MixtureWeights(Weights):
    """A nonparametric maximum-likelihood mixture, with the group as its latent class.

    It estimates the groups' shares within each bin of the outcome, and corrects for attenuation
    inside each bin as the linear estimator does, so wide bins cost precision and add no bias.
    """

    name: str = "mixture"
    names: LinearWeights
    edges: Numbers
    band_shares: Numbers
    disattenuation: Numbers = np.empty(0)

    @once_per_frame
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
    columns, pilot = [OUTCOME, *names.columns], sample.pilot
    named = names.probabilities(pilot).any(axis=1)
    outcome = pilot[OUTCOME].to_numpy()[named]
    levels = np.arange(1, OUTCOME_BANDS) / OUTCOME_BANDS
    edges = np.unique(np.quantile(outcome, levels, method="lower"))
    edges = edges[edges < outcome.max()]
    likelihood, bands = names.likelihood(pilot)[named], np.searchsorted(edges, outcome)
    shares = [estimate_shares(likelihood[bands == band]) for band in range(len(edges) + 1)]
    mixture = MixtureWeights(
        groups=names.groups, columns=columns, names=names, edges=edges, band_shares=shares
    )
    sums = sample.defer(mixture.band_sums, columns)()
    disattenuation = np.stack(list(map(invert_gram, sums["gram"]))) * sums["counts"][:, None, :]
    return mixture.model_copy(update={"disattenuation": disattenuation}).summed(sample)()


def rate_bounds(
    sample: Sample, names: NameProbabilities, assessor: Assessor
) -> Callable[[], list[Estimate]]:
    """Kallus, Mao and Zhou's partial-identification (Fréchet) bounds on favourable rates.

    They are [E max(0, e + p - 1), E min(e, p)] / E p, where p = P(group | proxy) and e =
    P(favourable | proxy). They need a calibrated proxy, and no exclusion restriction. Call the
    result to have the rows.
    """
    columns, drawn = names.sharpest_columns, sample.draw(FIT_ROWS)
    design = probability_design(drawn[columns].to_numpy(np.float64))[1]
    coefficients = fit_logistic(design, favourable(sample.spec, drawn))
    pending = sample.defer(partial(_sums, columns, coefficients), columns)
    return lambda: _rows(names.groups, pending(), assessor)


def _sums(columns: list[str], coefficients: Array, block: pd.DataFrame) -> Sums:
    p, weight = block[columns].to_numpy(np.float64), row_weights(block)[:, 0]
    e = expit(probability_design(p)[1] @ coefficients)[:, None]
    low, high = np.maximum(e + p - 1, 0), np.minimum(e, p)
    return {"ends": np.stack([weight @ low, weight @ high]), "counts": weight @ p}


def _rows(groups: list[str], sums: Sums, assessor: Assessor) -> list[Estimate]:
    row = partial(Estimate, estimator="kallus_mao_zhou", **because(Reason.of("bounds_only")))
    bounds = zip(
        groups, (sums["ends"] / np.maximum(sums["counts"], 1e-300)).T.tolist(), strict=True
    )
    shown = {group: ends for group, ends in bounds if not assessor.membership.too_small(group)}
    rows = [row(measure="rate_bounds", group=g, low=lo, high=hi) for g, (lo, hi) in shown.items()]
    if reference := shown.pop(assessor.reference, None):
        gap = partial(row, measure="rate_gap_bounds", reference=assessor.reference)
        rows += [
            gap(group=group, low=low - reference[1], high=high - reference[0])
            for group, (low, high) in shown.items()
        ]
    return rows
