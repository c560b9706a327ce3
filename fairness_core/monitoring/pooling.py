"""Pooling one comparison over periods, as an equally weighted meta-analysis in any order."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import astuple, replace
from statistics import fmean

from fairness_core.evidence import (
    BiasTerms,
    Blanks,
    Claims,
    Companion,
    Evidence,
    Figure,
    SingleName,
    Standard,
)
from fairness_core.inference.ranges import interval, satterthwaite
from fairness_core.results import Spread


def pool(periods: Sequence[Evidence], returning: float, comparisons: int) -> Evidence:
    """The evidence on the periods' unweighted mean. Each must have a figure.

    Inverse-variance weights would be biased, since a rate's standard error depends on the rate.
    `returning` is the correlation of two periods' errors, from the people who are in both. It
    inflates the variance by Kish's design effect.
    """
    first = periods[0]
    flags = {flag.model_dump_json(): flag for each in periods for flag in each.flags}
    counts = sum((Counter(each.effective) for each in periods), Counter[str]())
    design_effect = 1 + returning * (len(periods) - 1)
    figures = [each.figure for each in periods if each.figure]
    named = [each.by_name or figure for each, figure in zip(periods, figures, strict=True)]
    companions = defaultdict(list)
    for companion in (companion for each in periods for companion in each.companions):
        companions[companion.measure].append(companion)
    return Evidence(
        measure=first.measure,
        group=first.group,
        reference=first.reference,
        estimator="pooled",
        standard=_standard([each.standard for each in periods]),
        comparisons=comparisons,
        figure=_mean(figures, design_effect),
        by_name=_mean(named, design_effect) if any(each.by_name for each in periods) else None,
        companions=[
            Companion(
                measure=measure,
                figure=_mean([each.figure for each in own], 1 + returning * (len(own) - 1)),
                standard=_standard([each.standard for each in own]),
            )
            for measure, own in sorted(companions.items())
        ]
        + [each for own in companions.values() for each in own if _proven(each, comparisons)],
        flags=[flags[key] for key in sorted(flags)],
        effective={group: count / design_effect for group, count in counts.items()},
        dilution=fmean(each.dilution for each in periods),
        claims=_claims([each.claims for each in periods if each.claims], design_effect),
        periods=len(periods),
    )


def _claims(periods: Sequence[Claims], design_effect: float) -> Claims | None:
    if not periods:
        return None
    variance = math.fsum(each.known_error**2 for each in periods) * design_effect
    return Claims(
        exposure=math.fsum(each.exposure for each in periods),
        count=math.fsum(each.count for each in periods) / design_effect,
        known_error=math.sqrt(variance) / len(periods),
        loss_ratio=fmean(each.loss_ratio for each in periods),
        premium=fmean(each.premium for each in periods),
    )


def _proven(companion: Companion, comparisons: int) -> bool:
    """Whether one period's interval lies wholly past the limit. Other periods do not undo that."""
    return all(map(companion.standard.material, interval(companion.figure, comparisons)))


def _standard(standards: Sequence[Standard]) -> Standard:
    spreads, spread = [each.spread for each in standards if each.spread], None
    if spreads:
        small, negligible = fmean(s.small for s in spreads), fmean(s.negligible for s in spreads)
        spread = Spread(small=small, negligible=negligible)
    return replace(
        standards[0], threshold=fmean(each.threshold for each in standards), spread=spread
    )


def _mean(figures: Sequence[Figure], design_effect: float) -> Figure:
    """The mean figure. Standard errors add in quadrature, while bias terms are averaged."""
    size = len(figures)

    def means(rows: Sequence[Sequence[float]]) -> list[float]:
        return [math.fsum(column) / size for column in zip(*rows, strict=True)]

    def error(errors: Sequence[float]) -> float:
        return math.sqrt(math.fsum(each**2 for each in errors) * design_effect) / size

    fields = ("value", "name_bias", "disagreement", "correction", "mix_shift")
    mean = dict(
        zip(fields, means([[getattr(f, key) for key in fields] for f in figures]), strict=True)
    )
    bias_terms = blanks = None
    if biased := [each.bias_terms for each in figures if each.bias_terms]:
        names = []
        for name in zip(*(each.single_names for each in biased if each.single_names), strict=False):
            move, _, effects = means(list(map(astuple, name)))
            names.append(SingleName(move, error([each.error for each in name]), effects))
        terms = [(e.to_weighting, e.from_each_name or 0, e.scale, e.deviation) for e in biased]
        to_weighting, from_each_name, scale, deviation = means(terms)
        both = all(each.from_each_name is not None for each in biased)
        from_both = from_each_name if both else None
        bias_terms = BiasTerms(
            to_weighting,
            from_both,
            scale,
            deviation,
            tuple(names),
            place_unknown=any(each.place_unknown for each in biased),
        )
    if found := [astuple(each.blanks) for each in figures if each.blanks]:
        down, up, imbalance = means(found)
        # Stouffer's test: blanks too few to be uneven in any one period may be so in all together.
        blanks = Blanks(down, up, imbalance * size / math.sqrt(len(found)))
    extremes = [
        _mean(
            [each.extremes[end] if each.extremes else each for each in figures], design_effect
        ).observed
        for end in range(max(len(each.extremes) for each in figures))
    ]
    moving = [each.against_limit or each.observed for each in figures]
    freedom = satterthwaite((f.error**2, (f.freedom or math.inf) / design_effect) for f in figures)
    return Figure(
        **mean,
        error=error([each.error for each in figures]),
        freedom=freedom,
        bias_terms=bias_terms,
        extremes=extremes,
        blanks=blanks,
        against_limit=_mean(moving, design_effect)
        if any(f.against_limit for f in figures)
        else None,
    )
