"""Sex and race by sex from names alone, through the steps that a user's file takes."""

from collections.abc import Iterator

import pandas as pd

from benchmarks.real_people.panel import COMPARED, MIN_PEOPLE, REFERENCE, Case, cases
from fairness_core.api import Run, frame_settings
from fairness_core.checks import failures
from fairness_core.data.sample import Sample
from fairness_core.inference.assessor import Assessor
from fairness_core.measures.gaps import headline_gaps
from fairness_core.membership.fitting import fit_membership
from fairness_core.proxy import NameProxy
from fairness_core.spec import FEMALE, MALE, AuditSpec
from fairness_core.verdicts.judge import judged


def read(roster: str, people: pd.DataFrame, name_proxy: NameProxy) -> tuple[AuditSpec, Run]:
    """A review of all the roster's outcomes that sees only its names."""
    own = cases({roster: people})
    outcomes = [
        case.spec.outcome.model_dump(include={"kind", "favourable", "limit"}, exclude_none=True)
        | {"name": case.outcome, "column": case.outcome}
        for case in own
    ]
    settings = {
        "attributes": ["race", "sex", "race_sex"],
        "columns": {"surname": "last", "first_name": "first"},
        "outcomes": outcomes,
    }
    frame = people[["first", "last"]].assign(**{case.outcome: case.values for case in own})
    spec = frame_settings(settings, roster)
    return spec, Run.of(frame, spec, name_proxy)


def barring_checks(found: Run) -> list[str]:
    """The failed checks that would forbid an all-clear. These rosters should have none."""
    return [
        check.name for check in failures([*found.checks, *found.get("proxy_calibration").checks])
    ]


def gaps(roster: str, people: pd.DataFrame, spec: AuditSpec, found: Run) -> Iterator[dict]:
    """Each raw gap by sex and by race and sex, against the one from the recorded attribute."""
    if "sex" not in people:
        return
    sex = people["sex"].map({"F": FEMALE, "M": MALE})
    race = people["group"].where(people["group"].isin([REFERENCE, *COMPARED]))
    recorded = {"sex": sex, "race_sex": race + "_" + sex}
    for asked in (spec.asking(q) for q in spec.questions if q.attribute in recorded):
        values, group = Case(roster, asked.outcome.column, people).values, recorded[asked.attribute]
        true = values.groupby(group).mean()[group.value_counts() >= MIN_PEOPLE]
        true -= true[asked.reference_group]
        sample = Sample.asked(found.get("table"), asked)
        assessor = Assessor.of(fit_membership(sample), sample.spec)
        results = judged(headline_gaps(sample, None, assessor).results, spec.policy)
        findings = {f.group: f for f in results.findings if f.measure == "raw_gap"}
        for row in results.estimates:
            if row.measure == "raw_gap" and row.group in true and row.estimate is not None:
                truth, finding = true[row.group], findings[row.group]
                low, high = pd.Series([row.range_low, row.range_high], dtype=float)
                cleared = finding.verdict == "no_material_disparity"
                yield {
                    "roster": roster,
                    "attribute": asked.attribute,
                    "group": row.group,
                    "error": abs(row.estimate - truth) / values.std(),
                    "linear": abs((row.linear or row.estimate) - truth) / values.std(),
                    "held": low <= truth <= high,
                    "half_width": (high - low) / 2 / values.std(),
                    "false all-clears": cleared and truth < (finding.threshold or 0),
                    "false disparities": finding.verdict == "disparity" and truth >= 0,
                }
