"""Why an outcome cannot be audited as the settings describe it. Each fault names the mend."""

from collections import Counter

import pyarrow as pa

from fairness_core.sources.file_records import STRAY_SHARE, Contents, Counts
from fairness_core.sources.outcomes import FEW_VALUES, to_decisions
from fairness_core.sources.screening import filters
from fairness_core.sources.values.words import sense
from fairness_core.spec import AuditSpec, Outcome
from fairness_core.spelling import fold, listing, toml_key

_ENOUGH_FOR_CODES = 50
"""A judgement: in fewer rows, an amount may take only a few values by chance."""
_COMMON = 5
"""A judgement: a word that fewer rows have may be a name that slipped into the column."""


def filter_fault(spec: AuditSpec, outcome: Outcome, matched: set[str]) -> str | None:
    for name, values in filters(spec, outcome):
        if f"{outcome.label}\n{name}" not in matched:
            where = f'only of "{outcome.label}"' if name in outcome.only else "[only]"
            return f'the filter {where} matches no row: "{name}" is never {listing(values)}.'
    return None


def kind_fault(held: Contents, outcome: Outcome) -> str | None:
    subject = f'the outcome "{outcome.column}"'
    if outcome.kind == "continuous" and held.numeric < held.filled / 2:
        return (
            f"{subject} is not numeric: it holds words{held.examples}. For a decision, set "
            'outcome.kind = "binary", and outcome.positive to the word for yes.'
        )
    return None


def third_value_fault(spec: AuditSpec, outcome: Outcome, values: Counter[str]) -> str | None:
    """A binary outcome with values of which the settings do not say what they mean."""
    if outcome.kind != "binary":
        return None
    decided = dict(
        zip(values, to_decisions(pa.array(values, pa.string()), outcome.positives), strict=True)
    )
    if outcome.positive is None:
        # A stray word among yes and no is set aside, and compared by group like any blank.
        stray = sum(rows for word, rows in values.items() if decided[word] not in (0, 1))
        if stray <= STRAY_SHARE * values.total():
            return None
        cause = "holds other values than 0 and 1, or yes and no"
        mend = 'Set outcome.positive to those that count as 1, or for an amount kind = "continuous"'
    else:
        listed = any(fold(name) == fold(outcome.column) for name, _ in filters(spec, outcome))
        if listed or list(decided.values()).count(0) <= 1 or 1 not in decided.values():
            return None
        cause = "has more than two values, and a withdrawal, say, is neither yes nor no"
        mend = "List those that count as 1 in outcome.positive"
    mend += _only(outcome, values)
    return f'the outcome "{outcome.column}" {cause}: {_counted(values)}. {mend}.'


def codes_fault(outcome: Outcome, values: Counter[str]) -> str | None:
    """A few small whole numbers, where nothing in the settings says that they are amounts."""
    if outcome.kind == "binary" or outcome.is_stated_amount:
        return None
    numbers = {sense(word).removeprefix("-") for word in values}
    small = all(number.isdigit() and len(number) <= 2 for number in numbers)
    few = 1 < len(values) <= FEW_VALUES and values.total() >= _ENOUGH_FOR_CODES
    if not (small and few) or numbers == {"0", "1"}:
        return None
    return (
        f'the outcome "{outcome.column}" holds a few whole numbers, like codes, which cannot be '
        f'averaged: {_counted(values)}. If they are amounts, set outcome.kind = "continuous". '
        f"If codes, list those that count as 1 in outcome.positive{_only(outcome, values)}."
    )


def rows_fault(counts: Counts, outcome: Outcome, question: str) -> str | None:
    """No row is left for a question, or all have one value. `question` names one of several."""
    whose = f" for {question}" if question else ""
    if not counts.in_scope:
        return f"no row is in scope{whose}: none both passes every filter and has any weight."
    if not counts.audited:
        return f"every row was set aside{whose}; {'; '.join(counts.worded(counts.reasons))}."
    if counts.lowest == counts.highest:
        mend = f"positive ({listing(outcome.positives)})" if outcome.positive else "column"
        return (
            f'the outcome "{outcome.column}" never varies, so no gap can be found{whose}. '
            f"Check outcome.{mend}."
        )
    return None


def _counted(values: Counter[str]) -> str:
    """The values with their rows, but for rare words and any past the first few."""
    shown = {
        word: rows
        for word, rows in values.most_common(FEW_VALUES)
        if (rows >= _COMMON and len(values) <= FEW_VALUES)
        or len(sense(word)) <= 1 + sense(word).isdigit()
    }
    parts = [f"{listing([word])} in {rows:,} row{'s' * (rows > 1)}" for word, rows in shown.items()]
    if len(values) > FEW_VALUES:
        return ", ".join([*parts, f"more than {FEW_VALUES} values in all"])
    others = values.total() - sum(shown.values())
    return ", ".join(parts + [f"rarer words in {others:,}"] * bool(others))


def _only(outcome: Outcome, values: Counter[str]) -> str:
    if len(values) <= 2:
        return ""
    return f", and all that are decisions under [only], as {toml_key(outcome.column)} = [...]"
