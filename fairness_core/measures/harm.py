"""What an adjusted gap comes to for a whole group, in money and in people."""

import math
from functools import partial
from itertools import product

import pandas as pd

from fairness_core.data.columns import AMOUNT, OUTCOME
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import group_means
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.ranges import critical_value
from fairness_core.measures.adjusted import AdjustedGap
from fairness_core.results import Estimate
from fairness_core.tarnet import BayesianTarnet

_FIGURES = ("estimate", "low", "high", "range_low", "range_high", "error", "linear")


def harm_rows(
    sample: Sample,
    assessor: Assessor,
    model: BayesianTarnet,
    gaps: dict[str, AdjustedGap],
    estimates: list[Estimate],
) -> list[Estimate]:
    """`harm` and `people_affected`. Both are totals, and positive where the group is worse off.

    For a yes-or-no outcome, the people affected are the unfavourable decisions beyond those that
    the features explain. For an amount they are all of the group's records.
    """
    outcome, membership, rows = sample.spec.outcome, assessor.membership, []
    # Shares from names are of the rows that have one: a firm is in no group.
    named = membership.headline.counts.sum() if membership.kind == "proxied" else sample.rows
    sign, total = 1 if outcome.favourable == "low" else -1, named * sample.mean_weight
    shares = {row.group: row for row in estimates if row.measure == "share" and row.headline}
    money = _gaps_in_money(sample, assessor, model, gaps)
    for group, gap in gaps.items():
        row = partial(assessor.estimate, reference=assessor.reference, reason=gap.obstacle)
        share = shares[group]
        records = named * membership.count(group) / max(membership.weight_of(group), 1e-9)
        if group in money:
            rows.append(_times(row("harm", group, money[group] * sign), share, total))
        if outcome.kind == "binary":
            rows.append(_times(row("people_affected", group, gap.quantity * sign), share, records))
        elif group in money:
            rows.append(_times(row("people_affected", group, Quantity(1.0)), share, records))
    return rows


def _gaps_in_money(
    sample: Sample, assessor: Assessor, model: BayesianTarnet, gaps: dict[str, AdjustedGap]
) -> dict[str, Quantity]:
    """Per person: E[a | group] · gap + Cov(a, r | group) - Cov(a, r | reference).

    a is the amount and r the residual. The covariances count a gap that grows with the loan.
    """
    reference = assessor.reference
    if AMOUNT not in sample.columns or reference not in model.groups:
        return {g: gap.quantity for g, gap in gaps.items()} if sample.spec.outcome.is_money else {}
    if math.isnan(usual := sample.pilot[AMOUNT].mean()):
        return {}
    variables = partial(_variables, model, model.groups.index(reference), usual)
    columns = [OUTCOME, AMOUNT, *model.columns]
    means = group_means(sample, assessor.membership, variables, columns, ranges=False, leaned=False)

    def covariance(group: str) -> Quantity:
        return means["product", group] - means[AMOUNT, group] * means["residual", group]

    return {
        group: gap.quantity * means[AMOUNT, group] + covariance(group) - covariance(reference)
        for group, gap in gaps.items()
    }


def _variables(
    model: BayesianTarnet, reference: int, usual: float, block: pd.DataFrame
) -> dict[str, Array]:
    """A row without an amount is taken to have the usual one."""
    amount = block[AMOUNT].fillna(usual).to_numpy()
    residual = block[OUTCOME].to_numpy() - model.predict(block).means[:, reference]
    return {AMOUNT: amount, "residual": residual, "product": amount * residual}


def _times(each: Estimate, share: Estimate, total: float) -> Estimate:
    """A figure per person times the group's size, with the doubt of both."""
    if each.estimate is None or share.estimate is None:
        return each.model_copy(update=dict.fromkeys(_FIGURES))
    value = each.estimate * share.estimate
    error = math.hypot((each.error or 0) * share.estimate, (share.error or 0) * each.estimate)
    interval = [value - critical_value() * error, value + critical_value() * error]
    # A share whose range is only its interval has been counted in the error.
    sizes = (
        [share.estimate] if share.range_low == share.low else [share.range_low, share.range_high]
    )
    corners = product([each.range_low or 0, each.range_high or 0], sizes)
    ends = interval + [per_person * (size or 0) for per_person, size in corners]
    figures = [total * figure for figure in (value, *interval, min(ends), max(ends), error)]
    return each.model_copy(update=dict(zip(_FIGURES, [*figures, None], strict=True)))
