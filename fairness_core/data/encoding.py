"""Columns of numbers and categories, with missing values, as a matrix."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from fairness_core.data.table import Array
from fairness_core.results import Result

Basis = Literal["plain", "tamed", "spline"]
"""A number as it is, but for codes; with outliers pulled in too; or that plus hinges."""

CELLS_AT_ONCE = 2**22
"""32 MB of encoded rows."""
TAMED_FROM = 4.0
"""Beyond this many standard deviations a tamed number grows like a logarithm."""
MAX_DENSE_LEVELS = 128
"""A category with more levels is wide: it gets no dense column for each. A judgement: the states
and most rating territories fit, and a dense fit's cost, which is cubic, is still slight."""
MAX_CODES = 5
"""A judgement: a column seldom has more codes than 1111, 7777, 8888 and 9999."""
_SENTINEL = re.compile(r"-?(1{4,}|7{3,}|8{3,}|9{2,}\d?)")
"""The codes that even the plain basis sets apart. A mere pile, such as of zeros, it leaves."""
MIN_RANK_CORRELATION = 0.85
"""A number that follows its rank less closely is so skewed that the rank is given beside it."""


class Term(Result):
    """How one column becomes matrix columns."""

    column: str
    levels: list[str] | None = None
    """Of a category, without the baseline, which is all zeros as an unseen level is. The baseline
    is the commonest level or, where there are too many for a column each, all the rarest."""
    centre: float = 0.0
    scale: float = 1.0
    tamed: bool = False
    knots: list[float] = []
    quantiles: list[float] = []
    """Evenly spaced in rank, if the rank has a column."""
    codes: list[float] = []
    """Values such as 999 for "never", which get an indicator and are not read as amounts."""
    has_missing: bool = False

    @property
    def width(self) -> int:
        if self.levels is not None:
            return len(self.levels) + self.has_missing
        return 1 + len(self.knots) + bool(self.quantiles) + len(self.codes) + self.has_missing

    @property
    def is_wide(self) -> bool:
        return len(self.levels or ()) >= MAX_DENSE_LEVELS

    def fill(self, values: pd.Series, out: Array) -> None:
        """Write this term into `out`, (width, n), which starts as zeros."""
        if self.levels is not None:
            level = self._level(values)
            rows = np.flatnonzero(level >= 0)
            out[level[rows], rows] = 1
            return
        numbers, extra = values.to_numpy(np.float64), 1 + len(self.knots)
        missing = np.isnan(numbers)
        if self.has_missing:
            out[-1] = missing
        for index, code in enumerate(self.codes, start=extra + bool(self.quantiles)):
            out[index] = coded = numbers == code
            missing |= coded
        if self.quantiles:
            ranks = np.interp(numbers, self.quantiles, np.linspace(-2, 2, len(self.quantiles)))
            out[extra] = np.where(missing, 0.0, ranks)
        z = numbers - self.centre
        z /= self.scale
        z[missing] = 0
        if self.tamed:
            far = np.flatnonzero(np.abs(z) > TAMED_FROM)
            z[far] = np.sign(z[far]) * (TAMED_FROM + np.log1p(np.abs(z[far]) - TAMED_FROM))
        out[0] = z
        for index, knot in enumerate(self.knots, start=1):
            np.maximum(z - knot, 0, out=out[index])

    def compact(self, values: pd.Series) -> Array:
        """A number's (width, n) columns, or the (n,) column in which a category has its 1."""
        return self._dense(values) if self.levels is None else self._level(values)

    def times(self, compact: Array, coefficients: Array) -> Array:
        """This term's columns, in their `compact` form, times `coefficients`."""
        if self.levels is None:
            return (coefficients.T @ compact).T
        none = np.zeros((1, *coefficients.shape[1:]))
        return np.concatenate([coefficients, none]).T.take(compact, axis=-1, mode="wrap").T

    def totals(self, compact: Array, values: Array) -> Array:
        """(width, V): the transpose of this term's `compact` columns, times (n, V) `values`."""
        if self.levels is None:
            return compact @ values
        bins = compact + 1
        return np.array([np.bincount(bins, each, self.width + 1)[1:] for each in values.T]).T

    def predict(self, values: pd.Series, coefficients: Array) -> Array:
        """This term's columns times `coefficients`, without a column for each level."""
        return self.times(self.compact(values), coefficients)

    def as_sparse(self, values: pd.Series) -> sparse.csr_array:
        """This term's columns, (n, width)."""
        if self.levels is None:
            return sparse.csr_array(self._dense(values).T)
        level = self._level(values)
        found = level >= 0
        entries = np.ones(found.sum()), level[found], np.r_[0, np.cumsum(found)]
        return sparse.csr_array(entries, (len(values), self.width))

    def _dense(self, values: pd.Series) -> Array:
        self.fill(values, columns := np.zeros((self.width, len(values))))
        return columns

    def _level(self, values: pd.Series) -> Array:
        """The column in which each value of a category has its 1, or -1."""
        return positions(values, self.levels or [], self.width - 1 if self.has_missing else -1)


class Encoder(Result):
    """Standardises numbers, makes indicators of categories, and flags what is missing."""

    terms: list[Term] = []

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        columns: Sequence[str],
        basis: Basis = "tamed",
        *,
        max_levels: int | None = None,
    ) -> "Encoder":
        return cls(terms=[_fit_term(frame[column], basis, max_levels) for column in columns])

    @property
    def columns(self) -> list[str]:
        return [term.column for term in self.terms]

    @property
    def width(self) -> int:
        return sum(term.width for term in self.terms)

    @property
    def spans(self) -> dict[str, slice]:
        """Where each column's terms lie in the matrix."""
        ends = np.cumsum([term.width for term in self.terms], dtype=int)
        return {t.column: slice(e - t.width, e) for t, e in zip(self.terms, ends, strict=True)}

    def with_levels(self, more: Mapping[str, Sequence[str]]) -> "Encoder":
        """With a column also for each of these levels, which it was not fitted on."""
        terms = [
            term.model_copy(update={"levels": [*(term.levels or ()), *more[term.column]]})
            if term.column in more
            else term
            for term in self.terms
        ]
        return Encoder(terms=terms)

    def encode(self, frame: pd.DataFrame, dtype: type = np.float64) -> Array:
        """The (n, width) matrix."""
        out: Array = np.zeros((self.width, len(frame)), dtype)
        for term, span in zip(self.terms, self.spans.values(), strict=True):
            term.fill(frame[term.column], out[span])
        return out.T

    def predict(self, frame: pd.DataFrame, coefficients: Array) -> Array:
        """`encode(frame) @ coefficients`, for an encoder with at least one term."""
        spans = self.spans
        parts = (t.predict(frame[t.column], coefficients[spans[t.column]]) for t in self.terms)
        return reduce(np.add, parts)

    def chunks(self, frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """`frame` in pieces small enough to encode, however many levels there are."""
        step = CELLS_AT_ONCE // max(self.width, 128)
        return (frame.iloc[start : start + step] for start in range(0, max(len(frame), 1), step))


def with_constant(columns: Array) -> Array:
    """A design matrix: a column of ones and then `columns`, stored column by column."""
    return np.vstack([np.ones(len(columns)), columns.T]).T


def positions(values: pd.Series, levels: Sequence[str], missing: int = -1) -> Array:
    """Each value's place among `levels`, or -1."""
    codes, seen = pd.factorize(values)
    return np.append(pd.Index(levels).get_indexer(seen), missing)[codes]


def _fit_term(values: pd.Series, basis: Basis, max_levels: int | None) -> Term:
    column, known = str(values.name), values.dropna()
    has_missing = len(known) < len(values)
    if not pd.api.types.is_numeric_dtype(values):
        counts = known.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        # Pooled with the rarest levels, the commonest would lose its own effect.
        pooled = max_levels is not None and len(counts) > max_levels
        levels = counts.index[:max_levels][:-1] if pooled else counts.index[1:]
        return Term(column=column, levels=list(levels), has_missing=has_missing)
    numbers = known.to_numpy(np.float64)
    if not len(numbers) or numbers.min() == numbers.max():
        return Term(column=column, levels=[], has_missing=has_missing and len(known) > 0)
    distinct, counts = np.unique(numbers, return_counts=True)
    codes = _codes(distinct, counts)
    if basis == "plain":
        codes = [code for code in codes if _SENTINEL.fullmatch(f"{code:.15g}")]
        real = numbers[~np.isin(numbers, codes)]
        centre, scale = real.mean(), real.std() or 1.0
        return Term(column=column, centre=centre, scale=scale, codes=codes, has_missing=has_missing)
    numbers = np.repeat(distinct, counts * ~np.isin(distinct, codes))
    # One mistyped value must not squeeze every other value into a point.
    bulk = np.clip(numbers, *np.quantile(numbers, [0.001, 0.999]))
    if bulk[0] == bulk[-1]:
        bulk = numbers
    centre, scale = bulk.mean(), bulk.std()
    quantiles = np.unique(_nearest(numbers, np.linspace(0, 1, 33)))
    ranks = np.interp(bulk, quantiles, np.arange(len(quantiles)))
    skewed = np.corrcoef(bulk, ranks)[0, 1] < MIN_RANK_CORRELATION
    quartiles = np.unique(_nearest(numbers, [0.25, 0.5, 0.75]))
    inner = quartiles[(quartiles > numbers[0]) & (quartiles < numbers[-1])]
    return Term(
        column=column,
        centre=centre,
        scale=scale,
        tamed=True,
        knots=list((inner - centre) / scale) if basis == "spline" else [],
        quantiles=list(quantiles) if skewed else [],
        codes=codes,
        has_missing=has_missing,
    )


def _nearest(ascending: Array, levels: ArrayLike) -> Array:
    """Quantiles by the nearest rank, without the search that `np.quantile` makes."""
    return ascending[np.multiply(levels, len(ascending) - 1).round().astype(int)]


def _codes(values: Array, counts: Array) -> list[float]:
    """Likely sentinel values: point masses far from the other values, or at either end.

    Taking a real amount for a code loses nothing, since its indicator can carry any effect.
    """
    if len(values) < 4:
        return []
    low, high = _nearest(values, [0.25, 0.75])
    far = np.abs(values - (low + high) / 2) > 3.5 * (high - low)
    piled = np.isin(values, values[[0, -1]]) & (counts > 20 * np.median(counts))
    found = np.flatnonzero((far | piled) & (counts >= max(5, counts.sum() / 1000)))
    return values[found[np.argsort(-counts[found], kind="stable")[:MAX_CODES]]].tolist()
