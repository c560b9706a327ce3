"""Whether the people who report their group tell another story than everyone's names."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fairness_core.checks import at_most
from fairness_core.evidence import Evidence, Figure, Span, Standard
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import GroupMeans
from fairness_core.inference.quantity import Quantity, span
from fairness_core.inference.ranges import range_of
from fairness_core.measures.adjusted import Residuals, adjusted_gap
from fairness_core.measures.impact import impact_standard, rate_ratio
from fairness_core.measures.raw import FAVOURABLE, gap
from fairness_core.results import Check
from fairness_core.spec import AuditSpec

Side = tuple[GroupMeans, Residuals | None]
"""What one way of telling the groups apart has summed."""


def check_reporters(
    assisted: Side, by_name: Side, assessor: Assessor, standard: Standard, spec: AuditSpec
) -> Check:
    """Fails where names alone find a disparity, and the reporters clear it or put it out of range.

    No model of who reports can see that, within one group, those with bad outcomes keep silent.
    The names can, since everyone has one.
    """
    from_names = replace(assessor, membership=assessor.membership.from_names_alone)

    def figures(side: Side, group: str) -> Iterator[tuple[Quantity, Standard]]:
        (means, residuals), reference = side, assessor.reference
        yield gap(means, group, reference), standard
        if residuals:
            yield adjusted_gap(residuals, group, reference).quantity, standard
        if spec.outcome.has_decision:
            ratio = rate_ratio(means[FAVOURABLE, group], means[FAVOURABLE, reference])
            yield ratio, impact_standard(spec)

    hidden = [
        group
        for group in assessor.others
        for (named, line), (corrected, _) in zip(
            figures(by_name, group), figures(assisted, group), strict=True
        )
        if corrected.figure
        if _rules_out(
            span(corrected, 0, assessor.comparisons), named.figure, from_names, group, line
        )
    ]
    return _check("reporters_hide_no_gap", hidden)


def check_reporters_on_pe(
    assisted: Sequence[Evidence], by_name: Sequence[Evidence], assessor: Assessor
) -> Check:
    """The same for proportional equality, where who keeps silent may depend on the truth alone."""
    from_names = replace(assessor, membership=assessor.membership.from_names_alone)
    named = {each.group: each.figure for each in by_name if not each.flags}
    hidden = [
        each.group
        for each in assisted
        if each.figure
        for ends in [range_of(each.figure, assessor.terms(each.standard))]
        if _rules_out(ends, named.get(each.group), from_names, each.group, each.standard)
    ]
    return _check("reporters_hide_no_pe_gap", hidden)


def _rules_out(
    corrected: Span, named: Figure | None, from_names: Assessor, group: str, line: Standard
) -> bool:
    membership, pair = from_names.membership, (group, from_names.reference)
    if named is None or membership.obstacle(*pair) or membership.is_thin(*pair):
        return False
    ends = range_of(named, from_names.terms(line))
    least = max(min(map(line.harm, ends)), line.harm(line.threshold))
    return line.verdict(named.value, ends) == "disparity" and max(map(line.harm, corrected)) < least


def _check(name: str, hidden: list[str]) -> Check:
    return at_most(name, len(set(hidden)), 0, groups=", ".join(dict.fromkeys(hidden)))
