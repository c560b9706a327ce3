"""Each step of an audit as one function. `audit()` and the pipeline's assets both call these."""

from pathlib import Path

import pandas as pd

from fairness_core import expectations, proxy, tarnet
from fairness_core.data.sample import Sample
from fairness_core.data.table import Table
from fairness_core.expectations import Validator, count_failures
from fairness_core.measures import estimates
from fairness_core.measures.bounds import disparity_bounds
from fairness_core.measures.segments import audit_segments
from fairness_core.membership.fitting import fit_membership
from fairness_core.membership.model import Membership
from fairness_core.monitoring import Equality, PrevalenceShift, assess
from fairness_core.monitoring.shift import detect_shift
from fairness_core.progress import Progress
from fairness_core.proxy.calibration import calibrate
from fairness_core.remedies.alternatives import find_alternatives
from fairness_core.remedies.settling import count_people_to_ask
from fairness_core.remedies.survey import plan_survey
from fairness_core.results import Check, Disparities, SampleSummary
from fairness_core.sources import RecordsSummary
from fairness_core.spec import AuditSpec
from fairness_core.tarnet.fitting import fit_tarnet

__all__ = [  # noqa: RUF022 - in the order in which they run
    "check_records",
    "proxy_records",
    "calibrate",
    "fit_membership",
    "fit_tarnet",
    "draw_samples",
    "disparity_bounds",
    "estimate_disparities",
    "audit_segments",
    "detect_shift",
    "assess_equality",
    "find_alternatives",
    "plan_survey",
]


def check_records(
    table: Table,
    summary: RecordsSummary,
    period: str,
    spec: AuditSpec,
    validate: Validator = count_failures,
) -> list[Check]:
    """Whether the period's records are what the settings say, and few rows were set aside.

    Of several questions, only the one with fewest such rows can stop the period. The report of
    each other has its own check.
    """
    each = (summary.asked(question) for question in spec.questions)
    best = min(each, key=lambda asked: asked.set_aside_share(period))
    few_set_aside = best.check_set_aside(period, spec.policy.max_set_aside)
    return [expectations.records_are_valid(table, spec, validate), few_set_aside]


def proxy_records(
    table: Table,
    name_proxy: proxy.NameProxy,
    geography: pd.DataFrame,
    spec: AuditSpec,
    out: Path,
    progress: Progress,
    validate: Validator = count_failures,
) -> tuple[proxy.ProxySummary, Check]:
    """Store each record's likelihoods and probabilities in `out`, and check them."""
    summary = proxy.proxy_records(table, name_proxy, geography, spec, out, progress)
    return summary, expectations.proxied_records_are_valid(Table.open(out), validate)


def draw_samples(
    sample: Sample,
    model: tarnet.BayesianTarnet,
    out: Path,
    progress: Progress,
    validate: Validator = count_failures,
) -> tuple[SampleSummary, Check]:
    """Store the MC-dropout sample tables in `out`, and check them."""
    summary = tarnet.draw_samples(sample, model, out, progress)
    draws = pd.read_parquet(out / tarnet.DRAWS_FILE)
    return summary, expectations.samples_are_valid(Table.open(out), draws, sample.spec, validate)


def estimate_disparities(
    sample: Sample, membership: Membership, model: tarnet.BayesianTarnet
) -> Disparities:
    """The gaps and their verdicts, with how many people to ask where there is none."""
    found = estimates.estimate_disparities(sample, membership, model)
    return count_people_to_ask(sample, membership, found)


def assess_equality(sample: Sample, membership: Membership, shift: PrevalenceShift) -> Equality:
    """The same for the impact ratio and proportional equality."""
    found = assess.assess_equality(sample, membership, shift)
    return count_people_to_ask(sample, membership, found)
