"""The stages that measure one period: the Tarnet, the gaps, the shift and equality."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairness_core import monitoring
from fairness_core.data import columns as c
from fairness_core.results import Disparities, Results
from pipelines.failures import BlockedError
from pipelines.stages.people import columns, proxied_records, proxy_calibration, records, table
from pipelines.store.entries import Facts, Made
from pipelines.store.work import Work, stage

if TYPE_CHECKING:
    from fairness_core.tarnet import BayesianTarnet

_PEOPLE = (records, proxied_records, proxy_calibration)
_SAMPLING = {"draws", "sample_rows"}


def _people(work: Work, *, but: tuple[str, ...]) -> dict[str, Any]:
    return {"columns": columns(work, but=(c.SEGMENT, *but)), **work.keys(proxied_records)}


def _judging(work: Work) -> Any:
    """The settings that every estimate and verdict depends on."""
    return work.spec.model_dump(include={"seed", "outcome", "policy", "reference_group", "proxy"})


def _model(work: Work) -> "BayesianTarnet":
    from fairness_core.tarnet import BayesianTarnet

    return BayesianTarnet.load(work.get(bayesian_tarnet).folder)


def _verdicts(results: Results) -> Facts:
    verdicts = [finding.verdict for finding in results.findings]
    return {verdict: verdicts.count(verdict) for verdict in sorted(set(verdicts))}


@stage(
    version="1",
    needs=_PEOPLE,
    inputs=lambda work: {
        **_people(work, but=(c.TRUTH,)),
        "settings": [work.spec.seed, work.spec.outcome.kind, work.spec.proxy.shares],
        "model": work.spec.model.model_dump(exclude=_SAMPLING),
    },
)
def bayesian_tarnet(work: Work, out: Path) -> Made:
    """The network trained on the period: a shared representation, a gate and a head per group."""
    from fairness_core.tarnet import fit_tarnet

    model = fit_tarnet(table(work, proxied_records), work.spec, work.progress)
    model.save(out)
    facts = model.training.model_dump(include={"rows", "epochs", "held_out_loss", "device"})
    return Made(model.training, facts=facts)


@stage(
    version="1",
    needs=(bayesian_tarnet,),
    inputs=lambda work: {
        "settings": work.spec.model.model_dump(include=_SAMPLING),
        **work.keys(bayesian_tarnet),
    },
    blocking=True,
    checks={"samples_are_valid": "Each record has a finite prediction for each group."},
)
def mc_samples(work: Work, out: Path) -> Made:
    """MC-dropout draws: a row per record, a row per draw and group, and a sample kept in full."""
    import pandas as pd

    from fairness_core.data.table import Table
    from fairness_core.tarnet import DRAWS_FILE, draw_samples
    from pipelines.defs.expectations import samples_are_valid

    summary = draw_samples(_model(work), table(work), work.spec, out, work.progress)
    check = samples_are_valid(Table.open(out), pd.read_parquet(out / DRAWS_FILE), work.spec)
    return Made(summary, [check], summary.model_dump(exclude={"groups"}))


@stage(
    version="1",
    needs=(mc_samples,),
    inputs=lambda work: {"settings": _judging(work), **work.keys(mc_samples)},
)
def disparity_bounds(work: Work, out: Path) -> Made:
    """One row per pair of groups: lower and upper bounds on the distance between their outcomes."""
    from fairness_core import measures

    sampled = table(work, proxied_records, mc_samples)
    bounds = measures.disparity_bounds(sampled, _model(work), work.spec)
    return Made(bounds, facts={"pairs": len(bounds.pairs), "draws": bounds.draws})


@stage(
    version="1",
    needs=(bayesian_tarnet,),
    inputs=lambda work: {"settings": _judging(work), **work.keys(bayesian_tarnet)},
    checks={
        "name_independence": "People who share a name do not share outcomes beyond their group's.",
        "overlap": "Each group has comparable records in the reference group.",
        "records_per_term": "The features are not too many for the records.",
        "response_overlap": "Every kind of record has some chance of a reported group.",
        "response_balance": "The groups report about equally often, other things being alike.",
        "probabilities_have_doubt": "Supplied probabilities are not labels.",
        "place_independence": "Place, which supplied probabilities may hold, has no effect.",
    },
)
def disparity_estimates(work: Work, out: Path) -> Made:
    """One row per measure, group and estimator: shares and gaps, their intervals and drivers."""
    from fairness_core.measures import estimate_disparities

    found = estimate_disparities(table(work, proxied_records), _model(work), work.spec)
    return Made(found, found.checks, {"groups are": found.membership, **_verdicts(found)})


@stage(
    version="1",
    needs=(disparity_estimates,),
    applies=lambda spec: bool(spec.segments),
    inputs=lambda work: {
        "columns": columns(work, only=(c.SEGMENT,)),
        "settings": [work.spec.segments, work.spec.model],
        **work.keys(disparity_estimates),
    },
    checks={"segment_agreement": "No segment's gap has the opposite sign to the whole's."},
)
def segments(work: Work, out: Path) -> Made:
    """The findings again, for each value of each segment column."""
    from fairness_core.measures.segments import audit_segments

    whole = work.get(disparity_estimates).result(Disparities)
    found = audit_segments(table(work, proxied_records), work.spec, whole, work.progress)
    return Made(found, found.checks, {"segments": len(found.segments)})


def _shift_inputs(work: Work) -> dict[str, Any]:
    return {
        **_people(work, but=()),
        "settings": [_judging(work), work.spec.shift],
        "earlier": {past.period: past.keys(*_PEOPLE) for past in work.earlier()},
    }


@stage(
    version="1",
    needs=_PEOPLE,
    inputs=_shift_inputs,
    checks={
        "group_mix": "Each group's share is as it was in earlier periods.",
        "prior_shift": "Each group's true rate is as it was in earlier periods.",
        "quantifier_valid": "Whatever changed is a prior shift, so true rates can be estimated.",
    },
)
def prevalence_shift(work: Work, out: Path) -> Made:
    """How the period differs from earlier ones, and the true rates that they imply for it."""
    earlier = []
    for past in work.earlier():
        try:
            for need in past.needs(prevalence_shift):
                past.get(need)
            earlier.append((past.period, table(past, proxied_records)))
        except BlockedError:
            continue
    shift = monitoring.detect_shift(table(work, proxied_records), earlier, work.spec)
    facts: Facts = {"alarms": len(shift.alarms), "baseline periods": len(shift.baseline)}
    return Made(shift, shift.checks, facts)


@stage(
    version="1",
    needs=(prevalence_shift,),
    inputs=lambda work: work.keys(prevalence_shift),
    checks={"truth_direction": "Positive decisions go with the truth that they should predict."},
)
def proportional_equality(work: Work, out: Path) -> Made:
    """One row per group and measure: its impact ratio, true rate and proportional-equality gap."""
    shift = work.get(prevalence_shift).result(monitoring.PrevalenceShift)
    found = monitoring.assess_equality(table(work, proxied_records), shift, work.spec)
    return Made(found, found.checks, {"true rates are": found.basis, **_verdicts(found)})
