"""Finding codes such as 9999 among amounts: piles of one value that stand apart from the rest."""

from collections import Counter

import numpy as np
from pydantic import BaseModel

_ENDS = 16
"""How many values at each end of a column are counted. HMDA has four codes in one column."""
_WHOLE = [int(digit * length) for digit in "1789" for length in range(3, 13)]
_WHOLE += [int("9" * length + last) for length in range(2, 12) for last in "678"] + [99]
CODES = {float(f"{s}{n}.{part}") for s in "+-" for n in _WHOLE for part in (0, 9, 99, 999)} | {-9}
"""The kind of number that systems write for no value: 1111, 9998, 99.99, -99."""
_USUAL_CODES = (1111, 7777, 8888, 9999, 99_999, 999_999)
"""HMDA's, and runs of nines. These are sought in the midst of a column too."""
_CODE_GAP, _PLAIN_GAP = 0.2, 0.5
"""How far a pile is from the rest, over their range. Beside credit scores from 300 to 850, 999 is
at 0.27 and 0 at 0.55. A value that does not look like a code must be the farther."""
_PILE_SHARE, _TIMES = 0.002, 5
"""A judgement: a pile has this share of the rows, and so many times the rows of its neighbours."""


class Piles(BaseModel):
    """The values of a column that may be codes, with their rows. Those of blocks can be added."""

    ends: dict[float, int]
    """The lowest and the highest values."""
    spikes: dict[float, int]
    """The usual codes, where they stand far above all the values around them."""

    @classmethod
    def of(cls, values: np.ndarray) -> "Piles":
        # Any sample's ends lie within the whole's, so only the values beyond them need sorting.
        sample, outer = np.unique(values[:: max(len(values) // 500, 1)]), values
        if len(sample := sample[np.isfinite(sample)]) > 2 * _ENDS:
            outer = values[(values <= sample[_ENDS]) | (values >= sample[-_ENDS])]
        distinct, counts = np.unique(outer[np.isfinite(outer)], return_counts=True)
        spikes = {}
        for code in _USUAL_CODES if len(distinct) > 2 * _ENDS else ():
            rows = np.count_nonzero(values == code) if distinct[0] <= code <= distinct[-1] else 0
            if rows >= _PILE_SHARE * len(values):
                near = values[(abs(values - code) < code / 4) & (values != code)]
                if rows > _TIMES * np.unique(near, return_counts=True)[1].max(initial=1):
                    spikes[float(code)] = int(rows)
        ends = np.r_[:_ENDS, -_ENDS:0] if len(distinct) > 2 * _ENDS else slice(None)
        pairs = zip(distinct[ends].tolist(), counts[ends].tolist(), strict=True)
        return cls(ends=dict(pairs), spikes=spikes)

    def __add__(self, other: "Piles") -> "Piles":
        both = sorted((Counter(self.ends) + Counter(other.ends)).items())
        spikes = Counter(self.spikes) + Counter(other.spikes)
        return Piles(ends=dict(both[:_ENDS] + both[-_ENDS:]), spikes=spikes)

    def found(self, rows: int) -> dict[float, int]:
        """The values that seem to stand for "no value" in a column of `rows`, with their counts."""
        rest = sorted(self.ends.keys() - CODES)
        # Prices that all end in 99 are no codes.
        if len(rest) < 2 or all(value % 100 == 99 or value % 1 > 0.985 for value in rest[-2:]):
            return self.spikes
        piles = [each[0] for each in (rest, rest[::-1]) if self._is_far_pile(each, rows)]
        rest = [value for value in rest if value not in piles]
        piles += [code for code in CODES.intersection(self.ends) if self._is_far_code(code, rest)]
        return dict(sorted((self.spikes | {value: self.ends[value] for value in piles}).items()))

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
