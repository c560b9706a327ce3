"""Where one lender lends, beside where its peers do: the evidence, the findings and the maps."""

from collections.abc import Iterable, Mapping
from typing import Literal, Self

from fairness_core.results import Explained, Result, Verdict
from fairness_core.spec.redlining import TractKind

Basis = Literal["applications", "originations"]
UNDATED = "all"
MIN_EXPECTED = 5
"""Cochran's least expected count. Under it, hardly any count could be significantly short."""
SIGNIFICANCE = 0.05
NEGLIGIBLE_SHARE = 0.05
"""A judgement: where the peers' share is under it, a market has no minority tracts to speak of."""
MAX_UNTESTED = 0.2
"""A judgement: a lender's stray loans, in markets too small to test, are well under a fifth."""
PEER_PERCENTILES = (10, 25, 50, 75, 90)


class PeerComparison(Result):
    """The lender's share from one kind of tract, in one market and year, against its peers'."""

    market: str
    period: str
    """The year, or "all" if the records have no dates."""
    basis: Basis
    tracts: TractKind
    count: int
    """The lender's applications or originations whose tract is known."""
    minority_count: int
    """Those of them in tracts of this kind."""
    share: float | None
    unplaced: int = 0
    """The lender's others, whose tract is blank or unknown."""
    peers: int = 0
    peer_count: int = 0
    peer_unplaced: int = 0
    peer_share: float | None = None
    """Pooled over the peers."""
    shortfall: float | None = None
    """`peer_share` times `count`, less `minority_count`. Below zero it is a surplus."""
    ratio: float | None = None
    """`share` over `peer_share`."""
    low: float | None = None
    """With `high`, the ratio's 95% confidence interval, corrected for the number of markets."""
    high: float | None = None
    rank: int | None = None
    """Among the lender and its peers, by share: 1 is the highest. Ties take the better rank."""
    peer_percentiles: list[float] = []
    """Of the peers' own shares: the 10th, 25th, 50th, 75th and 90th."""
    binomial_p_value: float | None = None
    """The usual two-sided test against the pooled share, which takes all lenders to be alike. It is
    not corrected for anything."""
    p_value: float | None = None
    """The chance that an ordinary peer falls as short, given how much the peers differ. It is
    doubled, as in a two-sided test, and multiplied by `comparisons`."""
    comparisons: int = 1
    """The number of tests in its Bonferroni correction."""


class PeerEvidence(Result):
    """All that the judge is told of one market, year and basis."""

    judged: PeerComparison
    worst_low: float | None = None
    """`low`, if none of the lender's unplaced records were in a minority tract."""
    best: PeerComparison | None = None
    """The comparison if its unplaced records, beyond the peers' rate of them, all were."""
    others: list[PeerComparison] = []
    """The same market by the other kinds of tract."""


class MarketFinding(Explained, PeerComparison):
    """A comparison with the judge's verdict on it."""

    verdict: Verdict
    rules: list[str] = []
    assessed: bool = True
    """False where there are too few peers or records for any test."""


class MappedTract(Result):
    """One tract of a map, in the map's own units, with y growing downward."""

    outline: str
    """An SVG path."""
    x: int
    y: int
    minority_share: float | None
    """A fraction. For a kind of tract by race, it is the share of those races."""
    applications: int
    expected: float
    """The peers' applications here, scaled to the lender's volume."""


class MarketMap(Result):
    """The tracts of one market, with the applications of one year."""

    market: str
    period: str
    width: int
    height: int
    tracts: list[MappedTract]
    undrawn: int = 0
    """The lender's applications in tracts that the shapes lack."""


class RedliningResult(Result):
    """The comparison of one lender with its peers, in each of its markets and years."""

    lender: str
    tracts: TractKind
    """The kind of tract that `markets` is about."""
    peer_volume: tuple[float, float]
    min_peers: int
    threshold: float
    """A ratio under it is a material shortfall."""
    market_column: str | None = None
    """Null if the markets are the counties of the tracts."""
    minority_column: str | None = None
    """Null if the minority shares are the census's."""
    markets: list[MarketFinding] = []
    """By year, and then from the lender's largest market."""
    other_tracts: list[PeerComparison] = []
    """The same by the other kinds of tract, which get no verdict of their own."""
    rows: dict[str, dict[str, int]] = {}
    """By year: the rows of all lenders that were counted, and those left out, by reason."""
    lenders: dict[str, int] = {}
    """By year: how many lenders have a row that was counted."""
    inputs: dict[str, dict[str, str]] = {}
    """By year: the SHA-256 of each file that has rows in it."""
    maps: list[MarketMap] = []

    @property
    def verdict(self) -> Verdict | None:
        """The worst among the markets that were assessed, or None if none was."""
        found = {row.verdict for row in self.markets if row.assessed}
        found |= {row.verdict for row in self.untested if found}
        order: tuple[Verdict, ...] = ("disparity", "inconclusive", "no_material_disparity")
        return next((verdict for verdict in order if verdict in found), None)

    @property
    def untested(self) -> list[MarketFinding]:
        """The markets that were not assessed and matter too much for the lender to be cleared:
        all, if they hold over `MAX_UNTESTED` of its records, and else those that fall short."""
        rows = [
            row
            for row in self.markets
            if not row.assessed
            if row.peers < self.min_peers or (row.peer_share or 0) >= NEGLIGIBLE_SHARE
        ]
        if sum(row.count for row in rows) > MAX_UNTESTED * sum(row.count for row in self.markets):
            return rows
        short = [row for row in rows if row.ratio is not None and row.ratio < self.threshold]
        return [row for row in short if (row.binomial_p_value or 0) * len(rows) < SIGNIFICANCE]

    @property
    def files(self) -> dict[str, str]:
        return {name: value for year in self.inputs.values() for name, value in year.items()}

    def during(self, period: str) -> Self:
        """The part for the year in which an audit's period lies. Undated parts are in all."""
        if period == UNDATED:
            return self
        years = (period[:4], UNDATED)
        lists: dict[str, Iterable[PeerComparison | MarketMap]]
        lists = {"markets": self.markets, "other_tracts": self.other_tracts, "maps": self.maps}
        counts: dict[str, Mapping[str, object]]
        counts = {"rows": self.rows, "lenders": self.lenders, "inputs": self.inputs}
        return self.model_copy(
            update={key: [x for x in rows if x.period in years] for key, rows in lists.items()}
            | {key: {y: by[y] for y in years if y in by} for key, by in counts.items()}
        )
