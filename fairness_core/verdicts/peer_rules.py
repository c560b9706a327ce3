"""The table of rules for redlining: everything that can withhold a market's verdict, in order."""

from collections.abc import Callable
from dataclasses import dataclass

from fairness_core.evidence import Standard
from fairness_core.reasons import Reason
from fairness_core.redlining_results import (
    MIN_EXPECTED,
    SIGNIFICANCE,
    PeerComparison,
    PeerEvidence,
)


@dataclass(frozen=True)
class PeerCase:
    """One market, year and basis before the judge."""

    evidence: PeerEvidence
    standard: Standard
    min_peers: int

    @property
    def row(self) -> PeerComparison:
        return self.evidence.judged

    def is_material(self, row: PeerComparison) -> bool:
        return row.ratio is not None and self.standard.material(row.ratio)

    def stands_out(self, row: PeerComparison) -> bool:
        """Whether the shortfall is material, and beyond both chance and the peers' spread."""
        unusual = row.p_value is not None and row.p_value < SIGNIFICANCE
        return unusual and self.is_material(row) and self.is_beyond_chance(row)

    def is_beyond_chance(self, row: PeerComparison) -> bool:
        return row.high is not None and row.high < self.standard.neutral


def few_peers(case: PeerCase) -> Reason | None:
    """The market has fewer than `redlining.min_peers` peers."""
    few = case.row.peers < case.min_peers
    return Reason.of("few_peers", least=case.min_peers) if few else None


def few_expected(case: PeerCase) -> Reason | None:
    """At the peers' share, the lender would have under 5 records in minority tracts."""
    return Reason.of("few_expected", least=MIN_EXPECTED) if case.row.p_value is None else None


def few_in_market(case: PeerCase) -> bool:
    """The ratio is past the limit and its interval includes 1, or the ratio is within the limit
    and its interval is not."""
    row = case.row
    if case.is_material(row):
        return not case.is_beyond_chance(row)
    return (row.low or 0) <= case.standard.threshold


def within_peer_spread(case: PeerCase) -> bool:
    """The ratio is past the limit, and `p_value` is 0.05 or more."""
    return case.is_material(case.row) and (case.row.p_value or 0) >= SIGNIFICANCE


def unplaced_records(case: PeerCase) -> bool:
    """The lender has records without a known tract. An all-clear must hold if none of them is in a
    minority tract. A disparity must hold if all are, of those beyond the peers' rate of blanks."""
    evidence, limit = case.evidence, case.standard.threshold
    if case.stands_out(case.row):
        return evidence.best is not None and not case.stands_out(evidence.best)
    return evidence.worst_low is not None and evidence.worst_low <= limit < (case.row.low or 0)


def other_tracts(case: PeerCase) -> bool:
    """The market is no disparity, and would be one by another kind of tract, with a further
    correction for the number of kinds."""
    return not case.stands_out(case.row) and any(map(case.stands_out, case.evidence.others))


PeerRule = Callable[[PeerCase], Reason | bool | None]
NOT_ASSESSED: tuple[PeerRule, ...] = (few_peers, few_expected)
"""After one of these there is no test for the others to look at."""
NO_VERDICT: tuple[PeerRule, ...] = (
    other_tracts,
    few_in_market,
    within_peer_spread,
    unplaced_records,
)
