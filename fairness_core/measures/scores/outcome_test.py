"""The robust outcome test of Gaebler and Goel, for a truth that only the approved have.

A group that is approved less often, and whose approved members do better, is held to a higher
standard. Either half alone can mislead. Both together cannot, if the groups' distributions of risk
have a monotone likelihood ratio. The test can show a disparity, and never rules one out.
"""

from collections.abc import Callable
from functools import partial

import pandas as pd

from fairness_core.data.columns import OUTCOME, TRUTH
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.evidence import Measured, Standard
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import group_means
from fairness_core.inference.ranges import range_of
from fairness_core.measures.decisions import favourable
from fairness_core.measures.scores.conditional import (
    PREDICTED,
    Conditional,
    gap_evidence,
    gap_row,
    level_rows,
)
from fairness_core.measures.scores.results_known import ResultsKnown, good_results
from fairness_core.reasons import Reason
from fairness_core.spec import AuditSpec

ANY_BETTER = Standard(0.0, "above")
"""The test is of the sign alone: a small gap in results can come from a large one in standards."""


def outcome_test(sample: Sample, assessor: Assessor, known: ResultsKnown) -> Callable[[], Measured]:
    """`success_rate` among the approved, and its gap as `outcome_test`. Call the result."""
    variables = partial(_variables, sample.spec)
    found = group_means(sample, assessor.membership, variables, [OUTCOME, TRUTH])
    means, reference = Conditional(found, assessor), assessor.reference

    def measured() -> Measured:
        unknown = ("unknown", "unknown") if known.has_gaps else None
        levels = {
            g: means.rate(PREDICTED, "known", g, unknown) for g in (reference, *assessor.others)
        }
        gaps, evidence = [gap_row("outcome_test", g, levels, assessor) for g in assessor.others], []
        for row in gaps:
            benchmark = (found["approved", row.group] - found["approved", reference]).figure
            fewer = benchmark and range_of(benchmark, assessor.terms())[1] < 0
            flags = [Reason.of("never_clears"), None if fewer else Reason.of("not_approved_less")]
            evidence.append(gap_evidence(row, levels, assessor, ANY_BETTER, flags))
        rates = level_rows("success_rate", levels, assessor)
        return Measured(estimates=[*rates, *gaps], evidence=evidence)

    return measured


def _variables(spec: AuditSpec, block: pd.DataFrame) -> dict[str, Array]:
    approved, (good, bad) = favourable(spec, block) == 1, good_results(spec, block)
    return {
        OUTCOME: block[OUTCOME].to_numpy(),
        "approved": approved,
        "known": approved & (good | bad),
        "unknown": approved & ~(good | bad),
        PREDICTED: approved & good,
    }
