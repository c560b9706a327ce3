"""Why a group fares worse: what the listed factors carry, and which may stand in for the group."""

from dataclasses import dataclass

from fairness_core.report.model import Report
from fairness_core.report.prose.comparisons import Line
from fairness_core.report.prose.text import MAX_NAMED, joined, listed, percent, quoted
from fairness_core.report.prose.wording import Wording

MIN_SHARE = 0.1
"""A factor is named as a cause if it carries this share of the gap. A judgement: dropping a
factor that carries less could not change what the reader is told."""
MIN_SEPARATION = 0.25
"""A factor may stand in for a group if the group's average in it is this many standard deviations
from the reference's. A judgement, borrowed from the usual rule for imbalance in matched samples."""


@dataclass(frozen=True)
class Cause:
    """One listed factor that surely carries a sizeable part of a gap against one group."""

    group: str
    feature: str
    amount: float
    share: float
    """Of the overall gap. It passes 1 where other factors work the other way."""
    separation: float | None

    @property
    def stands_in(self) -> bool | None:
        """None in a report that did not measure it."""
        return None if self.separation is None else abs(self.separation) >= MIN_SEPARATION

    @property
    def share_text(self) -> str:
        return (
            "more than the whole gap" if self.share > 1 else f"{percent(self.share, 0)} of the gap"
        )


def causes(report: Report, group: str) -> list[Cause]:
    """Largest first. There are none unless the overall gap is surely against the group."""
    sign, gap = Wording(report).against, report.headline("raw_gap", group)
    if not gap or not gap.estimate or min(sign * (gap.low or 0), sign * (gap.high or 0)) <= 0:
        return []
    found = [
        Cause(group, part.feature, part.estimate, part.estimate / gap.estimate, part.separation)
        for part in report.drivers.parts
        if part.group == group and part.feature and min(sign * part.low, sign * part.high) > 0
        if part.estimate / gap.estimate >= MIN_SHARE
    ]
    return sorted(found, key=lambda cause: -cause.share)[:MAX_NAMED]


def explanation(report: Report, words: Wording, group: str, lines: dict[str, Line]) -> str:
    """How much of a disparity remains like for like, and what carries the rest."""
    adjusted = lines.get("adjusted_gap")
    if not adjusted or not report.settings.columns.features:
        return "No factors were listed that might explain it."
    remains = f"Like for like, it is {adjusted.phrase}."
    overall, carried = lines["raw_gap"].verdict != "no_material_disparity", causes(report, group)
    if not adjusted.lead:
        first = f"Like for like could not be measured. {adjusted.reason}"
    elif adjusted.verdict == "disparity":
        extent = "explain only part of it" if carried and overall else "do not explain it"
        first = joined(f"The listed factors {extent}.", remains * overall)
    elif adjusted.verdict == "inconclusive":
        first = f"Whether the listed factors explain it is not settled. {remains}"
    else:
        within = f"Like for like, it is {adjusted.phrase}, which is within the limit."
        first = joined("It comes through the listed factors." * overall, within)
    parts = [
        f"{quoted(cause.feature)} carries {words.amount('raw_gap', cause.amount)}"
        for cause in carried[:2]
    ]
    stand_ins = [quoted(cause.feature) for cause in carried if cause.stands_in]
    return joined(
        first,
        f"Of the overall gap, {listed(parts)}." if parts else None,
        f"{listed(stand_ins)} may stand in for the group." if stand_ins else None,
    )
