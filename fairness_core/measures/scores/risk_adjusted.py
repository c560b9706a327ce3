"""The risk-adjusted gap of Jung, Corbett-Davies, Shroff and Goel: the gap at equal predicted risk.

The adjusted gap excuses whatever the features carry. This one excuses only what they say of the
truth, so a factor that moves the decision and not the risk stays in it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array
from fairness_core.evidence import MIN_FOR_VERDICT, Measured
from fairness_core.inference.assessor import ANYWHERE, Assessor
from fairness_core.inference.correction import bias_corrected
from fairness_core.inference.means import group_means
from fairness_core.inference.quantity import Quantity
from fairness_core.measures.adjusted import MAX_INCOMPARABLE, WITHHOLD_INCOMPARABLE, AdjustedGap
from fairness_core.measures.limits import against_limit, gap_limits
from fairness_core.measures.nuisances import MAX_RATIO
from fairness_core.measures.scores.missed_risk import find_missed_risk
from fairness_core.measures.scores.results_known import results
from fairness_core.measures.scores.risk_model import RiskModel, with_result
from fairness_core.membership.model import Membership
from fairness_core.reasons import Reason

MEASURE, RESIDUAL = "risk_adjusted_gap", "residual"
KNOTS = np.array([0.01, 0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.9, 0.95, 0.99])
"""Quantiles of the risk, between which the outcome is linear in it. A judgement: they are closer
where decisions turn."""
SLOPE_ERROR = 0.5
"""The relative error of the one slope that turns missed risk into outcome. Measured: the correction
falls about a third short where the risk model is weak, or the decision is a threshold."""
DRAWS, DRAW_ROWS = 60, 10_000
"""Of the risk model's coefficients, and the rows on which each is tried. So many draws give its
part of the standard error to within a tenth."""


@dataclass(frozen=True, eq=False)
class AtEqualRisk:
    """The reference's outcome as a linear spline f of the risk, and each group's mean residual.

    A fit to all groups would take a penalty for a part of f, at the risks where its group is most.
    """

    knots: Array
    intercepts: Array
    slopes: Array
    slope_errors: Array
    """(K, K): the covariance that the error in f gives the intercepts."""
    cross_errors: Array
    """(K, K): the covariance of that error with the residuals' own, both ways."""

    @classmethod
    def fit(
        cls, risk: Array, outcome: Array, weights: Array, reference: int, levels: Array
    ) -> "AtEqualRisk":
        """`weights`, (n, K), stand in for the groups. The knots are at the quantiles `levels`."""
        knots, own = np.unique(np.quantile(risk, levels)), weights[:, reference]
        counts = weights.sum(axis=0)
        leverage, basis = weights / np.where(counts > 0, counts, np.inf), _spline(risk, knots)
        centres = leverage.T @ basis
        centred = basis - centres[reference]
        bread = np.linalg.pinv((centred.T * own) @ centred, rcond=1e-11, hermitian=True)
        slopes = bread @ (centred.T * own) @ outcome
        residuals = outcome - basis @ slopes
        intercepts = leverage.T @ residuals
        direct = leverage * (residuals[:, None] - intercepts)
        scores = centred * (own * (residuals - intercepts[reference]))[:, None]
        moves = -scores @ (bread @ centres.T)
        return cls(knots, intercepts, slopes, moves.T @ moves, moves.T @ direct + direct.T @ moves)

    def __call__(self, risk: Array) -> Array:
        return _spline(risk, self.knots) @ self.slopes


def _spline(risk: Array, knots: Array) -> Array:
    return np.column_stack([risk, np.maximum(risk[:, None] - knots, 0)])


def _band_sums(risk: Array, weights: Array) -> Array:
    """(bands, K): the sums of `weights` between each two of the `KNOTS`."""
    band, bands = np.searchsorted(np.quantile(risk, KNOTS), risk), len(KNOTS) + 1
    return np.column_stack([np.bincount(band, each, bands) for each in weights.T])


def _supported_knots(risk: Array, weights: Array) -> Array:
    """The `KNOTS` that leave the reference, whose `weights` these are, enough in each piece."""
    sums = _band_sums(risk, np.column_stack([weights, weights**2])).cumsum(axis=0)
    kept, last = [], np.zeros(2)
    for level, so_far in zip(KNOTS, sums, strict=False):
        pieces = so_far - last, sums[-1] - so_far
        if all(total > np.sqrt(MIN_FOR_VERDICT * squares) for total, squares in pieces):
            kept.append(level)
            last = so_far
    return np.array(kept)


def _incomparable(risk: Array, weights: Array, reference: int) -> Array:
    """(K,): each group's share at risks that are `MAX_RATIO` times rarer in the reference."""
    sums = _band_sums(risk, weights)
    shares = sums / np.maximum(sums.sum(axis=0), 1e-9)
    return (shares * (shares > MAX_RATIO * np.maximum(shares[:, [reference]], 0))).sum(axis=0)


def risk_adjusted_gaps(
    sample: Sample, assessor: Assessor, risk: RiskModel | None
) -> Callable[[], Measured]:
    """`risk_adjusted_gap`, with the adjusted gap's units and limit. Call the result to have it."""
    spec, membership, reference = sample.spec, assessor.membership, assessor.reference
    row = partial(assessor.estimate, MEASURE, reference=reference, estimator="risk_adjusted")
    if risk is None or reference not in membership.groups:
        why = Reason.of("no_risk_model")
        return lambda: Measured(estimates=[row(g, None, reason=why) for g in assessor.others])
    pilot = sample.pilot
    risks, weights, own = risk(pilot), membership.weights(pilot), membership.groups.index(reference)
    levels = _supported_knots(risks, weights[:, own])
    fit = AtEqualRisk.fit(risks, pilot[OUTCOME].to_numpy(), weights, reference=own, levels=levels)
    # f is fitted on the pilot, so only that share of the residuals goes with its error.
    errors = fit.slope_errors + sample.pilot_share * fit.cross_errors
    apart = dict(zip(membership.groups, _incomparable(risks, weights, own).tolist(), strict=True))
    missed, missed_errors, shares = _moves_with_missed_risk(
        sample, risk, risks, weights, own, levels
    )
    unseen = dict(zip(membership.groups, shares.tolist(), strict=True))
    errors += missed_errors
    usual = risk.predictors.usual
    columns = [OUTCOME, *sample.features, *(usual.model.columns if usual else [])]
    means = group_means(
        sample, membership, partial(_variables, risk, fit), columns, amount=RESIDUAL
    )
    moves = _moves_with_risk_model(sample, membership, risk)

    def measured() -> Measured:
        base, found = means[OUTCOME, reference], Measured()
        standard = gap_limits(sample, base.value, membership)
        for group in assessor.others:
            gap = (means[RESIDUAL, group] - means[RESIDUAL, reference]).uncorrected
            if group in membership.groups:
                contrast = np.array([(g == group) - (g == reference) for g in membership.groups])
                moved = moves @ contrast
                # Noise in a predicted risk leaves some of the true risk unadjusted for. More noise
                # does so again, which measures that bias, as in a parametric bootstrap.
                variance = moved.var() + moved.mean() ** 2 + max(contrast @ errors @ contrast, 0)
                gap = bias_corrected(gap, means.effect_probabilities[RESIDUAL])
                gap += Quantity.independent(-moved.mean() - contrast @ missed, np.sqrt(variance))
            overlap = AdjustedGap(gap, min(apart.get(group, 0.0), 1))
            limits = (-1, 1) if spec.outcome.kind == "binary" else ANYWHERE
            unknown = max(unseen.get(group, 0.0), unseen[reference])
            unsure = Reason.of("unknown_risks") if unknown > MAX_INCOMPARABLE else None
            withheld = unsure if unknown > WITHHOLD_INCOMPARABLE else overlap.withheld
            shown = row(group, gap, limits=limits, reason=withheld)
            figure = against_limit(gap, base, standard, spec)
            evidence = assessor.evidence(shown, figure, standard, [overlap.no_overlap, unsure])
            found += Measured(estimates=[shown], evidence=[evidence])
        return found

    return measured


def _moves_with_missed_risk(
    sample: Sample, risk: RiskModel, risks: Array, weights: Array, reference: int, levels: Array
) -> tuple[Array, Array, Array]:
    """What the `MissedRisk` adds to the (K,) intercepts, with its covariance, from the pilot.

    Last is each group's share in levels that have no other record to show it.
    """
    pilot, groups = sample.pilot, weights.shape[1]
    known = with_result(sample.spec, risk.known, pilot)
    rows, own = pilot[known], weights[known]
    surprises = results(sample.spec, rows)[0] - risks[known]
    if not (found := find_missed_risk(rows, risk.predictors.encoder, surprises, own)):
        return np.zeros(groups), np.zeros((groups, groups)), np.zeros(groups)
    unseen = own[~found.kept].sum(axis=0) / own.sum(axis=0).clip(1e-9)
    if own[found.kept, reference].sum() < MIN_FOR_VERDICT:
        return np.zeros(groups), np.zeros((groups, groups)), unseen
    fit = AtEqualRisk.fit(
        risks[known][found.kept], found.values, own[found.kept], reference, levels
    )
    share = weights[:, reference] / weights[:, reference].sum()
    centred = share * (risks - share @ risks)
    # The coefficients' noise is in the risk's variance, and would flatten the slope. The floor is
    # for a model that barely beats chance.
    variance = max(centred @ risks, 1e-300)
    signal = max(variance - risk.noise(sample.draw(DRAW_ROWS)), variance / 4)
    slope = centred @ pilot[OUTCOME].to_numpy() / signal
    moves = slope * fit.intercepts
    return moves, slope**2 * found.covariance + SLOPE_ERROR**2 * np.outer(moves, moves), unseen


def _moves_with_risk_model(sample: Sample, membership: Membership, risk: RiskModel) -> Array:
    """(draws, K): how the intercepts move under antithetic draws of the risk's coefficients."""
    rows, (coefficients, covariance) = sample.draw(DRAW_ROWS), risk.logit
    rng = np.random.default_rng(sample.spec.seed)
    values, vectors = np.linalg.eigh(covariance)
    noise = (vectors * np.sqrt(np.maximum(values, 0))) @ rng.normal(size=(len(values), DRAWS // 2))
    tried = coefficients[:, None] + np.column_stack([np.zeros(len(values)), noise, -noise])
    outcome, weights = rows[OUTCOME].to_numpy(), membership.headline.of(rows) * row_weights(rows)
    risks = expit(risk.predictors.design(rows) @ tried).T
    # These rows are fewer than the pilot's, and may not support all of its knots.
    own = membership.groups.index(sample.spec.reference_group)
    levels = _supported_knots(risks[0], weights[:, own])
    fitter = partial(AtEqualRisk.fit, reference=own, levels=levels)
    intercepts = np.array([fitter(each, outcome, weights).intercepts for each in risks])
    return intercepts[1:] - intercepts[0]


def _variables(risk: RiskModel, fit: AtEqualRisk, block: pd.DataFrame) -> dict[str, Array]:
    outcome = block[OUTCOME].to_numpy()
    return {OUTCOME: outcome, RESIDUAL: outcome - fit(risk(block))}
