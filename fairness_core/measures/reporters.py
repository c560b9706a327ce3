"""Whether the people who report their group tell another story than everyone's names."""

from dataclasses import replace

from fairness_core.inference.means import GroupMeans
from fairness_core.inference.ranges import span
from fairness_core.inference.verdicts import Assessor, Standard
from fairness_core.measures.raw import gap
from fairness_core.results import Check


def check_reporters(
    assisted: GroupMeans, by_name: GroupMeans, assessor: Assessor, standard: Standard
) -> Check:
    """Fails where names alone find a disparity, and the reporters clear it or put it out of range.

    No model of who reports can see that, within one group, those with bad outcomes keep silent.
    The names can, since everyone has one.
    """
    from_names = replace(assessor, membership=assessor.membership.from_names_alone)
    worse, hidden = (1 if standard.unfavourable == "above" else -1), []
    for group in assessor.others:
        named, corrected = (gap(m, group, assessor.reference) for m in (by_name, assisted))
        found = from_names.finding("raw_gap", group, named, standard)
        if found.verdict == "disparity" and found.low is not None and found.high is not None:
            most = max(worse * end for end in span(corrected, 0, assessor.comparisons))
            least = min(worse * found.low, worse * found.high)
            if most < max(least, worse * standard.threshold):
                hidden.append(group)
    return Check(
        name="reporters_hide_no_gap",
        passed=not hidden,
        bears_on_verdicts=True,
        message=(
            f"Names alone show a disparity for {', '.join(hidden)} that the reported groups rule "
            "out. Reporting may depend on the group and the outcome together."
            if hidden
            else "Names alone show no disparity that the reported groups rule out."
        ),
        figures={"value": len(hidden), "maximum": 0},
    )
