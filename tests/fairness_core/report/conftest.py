"""Made-up reports that fill every section, without running an audit."""

import pytest

from fairness_core.evidence import Disparities
from fairness_core.monitoring import shift_and_trend_results as equality
from fairness_core.proxy import diagnostics as proxy
from fairness_core.reasons import Reason, because
from fairness_core.remedies import search_and_survey_results as remedies
from fairness_core.report import Provenance, build_report
from fairness_core.results import (
    Bounds,
    Check,
    Drivers,
    Estimate,
    FeatureScore,
    Finding,
    GapPart,
    GroupFit,
    OfficerGap,
    Officers,
    OfficerSplit,
    PairBounds,
    Places,
    ResidualBin,
    Segment,
    SetAside,
    SetAsideShare,
)
from fairness_core.sources.summary import PeriodRecords, RecordsSummary
from fairness_core.spec import AuditSpec

FOUND, OPEN, CLEAR = "disparity", "inconclusive", "no_material_disparity"
# For each measure and verdict: the estimate. Then the half-width of its interval, and the limit.
FIGURES = {
    "raw_gap": ({FOUND: 140.0, OPEN: 45.0, CLEAR: 4.0}, 10.0, 50.0),
    "adjusted_gap": ({FOUND: 100.0, OPEN: 40.0, CLEAR: -2.0}, 10.0, 50.0),
    "impact_ratio": ({FOUND: 0.6, OPEN: 0.82, CLEAR: 0.98}, 0.03, 0.8),
    "pe_gap": ({FOUND: 0.4, OPEN: 0.03, CLEAR: -0.02}, 0.02, 0.05),
}


def estimate(measure, group, value, half, **fields):
    ends = {"low": -1, "high": 1, "range_low": -1.5, "range_high": 1.5}
    figures = {name: value + times * half for name, times in ends.items()}
    fields = {"estimator": "linear"} | figures | fields
    return Estimate(measure=measure, group=group, estimate=value, **fields)


def judged(verdicts, reference):
    """Rows for {group: a verdict, a verdict for each measure, or None if it has no figures}."""
    estimates, findings = [], []
    for group, given in verdicts.items():
        for measure, (values, half, limit) in FIGURES.items():
            verdict = given.get(measure, CLEAR) if isinstance(given, dict) else given
            key = {"measure": measure, "group": group, "reference": reference}
            if verdict is None:
                reason = because(Reason.of("not_told_apart", group=group))
                estimates.append(Estimate(**key, estimator="linear", **reason))
                findings.append(Finding(**key, verdict=OPEN, **reason))
                continue
            value = values[verdict]
            estimates.append(
                estimate(measure, group, value, half, reference=reference, p_value=0.02)
            )
            more = {"records_needed": 280_000, "reported_needed": 900}
            more |= because(Reason.of("too_few_records"))
            ends = {"low": value - 2 * half, "high": value + 2 * half}
            extra = more if verdict == OPEN else {"erasing_rho": 0.6}
            findings.append(Finding(**key, verdict=verdict, threshold=limit, **ends, **extra))
    return {"estimates": estimates, "findings": findings}


def model_bounds(groups):
    levels = [0.1, 0.3, 0.5, 0.7, 0.9]
    fits = [
        GroupFit(
            group=group,
            mean=1000 + 40 * k,
            cv=1.2,
            mape=8.0,
            **{
                name: [800 + 400 * level + 40 * k + offset for level in levels]
                for name, offset in (("quantiles", 0), ("quantiles_low", -9), ("quantiles_up", 9))
            },
            residuals=[
                ResidualBin(predicted=x, residual=3, error=4, deviation=9) for x in (900, 1200)
            ],
        )
        for k, group in enumerate(groups)
    ]
    signed = {"estimate": 40, "signed_low": 22, "signed_high": 58}
    pair = PairBounds(group=groups[-1], other=groups[0], **signed, distance=40, low=22, high=58)
    return Bounds(draws=100, levels=levels, groups=fits, pairs=[pair])


def name_results(groups):
    curve = [proxy.ReliabilityBin(predicted=p, observed=p * 0.9, count=500) for p in (0.1, 0.8)]
    measured = [
        proxy.GroupCalibration(group=group, calibration_error=0.02, auc=0.9, curve=curve)
        for group in groups
    ]
    shares = dict.fromkeys(groups, 1 / len(groups))
    held_out = proxy.HeldOutNames(part="surname", names=900, distance_closed=0.5, groups=measured)
    return {
        "proxy": proxy.ProxySummary(
            method="blend",
            rows=19_990,
            shares=shares,
            shares_stated=False,
            sources={"surname": 19_990},
            names={"surname": {"listed": 19_000, "unlisted": 990}},
        ),
        "calibration": proxy.Calibration(
            held_out=[held_out],
            implied_shares={"surname": shares},
            checks=[Check(name="held_out_calibration", passed=True)],
        ),
    }


def reach(group, reference, officer):
    blanks = [
        SetAsideShare(group=reference, share=0.002),
        SetAsideShare(group=group, share=0.12, leans=True),
    ]
    own = {"group": group, "records": 80, "low": 90, "high": 310}
    parts = {"within": 80, "between": 20}
    ends = {
        f"{part}_{end}": value + step
        for part, value in parts.items()
        for end, step in (("low", -9), ("high", 9))
    }
    officers = Officers(
        total=400,
        false_discovery=0.1,
        splits=[OfficerSplit(group=group, **parts, **ends)],
        gaps=[
            OfficerGap(officer=officer, rank=1, estimate=180, flagged=True, **own),
            OfficerGap(officer="thin", rank=2, group=group, records=12),
        ],
    )
    bands = [
        estimate(
            measure, band, value, value / 10, reference="under_20" if "gap" in measure else None
        )
        for k, band in enumerate(("under_20", "20_to_50", "50_to_80", "over_80"))
        for measure, value in (
            ("share", 0.25),
            ("mean", 1000 + 30 * k),
            ("raw_gap", 30 * k),
            ("adjusted_gap", 9 * k),
        )
    ]
    return {
        "set_aside": SetAside(groups=blanks, lowest=400, highest=2500),
        "officers": officers,
        "places": Places(kind="zip", unplaced=12, estimates=bands),
    }


def make_report(
    verdicts=None,
    *,
    name="auto-pricing",
    period="2026-01",
    reference="white",
    outcome=None,
    features=("territory", "vehicle_age"),
    truth="had_claim",
    segments=None,
    segment_column="product",
    checks=(),
    settings=None,
    officer=None,
    **found,
):
    """`segments` maps each value to verdicts like the whole's, or to None if it is withheld.

    With an `officer`, who stands out, it also has harm, places and rows set aside that lean.
    `found` replaces fields of the `Disparities`.
    """
    if verdicts is None:
        verdicts = {"black": FOUND, "hispanic": OPEN, "api": CLEAR, "aian": None}
    outcome = outcome or {"column": "premium", "favourable": "low", "threshold": 1100, "unit": "$"}
    spec = AuditSpec.model_construct(
        **dict(
            AuditSpec(
                name="audit",
                records="records.csv",
                columns={
                    "surname": "last",
                    "features": features,
                    "truth": truth,
                    "officer": "broker",
                },
                outcome=outcome,
                notify={"webhook": "https://hooks.example/secret-token"},
            )
        )
        | {"name": name, "reference_group": reference, "segments": (segment_column,)}
        | (settings or {})
    )
    measured = [group for group, verdict in verdicts.items() if verdict]
    groups = [reference, *measured]
    rows = judged(verdicts, reference)
    for group in groups:
        rows["estimates"] += [
            estimate("share", group, 1 / len(groups), 0.01),
            estimate("mean", group, 1000.0, 8.0),
            estimate("favourable_rate", group, 0.6 if group == reference else 0.36, 0.02),
            estimate("prevalence", group, 0.2 if group == reference else 0.3, 0.02),
        ]
    for group in measured:
        rows["estimates"] += [
            estimate("raw_gap", group, 30.0, 4.0, estimator="weighting", headline=False),
            estimate("denial_odds_ratio", group, 1.4, 0.1),
            estimate("standardized_mean_difference", group, 0.2, 0.05),
        ]
    if officer:
        rows["estimates"] += [
            estimate("harm", measured[0], 351_234.0, 20_000.0),
            estimate("people_affected", measured[0], 3512.0, 100.0),
        ]
        found = reach(measured[0], reference, officer) | found
    parts = [
        GapPart(
            group=group,
            feature=feature,
            estimate=20.0 + k,
            low=15.0 + k,
            high=25.0 + k,
            separation=0.1 + 0.4 * k,
        )
        for group in measured
        for k, feature in enumerate([*features, None])
    ]
    scores = [FeatureScore(feature=feature, stand_in=0.2, importance=0.1) for feature in features]
    in_segments = [
        Segment(column=segment_column, value=value, rows=900, **judged(some, reference))
        if some
        else Segment(column=segment_column, value=value, rows=None, reason="Too few people.")
        for value, some in (segments or {}).items()
    ]
    alarm = equality.ShiftTest(
        kind="prior_shift", group=groups[-1], before=0.2, after=0.5, size=0.3, p_value=0, alarm=True
    )
    counts = PeriodRecords(audited=19_990, reasons={"the outcome is missing": 10})
    findings = rows.pop("findings")
    built = build_report(
        spec,
        period,
        records=RecordsSummary(periods={period: counts}),
        disparities=Disparities(
            **rows,
            groups=[reference, *verdicts],
            names_leak=any("z_surname" in check.figures for check in checks),
            drivers=Drivers(parts=parts, features=scores),
            **{"membership": "proxied"} | found,
        ),
        equality=equality.Equality(basis="estimated", truth_arrived=0.0),
        shift=equality.PrevalenceShift(baseline=["2025-12"], tests=[alarm]),
        bounds=model_bounds(groups),
        provenance=Provenance(inputs={f"{name}.csv": "ab" * 32}, settings="cd" * 32),
        checks=checks,
        **name_results(groups),
    )
    return built.model_copy(update={"findings": findings, "segments": in_segments})


def make_trend(report, periods=("2025-11", "2025-12", "2026-01")):
    series = [
        equality.Series(
            measure=finding.measure,
            group=finding.group,
            periods=list(periods),
            estimates=[report.headline(finding.measure, finding.group)] * len(periods),
            verdicts=[finding.verdict] * len(periods),
            findings=[finding] * len(periods),
        )
        for finding in report.findings
    ]
    first = report.findings[0]
    change = equality.Change(
        measure=first.measure,
        group=first.group,
        period=periods[-1],
        previous_period=periods[-2],
        before=3.0,
        after=140.0,
        moved=True,
        verdict_before=CLEAR,
        verdict_after=FOUND,
    )
    pooled = equality.Pooled(periods=list(periods), estimate=report.estimates[0], finding=first)
    return equality.Trend(periods=list(periods), series=series, changes=[change], pooled=[pooled])


def make_remedies(group):
    """A search and a survey's plan for one group, by their fields in a report."""

    def near(value, half):
        return remedies.Interval(estimate=value, low=value - half, high=value + half)

    about = {"period": "2026-01", "outcome": "premium", "reference": "white"}
    recipe = remedies.Recipe(family="linear", target="truth", dropped=("territory",))
    rule = {"name": recipe.name, "recipe": recipe, "performance": 0.71}
    better = remedies.Alternative(
        **rule,
        features=["vehicle_age"],
        disparity={group: near(30, 9)},
        loss=near(0.004, 0.003),
        disparity_change={group: near(-110, 8)},
        outcome_change={group: near(-90, 7), "white": near(20, 2)},
        group=group,
        finalist=True,
    )
    today = {"name": "today's decisions", "features": [], "performance": 0.72}
    search = remedies.Alternatives(
        **about,
        groups=[group],
        target="truth",
        metric="auc",
        held_equal="total",
        tolerance=0.01,
        loss_against=today["name"],
        rows={"train": 10_000, "choose": 4000, "held_out": 6000},
        seed=0,
        baseline=remedies.Baseline(**today, disparity={group: near(140, 15)}),
        alternatives=[better],
        recommended=better.name,
        conclusion=f"Recommended: {better.name}.",
        notes=["Test it on another period."],
        searched=[remedies.Trial(**rule, loss=0.003, disparity={group: 28})],
    )
    widths = {"half_width": 21, "half_width_if_half_answer": 30}
    telling = {"from_probability": 0.6, "from_names": 0.9, "from_both": 0.9}
    telling |= {"share": 0.2, "largest_share": 0.3}
    plan = remedies.SurveyPlan(
        **about,
        size=500,
        eligible=19_990,
        uniform_share=0.3,
        lowest_probability=0.008,
        highest_probability=0.2,
        precision=[remedies.Precision(group=group, **widths, random_equivalent=950)],
        disclosure=[remedies.Disclosure(group=group, **telling)],
    )
    return {"alternatives": search, "survey": plan}


@pytest.fixture(scope="session")
def remedies_for():
    return make_remedies


@pytest.fixture(scope="session")
def report_of():
    return make_report


@pytest.fixture(scope="session")
def trend_of():
    return make_trend


@pytest.fixture(scope="session")
def report():
    failed = Check(name="name_independence", passed=False, figures={"z_surname": 6.0})
    segments = {"basic": {"black": FOUND, "api": None}, "fleet": None}
    return make_report(segments=segments, checks=[failed])


@pytest.fixture(scope="session")
def report_with():
    """A report in which every text that a user chooses begins with the given one."""

    def make(text):
        group = f"{text} g"
        report = make_report(
            {group: FOUND, f"{text} h": OPEN, f"{text} i": None},
            name=text,
            reference=f"{text} r",
            outcome={"column": f"{text} y", "favourable": "low", "threshold": 1100},
            features=(f"{text} x",),
            truth=f"{text} t",
            segment_column=f"{text} s",
            segments={text: {group: FOUND}, f"{text} w": None},
            checks=[Check(name="overlap", passed=False, message=f"Many records of {group}.")],
            officer=f"{text} o",
        )
        return report.model_copy(update=make_remedies(group))

    return make
