"""Whether the people who report their group tell another story than everyone's names."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fairness_core.checks import at_most
from fairness_core.inference.means import GroupMeans
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.ranges import Span, span
from fairness_core.inference.verdicts import Assessor, Standard
from fairness_core.measures.adjusted import Residuals, adjusted_gap
from fairness_core.measures.impact import impact_standard, rate_ratio
from fairness_core.measures.raw import FAVOURABLE, gap
from fairness_core.results import Check, Finding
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

    def figures(side: Side, group: str) -> Iterator[tuple[str, Quantity, Standard]]:
        (means, residuals), reference = side, assessor.reference
        yield "raw_gap", gap(means, group, reference), standard
        if residuals:
            yield "adjusted_gap", adjusted_gap(residuals, group, reference).quantity, standard
        if spec.outcome.has_decision:
            ratio = rate_ratio(means[FAVOURABLE, group], means[FAVOURABLE, reference])
            yield "impact_ratio", ratio, impact_standard(spec)

    def hides(group: str) -> bool:
        pairs = zip(figures(by_name, group), figures(assisted, group), strict=True)
        return any(
            _rules_out(
                span(corrected, 0, assessor.comparisons),
                from_names.finding(measure, group, named, line),
                line,
            )
            for (measure, named, line), (_, corrected, _) in pairs
        )

    return _check("reporters_hide_no_gap", list(filter(hides, assessor.others)))


def check_reporters_on_pe(
    assisted: Sequence[Finding], by_name: Sequence[Finding], standard: Standard
) -> Check:
    """The same for proportional equality, where who keeps silent may depend on the truth alone."""
    ranges = {
        f.group: (f.low, f.high) for f in assisted if f.low is not None and f.high is not None
    }
    hidden = [
        named.group
        for named in by_name
        if named.group in ranges and _rules_out(ranges[named.group], named, standard)
    ]
    return _check("reporters_hide_no_pe_gap", hidden)


def _rules_out(corrected: Span, named: Finding, line: Standard) -> bool:
    if named.verdict != "disparity" or named.low is None or named.high is None:
        return False
    least = min(line.harm(named.low), line.harm(named.high))
    return max(map(line.harm, corrected)) < max(least, line.harm(line.threshold))


def _check(name: str, hidden: list[str]) -> Check:
    return at_most(name, len(hidden), 0, groups=", ".join(hidden))
