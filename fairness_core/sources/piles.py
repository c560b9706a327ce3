"""Finding codes such as 9999 among amounts: piles of one value, far from the rest."""

import re
from collections import Counter

import numpy as np

_ENDS = 16
"""How many values at each end of a column are counted. HMDA has four codes in one column."""
_CODE = re.compile(r"-?(?:([1789])\1{2,}|9{2,}[678]|99)(?:\.[0189]+)?|-9")
_CODE_GAP, _PLAIN_GAP = 0.2, 0.5
"""How far a pile is from the rest, over their range. Beside credit scores from 300 to 850, 999 is
at 0.27 and 0 at 0.55. A value that does not look like a code must be the farther."""
_PILE_ROWS, _PILE_SHARE = 5, 0.002
"""A judgement: a value that does not look like a code is a mere outlier in fewer rows."""


def count_extremes(values: np.ndarray) -> Counter[float]:
    """The rows that have each of the lowest and highest values. Counts of blocks may be added."""
    # Any sample's ends lie within the whole's, so only the values beyond them need sorting.
    sample = np.unique(values[:: max(len(values) // 1000, 1)])
    if len(sample := sample[np.isfinite(sample)]) > 2 * _ENDS:
        values = values[(values <= sample[_ENDS]) | (values >= sample[-_ENDS])]
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    return at_the_ends(Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True))))


def at_the_ends(counts: Counter[float]) -> Counter[float]:
    ordered = sorted(counts)
    return Counter({value: counts[value] for value in ordered[:_ENDS] + ordered[-_ENDS:]})


def find_piles(extremes: Counter[float], rows: int) -> dict[float, int]:
    """The values that seem to stand for "no value" in a column of `rows`, with their counts."""
    varied = len(extremes) == 2 * _ENDS
    codes = {value for value in extremes if _CODE.fullmatch(f"{value:.15g}")}
    rest = sorted(extremes.keys() - codes)
    # Among a few values, such as terms or limits, each is a pile and some are far apart.
    if len(rest) < 2 or all(value % 100 == 99 or value % 1 > 0.985 for value in rest[-2:]):
        return {}
    piles = set()
    for side in (1, -1) if varied else ():
        ordered = sorted(rest, key=lambda value: -side * value)
        edge, inner, other = ordered[0], ordered[1], ordered[-2]
        many = extremes[edge] >= max(_PILE_ROWS, _PILE_SHARE * rows)
        # Coverage limits and the like are far apart too, but their neighbours are piles as well.
        alone = extremes[edge] >= _PILE_ROWS * extremes[inner]
        if many and alone and abs(edge - inner) >= _PLAIN_GAP * abs(inner - other):
            piles.add(edge)
    rest = [value for value in rest if value not in piles]
    for code in codes:
        # A stray outlier beyond a pile does not hide it, but a tail that runs past it does.
        body = [value for value in rest if abs(value) < abs(code) or value * code < 0]
        beyond = sum(extremes[value] for value in rest if value not in body)
        if len(body) < 2 or beyond >= extremes[code] or (varied and len(body) <= _ENDS):
            continue
        gap, width = max(code - body[-1], body[0] - code), body[-1] - body[0]
        if gap >= (_CODE_GAP if extremes[code] > 1 else 1 + _PLAIN_GAP) * width:
            piles.add(code)
    return {value: extremes[value] for value in sorted(piles)}
