"""How unusual a lender's count is among peers that differ from one another by more than chance.

Honest lenders have their own branches and products, so their shares of minority tracts are
overdispersed, and a binomial test against the pooled share flags a third of them. Here each peer's
share is drawn from a beta distribution, and the lender is tested as one more draw.
"""

import numpy as np
from scipy import stats
from scipy.special import betaln, gammaln, logsumexp

from fairness_core.data.table import Array

OUTLIERS = 0.02
"""The prior chance that a peer is unlike the rest, with any share at all. Without it, one peer that
redlines, or one that serves minority tracts alone, would widen the spread and hide the lender.
Chosen with benchmarks/redlining.py."""
_NODES, _ZOOMS, _NEGLIGIBLE = 28, 4, 18.0
"""The posterior is summed on a square grid, which closes in on where its density is within e^-18 of
its peak. Measured against a grid of 600 by 600: p-values above 1e-6 agree to 2%."""
_WIDEST = 0.95
"""The largest √ρ, at which nearly every lender has a share of 0 or 1."""


class PeerSpread:
    """The posterior of a beta-binomial model of the peers' counts.

        xⱼ ~ (1 − ε) BetaBinomial(nⱼ; mean μ, intraclass correlation ρ) + ε Uniform(0, nⱼ)

    μ has Jeffreys' prior, and √ρ, which is proportional to the standard deviation of the shares,
    has a flat one. With few peers the posterior is wide, as Student's t is.
    """

    def __init__(self, hits: Array, totals: Array) -> None:
        """`hits` of each peer's `totals` are in minority tracts."""
        (x, n), repeats = np.unique([hits, totals], axis=1, return_counts=True)
        outlier = np.log(OUTLIERS) + betaln(x + 1, n - x + 1)
        box = np.array([[0, np.pi / 2], [0, _WIDEST]])
        for _ in range(_ZOOMS):
            edges = np.linspace(box[:, 0], box[:, 1], _NODES + 1).T
            angle, deviation = np.meshgrid(*(edges[:, 1:] + edges[:, :-1]) / 2, indexing="ij")
            size = 1 / deviation**2 - 1
            a, b = np.sin(angle) ** 2 * size, np.cos(angle) ** 2 * size
            # ln B(a + x, b + n − x), whose denominator is the same for every mean.
            usual = gammaln(a[..., None] + x) + gammaln(b[..., None] + n - x)
            usual -= gammaln(size[0, :, None] + n) + betaln(a, b)[..., None]
            density = np.logaddexp(np.log1p(-OUTLIERS) + usual, outlier) @ repeats
            held = density > density.max() - _NEGLIGIBLE
            inner = np.array([_extent(held.any(1 - axis), edges[axis]) for axis in (0, 1)])
            if (np.ptp(inner, axis=1) > 0.6 * np.ptp(box, axis=1)).all():
                break
            box = inner
        self._a, self._b = a[held], b[held]
        self._log_weights = density[held] - logsumexp(density[held])

    def chance_of_at_most(self, hits: int, total: int) -> float:
        """The posterior predictive probability that an ordinary peer has so few of `total`."""
        k, chance = np.arange(hits), 0.0
        for start in range(0, len(self._a), _NODES):
            nodes = slice(start, start + _NODES)
            a, b, weight = (each[nodes, None] for each in (self._a, self._b, self._log_weights))
            # P(k + 1) / P(k) is a ratio of products, which is far cheaper than a beta function.
            steps = np.log((total - k) * (a + k) / ((k + 1) * (b + total - k - 1)))
            none = weight + betaln(a, b + total) - betaln(a, b)
            chance += np.exp(none).sum() + np.exp(none + steps.cumsum(axis=1)).sum()
        return min(float(chance), 1.0)


def _extent(held: Array, edges: Array) -> Array:
    """From the cell before the first that is held to the cell after the last."""
    first, last = np.flatnonzero(held)[[0, -1]]
    return edges[[max(first - 1, 0), min(last + 2, _NODES)]]


def ratio_interval(
    hits: int, total: int, peer_hits: Array, peer_totals: Array, tail: float
) -> tuple[float, float | None]:
    """A confidence interval for the lender's share over the peers' pooled share.

    The lender's share has Clopper and Pearson's interval. The peers' has Korn and Graubard's, with
    each peer as a cluster. They are combined by Donner and Zou's MOVER. Each end leaves out `tail`,
    and the upper is None if it is unbounded.
    """
    share, pooled, peers = hits / total, peer_hits.sum() / peer_totals.sum(), len(peer_totals)
    residuals = (peer_hits - pooled * peer_totals) / peer_totals.sum()
    variance = residuals @ residuals * peers / (peers - 1)
    effective = min(pooled * (1 - pooled) / variance if variance else np.inf, peer_totals.sum())
    effective *= (stats.norm.isf(tail) / stats.t.isf(tail, peers - 1)) ** 2
    low, high = _exact_interval(hits, total, tail)
    peer_low, peer_high = _exact_interval(pooled * effective, effective, tail)
    # The ratio r is at an end where share − r · pooled is zero at the same end of its own interval.
    product = share * pooled
    below, above = low * (2 * share - low), high * (2 * share - high)
    over, under = peer_high * (2 * pooled - peer_high), peer_low * (2 * pooled - peer_low)
    least = below / (product + np.sqrt(max(product**2 - below * over, 0))) if hits else 0.0
    most = (product + np.sqrt(max(product**2 - above * under, 0))) / under if under > 0 else None
    return float(least), most and float(most)


def _exact_interval(hits: float, total: float, tail: float) -> tuple[float, float]:
    low = stats.beta.ppf(tail, hits, total - hits + 1) if hits else 0.0
    return low, stats.beta.isf(tail, hits + 1, total - hits) if hits < total else 1.0
