"""The two headline gaps, raw and adjusted, with all the evidence that bears on their verdicts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from fairness_core.checks import at_most
from fairness_core.data.columns import FEATURE, OUTCOME
from fairness_core.data.leakage import jumps_at, reproduces
from fairness_core.data.sample import Sample
from fairness_core.evidence import Measured
from fairness_core.inference.assessor import ANYWHERE, Assessor
from fairness_core.inference.means import GroupMeans
from fairness_core.measures import adjusted, raw
from fairness_core.measures.adjusted import AdjustedGap, Residuals
from fairness_core.measures.independence import check_name_independence
from fairness_core.measures.limits import against_limit, gap_limits
from fairness_core.measures.quantiles import QuantileGaps, outcome_values, quantile_gaps
from fairness_core.measures.reporters import beside_names
from fairness_core.measures.shares import share_rows
from fairness_core.reasons import Reason
from fairness_core.results import Check
from fairness_core.spelling import fold, listing
from fairness_core.tarnet import BayesianTarnet

LEAKAGE_ROWS = 20_000
"""Ample to tell a copy of an amount, or of its side of a threshold, and quick to rank."""


@dataclass(frozen=True)
class Gaps:
    """The two headline gaps as rows, with the quantities that they were made from."""

    results: Measured
    means: GroupMeans
    by_name: GroupMeans | None
    """The means from names alone, which are `means` unless groups are reported."""
    adjusted: dict[str, AdjustedGap]


def headline_gaps(
    sample: Sample, model: BayesianTarnet | None, assessor: Assessor, leaks_in_whole: bool = False
) -> Gaps:
    """Shares, means, and raw and adjusted gaps. With no features or no model the two are one.

    A segment may be too small to show target leakage, so it takes `leaks_in_whole` too.
    """
    return deferred_gaps(sample, model, assessor, leaks_in_whole)()


def deferred_gaps(
    sample: Sample, model: BayesianTarnet | None, assessor: Assessor, leaks_in_whole: bool = False
) -> Callable[[], Gaps]:
    """Ask for the sums behind `headline_gaps`. Call the result to have the gaps."""
    spec, membership, reference = sample.spec, assessor.membership, assessor.reference
    model = model if sample.features else None

    def summed(by: Assessor) -> tuple[GroupMeans, Residuals | None]:
        means = raw.outcome_means(sample, by.membership)
        return means, adjusted.residual_means(sample, by.membership, model) if model else None

    means, residuals = summed(assessor)
    unaided = assessor.from_names_alone
    named_means, named_residuals = summed(unaided) if unaided else (None, None)
    tails = {"raw_gap": quantile_gaps(sample, assessor, outcome_values, [OUTCOME])}
    if residuals and residuals.values and model:
        columns, blend = [OUTCOME, *model.columns], residuals.blend
        tails["adjusted_gap"] = quantile_gaps(sample, assessor, residuals.values, columns, blend)

    def measured() -> Gaps:
        gaps, checks = _adjusted_gaps(assessor, means, residuals), list(membership.checks)
        scores, leaked = [means.name_scores[OUTCOME]], None
        if model and residuals:
            scores.append(residuals.means.name_scores.get(adjusted.RESIDUAL, {}))
            shown = {g: gap for g, gap in gaps.items() if not membership.withheld(g, reference)}
            standard = gap_limits(sample, means[OUTCOME, reference].value, membership)
            gaps, enough_records = adjusted.check_against_regression(
                sample, assessor, gaps, standard, model
            )
            checks += [adjusted.check_overlap(shown), enough_records, check_leakage(sample)]
            leaked = (
                None if checks[-1].passed and not leaks_in_whole else Reason.of("target_leakage")
            )
        if membership.kind == "proxied":
            checks.append(check_name_independence(*scores, relied_on=True))

        levels = share_rows(sample, assessor) + raw.mean_rows(means, assessor, spec)
        found = Measured(estimates=levels, checks=checks)
        found += _compared(sample, assessor, means, gaps, bool(residuals), tails, leaked)
        if unaided and named_means:
            # The gate learnt from the reported groups, so its overlap is no measure of the names'.
            named = _adjusted_gaps(unaided, named_means, named_residuals)
            named_gaps = {group: AdjustedGap(gap.quantity) for group, gap in named.items()}
            by_name = _compared(sample, unaided, named_means, named_gaps, bool(residuals), {})
            found = beside_names(found, by_name, "reporters_hide_no_gap", assessor.rho)
        return Gaps(found, means, means if membership.kind == "proxied" else named_means, gaps)

    return measured


def check_leakage(sample: Sample) -> Check:
    """Fails if a feature gives the outcome or its decision by itself, and so explains any gap."""
    outcome = sample.spec.outcome
    rows = sample.pilot if outcome.kind == "binary" else sample.draw(LEAKAGE_ROWS)
    values, threshold = rows[OUTCOME].to_numpy(), outcome.threshold
    vouched = set(map(fold, sample.spec.columns.known_before))
    found = [
        name.removeprefix(FEATURE)
        for name in sample.features
        if fold(name.removeprefix(FEATURE)) not in vouched
        if reproduces(rows[name], values, nearly=True)
        or (threshold is not None and jumps_at(rows[name], values, threshold))
    ]
    return at_most("no_target_leakage", len(found), 0, features=listing(found))


def _adjusted_gaps(
    assessor: Assessor, means: GroupMeans, residuals: Residuals | None
) -> dict[str, AdjustedGap]:
    return {
        group: adjusted.adjusted_gap(residuals, group, assessor.reference)
        if residuals
        else AdjustedGap(raw.gap(means, group, assessor.reference))
        for group in assessor.others
    }


def _compared(
    sample: Sample,
    assessor: Assessor,
    means: GroupMeans,
    gaps: dict[str, AdjustedGap],
    has_features: bool,
    tails: Mapping[str, Callable[[], QuantileGaps]],
    leaked: Reason | None = None,
) -> Measured:
    """The rows and the evidence of both gaps, and the rows of their `tails`."""
    outcome, reference = sample.spec.outcome, assessor.reference
    base = means[OUTCOME, reference]
    standard, found = gap_limits(sample, base.value, assessor.membership), Measured()
    for measure, own in (
        ("raw_gap", _adjusted_gaps(assessor, means, None)),
        ("adjusted_gap", gaps),
    ):
        is_adjusted = measure == "adjusted_gap" and has_features
        name = "adjusted_quantile_gap" if is_adjusted else "quantile_gap"
        tail = tails.get(measure if is_adjusted else "raw_gap", partial(QuantileGaps, {}))()
        for group, gap in own.items():
            row = assessor.estimate(
                measure,
                group,
                gap.quantity,
                reference=reference,
                estimator="doubly_robust" if is_adjusted else None,
                reason=gap.withheld,
                limits=(-1, 1) if outcome.kind == "binary" else ANYWHERE,
            )
            figure = against_limit(gap.quantity, base, standard, sample.spec)
            # A limit that is a share of the mean is the same share of each higher quantile.
            relative = outcome.limit is None and not is_adjusted
            share = sample.spec.policy.material_gap * relative
            companions = tail.companions(name, group, standard, share)
            flags = [gap.caveat, leaked if is_adjusted else None]
            evidence = assessor.evidence(row, figure, standard, flags, companions)
            repeats = measure == "adjusted_gap" and not is_adjusted
            rows = [] if repeats or gap.caveat else tail.rows(name, group, assessor)
            found += Measured(estimates=[row, *rows], evidence=[evidence])
    return found
