"""A comparison with peers in words: its headline, its rows, and what was counted."""

from dataclasses import dataclass

from fairness_core.redlining_results import (
    UNDATED,
    MarketFinding,
    MarketMap,
    PeerComparison,
    RedliningResult,
)
from fairness_core.report.prose.text import (
    NO_FIGURE,
    capital,
    counted,
    fixed,
    joined,
    listed,
    p_value,
    percent,
    quoted,
    some,
)

TRACTS = {
    "majority_minority": "majority-minority tracts",
    "high_minority": "high-minority tracts",
    "black_and_hispanic": "majority Black and Hispanic tracts",
    "majority_black": "majority Black tracts",
}
_DEFINED = {
    "majority_minority": "over 50% minority",
    "high_minority": "over 80% minority",
    "black_and_hispanic": "over 50% Black or Hispanic",
    "majority_black": "over 50% Black",
}
MOST_UNASSESSED = 12
"""A judgement: a lender has a stray loan or two in dozens of markets, which would fill pages."""
_CLEAR = "no_material_disparity"


@dataclass(frozen=True)
class RedliningWords:
    """What the page, the terminal and the workbook say of one result."""

    result: RedliningResult

    @property
    def tracts(self) -> str:
        return TRACTS[self.result.tracts]

    @property
    def assessed(self) -> list[MarketFinding]:
        return [row for row in self.result.markets if row.assessed]

    @property
    def unassessed(self) -> list[MarketFinding]:
        return [row for row in self.result.markets if not row.assessed]

    @property
    def people(self) -> str:
        """Whose share of a tract a map is shaded by."""
        return _DEFINED[self.result.tracts].split("% ")[1]

    @property
    def reasons(self) -> list[str]:
        """Why rows that were tested have no verdict, each reason once."""
        return list(dict.fromkeys(row.reason for row in self.assessed if row.reason))

    @property
    def headline(self) -> str:
        verdict, total = self.result.verdict, len(self._names(self.assessed))
        if verdict is None:
            return "Redlining was not assessed"
        if verdict == _CLEAR:
            return f"No material shortfall against peers in {counted(total, 'market')} assessed"
        if not self._with(verdict):
            return "Redlining is inconclusive: a market that matters could not be tested"
        extent = f"{len(self._with(verdict))} of {counted(total, 'market')} assessed"
        if verdict == "disparity":
            return f"Shortfall against peers in {extent}"
        return f"Redlining is inconclusive in {extent}"

    @property
    def finding(self) -> str:
        """The largest disparity in figures, or why there is no verdict."""
        if not self.result.markets:
            return "The records of peers have no application to the lender in this period’s year."
        if not self.assessed:
            return self._why_untested()
        rows = [row for row in self.assessed if row.verdict == self.result.verdict]
        rows = rows or self.result.untested
        worst = max(rows, key=lambda row: ("other_tracts" in row.rules, row.shortfall or 0))
        if worst.verdict == _CLEAR:
            return f"The lender’s share from {self.tracts} is close to its peers’, or above it."
        if worst.peer_share is None:
            return f"In {self.market(worst)}, the lender has no peer. {worst.reason}"
        others = [name for name in self._with(worst.verdict) if name != self.market(worst)]
        short = (worst.shortfall or 0) >= 1
        return joined(
            f"In {self.market(worst)}, {percent(worst.share)} of the lender’s {worst.basis} are in "
            f"{self.tracts}, against {percent(worst.peer_share)} of its peers’"
            + f": about {worst.shortfall:,.0f} fewer" * short
            + ".",
            worst.reason,
            f"The verdict is the same in {some(others)}." * bool(others),
        )

    @property
    def note(self) -> str:
        return f"{self.headline}. {self.finding}"

    @property
    def action(self) -> str:
        if self.result.verdict == "disparity":
            return (
                "Take this to counsel. Review the branches, loan officers, marketing and "
                "assessment area in that market, and whether the peers are really alike."
            )
        rules = {rule for row in self.result.markets for rule in row.rules}
        if "other_tracts" in rules:
            return "Read the other kinds of tract, and set redlining.tracts to have one judged."
        if self.assessed and any("few_peers" in row.rules for row in self.result.untested):
            return "Widen redlining.peer_volume, so that the lender’s main markets have peers."
        if "within_peer_spread" in rules:
            return (
                "An examiner’s binomial test may flag this shortfall, so be ready to explain it. "
                "Narrow the peers to like products with redlining.only."
            )
        return ""

    @property
    def method(self) -> str:
        result, (least, most) = self.result, self.result.peer_volume
        own = result.minority_column and result.tracts in ("majority_minority", "high_minority")
        source = f"by {quoted(result.minority_column)}" if own else "among the 2020 census’s adults"
        markets = f"the values of {quoted(result.market_column)}"
        return (
            f"The lender is {quoted(result.lender)}. Its peers are the other lenders with "
            f"{least:g} to {most:g} times its volume in the same market and year. Markets are "
            f"{markets if result.market_column else 'counties'}. Here {self.tracts} are "
            f"{_DEFINED[result.tracts]}, {source}. Every application counts, with or without a "
            "race."
        )

    @property
    def accounts(self) -> list[str]:
        """For each year, every row that was read."""
        told = []
        for year, rows in self.result.rows.items():
            lenders = counted(self.result.lenders.get(year, 0), "lender")
            left_out = [f"{n:,} {why}" for why, n in rows.items() if why != "counted"]
            told.append(
                joined(
                    f"{year}:" * (year != UNDATED),
                    f"{counted(rows.get('counted', 0), 'application')} to {lenders}."
                    * ("counted" in rows),
                    f"Rows left out: {listed(left_out)}." * bool(left_out),
                )
            )
        if unplaced := sum(r.unplaced for r in self.result.markets if r.basis == "applications"):
            told.append(f"The shares leave out {unplaced:,} of the lender’s with no known tract.")
        return told

    def market(self, row: PeerComparison | MarketMap) -> str:
        """Its name, with its year if there are several. A bare code is called a market."""
        dated = len({each.period for each in self.result.markets}) > 1
        return "market " * row.market.isdigit() + row.market + f" ({row.period})" * dated

    @staticmethod
    def defined(row: PeerComparison) -> str:
        return capital(_DEFINED[row.tracts])

    @staticmethod
    def cells(row: PeerComparison) -> dict[str, str]:
        def chance(value: float | None) -> str:
            return NO_FIGURE if value is None else p_value(value)

        ends = f"{percent(row.low, 0)} to {percent(row.high, 0) if row.high else 'any'}"
        return {
            "count": f"{row.count:,}",
            "share": percent(row.share),
            "peer_share": percent(row.peer_share),
            "peers": counted(row.peers, "peer"),
            "ratio": percent(row.ratio, 0),
            "interval": ends * (row.low is not None),
            "shortfall": NO_FIGURE if row.shortfall is None else fixed(row.shortfall, 1),
            "rank": f"{row.rank:,} of {row.peers + 1:,}" if row.rank else NO_FIGURE,
            "p_value": chance(row.p_value),
            "binomial": chance(row.binomial_p_value),
        }

    def _why_untested(self) -> str:
        if max(self.result.lenders.values(), default=0) > 1:
            return joined("No market has enough peers and records.", self.unassessed[0].reason)
        return (
            "The records hold no other lender, so there are no peers. Set redlining.peers to the "
            "market’s public HMDA file."
        )

    def _with(self, verdict: str) -> list[str]:
        return self._names([row for row in self.assessed if row.verdict == verdict])

    def _names(self, rows: list[MarketFinding]) -> list[str]:
        return list(dict.fromkeys(map(self.market, rows)))


def with_redlining(
    headline: str, qualifier: str, of_groups: str, of_markets: str | None
) -> tuple[str, str]:
    """A headline about groups and its qualifier, led by the markets' verdict if that is worse."""
    where = "in where the lender lends"
    if of_markets == "disparity" == of_groups:
        return f"{headline}, and {where}", qualifier
    if of_markets == "disparity" or (of_markets, of_groups) == ("inconclusive", _CLEAR):
        lead = "Disparity found" if of_markets == "disparity" else "Inconclusive"
        rest = f"In its decisions: {headline[0].lower()}{headline[1:]}."
        return f"{lead} {where}", joined(rest, qualifier)
    return headline, qualifier
