"""What to do after a finding, for a data frame: alternatives, a survey, and files to review."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from fairness_core import proxy
from fairness_core.api import Run, frame_settings
from fairness_core.data.columns import ROW
from fairness_core.progress import Progress, silent
from fairness_core.remedies.lists import review_columns, review_list, with_ids
from fairness_core.remedies.search_and_survey_results import Alternatives, SurveyPlan
from fairness_core.sources import Listing, ids_in_frame, listing_in_frame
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
    """Search for a less discriminatory alternative (LDA) to the audited decisions.

    Candidates are fitted and ranked on some of the records, and tested on held-out others.

    Args:
        frame: The records, one decision a row. It takes at least 500 independent ones.
        settings: As for `audit_all`.
        outcome: The name of the outcome that is meant, if there are several. By default the first.
        attribute: The attribute that is meant, such as "race" or "sex". By default the first.
        name_proxy: As for `audit_all`.
        progress: As for `audit_all`.

    Returns:
        The record of the search: today's `baseline`, the `alternatives` with their held-out gaps
        and losses of performance, the name of the one that is `recommended` if any is, and the
        `conclusion` in words. Each alternative's `rule` decides new applicants.

    Raises:
        InputError: The settings or records are unusable, or too few to search.

    Example:
        >>> import numpy as np
        >>> risk, noise, area = np.random.default_rng(0).normal(size=(3, 3000))
        >>> frame = pd.DataFrame({"race": ["black", "white"] * 1500, "risk": risk})
        >>> frame["area"] = area + (frame["race"] == "black")
        >>> frame["denied"] = (risk + 0.4 * frame["area"] > 1).astype(int)
        >>> frame["default"] = (risk + noise > 1).astype(int)
        >>> columns = {"reported_group": "race", "features": ["risk", "area"], "truth": "default"}
        >>> denial = {"column": "denied", "kind": "binary", "favourable": "low"}
        >>> search = find_alternatives(frame, {"columns": columns, "outcome": denial})
        >>> best = search.named(search.recommended)
        >>> best.group, best.gap_removed > 0.5
        ('black', True)
        >>> best.rule.decide(pd.DataFrame({"risk": [0, 2], "area": [3, 0]})).tolist()
        [0, 1]
    """
    spec = frame_settings(settings, "find_alternatives()")
    own = spec.asking(spec.question_about(outcome, attribute))
    return Run.of(frame, spec, name_proxy, progress).asking(own, whole=spec).get("alternatives")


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
    """Draw a stratified sample of people to ask for their group.

    Those whose answers would most reduce the gaps' variance are the likeliest to be drawn (Neyman
    allocation).

    Args:
        frame: The records, with names or probabilities, and some without a reported group.
        settings: As for `audit_all`.
        size: How many people to draw. By default `survey.size`, which is 500 unless it is set.
        groups: The groups whose gaps the sample is designed for. By default `survey.groups`, or
            else all that can be found.
        outcome: The name of the outcome that is meant, if there are several. By default the first.
        attribute: The attribute that is meant, such as "race" or "sex". By default the first.
        name_proxy: As for `audit_all`.
        progress: As for `audit_all`.

    Returns:
        The plan, with the `precision` to expect; and the list, with each record's id (or index
        label) and its inclusion `probability`.

    Raises:
        InputError: The settings or records are unusable, or too few people can be asked.

    Example:
        >>> import numpy as np
        >>> rng = np.random.default_rng(0)
        >>> p = rng.beta(0.3, 0.6, size=4000)
        >>> frame = pd.DataFrame({"b": p, "w": 1 - p, "price": rng.normal(1000, 100, size=4000)})
        >>> settings = {
        ...     "columns": {"probabilities": {"black": "b", "white": "w"}},
        ...     "outcome": {"column": "price", "favourable": "low"},
        ... }
        >>> plan, listed = plan_survey(frame, settings, size=400)
        >>> len(listed), list(listed.columns)
        (400, ['index', 'probability'])
    """
    spec = frame_settings(settings, "plan_survey()")
    asked, own = (
        spec.survey.unless(size, groups),
        spec.asking(spec.question_about(outcome, attribute)),
    )
    survey = Run.of(frame, spec, name_proxy, progress).asking(own, asked=asked).get("survey_plan")
    with listing_in_frame(frame, spec) as listing:
        ids = _ids(frame, spec, listing, survey.listed[ROW].tolist())
    return survey.plan, with_ids(survey.listed, ids)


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
    """Pick matched files for a comparative file review: unexpected denials, and like approvals.

    For a price, the denials are those charged the most above what their features predict. Only
    reported groups narrow the list. Names never do, so being listed labels nobody. The files of a
    comparison agree exactly in the columns of `outcome.match_on`.

    Args:
        frame: The records, one decision a row.
        settings: As for `audit_all`.
        group: The reported group whose denials are wanted. By default any but the reference.
        size: The most denials to list. Each comes with up to two approvals.
        outcome: The name of the outcome that is meant, if there are several. By default the first.
        attribute: The attribute that is meant, such as "race" or "sex". By default the first.
        name_proxy: As for `audit_all`.
        progress: As for `audit_all`.

    Returns:
        A row for each file: the number of its `comparison`, its `decision` ("unfavourable" or
        "favourable"), its id (or index label), the amount if the outcome is one, the columns in
        `outcome.reasons` and `outcome.match_on`, and its features.

    Raises:
        InputError: The settings or records are unusable, or no denial has a match.

    Example:
        >>> frame = pd.DataFrame({"race": ["black"] * 100 + ["white"] * 100})
        >>> frame["score"] = [*range(500, 700, 4)] * 4
        >>> frame["denied"] = (frame["score"] < 560) | (frame.index == 40)
        >>> settings = {
        ...     "columns": {"reported_group": "race", "features": ["score"]},
        ...     "outcome": {"column": "denied", "kind": "binary", "favourable": "low"},
        ... }
        >>> files_to_review(frame, settings, size=1)[["decision", "score"]].values.tolist()
        [['unfavourable', 660.0], ['favourable', 660.0], ['favourable', 660.0]]
    """
    spec = frame_settings(settings, "files_to_review()")
    own = spec.asking(spec.question_about(outcome, attribute))
    sample = Run.of(frame, spec, name_proxy, progress).asking(own).get("sample")
    with listing_in_frame(frame, spec, review_columns(own)) as listing:
        return review_list(sample, listing, partial(_ids, frame, spec, listing), group, size)


def _ids(frame: pd.DataFrame, spec: AuditSpec, listing: Listing, rows: list[int]) -> pd.DataFrame:
    return pd.DataFrame({spec.columns.id or "index": ids_in_frame(frame, spec, listing, rows)})
