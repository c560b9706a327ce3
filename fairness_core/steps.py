"""The steps of an audit and their order. The Python API and the pipeline's assets both follow it.

A step names its function and does not import it, so that reading the order costs nothing.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from fairness_core.results import Check
from fairness_core.spec import AuditSpec
from fairness_core.threads import one_thread


class Step(NamedTuple):
    """One step, which is known by the name of its asset."""

    function: str
    takes: str
    """Its arguments, separated by spaces, as `name` or `keyword=name`. A name is that of an
    earlier step, of a table in `TABLES`, or of something that the caller supplies."""
    applies: Callable[[AuditSpec], bool] | None = None
    """Whether the settings call for this step. If they do not, its result is None."""
    suite: str | None = None
    """The function that checks the table that it writes to `out`."""

    @property
    def arguments(self) -> list[tuple[str, str]]:
        """Each one's keyword, or an empty one, and its name."""
        return [word.rpartition("=")[::2] for word in self.takes.split()]

    @property
    def modules(self) -> list[str]:
        names = filter(None, (self.function, self.suite))
        return [f"fairness_core.{name.rpartition('.')[0]}" for name in names]


STEPS = {
    "records": Step("expectations.check_records", "read summary period spec validate"),
    "proxied_records": Step(
        "proxy.scoring.proxy_records",
        "rows name_proxy geography_table spec out progress",
        applies=lambda spec: spec.uses_proxy,
        suite="expectations.proxied_records_are_valid",
    ),
    "proxy_calibration": Step(
        "proxy.calibration.calibrate",
        "table name_proxy geography_table proxied_records spec",
        applies=lambda spec: spec.uses_proxy,
    ),
    "membership": Step("membership.fitting.fit_membership", "sample"),
    "bayesian_tarnet": Step("tarnet.fitting.fit_tarnet", "sample membership progress"),
    "mc_samples": Step(
        "tarnet.sampling.draw_samples",
        "sample bayesian_tarnet out progress",
        suite="expectations.samples_are_valid",
    ),
    "disparity_bounds": Step("measures.bounds.disparity_bounds", "sample membership draws"),
    "disparity_estimates": Step(
        "remedies.sample_size.disparities_with_survey", "sample membership bayesian_tarnet"
    ),
    "segments": Step(
        "measures.segments.audit_segments",
        "sample membership disparity_estimates progress",
        applies=lambda spec: bool(spec.segments),
    ),
    "prevalence_shift": Step("monitoring.shift.detect_shift", "sample membership earlier"),
    "proportional_equality": Step(
        "remedies.sample_size.equality_with_survey", "sample membership prevalence_shift"
    ),
    "loss_ratios": Step(
        "measures.losses.loss_ratios.assess_losses",
        "sample membership",
        applies=lambda spec: spec.tests_losses,
    ),
    "score_validation": Step(
        "measures.scores.validation.validate_score",
        "sample membership bayesian_tarnet",
        applies=lambda spec: spec.validates_score,
    ),
    "alternatives": Step(
        "remedies.alternatives.find_alternatives", "sample membership period table whole summary"
    ),
    "survey_plan": Step("remedies.survey.plan_survey", "sample membership period asked"),
    "redlining": Step(
        "verdicts.redlining.in_period",
        "markets period",
        applies=lambda spec: spec.redlining is not None,
    ),
    "report": Step(
        "report.build.build_report",
        "spec period records=summary proxy=proxied_records calibration=proxy_calibration "
        "bounds=disparity_bounds disparities=disparity_estimates segments=segments "
        "shift=prevalence_shift equality=proportional_equality training=training "
        "redlining=redlining "
        "losses=loss_ratios "
        "scores=score_validation "
        "provenance=provenance checks=checks alternatives=searched survey=planned",
    ),
}
TABLES = {
    "rows": ["records"],
    "table": ["records", "proxied_records"],
    "sample": ["records", "proxied_records", "proxy_calibration"],
    "draws": ["mc_samples"],
}
"""The tables that steps read, each with the steps that must have passed before it is read."""
SHARED = ("name_proxy", "geography_table")
"""What steps take that is made once, for all audits."""


def needs(name: str) -> list[str]:
    """A step's direct prerequisites, less those that another implies (transitive reduction)."""
    direct = _direct(name)
    certain = [each for each in direct if each in STEPS and not STEPS[each].applies]
    return [each for each in direct if not any(each in _before(other) for other in certain)]


def applies(name: str, spec: AuditSpec) -> bool:
    test = STEPS[name].applies if name in STEPS else None
    return test is None or test(spec)


def run(name: str, get: Callable[[str], Any]) -> tuple[Any, list[Check]]:
    """The step's result, and its suite's check. `get` gives each argument by its name."""
    step = STEPS[name]
    given = [(keyword, get(each)) for keyword, each in step.arguments]
    function = _load(step.function)
    with one_thread():
        result = function(*(v for k, v in given if not k), **{k: v for k, v in given if k})
    suites = [_load(step.suite)] if step.suite else []
    return result, [suite(get("out"), get("spec"), get("validate")) for suite in suites]


def _direct(name: str) -> list[str]:
    taken = (each for _, each in STEPS[name].arguments) if name in STEPS else ()
    made = [step for each in taken for step in TABLES.get(each, [each])]
    return [each for each in dict.fromkeys(made) if each in (*STEPS, *SHARED)]


def _before(name: str) -> set[str]:
    return {earlier for each in _direct(name) for earlier in (each, *_before(each))}


def _load(function: str) -> Callable[..., Any]:
    module, _, name = function.rpartition(".")
    return getattr(import_module(f"fairness_core.{module}"), name)
