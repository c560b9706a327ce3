"""The asset graph. A stage loads, calls one core function, and says what it depends on.

Libraries are imported inside the stages, so that finding nothing to do imports none of them.
"""

from fairness_core.spec import AuditSpec
from pipelines.stages import census, estimates, people, reports
from pipelines.store.intake import intake
from pipelines.store.stage import Stage

SHARED = (
    census.census_name_files,
    census.name_tables,
    census.name_proxy,
    census.census_geography_files,
    census.geography_table,
)
PER_PERIOD = (
    people.records,
    people.proxied_records,
    people.proxy_calibration,
    estimates.membership,
    estimates.bayesian_tarnet,
    estimates.mc_samples,
    estimates.disparity_bounds,
    estimates.disparity_estimates,
    estimates.segments,
    estimates.prevalence_shift,
    estimates.proportional_equality,
    reports.report,
)


def stages_of(spec: AuditSpec) -> list[Stage]:
    """The stages that an audit needs, each after those that it depends on."""
    shared = SHARED if people.proxied_records.applies(spec) else ()
    return [s for s in (*shared, intake, *PER_PERIOD, reports.trend) if s.applies(spec)]
