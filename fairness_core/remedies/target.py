"""What the alternatives are trained to predict: losses or a truth, where those can be used."""

from dataclasses import replace

import numpy as np

from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.inference.ranges import critical_value
from fairness_core.measures.losses.loss_ratios import MIN_ARRIVED
from fairness_core.measures.losses.soundness import (
    check_losses_are_amounts,
    check_premium_is_a_rate,
)
from fairness_core.measures.scores.results_known import count_results
from fairness_core.remedies.evaluation import Rows, gini

MIN_PER_CLASS = 20
"""Of each value of a yes-or-no target, in each split: the usual floor for fitting or for an AUC."""
CAPPED_AT = 0.9
"""The quantile of the positive losses at which they are capped, to fit and to compare plans. A
judgement: a few large claims would otherwise choose the plan."""


def varies(values: Array) -> bool:
    counts = np.unique(values[np.isfinite(values)], return_counts=True)[1]
    return len(counts) > 1 and counts.sum() - counts.max() >= MIN_PER_CLASS


def usable_losses(
    sample: Sample, rows: Rows, masks: tuple[Array, ...]
) -> tuple[Array | None, float | None, str | None]:
    """Capped losses per unit of exposure and their cap, or else why they cannot be the target."""
    rates = sample.pilot[c.CAPPED_LOSS].clip(lower=0).to_numpy()
    if np.isfinite(rates).mean() < MIN_ARRIVED or not all(varies(rates[m]) for m in masks):
        return None, None, "Too few losses have arrived to learn from."
    for check in check_premium_is_a_rate(sample), check_losses_are_amounts(sample):
        if not check.passed:
            raise InputError(check.message)
    exposure = np.where(rows.weight > 0, rows.weight * sample.mean_weight, np.nan)
    totals = rates * exposure
    cap = float(f"{np.quantile(totals[~masks[2] & (totals > 0)], CAPPED_AT):.2g}")
    rates = np.minimum(totals, cap) / exposure
    if _direction(replace(rows, target=rates).take(~masks[2])) <= 0:
        return None, None, "Today's prices do not clearly rise with the losses."
    return rates, cap, None


def usable_truth(
    sample: Sample, rows: Rows, masks: tuple[Array, ...]
) -> tuple[Array | None, str | None]:
    """The truth as a target, or else the reason that it cannot be one."""
    if withheld := count_results(sample).why:
        return None, withheld.worded()
    truth, outcome = _signed_truth(sample), sample.spec.outcome
    if not all(varies(truth[mask]) for mask in masks):
        return None, "Too few records have each value of the truth to learn it."
    direction, other = _direction(replace(rows, target=truth).take(~masks[2])), 1 - outcome.predicts
    if direction < 0:
        # Otherwise turning every decision round would look like a splendid alternative.
        raise InputError(
            f'Higher values of "{outcome.column}" go with truth {other}, not {outcome.predicts}. '
            f"If they are meant to, set outcome.predicts = {other}."
        )
    if not direction:
        return None, "Today's outcomes do not predict the truth, so it is not what they are for."
    return truth, None


def _signed_truth(sample: Sample) -> Array:
    truth = sample.pilot[c.TRUTH].to_numpy()
    return truth if sample.spec.outcome.predicts else 1 - truth


def approved_results(sample: Sample, rows: Rows, seen: Array) -> Rows | None:
    truth, approved = (
        _signed_truth(sample),
        rows.outcome == (sample.spec.outcome.favourable == "high"),
    )
    known = seen & approved & np.isfinite(truth) & (rows.weight > 0)
    return replace(rows, target=truth).take(known) if varies(truth[known]) else None


def _direction(rows: Rows) -> int:
    """1 if the target clearly rises with today's outcomes, -1 if it clearly falls, and else 0."""
    index, error = gini(rows.outcome, rows)
    return int(np.sign(index)) * (abs(index) > critical_value() * error)
