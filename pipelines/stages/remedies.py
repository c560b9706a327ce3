"""The stages that are made only on request. Once made, each is a section of the period's report."""

from pathlib import Path

from pydantic import BaseModel

from fairness_core.data import columns as c
from fairness_core.sources import PeriodRecords
from fairness_core.spec.methods import Survey
from pipelines.stages import estimates, people
from pipelines.store.entries import Output, write_atomically
from pipelines.store.stage import stage
from pipelines.store.work import Work

REQUEST_FILE = "request.json"


class Request(BaseModel):
    """The options of the last `disparity survey`. They hold until the settings are edited."""

    settings: Survey
    asked: Survey


def request(work: Work, asked: Survey) -> None:
    made = Request(settings=work.spec.survey, asked=asked)
    write_atomically(work.folder(survey_plan) / REQUEST_FILE, made.model_dump_json())
    work.forget_keys()


def _requested(work: Work) -> Survey:
    path = work.folder(survey_plan) / REQUEST_FILE
    last = Request.model_validate_json(path.read_bytes()) if path.exists() else None
    return last.asked if last and last.settings == work.spec.survey else work.spec.survey


def _decimals(work: Work) -> object:
    counts = work.made(people.records)
    return counts and counts.result(PeriodRecords).decimals


@stage(
    inputs=lambda work: {
        "settings": [estimates.verdict_settings(work), work.spec.alternatives],
        "other questions": [work.audit.spec.attributes, work.audit.spec.reference_group],
        "reading": [work.spec.missing, work.spec.recode, work.spec.files.decimal, _decimals(work)],
        "columns": people.columns(work, only=(c.TRUTH, c.LOSS, c.CHALLENGER)),
        **work.keys(estimates.membership),
    },
)
def alternatives(work: Work, out: Path) -> Output:
    """The record of a search for a less discriminatory alternative, judged on held-out records."""
    found, _ = people.run_step(
        work, alternatives, whole=work.audit.spec, summary=work.intake.summary
    )
    recommended = "yes" if found.recommended else "none"
    return Output(found, facts={"tried": len(found.searched), "recommended": recommended})


@stage(
    inputs=lambda work: {
        "settings": [estimates.verdict_settings(work), _requested(work)],
        **work.keys(estimates.membership),
    },
)
def survey_plan(work: Work, out: Path) -> Output:
    """What a survey of groups should achieve. Its list is never stored: the command draws it."""
    plan = people.run_step(work, survey_plan, asked=_requested(work))[0].plan
    return Output(plan, facts={"to ask": plan.size, "without a group": plan.eligible})
