"""What to do after a finding, for a data frame: alternatives, a survey, and files to review."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from fairness_core import proxy
from fairness_core.api import Run, frame_settings
from fairness_core.data.columns import ROW
from fairness_core.progress import Progress, silent
from fairness_core.remedies import files
from fairness_core.remedies.lists import with_ids
from fairness_core.remedies.results import Alternatives, SurveyPlan
from fairness_core.sources import ids_in_frame
from fairness_core.spec import AuditSpec

Settings = Mapping[str, Any] | AuditSpec


def find_alternatives(
    frame: pd.DataFrame,
    settings: Settings,
    *,
    outcome: str | None = None,
    attribute: str | None = None,
    name_proxy: proxy.NameProxy | None = None,
    progress: Progress = silent,
) -> Alternatives:
    """Search for a less discriminatory way to decide, and return the record of the search.

    `settings` is as for `audit_all`. If it asks several questions, `outcome` and `attribute` say
    which is meant.
    """
    spec = frame_settings(settings, "find_alternatives()")
    own = spec.asking(spec.question_about(outcome, attribute))
    return Run.of(frame, spec, name_proxy, progress).asking(own).get("alternatives")


def plan_survey(
    frame: pd.DataFrame,
    settings: Settings,
    *,
    size: int | None = None,
    groups: Sequence[str] = (),
    outcome: str | None = None,
    attribute: str | None = None,
    name_proxy: proxy.NameProxy | None = None,
    progress: Progress = silent,
) -> tuple[SurveyPlan, pd.DataFrame]:
    """Draw `size` people to ask for their group, for the gaps of `groups` or of all groups.

    Returns what to expect, and the list: each record's id (or index label) and `probability`.
    """
    spec = frame_settings(settings, "plan_survey()")
    asked, own = (
        spec.survey.unless(size, groups),
        spec.asking(spec.question_about(outcome, attribute)),
    )
    survey = Run.of(frame, spec, name_proxy, progress).asking(own, asked=asked).get("survey_plan")
    return survey.plan, _named(survey.listed, frame, spec)


def files_to_review(
    frame: pd.DataFrame,
    settings: Settings,
    *,
    group: str | None = None,
    size: int = 25,
    outcome: str | None = None,
    attribute: str | None = None,
    name_proxy: proxy.NameProxy | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """The `size` least expected denials, each beside its closest approvals: ids and features.

    Reported groups narrow the list to `group` against the reference. Names never do.
    """
    spec = frame_settings(settings, "files_to_review()")
    own = spec.asking(spec.question_about(outcome, attribute))
    sample = Run.of(frame, spec, name_proxy, progress).asking(own).get("sample")
    return _named(files.files_to_review(sample, group, size), frame, spec)


def _named(listed: pd.DataFrame, frame: pd.DataFrame, spec: AuditSpec) -> pd.DataFrame:
    return with_ids(listed, ids_in_frame(frame, spec, listed[ROW].tolist()), spec)
