"""The asset graph. A stage loads, calls one core function, and says what it depends on.

Libraries are imported inside the stages, so that finding nothing to do imports none of them.
"""

from fairness_core.spec import AuditSpec
from fairness_core.steps import STEPS
from pipelines.stages import people, remedies, reports
from pipelines.store.intake import intake
from pipelines.store.stage import DECLARED, Stage

SHARED = tuple(stage for stage in DECLARED.values() if stage.scope == "shared")
ON_DEMAND = (remedies.alternatives, remedies.survey_plan)
"""Built only when a command or a person in the UI asks."""
PER_PERIOD = tuple(DECLARED[name] for name in STEPS if DECLARED[name] not in ON_DEMAND)


def stages_of(spec: AuditSpec, *, on_demand: bool = False) -> list[Stage]:
    """The stages that an audit needs, each after those that it depends on.

    With several questions, a stage that asks one is listed once for each.
    """
    shared = SHARED if people.proxied_records.applies(spec) else ()
    every = (*shared, intake, *PER_PERIOD, *(ON_DEMAND if on_demand else ()), reports.trend)
    stages = [stage for stage in every if not stage.per_question and stage.applies(spec)]
    for question in spec.questions:
        asked, named = spec.asking(question), question if len(spec.questions) > 1 else None
        stages += [
            each.for_question(named) for each in every if each.per_question and each.applies(asked)
        ]
    return [*stages, reports.review] if reports.review.applies(spec) else stages
