"""The stages that measure one period: the Tarnet, the gaps, the shift and equality."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairness_core import monitoring
from fairness_core.checks import checked
from fairness_core.data import columns as c
from fairness_core.evidence import Disparities, Segments
from fairness_core.loss_results import Losses
from fairness_core.results import Bounds, Check
from fairness_core.score_results import ScoreValidation
from fairness_core.sources import PeriodRecords
from pipelines.failures import BlockedError
from pipelines.stages.people import (
    columns,
    proxied_records,
    proxy_calibration,
    records,
    result_loader,
    run_step,
    step_argument,
)
from pipelines.store.entries import Entry, Facts, Output
from pipelines.store.stage import stage
from pipelines.store.work import Work

if TYPE_CHECKING:
    from fairness_core.membership.model import Membership
    from fairness_core.tarnet import BayesianTarnet

_PEOPLE = (records, proxied_records, proxy_calibration)
_SAMPLING = {"draws", "sample_rows", "max_draw_rows"}


def _people(work: Work, *, but: tuple[str, ...]) -> dict[str, Any]:
    """The inputs that say who is in the records, less the columns in `but`."""
    spec = work.spec
    return {
        "columns": columns(work, but=(c.SEGMENT, *but)),
        "question": [spec.attribute, spec.columns.features, spec.policy.age_cut],
        **work.keys(proxied_records),
    }


def verdict_settings(work: Work) -> Any:
    """The settings that every estimate and verdict depends on."""
    shaping = {"seed", "outcome", "policy", "reference_group", "proxy"}
    settings = work.spec.model_dump(include=shaping, exclude={"outcome": {"cutoffs"}})
    return settings | {"known_before": work.spec.columns.known_before}


def _has_records(work: Work) -> bool:
    counts = work.get(records).result(PeriodRecords)
    asked = work.intake.summary.with_period(work.period, counts).asked(work.spec.question)
    return asked.periods[work.period].audited > 0


def _membership(work: Work, entry: Entry) -> "Membership":
    return _load_membership(entry.folder, work.spec.policy.min_cell)


# A question's stages get the same objects, and so share the pilot's weights and predictions.
@lru_cache(maxsize=2)
def _load_membership(folder: Path, min_cell: int) -> "Membership":
    from fairness_core.membership.model import Membership

    # What is withheld can change without a new fit.
    return Entry(folder).result(Membership).model_copy(update={"min_cell": min_cell})


@lru_cache(maxsize=1)
def _load_model(folder: Path) -> "BayesianTarnet":
    from fairness_core.tarnet import BayesianTarnet

    return BayesianTarnet.load(folder)


@stage(
    inputs=lambda work: {
        **_people(work, but=(c.TRUTH, c.LOSS)),
        "settings": [work.spec.seed, work.spec.proxy.shares, work.spec.proxy.made_from],
    },
    load=_membership,
)
def membership(work: Work, out: Path) -> Output:
    """The weights that stand in for each group: from reported groups, from names, or from both."""
    if not (check := checked("question_has_records", _has_records(work))).passed:
        return Output(checks=[check])
    found, _ = run_step(work, membership)
    return Output(found, [check], facts={"groups are": found.kind, "groups": len(found.groups)})


@stage(
    inputs=lambda work: {
        "settings": [work.spec.outcome.kind, work.spec.model.model_dump(exclude=_SAMPLING)],
        **work.keys(membership),
    },
    load=lambda work, entry: _load_model(entry.folder),
)
def bayesian_tarnet(work: Work, out: Path) -> Output:
    """The network trained on the period: a shared representation, a gate and a head per group."""
    model, _ = run_step(work, bayesian_tarnet)
    model.save(out)
    facts = model.training.model_dump(include={"rows", "epochs", "held_out_loss", "device"})
    return Output(model.training, facts=facts)


@stage(
    inputs=lambda work: {
        "settings": work.spec.model.model_dump(include=_SAMPLING),
        **work.keys(bayesian_tarnet),
    },
)
def mc_samples(work: Work, out: Path) -> Output:
    """MC-dropout draws: a row per record, a row per draw and group, and a few records in full.

    A period with more than `model.max_draw_rows` records is sampled.
    """
    summary, checks = run_step(work, mc_samples, out=out)
    return Output(summary, checks, summary.model_dump(exclude={"groups"}))


@stage(
    inputs=lambda work: {"settings": verdict_settings(work), **work.keys(mc_samples)},
    load=result_loader(Bounds),
)
def disparity_bounds(work: Work, out: Path) -> Output:
    """One row per pair of groups: lower and upper bounds on the distance between their outcomes."""
    bounds, _ = run_step(work, disparity_bounds)
    return Output(bounds, facts={"pairs": len(bounds.pairs), "draws": bounds.draws})


@stage(
    inputs=lambda work: {"settings": verdict_settings(work), **work.keys(bayesian_tarnet)},
    load=result_loader(Disparities),
)
def disparity_estimates(work: Work, out: Path) -> Output:
    """One row per measure, group and estimator: shares and gaps, their intervals and drivers."""
    found, _ = run_step(work, disparity_estimates)
    return Output(found, found.checks, {"groups are": found.membership})


@stage(
    inputs=lambda work: {
        "columns": columns(work, only=(c.SEGMENT,)),
        "settings": [work.spec.segments, work.spec.model],
        **work.keys(disparity_estimates),
    },
    load=result_loader(Segments),
)
def segments(work: Work, out: Path) -> Output:
    """The measures again, for each value of each segment column."""
    found, _ = run_step(work, segments)
    return Output(found, found.checks, {"segments": len(found.segments)})


@stage(
    inputs=lambda work: {
        "columns": columns(work, only=(c.TRUTH,)),
        "settings": [verdict_settings(work), work.spec.outcome.cutoffs],
        **work.keys(bayesian_tarnet),
    },
    load=result_loader(ScoreValidation),
)
def score_validation(work: Work, out: Path) -> Output:
    """One row per measure and group against real results: errors, AUC, calibration and cutoffs."""
    found, _ = run_step(work, score_validation)
    facts: Facts = {"truth known for": found.notes.truth_known, "cutoffs": len(found.cutoffs)}
    return Output(found, found.checks, facts)


def _shift_inputs(work: Work) -> dict[str, Any]:
    return {
        **_people(work, but=(c.LOSS,)),
        **work.keys(membership),
        "settings": [verdict_settings(work), work.spec.shift],
        "earlier": {past.period: past.keys(*_PEOPLE) for past in work.earlier()},
    }


def newest_shift_check(work: Work) -> list[Check]:
    """Whether the newest period has a shift alarm.

    The check is on `trend`, because the UI sums up a partitioned check over all partitions, where
    an old alarm would stay.
    """
    for each in reversed(work.periods()):
        if (entry := each.entry(prevalence_shift)).whole and (checks := entry.manifest.checks):
            alarms = " ".join(check.message for check in checks if not check.passed)
            message = f"{each.period}: {alarms or 'No alarm.'}"
            return [checked("newest_period_is_steady", not alarms, message=message)]
    return []


@stage(
    earlier=(records,),
    inputs=_shift_inputs,
    load=result_loader(monitoring.PrevalenceShift),
)
def prevalence_shift(work: Work, out: Path) -> Output:
    """How the period differs from earlier ones, and the real results that they imply for it."""
    from fairness_core.data.sample import Sample

    earlier = []
    for past in work.earlier():
        try:
            for need in past.needs(membership):
                past.get(need)
            if _has_records(past):
                earlier.append((past.period, Sample.asked(step_argument(past, "table"), past.spec)))
        except BlockedError:
            continue
    shift, _ = run_step(work, prevalence_shift, earlier=earlier)
    facts: Facts = {"alarms": len(shift.alarms), "baseline periods": len(shift.baseline)}
    return Output(shift, shift.checks, facts)


@stage(
    inputs=lambda work: work.keys(prevalence_shift),
    load=result_loader(monitoring.Equality),
)
def proportional_equality(work: Work, out: Path) -> Output:
    """One row per group and measure: its impact ratio, true rate and proportional-equality gap."""
    found, _ = run_step(work, proportional_equality)
    return Output(found, found.checks, {"true rates are": found.basis})


@stage(
    inputs=lambda work: {
        "columns": columns(work, only=(c.LOSS,)),
        "settings": [verdict_settings(work), work.spec.columns.real_extremes],
        **work.keys(membership),
    },
    load=result_loader(Losses),
)
def loss_ratios(work: Work, out: Path) -> Output:
    """One row per group and measure: premiums against losses, and a test of each rating factor."""
    found, _ = run_step(work, loss_ratios)
    facts: Facts = {"share of losses arrived": found.tests.arrived}
    return Output(found, found.checks, facts | {"flagged factors": len(found.tests.flagged)})
