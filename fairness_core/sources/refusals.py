"""What rules an audit out, once all its rows are counted."""

from fairness_core.errors import InputError
from fairness_core.sources.canonical import stray_remark
from fairness_core.sources.tally import Counts, Tally
from fairness_core.spec import AuditSpec
from fairness_core.spelling import listing

_MAX_UNMAPPED = 0.1
_MAX_STRAY_TRUTH = 0.05


def refuse_the_unusable(tally: Tally, spec: AuditSpec, files: str) -> None:
    """Raise if no honest audit can come of these rows."""
    fault = _outcome_fault(tally.whole, spec) or _truth_fault(tally.whole, spec)
    fault = fault or _group_fault(tally.whole, spec)
    for period, counts in tally.by_period.items():
        fault = fault or _unmapped_fault(counts, tally.whole, spec, str(period))
    if fault:
        raise InputError(f"{files}: {fault}")


def _outcome_fault(whole: Counts, spec: AuditSpec) -> str | None:
    outcome = spec.outcome
    if not whole.audited and not whole.reasons:
        return "there are no records; it is empty below the header."
    if not whole.audited:
        return f"every row was set aside; {'; '.join(whole.set_aside())}."
    if whole.lowest == whole.highest:
        mend = f'outcome.positive ("{outcome.positive}")' if outcome.positive else "outcome.column"
        return f'the outcome "{outcome.column}" never varies, so no gap can be found. Check {mend}.'
    return None


def _truth_fault(whole: Counts, spec: AuditSpec) -> str | None:
    stray = stray_remark(str(spec.columns.truth), "flag")
    if not spec.columns.truth or whole.remarks[stray] <= max(
        1, _MAX_STRAY_TRUTH * whole.with_truth
    ):
        return None
    return (
        f'the truth "{spec.columns.truth}" must be 0, 1, yes, no or empty, but '
        f"{whole.remarks[stray]:,} rows hold something else, the first in "
        f"{whole.first_seen[stray]}. Recode it, or take out columns.truth."
    )


def _group_fault(whole: Counts, spec: AuditSpec) -> str | None:
    groups, name = sorted(whole.groups), spec.columns.reported_group
    # This comes first, since the words might be people's names.
    if len(groups) > max(8, whole.groups.total() / 2):
        return f'"{name}" (columns.reported_group) differs in most rows, so it holds no groups.'
    if spec.columns.groups:
        return None
    if spec.reference_group not in groups:
        return (
            f'reference_group is "{spec.reference_group}", but the groups in "{name}" are '
            f"{listing(groups)}. Set it to one of them, or map one to it under [group_names]."
        )
    if len(groups) == 1:
        return f'"{name}" (columns.reported_group) holds one group; an audit compares two or more.'
    return None


def _unmapped_fault(counts: Counts, whole: Counts, spec: AuditSpec, period: str) -> str | None:
    words, reported = counts.unmapped(spec), counts.groups.total()
    share = sum(counts.groups[word] for word in words) / max(reported, 1)
    own_groups = reported == counts.audited and spec.reference_group in whole.groups
    if share <= _MAX_UNMAPPED or own_groups:
        return None
    return (
        f'in "{spec.columns.reported_group}", {share:.0%} of the reported rows (period {period}) '
        f"have words that map to no group: {listing(words)}. Under [group_names], map each to one "
        f'of {listing(spec.columns.groups)}, or to "" for not reported. To audit another '
        "attribute than race, take out the name columns."
    )
