"""Choosing the constants on some rosters, and scoring them on another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.real_people.audits import Figure
from benchmarks.real_people.panel import COMPARED, REFERENCE, Case
from benchmarks.studies import fitted
from fairness_core.evidence import Span
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.quantity import Quantity, span
from fairness_core.inference.ranges import PANEL, PANEL_RHO, Terms, Tuning, range_of
from fairness_core.measures.shares import share_rows
from fairness_core.verdicts.judge import judge

CORRECTIONS = {"usual_bias": tuple(n / 200 for n in range(4, 15))}
RANGES = {"residual_share": tuple(n / 100 for n in range(4, 17))}
SHARE_BIASES = np.arange(1, 21) / 20
MISSES = 0.025
"""The range is fitted to miss half as often as it may, since twelve rosters cannot show what a
thirteenth will do."""
ALL = ""
"""In place of the roster that is left out, where none is."""


def choose(panel: Sequence[Figure], harder: Sequence[Figure]) -> dict[str, Tuning]:
    """By the roster that is left out, the constants that suit the other rosters' raw gaps.

    The correction's have the least error on the `panel`. The range's have the best interval score
    (Gneiting and Raftery), which charges for width and for each miss, on those and the `harder`.
    """
    corrections, every = _grid(PANEL, CORRECTIONS), [*panel, *harder]
    errors = np.array(
        [[abs(f.headline(t).value - f.truth) / f.unit for f in panel] for t in corrections]
    )
    chosen, scores = {}, {}
    for roster in [ALL, *dict.fromkeys(f.case.roster for f in panel)]:
        best = corrections[
            errors[:, [f.case.roster != roster for f in panel]].mean(axis=1).argmin()
        ]
        ranges = _grid(best, RANGES)
        if best not in scores:
            scores[best] = np.array([_interval_scores(f, best, ranges) for f in every])
        others = scores[best][[f.case.roster != roster for f in every]]
        chosen[roster] = ranges[others.mean(axis=0).argmin()]
    return chosen


def score(figures: Sequence[Figure], chosen: dict[str, Tuning]) -> pd.DataFrame:
    """A row for each figure, under the constants that were chosen without its roster."""
    rows = []
    for figure in figures:
        tuning, truth, unit = chosen[figure.case.roster], figure.truth, figure.unit
        quantity = figure.headline(tuning)
        (low, high), interval = (
            _range(quantity, Terms(PANEL_RHO, tuning=tuning)),
            span(quantity),
        )
        answers = {"leaned": quantity.value} | figure.others
        row = {name: abs(answer - truth) / unit for name, answer in answers.items()} | {
            "roster": figure.case.roster,
            "interval holds": interval[0] <= truth <= interval[1],
            "range holds": low <= truth <= high,
            "half-width": (high - low) / 2 / unit,
        }
        verdicts = []
        for evidence, checks, plain in figure.ways:
            if evidence.figure and quantity.figure:
                tuned = {"value": quantity.value, "correction": quantity.correction}
                retuned = evidence.figure.model_copy(update=tuned)
                evidence = evidence.model_copy(update={"figure": retuned})
            verdict = judge(evidence, checks, figure.case.spec.policy, tuning).verdict
            verdicts.append((verdict, plain.material(truth), plain.harm(truth) <= 0))
        rows.append(
            row
            | {
                "disparities": sum(material for _, material, _ in verdicts),
                "found": sum(v == "disparity" and material for v, material, _ in verdicts),
                "within the limit": sum(not material for _, material, _ in verdicts),
                "cleared": sum(v == "no_material_disparity" and not m for v, m, _ in verdicts),
                "false all-clears": sum(v == "no_material_disparity" and m for v, m, _ in verdicts),
                "false disparities": sum(v == "disparity" and none for v, _, none in verdicts),
            }
        )
    return pd.DataFrame(rows)


def score_shares(cases: Sequence[Case]) -> tuple[pd.DataFrame, float]:
    """Each share under the least bias that holds the other rosters', and the least for all."""
    rows = []
    for case in {case.roster: case for case in cases}.values():
        sample, membership = fitted(case.records(), case.spec)
        true = case.people["group"].value_counts(normalize=True)
        for bias in SHARE_BIASES:
            for row in share_rows(sample, Assessor.of(membership, case.spec), bias):
                if row.group in (REFERENCE, *COMPARED) and row.estimate is not None:
                    figures = row.model_dump(
                        include={"group", "estimate", "range_low", "range_high"}
                    )
                    truth = true.get(row.group, 0.0)
                    rows.append(figures | {"roster": case.roster, "bias": bias, "truth": truth})
    every = pd.DataFrame(rows).eval(
        """error = abs(estimate - truth)
        held = range_low <= truth <= range_high
        half_width = (range_high - range_low) / 2"""
    )

    def least(part: pd.DataFrame) -> float:
        held = part.groupby("bias")["held"].all()
        return float(held.idxmax() if held.any() else held.index[-1])

    biases = {r: least(every[every["roster"] != r]) for r in every["roster"].unique()}
    return every[every["bias"] == every["roster"].map(biases)], least(every)


def _range(quantity: Quantity, terms: Terms) -> Span:
    return range_of(quantity.figure, terms) if quantity.figure else (np.nan, np.nan)


def _grid(start: Tuning, values: Mapping[str, tuple[float, ...]]) -> list[Tuning]:
    return [replace(start, **dict(zip(values, v, strict=True))) for v in product(*values.values())]


def _interval_scores(figure: Figure, correction: Tuning, ranges: list[Tuning]) -> list[float]:
    quantity, truth = figure.headline(correction), figure.truth
    spans = (_range(quantity, Terms(PANEL_RHO, tuning=tuning)) for tuning in ranges)
    return [
        (high - low + 2 / MISSES * max(low - truth, truth - high, 0)) / figure.unit
        for low, high in spans
    ]
