"""The words and number formats that every form of a report shares."""

import math
import re
import statistics
import unicodedata
from collections.abc import Iterable

from fairness_core.report.model import Report
from fairness_core.results import Estimate, Finding

GAPS = ("raw_gap", "adjusted_gap")

VERDICTS = {
    "disparity": "Disparity",
    "inconclusive": "Inconclusive",
    "no_material_disparity": "No material disparity",
}
"""From worst to best."""

MEASURES = {
    "share": "Share of records",
    "mean": "Average",
    "raw_gap": "Raw gap",
    "adjusted_gap": "Adjusted gap",
    "favourable_rate": "Favourable rate",
    "impact_ratio": "Impact ratio",
    "impact_ratio_most_favoured": "Impact ratio to the most favoured group",
    "prevalence": "True rate",
    "pe_gap": "Proportional equality gap",
    "marginal_effect": "Marginal effect",
    "denial_odds_ratio": "Denial odds ratio",
    "standardized_mean_difference": "Standardized mean difference",
    "regression_coefficient": "Regression coefficient",
    "rate_bounds": "Bounds on the rate",
    "rate_gap_bounds": "Bounds on the gap in rates",
}

ESTIMATORS = {
    "reported": "Reported groups",
    "assisted": "Names, corrected by reported groups",
    "linear": "Linear",
    "mixture": "Mixture",
    "weighting": "Usual BISG weighting",
    "highest_probability": "Most likely group",
    "doubly_robust": "Doubly robust",
    "em": "EM",
    "scaled_average": "Scaled average",
}

# Only for display: any other word for a group is shown as the user wrote it.
CENSUS_LABELS = {
    "white": "White",
    "black": "Black",
    "hispanic": "Hispanic",
    "api": "Asian or Pacific Islander",
    "aian": "American Indian or Alaska Native",
    "multiracial": "Multiracial",
}

_RATES = {"share", "favourable_rate", "prevalence", "rate_bounds"}
_RATE_GAPS = {"marginal_effect", "rate_gap_bounds"}
_SIGNED = {*GAPS, *_RATE_GAPS, "pe_gap", "standardized_mean_difference", "regression_coefficient"}
_DIRECTION_MARKS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
NO_FIGURE = "–"


def plain(text: str) -> str:
    """Text on one line, without the characters that drive a terminal or reverse what follows."""
    if text.isprintable():
        return text
    kept = (c for c in text if unicodedata.bidirectional(c) not in _DIRECTION_MARKS)
    return "".join(" " if unicodedata.category(c) in ("Cc", "Zl", "Zp") else c for c in kept)


def humanize(key: str) -> str:
    """One of the product's own keys, such as `name_independence`, as words."""
    return sentence(key.replace("_", " ")).removesuffix(".")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?", "!")) else ".")


def listed(items: list[str], word: str = "and") -> str:
    """Items as prose: "a, b and c"."""
    separator = "; " if any(f" {word} " in item or "," in item for item in items) else ", "
    return f" {word} ".join(filter(None, [separator.join(items[:-1]), *items[-1:]]))


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def fixed(value: float, decimals: int, *, signed: bool = False, edge: float | None = None) -> str:
    """A number with a true minus sign. It gains digits rather than be rounded onto `edge`."""
    if edge is not None and not math.isclose(value, edge, abs_tol=1e-12):
        tried = range(decimals, decimals + 3)
        decimals = next((d for d in tried if round(value, d) != round(edge, d)), decimals)
    sign = "+" if signed and round(value, decimals) else ""
    return f"{value:{sign}z,.{decimals}f}".replace("-", "−")


def percent(share: float | None, decimals: int = 1) -> str:
    return NO_FIGURE if share is None else fixed(100 * share, decimals, edge=0) + "%"


def significant(value: float | None) -> str:
    """A statistic of unknown scale, to three digits or to the unit."""
    if value is None:
        return NO_FIGURE
    return (f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}").replace("-", "−")


def roughly(count: int) -> str:
    return f"{round(count, 2 - len(str(count))):,}"


class Wording:
    """Names and figures in the terms of one audit: its groups, its outcome and its precision."""

    def __init__(self, report: Report) -> None:
        self._settings = report.settings
        self._binary = report.settings.outcome.kind == "binary"
        self._decimals = _decimals(report)
        taken = set(report.groups)
        self._labels = {k: v for k, v in CENSUS_LABELS.items() if k in taken and v not in taken}
        self.reference = self.group(report.settings.reference_group)

    def group(self, key: str | None) -> str:
        return self._labels.get(key or "", key or NO_FIGURE)

    def missing(self, rows: Iterable[Estimate]) -> dict[str, list[str]]:
        """Each reason for a null figure, with the groups that it holds for."""
        groups: dict[str, dict[str, None]] = {}
        for row in rows:
            if row.estimate is None and row.reason:
                reason = self.reason(row.reason, row.group)
                groups.setdefault(reason, {})[self.group(row.group)] = None
        return {reason: list(names) for reason, names in groups.items()}

    def reason(self, text: str, subject: str | None = None) -> str:
        """A stage's reason, with labels for the census keys, and "them" for the `subject`."""

        def label(word: re.Match[str]) -> str:
            key = word[0]
            return "them" if key == subject and key in self._labels else self.group(key)

        return sentence(re.sub(r"[\w-]+", label, text))

    def firmness(self, finding: Finding) -> str | None:
        """Why a finding is inconclusive, or what it would take to undo its verdict."""
        if finding.reason:
            return self.reason(finding.reason)
        if finding.erasing_rho is None:
            return None
        if finding.erasing_rho > 1:
            return "No ρ would undo it."
        return f"ρ of {finding.erasing_rho:.2f} would undo it."

    @staticmethod
    def measure(key: str) -> str:
        return MEASURES.get(key) or humanize(key)

    @staticmethod
    def estimator(key: str) -> str:
        return ESTIMATORS.get(key) or humanize(key)

    @property
    def outcome(self) -> str:
        """What a gap is a gap in: "average premium", or "rate of “decision: Approved”"."""
        outcome = self._settings.outcome
        if not self._binary:
            return f"average {outcome.column}"
        return f"rate of “{': '.join(filter(None, (outcome.column, outcome.positive)))}”"

    @property
    def favourable_decision(self) -> str:
        outcome = self._settings.outcome
        high = outcome.favourable == "high"
        if self._binary or outcome.threshold is None:
            return f"“{outcome.column}” is {'' if high else 'not '}“{outcome.positive or 'yes'}”"
        return f"{outcome.column} is {'at least' if high else 'below'} {outcome.threshold:,.15g}"

    def in_percent(self, measure: str) -> bool:
        """Whether the measure is a rate or a difference of rates, and so shown times 100."""
        return measure in _RATES | _RATE_GAPS or (self._binary and measure in ("mean", *GAPS))

    def unit(self, measure: str) -> str:
        if not self.in_percent(measure):
            return ""
        return " points" if measure in _SIGNED else "%"

    def number(self, measure: str, value: float | None) -> str:
        """A figure as tables show it: "+61.2", "34.0%", "−4.1 points", "0.72"."""
        return NO_FIGURE if value is None else self._digits(measure, value) + self.unit(measure)

    def span(self, measure: str, low: float | None, high: float | None) -> str:
        if low is None or high is None:
            return NO_FIGURE
        return f"{self._digits(measure, low)} to {self.number(measure, high)}"

    def amount(self, measure: str, value: float) -> str:
        """The size of a gap, without its direction."""
        return self.number(measure, abs(value)).lstrip("+")

    def size(self, measure: str, value: float) -> str:
        """A judged figure in words: "61.2 higher", "72% as often", "12 points harsher"."""
        return " ".join(self._parts(measure, value))

    def doubt(self, measure: str, low: float, high: float) -> str:
        """Its range in words: "47 to 75 higher", or "12 lower to 30 higher"."""
        ends = (high, low) if high < 0 else (low, high)
        (first, way), (last, last_way) = (self._parts(measure, end) for end in ends)
        # The unit is in the size, which always stands beside this.
        text = f"{first}{f' {way}' * (way != last_way)} to {last} {last_way}"
        return text.replace(" points", "")

    def _parts(self, measure: str, value: float) -> tuple[str, str]:
        if measure == "impact_ratio":
            limit = 100 * self._settings.policy.min_impact_ratio
            return fixed(100 * max(value, 0), 0, edge=limit) + "%", "as often"
        if measure == "pe_gap":
            harsher = (value >= 0) == (self._settings.outcome.favourable == "low")
            points = fixed(100 * abs(value), 0, edge=0)
            return f"{points} points", "harsher" if harsher else "kinder"
        return self.amount(measure, value), "higher" if value >= 0 else "lower"

    def _digits(self, measure: str, value: float) -> str:
        signed = measure in _SIGNED
        if self.in_percent(measure):
            return fixed(100 * value, 1, signed=signed, edge=0)
        if measure.startswith("impact_ratio"):
            return fixed(value, 2, edge=self._settings.policy.min_impact_ratio)
        in_units = not self._binary and measure in ("mean", *GAPS, "regression_coefficient")
        return fixed(value, self._decimals if in_units else 2, signed=signed, edge=0)


def _decimals(report: Report) -> int:
    """As many as give the typical gap's interval two digits. More would be false precision."""
    widths = [
        row.high - row.low
        for row in report.estimates
        if row.headline and row.measure in GAPS
        if row.low is not None and row.high is not None and row.high > row.low
    ]
    if not widths:
        return 2
    return min(max(1 - math.floor(math.log10(statistics.median_low(widths))), 0), 12)
