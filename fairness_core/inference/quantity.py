"""An estimate that keeps its uncertainty through arithmetic, by the delta method."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fairness_core.data.table import Array
from fairness_core.evidence import BiasTerms, Figure, SingleName, Span
from fairness_core.inference.ranges import (
    DISAGREEMENT_Z,
    Terms,
    critical_value,
    range_of,
    satterthwaite,
)

SIGNIFICANT_Z = 2.33
"""Name effects are significant at a one-sided level of 1%."""


@dataclass(frozen=True, eq=False)
class NameContrast:
    """Hausman's contrast: how far estimates move if they rest on one of the two names alone."""

    move: Array
    covariance: Array
    effects: Array | None = None

    def along(self, gradient: Array) -> SingleName:
        """The contrast for the function of the estimates that has this gradient."""
        error = _root(gradient @ self.covariance @ gradient)
        effects = 0.0 if self.effects is None else float(gradient @ self.effects @ gradient)
        return SingleName(float(gradient @ self.move), error, effects)


@dataclass(frozen=True, eq=False)
class JointBiasTerms:
    """`BiasTerms` for all m estimates of a source, from which those of any function follow."""

    to_weighting: Array
    from_each_name: Array | None
    scale: Array
    """(m, m): its quadratic form is the square of `BiasTerms.scale`."""
    deviation: Array
    """(m, m): the same for `BiasTerms.deviation`."""
    relative_error: float
    """The standard error of the name effects' variance, as a share of the outcome's variance."""
    supplied: bool
    """Whether the estimates rest on another tool's probabilities, which no second name checks."""
    to_census: Array | None = None
    place_unknown: bool = False


@dataclass(frozen=True, eq=False)
class Source:
    """Estimates made from one set of records. Different sources are independent."""

    covariance: Array
    """The sampling covariance, (m, m)."""
    name_covariance: Array
    """(m, m): its quadratic form is the square of the largest bias that name effects allow."""
    contrasts: Sequence[NameContrast] = ()
    joint_terms: JointBiasTerms | None = None
    """Only for estimates that are corrected, whose range was calibrated on real people."""
    units: Sequence[float] = ()
    """Where the estimates are means, in equal runs for each group: each one's effective count."""

    def variances(self, gradient: Array) -> list[tuple[float, float]]:
        """Each group's part of the variance, with its degrees of freedom."""
        runs = np.array_split(np.arange(len(gradient)), len(self.units) or 1)
        return [
            (gradient[run] @ self.covariance[np.ix_(run, run)] @ gradient[run], max(units - 1, 1))
            for run, units in zip(runs, self.units or [math.inf], strict=True)
        ]

    def bias_terms(self, gradient: Array) -> BiasTerms | None:
        if (joint_terms := self.joint_terms) is None:
            return None
        each, scale = joint_terms.from_each_name, _root(gradient @ joint_terms.scale @ gradient)
        measured = _root(gradient @ self.name_covariance @ gradient)
        significant = measured**2 > SIGNIFICANT_Z * joint_terms.relative_error * scale**2
        names = tuple(contrast.along(gradient) for contrast in self.contrasts)
        to_census = joint_terms.to_census
        if joint_terms.supplied:
            names = (
                SingleName(-measured * significant, 0.0),
                SingleName(measured * significant, 0.0),
            )
        return BiasTerms(
            to_weighting=float(gradient @ joint_terms.to_weighting),
            from_each_name=None if each is None else float(gradient @ each),
            scale=scale,
            deviation=_root(gradient @ joint_terms.deviation @ gradient),
            single_names=names,
            to_census=None if to_census is None else float(gradient @ to_census),
            place_unknown=joint_terms.place_unknown,
        )

    def disagreement(self, gradient: Array) -> float:
        """The largest upper bound on the names' contrasts, if any of them is significant."""
        moves = [each.along(gradient) for each in self.contrasts]
        if any(abs(each.move) > DISAGREEMENT_Z * each.error for each in moves):
            return max(abs(each.move) + 2 * each.error for each in moves)
        return 0.0

    def quantities(self, values: Array, mix_shifts: Array | float = 0.0) -> list["Quantity"]:
        """The m estimates, each as a quantity with a unit gradient."""
        each = zip(values, np.eye(len(values)), np.zeros(len(values)) + mix_shifts, strict=True)
        return [
            Quantity(float(v), {self: unit}, mix_shift=float(mix_shift))
            for v, unit, mix_shift in each
        ]


@dataclass(frozen=True, eq=False)
class Quantity:
    """A value and its gradient in each source's estimates. Undefined results are NaN.

    >>> a, b = Quantity.independent(6.0, error=0.3), Quantity.independent(2.0, error=0.4)
    >>> (a - b).value, round((a - b).error, 3)
    (4.0, 0.5)
    """

    value: float
    gradients: Mapping[Source, Array] = field(default_factory=dict)
    correction: float = 0.0
    """How far the value has been moved from the linear estimate."""
    mix_shift: float = 0.0
    """How far it moves if supplied probabilities are moved to these records' own mix of groups."""

    @classmethod
    def independent(cls, value: float, error: float) -> "Quantity":
        """An estimate that shares no records with any other."""
        return Source(np.array([[error**2]]), np.zeros((1, 1))).quantities(np.array([value]))[0]

    @property
    def linear(self) -> float:
        return self.value - self.correction

    @property
    def uncorrected(self) -> "Quantity":
        return replace(self, value=self.linear, correction=0.0)

    def moved(self, correction: float) -> "Quantity":
        """A correction: the value moves, and the linear estimate is remembered."""
        return replace(self, value=self.value + correction, correction=self.correction + correction)

    @cached_property
    def bias_terms(self) -> BiasTerms | None:
        """How names may bias the value. None unless exactly one of its sources is corrected."""
        if not self.defined:
            return None
        found = [
            bias_terms
            for source, g in self.gradients.items()
            if (bias_terms := source.bias_terms(g))
        ]
        return found[0] if len(found) == 1 else None

    @cached_property
    def error(self) -> float:
        """The standard error."""
        return _root(sum(g @ source.covariance @ g for source, g in self.gradients.items()))

    @cached_property
    def figure(self) -> Figure | None:
        """As plain data, unless it is undefined. The sources' biases add up, and do not cancel."""
        if not self.defined:
            return None
        sources = self.gradients.items()
        return Figure(
            value=self.value,
            error=self.error,
            freedom=satterthwaite(each for source, g in sources for each in source.variances(g)),
            name_bias=sum(_root(g @ source.name_covariance @ g) for source, g in sources),
            disagreement=sum(source.disagreement(g) for source, g in sources),
            correction=self.correction,
            bias_terms=self.bias_terms,
            mix_shift=self.mix_shift,
        )

    @property
    def defined(self) -> bool:
        return math.isfinite(self.value) and math.isfinite(self.error)

    def through(self, value: float, slope: float) -> "Quantity":
        """A function of this quantity, given its value and its derivative here."""
        gradients = {source: slope * g for source, g in self.gradients.items()}
        return Quantity(float(value), gradients, slope * self.correction, slope * self.mix_shift)

    def log(self) -> "Quantity":
        return self.through(math.log(self.value), 1 / self.value) if self.value > 0 else UNDEFINED

    def sqrt(self) -> "Quantity":
        root = _root(self.value)
        return self.through(root, 0.5 / root) if root > 0 else UNDEFINED

    def __add__(self, other: "Quantity | float") -> "Quantity":
        other = _lift(other)
        gradients = dict(self.gradients)
        for source, g in other.gradients.items():
            gradients[source] = gradients.get(source, 0.0) + g
        correction, mix_shift = self.correction + other.correction, self.mix_shift + other.mix_shift
        return Quantity(self.value + other.value, gradients, correction, mix_shift)

    def __mul__(self, other: "Quantity | float") -> "Quantity":
        other = _lift(other)
        return self.through(self.value * other.value, other.value) + other.through(0, self.value)

    def __truediv__(self, other: "Quantity | float") -> "Quantity":
        other = _lift(other)
        if other.value == 0:
            return UNDEFINED
        ratio = self.value / other.value
        found = self.through(ratio, 1 / other.value) + other.through(0, -ratio / other.value)
        # The slopes give the correction to first order, which is poor for a ratio of small rates.
        same_side = other.linear * other.value > 0
        return replace(found, correction=ratio - self.linear / other.linear) if same_side else found

    def __neg__(self) -> "Quantity":
        return self.through(-self.value, -1.0)

    def __sub__(self, other: "Quantity | float") -> "Quantity":
        return self + -other

    def __rsub__(self, other: float) -> "Quantity":
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__


UNDEFINED = Quantity(math.nan)


def span(quantity: Quantity, rho: float = 0.0, comparisons: int = 1) -> Span:
    """The 95% interval, or with `rho` the range."""
    terms = Terms(rho, critical_value(comparisons))
    return range_of(quantity.figure, terms) if quantity.figure else (math.nan, math.nan)


def _lift(value: Quantity | float) -> Quantity:
    return value if isinstance(value, Quantity) else Quantity(float(value))


def _root(square: float) -> float:
    return math.sqrt(max(square, 0.0))
