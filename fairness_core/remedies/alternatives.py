"""The search for a less discriminatory alternative (LDA), from the sample to its filed record."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.data.table import Table
from fairness_core.inference.ranges import critical_value
from fairness_core.membership.model import Membership
from fairness_core.remedies.costs import Accountant
from fairness_core.remedies.evaluation import performance
from fairness_core.remedies.held_out import TODAY, HeldOut
from fairness_core.remedies.problem import Problem, define_problem, other_questions
from fairness_core.remedies.search import Search, Tried, changes_volume, search, set_on
from fairness_core.remedies.search_and_survey_results import (
    OBJECTIONS,
    Alternative,
    Alternatives,
    Baseline,
    Interval,
    Part,
    Trial,
)
from fairness_core.remedies.selection import best_blind, finalists, frontier, trade_offs
from fairness_core.sources.summary import RecordsSummary
from fairness_core.spec import AuditSpec
from fairness_core.spelling import fold, listing

BASELINE = "today's decisions"
FAITHFUL_COPY = {"auc": 0.75, "correlation": 0.5, "deviance": 0.25}
"""The least agreement with today's outcomes for a surrogate model to stand for today's rule. A
judgement: halfway from chance to perfect, and for deviance the square of that correlation."""


def find_alternatives(
    sample: Sample,
    membership: Membership,
    period: str,
    records: Table | None = None,
    whole: AuditSpec | None = None,
    summary: RecordsSummary | None = None,
) -> Alternatives:
    """Fit candidates on training rows, rank them on validation rows, and test on held-out rows.

    With the stored `records` and the `whole` audit's settings, its other attributes count too.
    With the records' `summary`, the rules read numbers as the audit did.
    """
    others = other_questions(whole, sample.spec) if whole else ()
    decimals = summary.periods[period].decimals if summary else {}
    problem = define_problem(sample, membership, records, others, decimals)
    return evaluate_finalists(problem, search(problem), period)


def evaluate_finalists(problem: Problem, found: Search, period: str) -> Alternatives:
    """Test the candidates on the held-out rows, and recommend the first finalist that passes.

    This is the only use of those rows. The rules to show and the finalists' order are fixed
    beforehand, so the estimates have no selection bias.
    """
    goal, rows, spec = problem.goal, problem.held_out, problem.spec
    chosen, blind = finalists(found.tried), best_blind(found.tried)
    nearby = best_blind([each for each in found.tried if each.recipe.target == "outcome"])
    own = [each for each in found.tried if each.recipe.column]
    featured = list(dict.fromkeys(filter(None, [found.refit, *chosen, blind, nearby, *own])))
    featured.sort(key=lambda each: not each.recipe.is_blind)
    paths = {each: _path(each, found) for each in chosen}
    moved = [each for each in found.tried if each.recipe.moved and goal.groups]
    steps = [step for path in paths.values() for step in path]
    shown = [*featured, found.copy, *steps, *moved, *trade_offs(found.tried)]
    rules = {t: set_on(t.candidate, problem.seen, problem)[0] for t in dict.fromkeys(shown) if t}

    outcomes = {each.name: rows.applicants.outcomes(rule) for each, rule in rules.items()}
    held = HeldOut.measure(problem.own, outcomes, swaps=[each.name for each in featured])
    others = {by.spec.attribute: HeldOut.measure(by, outcomes) for by in problem.others}
    outcomes[TODAY], standard = rows.outcome, found.copy.name if found.copy else TODAY
    performed = {name: performance(each, rows, problem.metric) for name, each in outcomes.items()}
    poor_copy = bool(found.copy) and performed[standard].value < FAITHFUL_COPY[problem.metric]
    accountant, tests = Accountant(problem), max(len(chosen), 1)

    def figures(name: str, *, in_full: bool) -> dict[str, Any]:
        return {
            "performance": performed[name].value,
            "disparity": held.gaps(name),
            "impact_ratio": held.impact_ratios(name),
            "other_gaps": {attribute: by.gaps(name) for attribute, by in others.items()},
            "costs": accountant.costs(outcomes[name], in_full=in_full),
        }

    def report(each: Tried) -> Alternative:
        name, group, rule, path = each.name, each.group, rules[each], paths.get(each, [])
        loss, error = performed[name].loss(performed[standard], rows)
        reach = critical_value() * error
        widens = {key: by.widened(name) for key, by in ({spec.attribute: held} | others).items()}
        is_off = each.recipe.moved or changes_volume(outcomes[name], rows, rule, critical_value())
        failed = (
            held.objections(name, group, (loss, error), standard, tests) if group else ["no_gap"]
        )
        failed += ["opens_gap"] * any(widens.values()) + ["changes_volume"] * bool(is_off)
        gained, lost = held.swaps(name)
        return Alternative(
            name=name,
            features=[] if each.recipe.column else rule.features,
            **figures(name, in_full=each in featured),
            recipe=each.recipe,
            loss=Interval(estimate=loss, low=loss - reach, high=loss + reach),
            disparity_change=held.gap_changes(name),
            outcome_change=held.own_changes(name),
            gained=gained,
            lost=lost,
            parts=[
                Part(recipe=step.recipe, disparity_change=held.gap_changes(*names[::-1]))
                for step, names in zip(
                    path, pairwise([TODAY, *(t.name for t in path)]), strict=True
                )
            ],
            group=group,
            gap_removed=held.removed(name, group) if group in held.groups else None,
            helps=[g for g in goal.groups if not held.no_help(name, g, standard, tests)],
            past_limits={g: held.past_limits(name, g) for g in goal.groups if g in held.groups},
            widens={attribute: groups for attribute, groups in widens.items() if groups},
            finalist=each in chosen,
            objections=failed + ["poor_copy"] * poor_copy,
            rule=rule.model_copy(
                update={"reading": {f: r for f, r in rule.reading.items() if f in rule.features}}
            ),
        )

    reported = {each: report(each) for each in rules}
    alternatives, ranked = list(reported.values()), [reported[each] for each in chosen]
    best = next((each for each in ranked if not each.objections), None)
    unbeaten, modelled = frontier(found.tried), problem.approved_results is not None
    return Alternatives(
        period=period,
        outcome=spec.outcome.column,
        reference=goal.reference,
        groups=goal.groups,
        estimator=held.assessor.membership.estimator,
        target=problem.target,
        metric=problem.metric,
        loss_cap=problem.loss_cap,
        bad_rate_from=None if accountant.risk is None else "model" if modelled else "results",
        held_equal="rate" if spec.outcome.kind == "binary" else "total",
        tolerance=goal.tolerance,
        gap_limit=goal.worse * goal.limit,
        loss_against=standard if found.copy else BASELINE,
        rows={"train": len(problem.train), "choose": len(problem.choose), "held_out": len(rows)},
        seed=spec.seed,
        baseline=Baseline(
            name=BASELINE,
            features=c.members(c.FEATURE, problem.own.stored),
            **figures(TODAY, in_full=True),
        ),
        refit=found.refit.name,
        best_blind=blind.name if blind else None,
        best_change=nearby.name if nearby else None,
        alternatives=alternatives,
        recommended=best.name if best else None,
        conclusion=_conclusion(best, ranked, problem, len(found.tried), poor_copy),
        reason=_reason(best, ranked) if best else "",
        notes=problem.notes + _notes(best, alternatives, problem, held),
        searched=[_trial(each, each in unbeaten) for each in found.tried],
    )


def _path(last: Tried, found: Search) -> list[Tried]:
    """From the plain refit to a candidate, one change at a time."""
    by_recipe, path = {each.recipe: each for each in found.tried}, [last]
    while parent := path[0].recipe.parent:
        path.insert(0, by_recipe[parent])
    return list(dict.fromkeys([found.refit, *path]))


def _trial(each: Tried, on_frontier: bool) -> Trial:
    return Trial(
        name=each.name,
        recipe=each.recipe,
        performance=each.performance,
        loss=each.loss,
        disparity=each.gaps,
        on_frontier=on_frontier,
    )


def _conclusion(
    best: Alternative | None,
    ranked: list[Alternative],
    problem: Problem,
    tried: int,
    poor_copy: bool,
) -> str:
    if best:
        loss = best.loss.estimate
        cost = f"gives up {loss:.1%} of" if loss > 0 else f"adds {abs(loss):.1%} to"
        return (
            f"Recommended: {best.name}. On records that the search never saw, it removes "
            f"{best.gap_removed:.0%} of its group's gap and {cost} the performance."
        )
    none = f"No alternative was found among the {tried} that were tried."
    if not problem.goal.groups:
        return (
            f"{none} The records used for the search show no group clearly treated worse than "
            "the reference, so there was no gap to narrow. That is not an all-clear."
        )
    if poor_copy:
        return (
            f"{none} But the features reproduce today's outcomes too poorly to judge any, so this "
            "is no evidence that none exists. List all that the rule reads, or name columns.truth."
        )
    if not ranked:
        return (
            f"{none} None clearly narrowed a gap for a loss of at most "
            f"{problem.goal.tolerance:.1%} without widening another, or leaving another group "
            "materially worse off."
        )
    reasons = " ".join(OBJECTIONS[code] for code in ranked[0].objections)
    return f"{none} The most promising ({ranked[0].name}) failed on held-out records. {reasons}"


def _reason(best: Alternative, ranked: Sequence[Alternative]) -> str:
    first = "Rules that were trained without the groups come first"
    if best is not ranked[0]:
        return f"{first}, and then the larger gain. The finalists before it failed the test."
    if not best.recipe.is_blind:
        return f"{first}, but none of them clearly narrowed a gap within the tolerance."
    return f"{first}. Of those within the tolerance, none removed clearly more of the gap."


def _notes(
    best: Alternative | None, shown: list[Alternative], problem: Problem, held: HeldOut
) -> list[str]:
    notes, spec = [], problem.spec
    if best and best.loss.high > problem.goal.tolerance:
        notes.append(
            f"The loss may be as much as {best.loss.high:.1%}, which is above the tolerance. "
            "Test the alternative on another period before adopting it."
        )
    if best and best.recipe.penalty:
        notes.append(
            "The recommended model reads only features, but the groups steered its training. "
            "Ask counsel whether that is allowed where you operate."
        )
    protected = {fold(name) for name in (spec.columns.sex, spec.columns.age) if name}
    if best and (read := [name for name in best.features if fold(name) in protected]):
        notes.append(f"It reads {listing(read)}, a listed factor. Ask counsel whether it may.")
    if unsure := [group for group in held.assessor.others if held.lacks_evidence(group)]:
        notes.append(
            f"The held-out records say too little to rule out a harm to {', '.join(unsure)}."
        )
    checked = "_".join(by.spec.attribute for by in (problem.own, *problem.others))
    if best and (unchecked := [each for each in ("race", "sex", "age") if each not in checked]):
        notes.append(
            f"It was not checked by {' or '.join(unchecked)}. A search checks each of the audit's "
            "attributes."
        )
    if any(each.recipe.column for each in shown):
        notes.append(
            "Challengers are taken as given: nothing here can tell whether one was trained on "
            "these records, or reads a name or a group."
        )
    return notes
