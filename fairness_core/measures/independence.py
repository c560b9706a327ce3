"""The `name_independence` check, a test of the exclusion restriction.

Given the group, a name should not predict the outcome.
"""

from fairness_core.checks import checked
from fairness_core.data.columns import FIRST_NAME_KEY, SURNAME_KEY
from fairness_core.inference.ranges import critical_value
from fairness_core.results import Check

LEVEL = 0.01
"""The test's significance level: how often it fails where the restriction holds."""
SHARED = {SURNAME_KEY: "surname", FIRST_NAME_KEY: "first name"}


def check_name_independence(*scores: dict[str, float], relied_on: bool) -> Check:
    """A one-sided, Bonferroni-corrected test that people who share a name share outcomes.

    `scores` are the z-scores, by name key, of the outcome and of its residual from the features.
    """
    largest = {key: max(each.get(key, -9.0) for each in scores) for z in scores for key in z}
    limit = critical_value(sum(map(len, scores)), level=2 * LEVEL)
    failing = [SHARED.get(key, "proxy result") for key, z in largest.items() if z > limit]
    if not largest:
        message = "Too few records share a name to test whether names carry more than the group."
    elif failing:
        message = f"People who share a {' or '.join(failing)} share outcomes beyond their group."
    else:
        message = "People who share a name do not share outcomes beyond their group."
    passed = bool(largest) and not failing
    if not relied_on:
        message += " The headline uses reported groups and does not depend on this."
    elif failing:
        message += " Read the range: the interval allows for chance alone."
    figures = {f"z_{key.removesuffix('_key')}": z for key, z in largest.items()}
    figures |= {"maximum": limit, "level": LEVEL}
    return checked("name_independence", passed, figures, message)


def shows_name_effects(check: Check) -> bool:
    """Whether this is the test of names, and it found an effect."""
    scores = (z for name, z in check.figures.items() if name.startswith("z_"))
    return check.name == "name_independence" and any(z > check.figures["maximum"] for z in scores)
