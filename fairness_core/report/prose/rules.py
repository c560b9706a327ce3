"""An alternative's rule in words and rows, the same on the page and in its export."""

from collections.abc import Iterator

from fairness_core.remedies.rule import Factor, Levels, Rule
from fairness_core.report.prose.text import listed, quoted


def kind_of(rule: Rule) -> str:
    if rule.trees:
        return "boosted model"
    return "rate table" if rule.multiplies else "scorecard" if rule.is_table else "challenger"


def table_rows(factor: Factor) -> Iterator[tuple[str, str | float | None, float]]:
    """Each row's kind, its level or number, and its points or relativity."""
    if isinstance(factor, Levels):
        yield from (("level", level, value) for level, value in factor.values.items())
        yield "any other", None, factor.other
    else:
        yield from (("number", at, value) for at, value in factor.values)
        yield from (("code", code, value) for code, value in factor.codes)
    yield "blank", None, factor.blank


def workings(rule: Rule) -> list[str]:
    """How to decide one applicant."""
    outcome = quoted(rule.outcome)
    if rule.is_table:
        steps = [
            f"Look up each factor’s {'relativity' if rule.multiplies else 'points'}. Between two "
            "numbers, interpolate in a straight line. Beyond the first or last, take that row. A "
            "code counts only if the number is exactly that.",
            "A level that is not listed takes the row “any other”, and a missing value the row "
            "“blank”. Where training had too few such records, that row is the factor’s average.",
        ]
    elif rule.trees:
        steps = [
            f"Run the {len(rule.trees)} decision trees in rule.json. An unseen level is taken as "
            "a rare one. A missing value goes the way that blanks went in training or, if there "
            "were none, the way of most records."
        ]
    else:
        turned = " with its sign turned" * (rule.terms[0].model_dump()["sign"] < 0)
        steps = [f"Take {quoted(rule.features[0])}{turned} as the points. It may not be blank."]
    if rule.multiplies:
        per = f", for each unit of {quoted(rule.per)}" * bool(rule.per)
        return [
            *steps,
            f"Multiply the relativities by the base rate, {rule.base:,}: {outcome}{per}.",
        ]
    if rule.scale:
        return [*steps, f"Add up the points, and read {outcome} from the scale, interpolating."]
    positive = listed([quoted(each) for each in rule.positive or ["yes"]], "or")
    return [
        *steps,
        f"Add up the points. From {rule.cutoff:,.10g} up, the decision is 1: {outcome} is "
        f"{positive}. Below that it is 0.",
    ]
