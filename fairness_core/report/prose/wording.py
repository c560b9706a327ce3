"""The one name of each verdict and measure, and figures in an audit's own terms.

Every difference is the group's figure minus the reference's. Tables sign it; sentences say "more"
or "less". "Points" are always percentage points.
"""

import math
import re
import statistics
from collections.abc import Iterable
from itertools import chain

from fairness_core.evidence import QUANTILES
from fairness_core.group_words import group_label
from fairness_core.reasons import WORDS
from fairness_core.report.model import Report
from fairness_core.report.prose.text import (
    NO_FIGURE,
    Unit,
    capital,
    fixed,
    humanize,
    listed,
    percent,
    quoted,
    roughly,
    sentence,
)
from fairness_core.results import Estimate, Explained, Finding
from fairness_core.score_results import ERROR_RATES, harmful_error
from fairness_core.spec import Question

GAPS = ("raw_gap", "adjusted_gap")
LOSS_GAP = "loss_ratio_gap"
QUANTILE_GAPS = {
    gap: [f"{prefix}quantile_gap_{percent}" for percent in QUANTILES]
    for gap, prefix in zip(GAPS, ("", "adjusted_"), strict=True)
}
"""For each gap in means, the measures of the same gap at quantiles."""

VERDICTS = {
    "disparity": "Disparity",
    "inconclusive": "Inconclusive",
    "no_material_disparity": "No material disparity",
}
"""From worst to best."""
NOT_ASSESSED = "not_assessed"
"""No verdict, but the state of a small group that cannot be found or shown."""
STATES = VERDICTS | {NOT_ASSESSED: "Not assessed"}

COMPARISONS = {
    "raw_gap": "Raw gap",
    "adjusted_gap": "Adjusted gap",
    "impact_ratio": "Adverse impact ratio",
    "adverse_rate_gap": "Adverse rate gap",
    "pe_gap": "Proportional equality",
    LOSS_GAP: "Loss ratio gap",
}
"""The measures that get a verdict. Summary, charts and trend all call them this."""
AGAINST_RESULTS = {
    "risk_adjusted_gap": "Risk-adjusted gap",
    "false_positive_rate_gap": "False positive rate gap",
    "false_negative_rate_gap": "False negative rate gap",
    "auc_gap": "AUC gap",
    "outcome_test": "Robust outcome test",
}
"""Those that a report has only once its truth has arrived."""
COMPARISONS |= AGAINST_RESULTS
LEVEL_OF = {f"{level}_gap": level for level in (*ERROR_RATES, "auc")}
LEVEL_OF["outcome_test"] = "success_rate"
"""For a gap against results, the measure whose difference it is."""

GLOSSES = {
    "raw_gap": "overall",
    "adjusted_gap": "like for like",
    "impact_ratio": "good outcomes",
    "adverse_rate_gap": "bad outcomes",
    "pe_gap": "against real results",
    LOSS_GAP: "against losses",
}
"""What stands beside each of those terms, for a reader who does not know it."""
GLOSSES |= dict.fromkeys((f"{rate}_gap" for rate in ERROR_RATES), "good cases misjudged") | {
    "risk_adjusted_gap": "at equal risk",
    "auc_gap": "how well the score ranks",
    "outcome_test": "a higher standard",
}
FOUR_FIFTHS = 0.8
"""The impact ratio in the EEOC's Uniform Guidelines, 29 CFR 1607.4(D)."""

MEASURES = COMPARISONS | {
    "share": "Share of records",
    "favourable_rate": "Rate of good outcomes",
    "impact_ratio_most_favoured": "Impact ratio to the most favoured group",
    "denial_odds_ratio": "Odds ratio",
    "marginal_effect": "Raw gap in good outcomes",
    "adjusted_marginal_effect": "Average marginal effect",
    "auc": "AUC",
    "success_rate": "Good results after a good outcome",
    "rate_bounds": "Bounds on the rate",
    "rate_gap_bounds": "Bounds on the gap in rates",
}

OFFICERS = (
    *("broker", "dealer", "agent", "underwriter", "originator", "adjuster", "producer"),
    *("loan officer", "officer", "branch"),
)
"""What those who decide are called, if their column's name has one of these words."""

ESTIMATORS = {
    "reported": "Reported groups",
    "assisted": "Names, corrected by reported groups",
    "weighting": "Usual BISG weighting",
    "highest_probability": "Most likely group",
    "leaned": "Linear, corrected",
    "em": "EM",
}

DISCLAIMER = (
    "The limits are this audit’s own settings. Nothing here is a statement of legal compliance, "
    "or about any one person."
)


def period_name(period: str) -> str:
    return "All records" if period == "all" else period


def attribute_name(question: Question) -> str:
    return question.attribute.replace("_", " and ")


def question_title(question: Question) -> str:
    return f"{capital(question.outcome)} by {attribute_name(question)}"


def heading(report: Report) -> str:
    """Which report it is. The question is named only where the audit has several."""
    question = f"{question_title(report.question)}, " * (report.settings.policy.questions > 1)
    return f"{report.audit}, {question}{period_name(report.period)}"


def state(finding: Finding | None) -> str | None:
    """The key in `STATES` by which a finding is shown."""
    if not finding:
        return None
    return finding.verdict if finding.assessed else NOT_ASSESSED


def worst(verdicts: Iterable[str]) -> str:
    """With no verdict at all, nothing is ruled out."""
    return min(verdicts, key=list(VERDICTS).index, default="inconclusive")


FIRM_BASELINE = 0.8
"""A gap is also told as a percentage only if the baseline's interval starts above this share of
it. A judgement: the percentage is then right within a quarter, and a baseline near 0 gives none."""

_RATES = {"share", "favourable_rate", "prevalence", "rate_bounds"}
_RATE_GAPS = {
    "adverse_rate_gap",
    "marginal_effect",
    "adjusted_marginal_effect",
    "rate_gap_bounds",
    LOSS_GAP,
}
_RATIOS = {"loss_ratio", "capped_loss_ratio", "uncapped_loss_ratio", "claim_frequency"}
_AMOUNTS = {"mean", "earned_premium", "discrimination_free_price", "claim_severity"}
_AMOUNTS |= {"capped_claim_severity", "uncapped_claim_severity", "unaware_price"}
_AMOUNT_GAPS = {*GAPS, *chain(*QUANTILE_GAPS.values()), "regression_coefficient"}
_AMOUNT_GAPS |= {"pure_premium_gap", "proxy_effect", "total_proxy_effect"}
_RATES |= {*ERROR_RATES, "success_rate"}
_RATE_GAPS |= {*(f"{rate}_gap" for rate in ERROR_RATES), "outcome_test", "calibration_gap"}
_AMOUNT_GAPS |= {"risk_adjusted_gap"}
_SIGNED = {*_AMOUNT_GAPS, *_RATE_GAPS, "auc_gap", "pe_gap", "standardized_mean_difference"}


class Wording:
    """Names and figures in the terms of one audit: its groups, its outcome and its precision."""

    def __init__(self, report: Report) -> None:
        self._report, self._outcome = report, report.settings.outcome
        self._binary = self._outcome.kind == "binary"
        self._unit = Unit.named(self._outcome.unit)
        self._decimals = _decimals(report, self.limit)
        taken = set(report.groups)
        labels = {key: group_label(key, report.question.attribute) for key in report.groups}
        self._labels = {key: label for key, label in labels.items() if label not in taken}
        self.reference = self.group(report.settings.reference_group)
        self.truth = quoted(report.settings.columns.truth)
        estimated = "estimated " * (report.true_rates.basis != "observed")
        self.truth_rate = f"{estimated}rate of {self.truth}"
        is_good = (self._outcome.favourable == "high") == bool(self._outcome.predicts)
        self.deserving = f"for whom {self.truth} is {'yes' if is_good else 'no'}"
        """Those whose real result was good."""
        self.against = 1 if self._outcome.favourable == "low" else -1
        """The sign of a gap that is bad for the group."""

    def group(self, key: str | None) -> str:
        return self._labels.get(key or "", key or NO_FIGURE)

    def groups(self, keys: Iterable[str]) -> list[str]:
        return [self.group(key) for key in keys]

    def labelled(self, text: str) -> str:
        """A sentence of the product's own, with the keys of groups in it as their labels."""
        return re.sub(r"(?<![\w“\"])\w+", lambda word: self._labels.get(word[0], word[0]), text)

    def reason(self, row: Explained, subject: str | None = None) -> str:
        """Why a row has no figure or no verdict. The `subject` is called "the group"."""
        if not row.why or row.why.code not in WORDS:
            return sentence(row.reason or "Not computed.")
        return row.why.worded(
            lambda key: "the group" if key == subject else f"the {self.group(key)} group"
        )

    def missing(self, rows: Iterable[Estimate]) -> dict[str, list[str]]:
        """Each reason for a null figure, with the groups that it holds for."""
        groups: dict[str, dict[str, None]] = {}
        for row in rows:
            if row.estimate is None and row.reason:
                groups.setdefault(self.reason(row, row.group), {})[self.group(row.group)] = None
        return {reason: list(names) for reason, names in groups.items()}

    def firmness(self, finding: Finding) -> str | None:
        """Why a finding is inconclusive, or what it would take to undo its verdict."""
        if finding.reason:
            return self.reason(finding, finding.group)
        if finding.erasing_rho is None:
            return None
        if finding.erasing_rho > 1:
            return "No ρ would undo it."
        return f"ρ of {finding.erasing_rho:.2f} would undo it."

    def measure(self, key: str) -> str:
        own = {"mean": capital(self.outcome), "prevalence": f"Rate of {self.truth}"}
        return own.get(key) or MEASURES.get(key) or humanize(key)

    def gloss(self, key: str) -> str:
        if key == "impact_ratio" and self._report.settings.policy.min_impact_ratio == FOUR_FIFTHS:
            return "four-fifths rule"
        return GLOSSES.get(key, "")

    def subject(self, key: str) -> str:
        """A measure's name inside a sentence."""
        if key == "pe_gap":
            return "the proportional equality gap"
        if key == "auc_gap":
            return "the AUC gap"
        return (
            f"the {COMPARISONS[key].lower()}" if key in COMPARISONS else quoted(self.measure(key))
        )

    def officers(self, count: int = 2) -> str:
        """Those who decide, by the word in their column's name: "brokers"."""
        column = re.sub("[^a-z]+", " ", (self._report.settings.columns.officer or "").lower())
        noun = next((word for word in OFFICERS if word in column), "decision maker")
        return noun + ("es" if noun.endswith("ch") else "s") * (count != 1)

    def title(self, key: str) -> str:
        """A measure's name with what it is about, for a chart."""
        if key in GAPS:
            return f"{self.measure(key)} in the {self.outcome}"
        about = {
            "impact_ratio": f"how often {self.favourable_decision}",
            "favourable_rate": f"how often {self.favourable_decision}",
            "adverse_rate_gap": f"how much more often {self.adverse_decision}",
            "pe_gap": f"how far decisions depart from what {self.truth} warrants",
        }
        return ": ".join(filter(None, (self.measure(key), about.get(key))))

    def in_units(self, measure: str) -> str:
        """What a title adds so that `brief` figures can be read: ", in basis points"."""
        unit = self.unit(measure)
        return f", in{unit.after}" * (unit != unit.brief)

    @staticmethod
    def estimator(key: str) -> str:
        return ESTIMATORS.get(key) or humanize(key)

    @property
    def outcome(self) -> str:
        """What a gap is a gap in: "average premium", or "rate of “decision: Approved”"."""
        outcome = self._outcome
        if not self._binary:
            return outcome.label if outcome.per else f"average {outcome.label}"
        if outcome.name:
            return outcome.name if outcome.name.endswith("rate") else f"{outcome.name} rate"
        if not outcome.positives:
            return f"rate of {quoted(outcome.label)}"
        return f"rate of {quoted(f'{outcome.column}: {self._positives}')}"

    @property
    def _positives(self) -> str:
        return listed(list(self._outcome.positives), "or")

    def decision(self, *, positive: bool) -> str:
        """One side of the decision: "premium is below $1,100"."""
        outcome = self._outcome
        if self._binary or outcome.threshold is None:
            if outcome.name:
                return f"the decision is {'' if positive else 'not '}{quoted(outcome.name)}"
            word = quoted(self._positives or "yes")
            return f"{quoted(outcome.column)} is {'' if positive else 'not '}{word}"
        cut = self.stated(outcome.threshold)
        return f"{outcome.label} is {'at least' if positive else 'below'} {cut}"

    def stated(self, amount: float) -> str:
        """An amount from the settings, in the outcome's unit and with all its digits."""
        return self._unit.around(f"{amount:,.15g}".replace("-", "−"))

    @property
    def limit(self) -> float | None:
        """Where a gap becomes a disparity, if any gap was judged."""
        limits = (f.threshold for f in self._report.findings if f.measure in GAPS)
        return next((limit for limit in limits if limit is not None), None)

    @property
    def favourable_decision(self) -> str:
        return self.decision(positive=self._outcome.favourable == "high")

    @property
    def adverse_decision(self) -> str:
        return self.decision(positive=self._outcome.favourable != "high")

    def worse(self, measure: str) -> int:
        """Which way a judged measure moves when the group fares worse: up (1) or down (-1)."""
        harmful = f"{harmful_error(self._outcome)}_gap"
        if measure in LEVEL_OF:
            return 1 if measure in (harmful, "outcome_test") else -1
        return {"impact_ratio": -1, "adverse_rate_gap": 1, LOSS_GAP: -1}.get(measure, self.against)

    def in_percent(self, measure: str) -> bool:
        """Whether the measure is stored as a fraction, and shown times 100."""
        is_rate = self._binary and measure in ("mean", *GAPS, "risk_adjusted_gap")
        is_ratio = measure in _RATIOS or measure.startswith("impact_ratio")
        return is_rate or is_ratio or measure in _RATES | _RATE_GAPS

    def unit(self, measure: str) -> Unit:
        if measure == "harm":
            return self._unit if self._outcome.is_money else Unit("$")
        if self.in_percent(measure):
            unit = Unit(after="%")
        else:
            unit = self._unit if self._in_outcome_units(measure) else Unit()
        return unit.difference if measure in _SIGNED else unit

    def number(self, measure: str, value: float | None) -> str:
        """A figure with its whole unit: "+$61", "34.0%", "−4.1 percentage points"."""
        if value is None:
            return NO_FIGURE
        return self.unit(measure).around(self._digits(measure, value))

    def brief(self, measure: str, value: float | None) -> str:
        """A figure under a title that names its unit: "+$61", "34.0%", "−4.1"."""
        if value is None:
            return NO_FIGURE
        return self.unit(measure).brief.around(self._digits(measure, value))

    def span(self, measure: str, low: float | None, high: float | None) -> str:
        if low is None or high is None:
            return NO_FIGURE
        return f"{self.brief(measure, low)} to {self.brief(measure, high)}"

    def amount(self, measure: str, value: float) -> str:
        """The size of a gap, without its direction."""
        return self.number(measure, abs(value)).lstrip("+")

    def size(self, measure: str, value: float, *, relative: bool = False) -> str:
        """A judged figure in words: "$148 more", "$148 (14%) more", "72% as often"."""
        if measure == "impact_ratio":
            return f"{self.number(measure, value)} as often"
        if measure == "pe_gap":
            return f"a difference of {self.number(measure, value)}"
        share = self._share_of_baseline(value) if relative and measure in GAPS else None
        aside = f" ({share})" if share else ""
        return f"{self.amount(measure, value)}{aside} {_way(measure, value)}"

    def range(self, measure: str, low: float, high: float) -> str:
        """Its range in words: "$47 to $75 more", or "$12 less to $30 more"."""
        if measure == "impact_ratio":
            return f"{self.span(measure, low, high)} as often"
        if measure == "pe_gap":
            return self.span(measure, low, high)
        if low < 0 <= high:
            far_end = f"{self.brief(measure, high).lstrip('+')} {_way(measure, high)}"
            return f"{self.size(measure, low)} to {far_end}"
        near, far = sorted((low, high), key=abs)
        return f"{self.brief(measure, abs(near)).lstrip('+')} to {self.size(measure, far)}"

    def baseline(self, measure: str, group: str) -> str:
        """What completes `size`: "than the White average of $1,078"."""
        reference = self._report.settings.reference_group
        if measure == "pe_gap":
            return "from what results warrant"
        if measure == "adverse_rate_gap":
            return f"often than for the {self.reference} group"
        if measure == LOSS_GAP:
            usual = self.level("loss_ratio", reference)
            return f"than the {self.reference} loss ratio" + f" of {usual}" * bool(usual)
        if level := LEVEL_OF.get(measure):
            own, usual = (self.level(level, each) for each in (group, reference))
            figures = f" ({own} against {usual})" * bool(own and usual)
            return f"{'often ' * (level != 'auc')}than for the {self.reference} group{figures}"
        if measure == "risk_adjusted_gap":
            return f"than for the {self.reference} group at the same predicted risk"
        if measure == "adjusted_gap":
            return f"than for the {self.reference} group with the same listed factors"
        if measure == "impact_ratio":
            own, usual = (self.level("favourable_rate", each) for each in (group, reference))
            rates = f" ({own} against {usual})" * bool(own and usual)
            return f"as for the {self.reference} group{rates}"
        figure = self.level("mean", reference)
        is_ratio = self._outcome.per and not (self._outcome.is_money or self._report.losses)
        noun = "rate" if self._binary else "ratio" if is_ratio else "average"
        return f"than the {self.reference} {noun}" + f" of {figure}" * bool(figure)

    def level(self, measure: str, group: str) -> str:
        """A group's own figure, or nothing if it has none."""
        row = self._report.headline(measure, group)
        return self.number(measure, row.estimate) if row and row.estimate is not None else ""

    def _share_of_baseline(self, gap: float) -> str | None:
        """A percentage of a percentage would be misread, and one of nearly nothing is noise."""
        row = self._report.headline("mean", self._report.settings.reference_group)
        if not row or row.estimate is None or row.low is None:
            return None
        if "percent" in self.unit("raw_gap").after:
            return None
        if row.low <= FIRM_BASELINE * abs(row.estimate) or row.estimate + gap <= 0:
            return None
        share = abs(gap) / row.estimate
        return percent(share, 0 if share >= 0.02 else 1)

    def _in_outcome_units(self, measure: str) -> bool:
        return not self._binary and measure in _AMOUNTS | _AMOUNT_GAPS

    def _digits(self, measure: str, value: float) -> str:
        if measure.startswith("impact_ratio"):
            limit = self._report.settings.policy.min_impact_ratio
            return fixed(100 * max(value, 0), 0, edge=100 * limit)
        signed = measure in _SIGNED
        if measure in ("harm", "people_affected", "total_proxy_effect"):
            return fixed(roughly(value), 0, signed=signed)
        if measure in (*_RATIOS, LOSS_GAP):
            return fixed(100 * value, 1, signed=signed, edge=0)
        if self.in_percent(measure):
            # A normal interval can run past what a rate, or a gap in rates, can be.
            return fixed(100 * min(max(value, -signed), 1), 1, signed=signed, edge=0)
        decimals = self._decimals if self._in_outcome_units(measure) else 2
        decimals += measure in ("auc", "auc_gap")
        is_money = self._in_outcome_units(measure) and self._unit.before
        if is_money and (decimals == 1 or (decimals == 0 and 0.005 <= abs(value) <= 0.5)):
            decimals = 2  # Money has cents or none.
        return fixed(value, decimals, signed=signed, edge=0)


def _way(measure: str, value: float) -> str:
    if measure == LOSS_GAP:
        return "higher" if value >= 0 else "lower"
    return "more" if value >= 0 else "less"


def _decimals(report: Report, limit: float | None) -> int:
    """As many as give two digits to the typical gap's interval, or to the limit if it is wider."""
    widths = [
        row.high - row.low
        for row in report.estimates
        if row.headline and row.measure in GAPS
        if row.low is not None and row.high is not None and row.high > row.low
    ]
    if not widths:
        return 2
    scale = max(statistics.median_low(widths), abs(limit or 0))
    return min(max(1 - math.floor(math.log10(scale)), 0), 12)
