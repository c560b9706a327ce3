"""Total harm: an adjusted gap summed over a whole group, in money and in people affected."""

import math
from functools import partial
from itertools import product

import pandas as pd

from fairness_core.data.columns import AMOUNT, OUTCOME
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.evidence import Measured
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import GroupMeans, group_means
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.ranges import Terms, critical_value, range_of
from fairness_core.measures.adjusted import AdjustedGap
from fairness_core.results import Estimate
from fairness_core.tarnet import BayesianTarnet
from fairness_core.tarnet.model import Head

_FIGURES = ("estimate", "low", "high", "range_low", "range_high", "error", "linear", "p_value")


def amount_means(sample: Sample, assessor: Assessor, model: BayesianTarnet) -> GroupMeans | None:
    """The group means of the amount, the residual and their product, if there is an amount."""
    if AMOUNT not in sample.columns or assessor.reference not in model.groups:
        return None
    if math.isnan(usual := sample.pilot[AMOUNT].mean()):
        return GroupMeans(dict, {})
    variables = partial(_variables, model.head(assessor.reference), usual)
    columns = [OUTCOME, AMOUNT, *model.columns]
    return group_means(
        sample, assessor.membership, variables, columns, ranges=False, corrected=False
    )


def harm_rows(
    sample: Sample,
    assessor: Assessor,
    amounts: GroupMeans | None,
    gaps: dict[str, AdjustedGap],
    found: Measured,
) -> list[Estimate]:
    """`harm` and `people_affected`. Both are totals, and positive where the group is worse off.

    For a yes-or-no outcome, the people affected are the unfavourable decisions beyond those that
    the features explain. For an amount they are all of the group's records. Their ranges are
    the one behind the adjusted gap's verdict, in other units.
    """
    outcome, membership, rows = sample.spec.outcome, assessor.membership, []
    # Shares from names are of the rows that have one: a firm is in no group.
    named = membership.headline.counts.sum() if membership.kind == "proxied" else sample.rows
    sign, total = 1 if outcome.favourable == "low" else -1, named * sample.mean_weight
    shares = {row.group: row for row in found.estimates if row.measure == "share" and row.headline}
    money = _gaps_in_money(sample, assessor.reference, amounts, gaps)
    for evidence in (each for each in found.evidence if each.measure == "adjusted_gap"):
        group, gap = evidence.group, gaps[evidence.group]
        share, moves = shares[group], [0.0]
        if figure := evidence.figure:
            moves = [
                end - figure.value for end in range_of(figure, Terms.of(evidence, assessor.rho))
            ]
        records = named * membership.count(group) / max(membership.weight_of(group), 1e-9)
        # Each total per person, its slope in the gap, and the number that the group is a share of.
        totals = {"harm": (*money[group], total)} if group in money else {}
        if outcome.kind == "binary":
            totals["people_affected"] = gap.quantity, 1.0, records
        elif group in money:
            totals["people_affected"] = Quantity(sign), 0.0, records
        for measure, (each, slope, size) in totals.items():
            row = assessor.estimate(
                measure, group, each * sign, reference=assessor.reference, reason=gap.withheld
            )
            ends = [sign * (each.value + slope * move) for move in moves]
            rows.append(_scaled_to_group(row, ends, share, size))
    return rows


def _gaps_in_money(
    sample: Sample, reference: str, means: GroupMeans | None, gaps: dict[str, AdjustedGap]
) -> dict[str, tuple[Quantity, float]]:
    """Harm per person: E[a | group] · gap + Cov(a, r | group) - Cov(a, r | reference).

    a is the amount and r the residual. The covariances count a gap that grows with the loan. Each
    comes with E[a | group].
    """
    if means is None:
        in_money = sample.spec.outcome.is_money
        return {group: (gap.quantity, 1.0) for group, gap in gaps.items() if in_money}
    if not means.values:
        return {}

    def covariance(group: str) -> Quantity:
        return means["product", group] - means[AMOUNT, group] * means["residual", group]

    return {
        group: (
            gap.quantity * means[AMOUNT, group] + covariance(group) - covariance(reference),
            means[AMOUNT, group].value,
        )
        for group, gap in gaps.items()
    }


def _variables(head: Head, usual: float, block: pd.DataFrame) -> dict[str, Array]:
    """The amount, the residual and their product. A missing amount is imputed by the mean."""
    amount = block[AMOUNT].fillna(usual).to_numpy()
    residual = block[OUTCOME].to_numpy() - head(block)
    return {AMOUNT: amount, "residual": residual, "product": amount * residual}


def _scaled_to_group(each: Estimate, ends: list[float], share: Estimate, total: float) -> Estimate:
    """A figure per person times the group's size, with the errors of both (delta method).

    `ends` are those of the per-person figure's range.
    """
    if each.estimate is None or share.estimate is None:
        return each.model_copy(update=dict.fromkeys(_FIGURES))
    value = each.estimate * share.estimate
    error = math.hypot((each.error or 0) * share.estimate, (share.error or 0) * each.estimate)
    own = ((each.high or 0) - (each.low or 0)) / 2 * share.estimate
    reach = math.hypot(own, critical_value() * (share.error or 0) * each.estimate)
    interval = [value - reach, value + reach]
    # A share whose range is only its interval has been counted in the error.
    sizes = (
        [share.estimate] if share.range_low == share.low else [share.range_low, share.range_high]
    )
    corners = product(ends, sizes)
    ends = interval + [per_person * (size or 0) for per_person, size in corners]
    figures = [total * figure for figure in (value, *interval, min(ends), max(ends), error)]
    return each.model_copy(update=dict(zip(_FIGURES, [*figures, None, None], strict=True)))
