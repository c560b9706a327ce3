"""The search for a less discriminatory alternative (LDA), from the sample to its filed record."""

from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.inference.ranges import critical_value
from fairness_core.membership.model import Membership
from fairness_core.remedies.evaluation import RankMatcher
from fairness_core.remedies.held_out import TODAY, HeldOut
from fairness_core.remedies.problem import Problem, define_problem
from fairness_core.remedies.search import Search, Tried, finalists, search, trade_offs
from fairness_core.remedies.search_and_survey_results import (
    OBJECTIONS,
    Alternative,
    Alternatives,
    Baseline,
    Interval,
    Trial,
)
from fairness_core.spec import AuditSpec

BASELINE = "today's decisions"
FAITHFUL_COPY = {"auc": 0.75, "correlation": 0.5}
"""The least agreement with today's outcomes for a surrogate model to stand for today's rule. A
judgement: halfway from chance to perfect."""


def find_alternatives(sample: Sample, membership: Membership, period: str) -> Alternatives:
    """Fit candidates on training rows, rank them on validation rows, and test on held-out rows."""
    problem = define_problem(sample, membership)
    return evaluate_finalists(problem, search(problem, sample.spec.seed), sample.spec, period)


def evaluate_finalists(
    problem: Problem, found: Search, spec: AuditSpec, period: str
) -> Alternatives:
    """Test the candidates on the held-out rows, and recommend the first finalist that passes.

    This is the only use of those rows. The candidates to show and the finalists' order are fixed
    beforehand, so the estimates have no selection bias.
    """
    goal, rows = problem.goal, problem.held_out
    chosen = finalists(found.tried)
    shown = _shown(found, chosen)
    matcher, scores = RankMatcher(rows, problem.metric, spec.seed), found.scores(shown, rows.frame)
    assigned = {each.name: matcher.assign(score) for each, score in zip(shown, scores, strict=True)}
    held = HeldOut.measure(problem.stored, {name: d[0] for name, d in assigned.items()}, goal, spec)
    standard = assigned[found.copy][1] if found.copy else matcher.today()
    poor_copy = bool(found.copy) and standard.value < FAITHFUL_COPY[problem.metric]
    features = c.members(c.FEATURE, problem.features)

    def report(each: Tried) -> Alternative:
        name, group, recipe = each.name, each.group, each.candidate.recipe
        loss, error = assigned[name][1].loss(standard, rows)
        reach, tests = critical_value() * error, max(len(chosen), 1)
        failed = (
            held.objections(name, group, (loss, error), found.copy or TODAY, tests)
            if group
            else ["no_gap"]
        )
        if poor_copy:
            failed.append("poor_copy")
        return Alternative(
            name=name,
            features=[] if recipe.column else [f for f in features if f not in recipe.dropped],
            performance=assigned[name][1].value,
            disparity=held.gaps(name),
            impact_ratio=held.impact_ratios(name),
            recipe=recipe,
            loss=Interval(estimate=loss, low=loss - reach, high=loss + reach),
            disparity_change=held.gap_changes(name),
            outcome_change=held.own_changes(name),
            group=group,
            gap_removed=held.removed(name, group) if group in held.groups else None,
            finalist=each in chosen,
            objections=failed,
        )

    alternatives = [report(each) for each in shown]
    best = next((each for each in alternatives if each.finalist and not each.objections), None)
    return Alternatives(
        period=period,
        outcome=spec.outcome.column,
        reference=goal.reference,
        groups=goal.groups,
        estimator=held.assessor.membership.estimator,
        target=problem.target,
        metric=problem.metric,
        held_equal="rate" if spec.outcome.kind == "binary" else "total",
        tolerance=goal.tolerance,
        loss_against=found.copy or BASELINE,
        rows={"train": len(problem.train), "choose": len(problem.choose), "held_out": len(rows)},
        seed=spec.seed,
        baseline=Baseline(
            name=BASELINE,
            features=c.members(c.FEATURE, rows.frame),
            performance=matcher.today().value,
            disparity=held.gaps(TODAY),
            impact_ratio=held.impact_ratios(TODAY),
        ),
        alternatives=alternatives,
        recommended=best.name if best else None,
        conclusion=_conclusion(best, alternatives, problem, len(found.tried), poor_copy),
        notes=problem.notes + _notes(best, alternatives, problem, held),
        searched=[_trial(each) for each in found.tried],
    )


def _shown(found: Search, chosen: list[Tried]) -> list[Tried]:
    """The finalists, the surrogate of today's rule, the challengers and the Pareto frontier."""
    own = [each for each in found.tried if each.candidate.recipe.column or each.name == found.copy]
    # Whether or not it helps, a reader asks what happens without the strongest proxy feature.
    top_proxy = [each for each in found.tried if each.name == found.without_top_proxy]
    return list(dict.fromkeys([*chosen, *own, *top_proxy, *trade_offs(found.tried)]))


def _trial(each: Tried) -> Trial:
    return Trial(
        name=each.name,
        recipe=each.candidate.recipe,
        performance=each.performance,
        loss=each.loss,
        disparity=each.gaps,
    )


def _conclusion(
    best: Alternative | None,
    shown: list[Alternative],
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
    if not shown[0].finalist:
        return (
            f"{none} None clearly narrowed a gap for a loss of at most "
            f"{problem.goal.tolerance:.1%} without leaving another group materially worse off."
        )
    reasons = " ".join(OBJECTIONS[code] for code in shown[0].objections)
    return f"{none} The most promising ({shown[0].name}) failed on held-out records. {reasons}"


def _notes(
    best: Alternative | None, shown: list[Alternative], problem: Problem, held: HeldOut
) -> list[str]:
    notes = []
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
    if unsure := [group for group in held.assessor.others if held.lacks_evidence(group)]:
        notes.append(
            f"The held-out records say too little to rule out a harm to {', '.join(unsure)}."
        )
    if best and held.assessor.families > 1:
        notes.append(
            "It was judged on this question alone, and may widen the gaps of the review's others."
        )
    if any(each.recipe.column for each in shown):
        notes.append(
            "Challengers are taken as given: nothing here can tell whether one was trained on "
            "these records, or reads a name or a group."
        )
    return notes
