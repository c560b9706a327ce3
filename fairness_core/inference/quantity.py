"""An estimate that keeps its uncertainty through arithmetic, by the delta method."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fairness_core.data.table import Array

DISAGREEMENT_Z = 3.0
"""The usual three standard errors: two sound names pass it by chance in under 1% of audits."""


@dataclass(frozen=True, eq=False)
class NameContrast:
    """How far estimates move if they rest on one of the two names alone."""

    move: Array
    covariance: Array

    def along(self, gradient: Array) -> tuple[float, float]:
        """The size of the move in a function of the estimates, and its standard error."""
        return abs(float(gradient @ self.move)), _root(gradient @ self.covariance @ gradient)


@dataclass(frozen=True, eq=False)
class Source:
    """Estimates made from one set of records. Different sources are independent."""

    covariance: Array
    """The sampling covariance, (m, m)."""
    name_covariance: Array
    """(m, m): its quadratic form is the square of the largest bias that name effects allow."""
    contrasts: Sequence[NameContrast] = ()

    def disagreement(self, gradient: Array) -> float:
        """A small, precise move can prove the disagreement that only a noisy one measures."""
        moves = [each.along(gradient) for each in self.contrasts]
        if any(size > DISAGREEMENT_Z * error for size, error in moves):
            return max(size + 2 * error for size, error in moves)
        return 0.0

    def quantities(self, values: Array) -> list["Quantity"]:
        """The m estimates themselves."""
        units = np.eye(len(values))
        return [Quantity(float(v), {self: unit}) for v, unit in zip(values, units, strict=True)]


@dataclass(frozen=True, eq=False)
class Quantity:
    """A value and its gradient in each source's estimates. Undefined results are NaN.

    >>> a, b = Quantity.independent(6.0, error=0.3), Quantity.independent(2.0, error=0.4)
    >>> (a - b).value, round((a - b).error, 3)
    (4.0, 0.5)
    """

    value: float
    gradients: Mapping[Source, Array] = field(default_factory=dict)

    @classmethod
    def independent(
        cls, value: float, error: float, name_bias: float = 0.0, disagreement: float = 0.0
    ) -> "Quantity":
        """An estimate that shares no records with any other."""
        contrasts = [NameContrast(np.array([disagreement]), np.zeros((1, 1)))]
        source = Source(np.array([[error**2]]), np.array([[name_bias**2]]), contrasts)
        return source.quantities(np.array([value]))[0]

    @property
    def error(self) -> float:
        """The standard error."""
        return _root(sum(g @ source.covariance @ g for source, g in self.gradients.items()))

    @property
    def name_bias(self) -> float:
        """The largest bias from name effects, at ρ = 1. Biases add up; they do not average out."""
        return sum(_root(g @ source.name_covariance @ g) for source, g in self.gradients.items())

    @property
    def disagreement(self) -> float:
        """The largest bias, if the two names disagree beyond chance and one of them is sound."""
        return sum(source.disagreement(g) for source, g in self.gradients.items())

    def allowance(self, rho: float) -> float:
        """What the sensitivity range adds to the interval: the supposed or the measured bias."""
        return max(rho * self.name_bias, self.disagreement) if rho else 0.0

    @property
    def defined(self) -> bool:
        return math.isfinite(self.value) and math.isfinite(self.error)

    def through(self, value: float, slope: float) -> "Quantity":
        """A function of this quantity, given its value and its derivative here."""
        return Quantity(float(value), {source: slope * g for source, g in self.gradients.items()})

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
        return Quantity(self.value + other.value, gradients)

    def __mul__(self, other: "Quantity | float") -> "Quantity":
        other = _lift(other)
        return self.through(self.value * other.value, other.value) + other.through(0, self.value)

    def __truediv__(self, other: "Quantity | float") -> "Quantity":
        other = _lift(other)
        if other.value == 0:
            return UNDEFINED
        ratio = self.value / other.value
        return self.through(ratio, 1 / other.value) + other.through(0, -ratio / other.value)

    def __neg__(self) -> "Quantity":
        return self.through(-self.value, -1.0)

    def __sub__(self, other: "Quantity | float") -> "Quantity":
        return self + -other

    def __rsub__(self, other: float) -> "Quantity":
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__


UNDEFINED = Quantity(math.nan)


def _lift(value: Quantity | float) -> Quantity:
    return value if isinstance(value, Quantity) else Quantity(float(value))


def _root(square: float) -> float:
    return math.sqrt(max(square, 0.0))
