"""A check for groups that are missing not at random, against the estimate from names alone.

No model of nonresponse can detect that, within one group, those with bad outcomes keep silent or
are recorded in another group. The estimate from names can, since everyone has a name.
"""

from collections.abc import Sequence

from fairness_core.checks import at_most
from fairness_core.evidence import Evidence, Measured
from fairness_core.inference.ranges import Terms, interval, range_of
from fairness_core.membership.model import CLEAR_NOTHING
from fairness_core.results import Check


def beside_names(found: Measured, by_name: Measured, check: str, rho: float) -> Measured:
    """`found`, with what names alone give in its evidence, and the `check` of one by the other."""
    named = {
        (each.measure, each.group): each.figure
        for each in by_name.evidence
        if not each.thin and all(flag.code in CLEAR_NOTHING for flag in each.flags)
    }
    evidence = [
        each.model_copy(update={"by_name": each.figure and named.get((each.measure, each.group))})
        for each in found.evidence
    ]
    checks = [*found.checks, _check(check, evidence, rho)]
    return Measured(estimates=found.estimates, evidence=evidence, checks=checks)


def _check(name: str, evidence: Sequence[Evidence], rho: float) -> Check:
    """Fails where names alone find a disparity, and the reporters clear it or put it too low."""
    hidden: dict[str, None] = {}
    for each in evidence:
        if each.figure and each.by_name:
            line, ends = each.standard, range_of(each.by_name, Terms.of(each, rho))
            least = max(min(map(line.harm, ends)), line.harm(line.threshold))
            most = max(map(line.harm, interval(each.figure, each.comparisons)))
            if line.verdict(each.by_name.value, ends) == "disparity" and most < least:
                hidden[each.group] = None
    return at_most(name, len(hidden), 0, groups=", ".join(hidden))
