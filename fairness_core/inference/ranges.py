"""A figure's confidence interval, and its sensitivity range, which also allows for bias."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

from fairness_core.evidence import Evidence, Figure, Span, Standard

LEVEL = 0.05
"""The conventional level of a test."""
ONE_SIDED = NormalDist().inv_cdf(1 - LEVEL)
DISAGREEMENT_Z = 3.0
"""The usual three standard errors: two sound names pass it by chance in under 1% of audits."""
MANY_DEGREES = 200
"""With so many degrees of freedom Student's t is within 1% of the normal, which replaces it."""
PANEL_RHO = 0.2
"""The default of `policy.name_correlation`, at which the range is the one fitted to the panel."""
SINGLE_NAME_BIAS = 0.1
"""The further bias, in standard deviations of the outcome, that the range allows where no second
name checks the first. It is about the mean error on the rosters from surnames alone."""
MAX_UNDERSTATEMENT = 0.2
"""The truth may lie on the far side of the linear estimate by this part of the way to weighting.
A judgement: the panel hardly asks for it, but tables that fit badly shrink a gap in proportion."""


@dataclass(frozen=True)
class Tuning:
    """Every constant that was fitted to real people. `python -m benchmarks.real_people` does it."""

    usual_bias: float = 0.045
    """The usual name effect that follows the group, in standard deviations of the outcome. It does
    not grow with the gap, so a huge gap moves little."""
    residual_share: float = 0.11
    """The share of the measured name effects that may still bias a gap after the correction."""


PANEL = Tuning()


def critical_value(comparisons: int = 1, level: float = LEVEL) -> float:
    """The z of a two-sided interval, with Bonferroni's correction."""
    return NormalDist().inv_cdf(1 - level / 2 / max(comparisons, 1))


def satterthwaite(parts: Iterable[tuple[float, float]]) -> float | None:
    """The degrees of freedom of a sum of variances, each given with its own. None if many."""
    variances, degrees = zip(*parts, (0.0, 1.0), strict=True)
    denominator = math.fsum(v * v / freedom for v, freedom in zip(variances, degrees, strict=True))
    freedom = math.fsum(variances) ** 2 / denominator if denominator > 0 else math.inf
    return max(freedom, 1.0) if freedom < MANY_DEGREES else None


@lru_cache(maxsize=256)
def _student(z: float, freedom: float | None) -> float:
    """The t with the same tail as `z`. A sandwich variance from n units is too small by
    (n - 1) / n, and that is made good here too."""
    if freedom is None or not 0 < z < 8:
        return z
    from scipy.special import ndtr, stdtrit

    return -float(stdtrit(freedom, ndtr(-z))) * math.sqrt(1 + 1 / freedom)


@dataclass(frozen=True)
class Terms:
    """What a range is to allow for."""

    rho: float = 0.0
    z: float = critical_value()
    standard: Standard | None = None
    """For the range behind a verdict, which must also hold whatever would bar an all-clear."""
    tuning: Tuning = PANEL
    skipped: str = ""
    """The code of a widening to leave out, to see what it does."""

    @property
    def caution(self) -> float:
        """The multiplier on every allowance for bias: one under the default settings."""
        return self.rho / PANEL_RHO

    @classmethod
    def of(cls, evidence: Evidence, rho: float) -> "Terms":
        return cls(rho, critical_value(evidence.comparisons), evidence.standard)


def interval(figure: Figure, comparisons: int = 1) -> Span:
    """The 95% interval. It holds the linear estimate's too, and that under the part's own mix."""
    return range_of(figure.observed, Terms(z=critical_value(comparisons)))


def p_value(figure: Figure, parity: float) -> float:
    """The level at which `interval` would just reach `parity`: a Wald test, two-sided."""
    ends = range_of(figure.observed, Terms(z=0.0))
    distance = max(ends[0] - parity, parity - ends[1], 0.0)
    t = distance / figure.error if figure.error else math.inf if distance else 0.0
    if figure.freedom is None:
        return math.erfc(t / math.sqrt(2))
    from scipy.special import stdtr

    return 2 * float(stdtr(figure.freedom, -t / math.sqrt(1 + 1 / figure.freedom)))


def range_of(figure: Figure, terms: Terms) -> Span:
    return widened(figure, terms)[0]


def widened(figure: Figure, terms: Terms) -> tuple[Span, list[str]]:
    """The range, and the code of each widening that moved an end of it."""
    low, high = sorted((figure.value, figure.linear))
    sampling = _student(terms.z, figure.freedom) * figure.error
    span, codes = (low - sampling, high + sampling), list[str]()
    for code, widening in WIDENINGS.items():
        ends = [*span, *(widening(figure, terms, span) if code != terms.skipped else ())]
        if (wider := (min(ends), max(ends))) != span:
            span, codes = wider, [*codes, code]
    return span, codes


def _residual_bias(figure: Figure, terms: Terms, _: Span) -> Iterable[float]:
    """The groups come from names. The range allows for the error that the correction leaves on
    real rosters, and for a part of the name effects that these records show."""
    if not (terms.rho and figure.bias_terms):
        return ()
    bias = terms.caution * terms.tuning.residual_share * figure.name_bias
    return _around(figure.value, _half_width(figure, terms, bias))


def _overstated(figure: Figure, terms: Terms, _: Span) -> Iterable[float]:
    """The groups come from names. The linear estimate may overstate a gap by twice the usual."""
    if not (terms.rho and (bias_terms := figure.bias_terms)):
        return ()
    bias = 2 * terms.tuning.usual_bias * bias_terms.scale
    bias = min(terms.caution * bias, abs(bias_terms.to_weighting))
    return [
        figure.linear + math.copysign(_half_width(figure, terms, bias), bias_terms.to_weighting)
    ]


def _understated(figure: Figure, terms: Terms, _: Span) -> Iterable[float]:
    """The groups come from names. Tables that fit badly may shrink even the linear estimate."""
    if not (terms.rho and (bias_terms := figure.bias_terms)):
        return ()
    bias = terms.caution * MAX_UNDERSTATEMENT * bias_terms.to_weighting
    return [
        figure.linear - math.copysign(_half_width(figure, terms, bias), bias_terms.to_weighting)
    ]


def _sounder_name(figure: Figure, terms: Terms, _: Span) -> Iterable[float]:
    """Surnames and first names move the estimate opposite ways, one by over three standard
    errors. The range holds the interval from the name with the smaller effects of its own."""
    names = figure.bias_terms.single_names if terms.rho and figure.bias_terms else ()
    apart = len(names) == 2 and names[0].move * names[1].move < 0
    if not (apart and any(abs(name.move) > DISAGREEMENT_Z * name.error > 0 for name in names)):
        return ()
    name = min(names, key=lambda name: name.effects)
    return _around(figure.linear + name.move, terms.z * math.hypot(figure.error, name.error))


def _uncorrected_bias(figure: Figure, terms: Terms, span: Span) -> Iterable[float]:
    """The figure comes from names and is not corrected, as an estimated PE gap is not. The range
    allows for its measured name effects or, if that is more, for how far the two names disagree."""
    bias = max(terms.rho * figure.name_bias, figure.disagreement) if terms.rho else 0.0
    return () if figure.bias_terms else (span[0] - bias, span[1] + bias)


def _either_mix(figure: Figure, _: Terms, span: Span) -> Iterable[float]:
    """Supplied probabilities are used on a part of the book. The range holds the answer with
    them as given, and with them moved to the part's own mix of groups."""
    return [end + figure.mix_shift for end in span]


def _either_estimator(figure: Figure, terms: Terms, _: Span) -> Iterable[float]:
    """Supplied probabilities may have used a place that the records do not give. Regression on
    them is right if the gap is the group's, and weighting if it is the place's. The range holds
    both."""
    bias = figure.bias_terms
    if not (bias and bias.place_unknown and (terms.rho or terms.standard)):
        return ()
    return _around(figure.linear + bias.to_weighting, _half_width(figure, terms, 0.0))


def _each_name_alone(figure: Figure, terms: Terms, _: Span) -> Iterable[float]:
    """The estimate is within the limit, but that from surnames alone or from first names alone
    could be past it, at one-sided 95%. The range reaches that far."""
    standard, z = terms.standard, min(terms.z, ONE_SIDED)
    if not (terms.rho and standard) or standard.material(figure.value):
        return ()
    ends = (end for value, error in figure.single_names for end in _around(value, z * error))
    return filter(standard.material, ends)


def _estimated_limit(figure: Figure, terms: Terms, _: Span) -> Iterable[float]:
    """The estimate is within a limit that follows the reference's rate, which is an estimate too.
    The unfavourable end of the range allows for the error in both."""
    standard = terms.standard
    if not (standard and figure.against_limit) or standard.material(figure.value):
        return ()
    return [max(range_of(figure.against_limit, terms), key=standard.harm)]


def _missing_truth(figure: Figure, terms: Terms, _: Span) -> Iterable[float]:
    """Some truth is missing. The range holds the figure if all of it is 0, and if all is 1."""
    return [end for extreme in figure.extremes for end in range_of(extreme, terms)]


def _uneven_blanks(figure: Figure, _: Terms, span: Span) -> Iterable[float]:
    """Blank outcomes are commoner in the group than in the reference, or the reverse, at the 1%
    level. Both ends of the range move by the most that those outcomes could move them."""
    blanks = figure.blanks
    uneven = blanks and abs(blanks.imbalance) > 1
    return (span[0] - blanks.down, span[1] + blanks.up) if blanks and uneven else ()


def _even_blanks(figure: Figure, terms: Terms, span: Span) -> Iterable[float]:
    """The estimate is within the limit, and some outcomes are blank, about as often in both groups.
    The unfavourable end moves by the most that those outcomes could move it."""
    blanks, standard = figure.blanks, terms.standard
    if not (blanks and standard) or abs(blanks.imbalance) > 1 or standard.material(figure.value):
        return ()
    return [span[1] + blanks.up if standard.unfavourable == "above" else span[0] - blanks.down]


WIDENINGS: dict[str, Callable[[Figure, Terms, Span], Iterable[float]]] = {
    "residual_bias": _residual_bias,
    "overstated": _overstated,
    "understated": _understated,
    "sounder_name": _sounder_name,
    "uncorrected_bias": _uncorrected_bias,
    "either_mix": _either_mix,
    "either_estimator": _either_estimator,
    "each_name_alone": _each_name_alone,
    "estimated_limit": _estimated_limit,
    "missing_truth": _missing_truth,
    "uneven_blanks": _uneven_blanks,
    "even_blanks": _even_blanks,
}
"""In order, each gives values that the range so far must reach. These are rules of the judge, and
their docstrings are their lines in docs/verdicts.md."""


def decide(figure: Figure, terms: Terms) -> str:
    """The verdict that the range alone would give under `terms.standard`."""
    assert terms.standard
    return terms.standard.verdict(figure.value, range_of(figure, terms))


def row_of(figure: Figure, rho: float) -> dict[str, float]:
    """The figure as the fields of an `Estimate` that share its units."""
    ends = figure.value, *interval(figure), *range_of(figure, Terms(rho))
    fields = dict(zip(("estimate", "low", "high", "range_low", "range_high"), ends, strict=True))
    return fields | ({"linear": figure.linear} if figure.bias_terms or figure.correction else {})


def _half_width(figure: Figure, terms: Terms, bias: float) -> float:
    """Sampling error, `bias` and `SINGLE_NAME_BIAS` are unrelated, so they add in quadrature."""
    found = figure.bias_terms
    single = SINGLE_NAME_BIAS * found.deviation if found and found.from_each_name is None else 0.0
    sampling = _student(terms.z, figure.freedom) * figure.error
    return math.hypot(sampling, terms.caution * single, bias)


def _around(centre: float, reach: float) -> Span:
    return centre - reach, centre + reach
