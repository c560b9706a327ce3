"""The stages that measure one period: the Tarnet, the gaps, the shift and equality."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairness_core import monitoring
from fairness_core.checks import checked
from fairness_core.data import columns as c
from fairness_core.results import Check, Disparities, Results
from fairness_core.sources import PeriodRecords
from pipelines.failures import BlockedError
from pipelines.stages.people import columns, proxied_records, proxy_calibration, records, table
from pipelines.store.entries import Facts, Made
from pipelines.store.stage import stage
from pipelines.store.work import Work

if TYPE_CHECKING:
    from fairness_core.data.sample import Sample
    from fairness_core.membership.model import Membership
    from fairness_core.tarnet import BayesianTarnet

_PEOPLE = (records, proxied_records, proxy_calibration)
_latest: list[tuple[Any, "Sample"]] = []
_SAMPLING = {"draws", "sample_rows"}


def _people(work: Work, *, but: tuple[str, ...]) -> dict[str, Any]:
    spec = work.spec
    return {
        "columns": columns(work, but=(c.SEGMENT, *but)),
        "question": [spec.attribute, spec.columns.features, spec.policy.age_cut],
        **work.keys(proxied_records),
    }


def judging(work: Work) -> Any:
    """The settings that every estimate and verdict depends on."""
    return work.spec.model_dump(include={"seed", "outcome", "policy", "reference_group", "proxy"})


def sample_of(work: Work) -> "Sample":
    """The period's sample. One run's stages share it, so that they draw its pilot once."""
    from fairness_core.data.sample import Sample

    rows = table(work, proxied_records)
    wanted = (rows.blocks, rows.runner, work.spec)
    if not _latest or _latest[0][0] != wanted:
        _latest[:] = [(wanted, Sample.asked(rows, work.spec))]
    return _latest[0][1]


def _has_records(work: Work) -> bool:
    counts = work.get(records).result(PeriodRecords)
    asked = work.intake.summary.with_period(work.period, counts).asked(work.spec.question)
    return asked.periods[work.period].audited > 0


def fitted(work: Work) -> tuple["Sample", "Membership"]:
    """The sample and its stored membership, with which most steps begin."""
    from fairness_core.membership.model import Membership

    stored = work.get(membership).result(Membership)
    # What is withheld can change without a new fit.
    return sample_of(work), stored.model_copy(update={"min_cell": work.spec.policy.min_cell})


def _model(work: Work) -> "BayesianTarnet":
    from fairness_core.tarnet import BayesianTarnet

    return BayesianTarnet.load(work.get(bayesian_tarnet).folder)


def _verdicts(results: Results) -> Facts:
    verdicts = [finding.verdict for finding in results.findings]
    return {verdict: verdicts.count(verdict) for verdict in sorted(set(verdicts))}


@stage(
    needs=_PEOPLE,
    inputs=lambda work: {
        **_people(work, but=(c.TRUTH,)),
        "settings": [work.spec.seed, work.spec.proxy.shares],
    },
)
def membership(work: Work, out: Path) -> Made:
    """The weights that stand in for each group: from reported groups, from names, or from both."""
    from fairness_core import steps

    if not (check := checked("question_has_records", _has_records(work))).passed:
        return Made(checks=[check])
    found = steps.fit_membership(sample_of(work))
    return Made(found, [check], facts={"groups are": found.kind, "groups": len(found.groups)})


@stage(
    needs=(membership,),
    inputs=lambda work: {
        "settings": [work.spec.outcome.kind, work.spec.model.model_dump(exclude=_SAMPLING)],
        **work.keys(membership),
    },
)
def bayesian_tarnet(work: Work, out: Path) -> Made:
    """The network trained on the period: a shared representation, a gate and a head per group."""
    from fairness_core import steps

    model = steps.fit_tarnet(*fitted(work), work.progress)
    model.save(out)
    facts = model.training.model_dump(include={"rows", "epochs", "held_out_loss", "device"})
    return Made(model.training, facts=facts)


@stage(
    needs=(bayesian_tarnet,),
    inputs=lambda work: {
        "settings": work.spec.model.model_dump(include=_SAMPLING),
        **work.keys(bayesian_tarnet),
    },
)
def mc_samples(work: Work, out: Path) -> Made:
    """MC-dropout draws: a row per record, a row per draw and group, and a sample kept in full."""
    from fairness_core import steps
    from pipelines.defs.expectations import validate

    summary, check = steps.draw_samples(sample_of(work), _model(work), out, work.progress, validate)
    return Made(summary, [check], summary.model_dump(exclude={"groups"}))


@stage(
    needs=(mc_samples,),
    inputs=lambda work: {"settings": judging(work), **work.keys(mc_samples)},
)
def disparity_bounds(work: Work, out: Path) -> Made:
    """One row per pair of groups: lower and upper bounds on the distance between their outcomes."""
    from fairness_core import steps
    from fairness_core.data.table import Table

    draws = Table.open(work.get(mc_samples).folder, runner=work.runner)
    bounds = steps.disparity_bounds(*fitted(work), draws)
    return Made(bounds, facts={"pairs": len(bounds.pairs), "draws": bounds.draws})


@stage(
    needs=(bayesian_tarnet,),
    inputs=lambda work: {"settings": judging(work), **work.keys(bayesian_tarnet)},
)
def disparity_estimates(work: Work, out: Path) -> Made:
    """One row per measure, group and estimator: shares and gaps, their intervals and drivers."""
    from fairness_core import steps

    found = steps.estimate_disparities(*fitted(work), _model(work))
    return Made(found, found.checks, {"groups are": found.membership, **_verdicts(found)})


@stage(
    needs=(disparity_estimates,),
    applies=lambda spec: bool(spec.segments),
    inputs=lambda work: {
        "columns": columns(work, only=(c.SEGMENT,)),
        "settings": [work.spec.segments, work.spec.model],
        **work.keys(disparity_estimates),
    },
)
def segments(work: Work, out: Path) -> Made:
    """The findings again, for each value of each segment column."""
    from fairness_core import steps

    whole = work.get(disparity_estimates).result(Disparities)
    found = steps.audit_segments(*fitted(work), whole, work.progress)
    return Made(found, found.checks, {"segments": len(found.segments)})


def _shift_inputs(work: Work) -> dict[str, Any]:
    return {
        **_people(work, but=()),
        **work.keys(membership),
        "settings": [judging(work), work.spec.shift],
        "earlier": {past.period: past.keys(*_PEOPLE) for past in work.earlier()},
    }


def steadiness(work: Work) -> list[Check]:
    """The UI sums a check up by the period that ran last, which need not be the newest."""
    for each in reversed(work.periods()):
        if (entry := each.entry(prevalence_shift)).whole and (checks := entry.manifest.checks):
            alarms = " ".join(check.message for check in checks if not check.passed)
            message = f"{each.period}: {alarms or 'No alarm.'}"
            return [checked("newest_period_is_steady", not alarms, message=message)]
    return []


@stage(
    needs=(membership, records),
    earlier=(records,),
    inputs=_shift_inputs,
    watch=steadiness,
)
def prevalence_shift(work: Work, out: Path) -> Made:
    """How the period differs from earlier ones, and the real results that they imply for it."""
    from fairness_core import steps
    from fairness_core.data.sample import Sample

    earlier = []
    for past in work.earlier():
        try:
            for need in past.needs(membership):
                past.get(need)
            if _has_records(past):
                earlier.append((past.period, Sample.asked(table(past, proxied_records), past.spec)))
        except BlockedError:
            continue
    shift = steps.detect_shift(*fitted(work), earlier)
    facts: Facts = {"alarms": len(shift.alarms), "baseline periods": len(shift.baseline)}
    return Made(shift, shift.checks, facts)


@stage(
    needs=(prevalence_shift,),
    inputs=lambda work: work.keys(prevalence_shift),
)
def proportional_equality(work: Work, out: Path) -> Made:
    """One row per group and measure: its impact ratio, true rate and proportional-equality gap."""
    from fairness_core import steps

    shift = work.get(prevalence_shift).result(monitoring.PrevalenceShift)
    found = steps.assess_equality(*fitted(work), shift)
    return Made(found, found.checks, {"true rates are": found.basis, **_verdicts(found)})
