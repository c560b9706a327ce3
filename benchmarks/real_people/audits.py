"""Audits of one case, kept as quantities so that they can be scored under any constants."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.real_people.panel import REFERENCE, Case
from benchmarks.studies import fitted
from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.evidence import Evidence, Standard
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.correction import corrected_means
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.ranges import Tuning
from fairness_core.measures import adjusted, raw
from fairness_core.measures.gaps import headline_gaps
from fairness_core.measures.impact import impact_ratios, rate_ratio
from fairness_core.measures.other_estimators import comparison_means
from fairness_core.membership.model import Membership
from fairness_core.membership.weights import UsualWeights
from fairness_core.results import Check
from fairness_core.tarnet import BayesianTarnet, fit_tarnet


class Way(NamedTuple):
    """What the judge is given, with one end of the outcome taken as the good one."""

    evidence: Evidence
    checks: list[Check]
    plain: Standard
    """The limit without `policy.max_adverse_ratio`, by which true gaps are counted."""


@dataclass(frozen=True, eq=False)
class Figure:
    """One measure for one group of one case, from names, beside its truth."""

    case: Case
    measure: str
    group: str
    truth: float
    unit: float
    """Errors and widths are divided by this: the outcome's deviation, or 1 for a ratio."""
    headline: Callable[[Tuning], Quantity]
    others: dict[str, float]
    """The other estimators' answers."""
    ways: list[Way]
    """Which end of an outcome is the good one is the user's to say, so both are judged."""


def raw_figures(case: Case, *, compare: bool = False, traits: bool = False) -> Iterator[Figure]:
    """Raw gaps and, with `compare`, impact ratios and the other estimators."""
    sample, membership = fitted(case.records(traits=traits), case.spec)
    means, truths = raw.outcome_means(sample, membership), case.values.groupby(case.people["group"])
    others = comparison_means(sample, membership) if compare else {}
    true, ways = truths.mean(), _ways(sample, membership, None)
    measures: dict[str, tuple[Callable[[Quantity, Quantity], Quantity], float]] = {
        "raw_gap": (Quantity.__sub__, case.values.std())
    }
    if compare and case.spec.outcome.kind == "binary":
        measures["impact_ratio"] = (rate_ratio, 1.0)
        ways |= _ways_of_ratios(sample, membership)
    for measure, (formula, unit) in measures.items():
        for group in (g for g in case.groups if not membership.withheld(g, REFERENCE)):
            pair = [(c.OUTCOME, group), (c.OUTCOME, REFERENCE)]
            answers = {"linear": formula(*(means[cell].uncorrected for cell in pair)).value}
            answers |= {
                name: formula(*(m[cell] for cell in pair)).value for name, m in others.items()
            }
            truth = formula(Quantity(true[group]), Quantity(true[REFERENCE])).value
            cells = {cell: means[cell] for cell in pair}
            headline = partial(_corrected, formula, cells, means.effect_probabilities)
            yield Figure(case, measure, group, truth, unit, headline, answers, ways[measure, group])


def adjusted_figures(case: Case) -> Iterator[Figure]:
    """Against the same audit with the recorded group, where both give a figure."""
    frame = case.records(features=True)
    sample, membership = fitted(frame, case.spec)
    if not sample.features:
        return
    known = fitted(frame.assign(**{c.REPORTED_GROUP: frame["group"]}), case.spec)
    truths = adjusted.residual_means(*known, fit_tarnet(*known))
    model = fit_tarnet(sample, membership)
    residuals = adjusted.residual_means(sample, membership, model)
    others = {
        each.name: adjusted.residual_means(sample, _relying_on(each, sample, membership), model)
        for each in membership.usual
    }
    ways = _ways(sample, membership, model)
    for group in (g for g in case.groups if not membership.withheld(g, REFERENCE)):
        truth, found = (
            adjusted.adjusted_gap(each, group, REFERENCE) for each in (truths, residuals)
        )
        if truth.withheld or found.withheld:
            continue
        answers = {"linear": found.quantity.linear} | {
            name: adjusted.adjusted_gap(each, group, REFERENCE).quantity.value
            for name, each in others.items()
        }
        headline = partial(_adjusted, residuals, group)
        true, unit = truth.quantity.value, case.values.std()
        own = ways["adjusted_gap", group]
        yield Figure(case, "adjusted_gap", group, true, unit, headline, answers, own)


def partly_reported(case: Case, share: float, rng: np.random.Generator) -> Iterator[dict]:
    """Whether each raw gap's interval holds the truth when `share` report their group at random."""
    frame = case.records()
    frame[c.REPORTED_GROUP] = frame["group"].where(rng.random(len(frame)) < share)
    sample, membership = fitted(frame, case.spec)
    means, assessor = raw.outcome_means(sample, membership), Assessor.of(membership, case.spec)
    true, unit = frame.groupby("group")[c.OUTCOME].mean(), frame[c.OUTCOME].std()
    for row in raw.raw_gap_rows(means, assessor, case.spec):
        if row.group in case.groups:
            truth = true[row.group] - true[REFERENCE]
            estimate, low, high = pd.Series([row.estimate, row.low, row.high], dtype=float)
            yield {
                "roster": case.roster,
                "error": abs(estimate - truth) / unit,
                "held": low <= truth <= high,
                "half_width": (high - low) / 2 / unit,
            }


def _corrected(
    formula: Callable[[Quantity, Quantity], Quantity],
    cells: dict[tuple[str, str], Quantity],
    chances: dict[str, float],
    tuning: Tuning,
) -> Quantity:
    return formula(*corrected_means(cells, chances, REFERENCE, tuning).values())


def _adjusted(residuals: adjusted.Residuals, group: str, tuning: Tuning) -> Quantity:
    return adjusted.adjusted_gap(residuals, group, REFERENCE, tuning).quantity


def _ways(
    sample: Sample, membership: Membership, model: BayesianTarnet | None
) -> dict[tuple[str, str], list[Way]]:
    ways: dict[tuple[str, str], list[Way]] = {}
    for end in ("high", "low"):
        outcome = sample.spec.outcome.model_copy(update={"favourable": end})
        own = replace(sample, spec=sample.spec.model_copy(update={"outcome": outcome}))
        found = headline_gaps(own, model, Assessor.of(membership, own.spec)).results
        for each in found.evidence:
            plain = each.standard
            if outcome.kind == "binary":
                points = own.spec.policy.material_gap
                plain = replace(plain, threshold=points if end == "low" else -points)
            ways.setdefault((each.measure, each.group), []).append(Way(each, found.checks, plain))
    return ways


def _ways_of_ratios(sample: Sample, membership: Membership) -> dict[tuple[str, str], list[Way]]:
    ways = {}
    for each in impact_ratios(sample, Assessor.of(membership, sample.spec)).evidence:
        standards = each.standard, Standard(1 / each.standard.threshold, "above", 1.0)
        ways[each.measure, each.group] = [
            Way(each.model_copy(update={"standard": own}), membership.checks, own)
            for own in standards
        ]
    return ways


class _Usual(Membership):
    """Its `known` weights are a usual method's, so its evidence is still the names."""

    def likelihood(self, block: pd.DataFrame) -> np.ndarray:
        return Membership.likelihood(self.from_names_alone, block)


def _relying_on(weights: UsualWeights, sample: Sample, membership: Membership) -> Membership:
    """The membership with one of the usual methods, among the same groups, as its headline."""
    same = {"groups": membership.groups, "columns": c.family(c.PROBABILITY, membership.groups)}
    known = weights.model_copy(update=same).summed(sample)()
    usual = _Usual(**dict(membership))
    return usual.model_copy(update={"known": known, "traits": [], "singles": []})
