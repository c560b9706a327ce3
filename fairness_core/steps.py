"""Each step of an audit as one function. `audit()` and the pipeline's assets both call these."""

from pathlib import Path

import pandas as pd

from fairness_core import expectations, proxy, tarnet
from fairness_core.data.sample import Sample
from fairness_core.data.table import Table
from fairness_core.expectations import Validator, count_failures
from fairness_core.measures import bounds, estimates, segments
from fairness_core.membership import fitting
from fairness_core.membership.model import Membership
from fairness_core.monitoring import Equality, PrevalenceShift, assess
from fairness_core.monitoring import shift as shifts
from fairness_core.progress import Progress
from fairness_core.proxy import calibration
from fairness_core.remedies import alternatives, survey
from fairness_core.remedies.settling import count_people_to_ask
from fairness_core.results import Check, Disparities, SampleSummary
from fairness_core.sources import RecordsSummary
from fairness_core.spec import AuditSpec
from fairness_core.threads import one_thread

calibrate = one_thread()(calibration.calibrate)
fit_membership = one_thread()(fitting.fit_membership)
fit_tarnet = one_thread()(tarnet.fit_tarnet)
disparity_bounds = one_thread()(bounds.disparity_bounds)
audit_segments = one_thread()(segments.audit_segments)
detect_shift = one_thread()(shifts.detect_shift)
find_alternatives = one_thread()(alternatives.find_alternatives)
plan_survey = one_thread()(survey.plan_survey)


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


@one_thread()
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


@one_thread()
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


@one_thread()
def estimate_disparities(
    sample: Sample, membership: Membership, model: tarnet.BayesianTarnet
) -> Disparities:
    """The gaps and their verdicts, with how many people to ask where there is none."""
    found = estimates.estimate_disparities(sample, membership, model)
    return count_people_to_ask(sample, membership, found)


@one_thread()
def assess_equality(sample: Sample, membership: Membership, shift: PrevalenceShift) -> Equality:
    """The same for the impact ratio and proportional equality."""
    found = assess.assess_equality(sample, membership, shift)
    return count_people_to_ask(sample, membership, found)
