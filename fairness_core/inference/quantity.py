"""An estimate that keeps its uncertainty through arithmetic, by the delta method."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from fairness_core.data.table import Array

PROVEN_Z = 2.33
"""Name effects count as proven at a one-sided level of 1%."""
DISAGREEMENT_Z = 3.0
"""The usual three standard errors: two sound names pass it by chance in under 1% of audits."""


class SingleName(NamedTuple):
    """What becomes of one estimate if it rests on one of the two names alone."""

    move: float
    error: float
    """The standard error of the move."""
    effects: float
    """The variance of this name's own effects, up to a factor that both names share."""


@dataclass(frozen=True, eq=False)
class NameContrast:
    """How far estimates move if they rest on one of the two names alone."""

    move: Array
    covariance: Array
    effects: Array | None = None

    def along(self, gradient: Array) -> SingleName:
        """For a function of the estimates."""
        error = _root(gradient @ self.covariance @ gradient)
        effects = 0.0 if self.effects is None else float(gradient @ self.effects @ gradient)
        return SingleName(float(gradient @ self.move), error, effects)


@dataclass(frozen=True)
class Leak:
    """What the records show of how names may bias one linear estimate, Σ hᵢ yᵢ."""

    to_weighting: float
    """The estimate by probability weighting, less this one."""
    from_each_name: float | None
    """This one less the surnames' estimate, plus this one less the first names'. None unless
    enough records have both names."""
    scale: float
    """σ √(n Σ h²): the bias if the whole of the outcome's variation were a name effect along h."""
    deviation: float
    """σ itself, in the estimate's units."""
    most_bias: float
    """`Quantity.name_bias`, with the name effects that the records are too few to show."""
    single_names: tuple[SingleName, ...]
    unchecked: float | None
    """Where no second name checks the first: the bias that an all-clear must allow for."""


@dataclass(frozen=True, eq=False)
class Leaks:
    """The same for all the estimates of a source."""

    to_weighting: Array
    from_each_name: Array | None
    scale: Array
    """(m, m): its quadratic form is the square of `Leak.scale`."""
    deviation: Array
    """(m, m): the same for `Leak.deviation`."""
    resolution: float
    """The standard error of the name effects' variance, as a share of the outcome's variance."""
    alone: Literal["name", "supplied"] | None
    """What the estimates rest on, if not on two names. A lone name is trusted as far as the records
    rule its effects out. The user vouches for supplied probabilities, until effects are proven."""


@dataclass(frozen=True, eq=False)
class Source:
    """Estimates made from one set of records. Different sources are independent."""

    covariance: Array
    """The sampling covariance, (m, m)."""
    name_covariance: Array
    """(m, m): its quadratic form is the square of the largest bias that name effects allow."""
    contrasts: Sequence[NameContrast] = ()
    leaks: Leaks | None = None
    """Only for estimates that are leaned, whose range was calibrated on real people."""

    def leak(self, gradient: Array) -> Leak | None:
        if (leaks := self.leaks) is None:
            return None
        each, scale = leaks.from_each_name, _root(gradient @ leaks.scale @ gradient)
        shown = _root(gradient @ self.name_covariance @ gradient)
        proven = shown**2 > PROVEN_Z * leaks.resolution * scale**2
        most = math.sqrt(shown**2 + leaks.resolution * scale**2)
        return Leak(
            to_weighting=float(gradient @ leaks.to_weighting),
            from_each_name=None if each is None else float(gradient @ each),
            scale=scale,
            deviation=_root(gradient @ leaks.deviation @ gradient),
            most_bias=most,
            single_names=tuple(contrast.along(gradient) for contrast in self.contrasts),
            unchecked={"name": most, "supplied": shown * proven, None: None}[leaks.alone],
        )

    def disagreement(self, gradient: Array) -> float:
        """A small, precise move can prove the disagreement that only a noisy one measures."""
        moves = [each.along(gradient) for each in self.contrasts]
        if any(abs(move) > DISAGREEMENT_Z * error for move, error, _ in moves):
            return max(abs(move) + 2 * error for move, error, _ in moves)
        return 0.0

    def quantities(self, values: Array, rivals: Array | float = 0.0) -> list["Quantity"]:
        """The m estimates themselves."""
        each = zip(values, np.eye(len(values)), np.zeros(len(values)) + rivals, strict=True)
        return [Quantity(float(v), {self: unit}, rival=float(rival)) for v, unit, rival in each]


@dataclass(frozen=True, eq=False)
class Quantity:
    """A value and its gradient in each source's estimates. Undefined results are NaN.

    >>> a, b = Quantity.independent(6.0, error=0.3), Quantity.independent(2.0, error=0.4)
    >>> (a - b).value, round((a - b).error, 3)
    (4.0, 0.5)
    """

    value: float
    gradients: Mapping[Source, Array] = field(default_factory=dict)
    lean: float = 0.0
    """How far the value has been moved from the linear estimate."""
    rival: float = 0.0
    """How far it would move under a second reading of the records, which may be the right one."""

    @classmethod
    def independent(
        cls, value: float, error: float, name_bias: float = 0.0, disagreement: float = 0.0
    ) -> "Quantity":
        """An estimate that shares no records with any other."""
        contrasts = [NameContrast(np.array([disagreement]), np.zeros((1, 1)))]
        source = Source(np.array([[error**2]]), np.array([[name_bias**2]]), contrasts)
        return source.quantities(np.array([value]))[0]

    @property
    def linear(self) -> float:
        return self.value - self.lean

    @property
    def unleaned(self) -> "Quantity":
        return replace(self, value=self.linear, lean=0.0)

    @property
    def readings(self) -> list["Quantity"]:
        """This estimate and, if it has one, its rival."""
        if not self.rival:
            return [self]
        return [replace(self, value=self.value + move, rival=0.0) for move in (0.0, self.rival)]

    def moved(self, lean: float) -> "Quantity":
        """A correction: the value moves, and the linear estimate is remembered."""
        return replace(self, value=self.value + lean, lean=self.lean + lean)

    @cached_property
    def leak(self) -> Leak | None:
        """None unless exactly one of its sources is leaned."""
        leaks = [leak for source, g in self.gradients.items() if (leak := source.leak(g))]
        return leaks[0] if len(leaks) == 1 else None

    @cached_property
    def error(self) -> float:
        """The standard error."""
        return _root(sum(g @ source.covariance @ g for source, g in self.gradients.items()))

    @cached_property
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
        gradients = {source: slope * g for source, g in self.gradients.items()}
        return Quantity(float(value), gradients, slope * self.lean, slope * self.rival)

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
        lean, rival = self.lean + other.lean, self.rival + other.rival
        return Quantity(self.value + other.value, gradients, lean, rival)

    def __mul__(self, other: "Quantity | float") -> "Quantity":
        other = _lift(other)
        return self.through(self.value * other.value, other.value) + other.through(0, self.value)

    def __truediv__(self, other: "Quantity | float") -> "Quantity":
        other = _lift(other)
        if other.value == 0:
            return UNDEFINED
        ratio = self.value / other.value
        found = self.through(ratio, 1 / other.value) + other.through(0, -ratio / other.value)
        # The slopes give the lean to first order only, and a ratio of small rates is far from that.
        same_side = other.linear * other.value > 0
        return replace(found, lean=ratio - self.linear / other.linear) if same_side else found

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
