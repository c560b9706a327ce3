"""Finding codes such as 9999 among amounts: piles of one value that stand apart from the rest."""

import re
from collections import Counter

import numpy as np
from pydantic import BaseModel, Field

_ENDS = 16
"""How many values at each end of a column are counted. HMDA has four codes in one column."""
_CODE = re.compile(r"-?(?:([1789])\1{2,}|9{2,}[678]|99)(?:\.[0189]+)?|-9")
_USUAL_CODES = (1111, 7777, 8888, 9999, 99_999, 999_999)
"""HMDA's, and runs of nines. These are sought in the midst of a column too."""
_CODE_GAP, _PLAIN_GAP = 0.2, 0.5
"""How far a pile is from the rest, over their range. Beside credit scores from 300 to 850, 999 is
at 0.27 and 0 at 0.55. A value that does not look like a code must be the farther."""
_PILE_SHARE, _TIMES = 0.002, 5
"""A judgement: a pile has this share of the rows, and so many times the rows of its neighbours."""


def is_code(value: float) -> bool:
    """Whether a number is of the kind that systems write for no value: 1111, 9998, -99."""
    return bool(_CODE.fullmatch(f"{value:.15g}"))


class Piles(BaseModel):
    """The values of a column that may be codes, with their rows. Those of blocks can be added."""

    ends: Counter[float] = Field(default_factory=Counter)
    """The lowest and the highest values."""
    spikes: Counter[float] = Field(default_factory=Counter)
    """The usual codes, where they stand far above all the values around them."""

    @classmethod
    def of(cls, values: np.ndarray) -> "Piles":
        # Any sample's ends lie within the whole's, so only the values beyond them need sorting.
        sample, spikes = np.unique(values[:: max(len(values) // 1000, 1)]), Counter[float]()
        if len(sample := sample[np.isfinite(sample)]) > 2 * _ENDS:
            for code in (code for code in _USUAL_CODES if sample[0] <= code <= sample[-1]):
                if (rows := int((values == code).sum())) >= _PILE_SHARE * len(values):
                    near = _count(values[(abs(values - code) < code / 4) & (values != code)])
                    spikes[code] = rows * (rows > _TIMES * max([1, *near.values()]))
            values = values[(values <= sample[_ENDS]) | (values >= sample[-_ENDS])]
        return cls() + cls.model_construct(ends=_count(values), spikes=spikes)

    def __add__(self, other: "Piles") -> "Piles":
        both = self.ends + other.ends
        kept = sorted(both)[:_ENDS] + sorted(both)[-_ENDS:]
        return Piles(ends=Counter({v: both[v] for v in kept}), spikes=self.spikes + other.spikes)

    def found(self, rows: int) -> dict[float, int]:
        """The values that seem to stand for "no value" in a column of `rows`, with their counts."""
        rest = sorted(value for value in self.ends if not is_code(value))
        # Prices that all end in 99 are no codes.
        if len(rest) < 2 or all(value % 100 == 99 or value % 1 > 0.985 for value in rest[-2:]):
            return dict(self.spikes)
        piles = [each[0] for each in (rest, rest[::-1]) if self._is_far_pile(each, rows)]
        rest = [value for value in rest if value not in piles]
        piles += [code for code in self.ends if is_code(code) and self._is_far_code(code, rest)]
        return dict(sorted((self.spikes | Counter({v: self.ends[v] for v in piles})).items()))

    @property
    def _is_varied(self) -> bool:
        return len(self.ends) == 2 * _ENDS

    def _is_far_pile(self, inwards: list[float], rows: int) -> bool:
        """Of the first value. Terms and limits are far apart too, but each of them is a pile."""
        edge, inner, other = inwards[0], inwards[1], inwards[-2]
        many = self.ends[edge] >= max(_PILE_SHARE * rows, _TIMES * self.ends[inner])
        return self._is_varied and many and abs(edge - inner) >= _PLAIN_GAP * abs(inner - other)

    def _is_far_code(self, code: float, rest: list[float]) -> bool:
        # A stray outlier beyond a pile does not hide it, but a tail that runs past it does.
        body = [value for value in rest if abs(value) < abs(code) or value * code < 0]
        beyond = sum(self.ends[value] for value in rest if value not in body)
        if len(body) <= (_ENDS if self._is_varied else 1) or beyond >= self.ends[code]:
            return False
        gap, width = max(code - body[-1], body[0] - code), body[-1] - body[0]
        return gap >= (_CODE_GAP if self.ends[code] > 1 else 1 + _PLAIN_GAP) * width


def _count(values: np.ndarray) -> Counter[float]:
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    return Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
