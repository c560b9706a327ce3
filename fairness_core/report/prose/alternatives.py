"""A search for alternatives in a report's own terms: its sentences, tables and charts."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from fairness_core.group_words import group_label
from fairness_core.remedies.rule import Curve, Levels, Rule
from fairness_core.remedies.search_and_survey_results import (
    DISLOCATION,
    OBJECTIONS,
    Alternative,
    Alternatives,
    Baseline,
    Interval,
    Recipe,
)
from fairness_core.report.charts import Axis, Mark, Plot, span_of
from fairness_core.report.figures import axis_of
from fairness_core.report.model import Report
from fairness_core.report.prose.next_steps import Shell, Step
from fairness_core.report.prose.rules import kind_of, table_rows, workings
from fairness_core.report.prose.text import (
    NO_FIGURE,
    Unit,
    capital,
    fixed,
    joined,
    listed,
    percent,
    quoted,
    significant,
    some,
)
from fairness_core.report.prose.wording import Wording

Cell = tuple[str, str]
"""A figure, and the note under it."""
BLANK: Cell = ("", "")
MAX_LEVELS_SHOWN = 12
"""Of one factor, on the page. A judgement: the export has them all."""
METRICS = {"auc": "AUC", "deviance": "Deviance explained", "correlation": "Correlation"}
_LIMITED = {"raw_gap": "gap", "impact_ratio": "impact ratio"}
_PERCENT = Unit(after="%")


class Grid(NamedTuple):
    heads: list[str]
    rows: list[list[Cell]]


@dataclass(frozen=True)
class SearchWords:
    """All that is said of one search. `report` gives the units and the groups' names."""

    result: Alternatives
    report: Report

    @cached_property
    def words(self) -> Wording:
        return Wording(self.report)

    @property
    def best(self) -> Alternative | None:
        return self.result.named(self.result.recommended)

    @property
    def rule(self) -> Rule | None:
        return self.best.rule if self.best else None

    @property
    def metric(self) -> str:
        return METRICS[self.result.metric]

    @property
    def target(self) -> str:
        """What accuracy is measured against."""
        result = self.result
        if result.loss_cap:
            losses = quoted(self.report.settings.columns.loss)
            return f"{losses}, with each record’s capped at {self.words.stated(result.loss_cap)}"
        if result.target == "truth":
            return self.words.truth
        return "today’s outcomes, since no real results were available"

    @property
    def standard(self) -> str:
        copy = self.result.named(self.result.loss_against)
        return f"rule {self.number(copy)}" if copy else self.result.loss_against

    def name(self, recipe: Recipe) -> str:
        steered = {"penalty_for": tuple(self.words.groups(recipe.penalty_for))}
        return capital(recipe.model_copy(update=steered).name)

    def number(self, each: Alternative) -> int:
        """By which `--rule` knows it."""
        return [one.name for one in self.result.alternatives].index(each.name) + 1

    def label(self, each: Baseline) -> Cell:
        if isinstance(each, Alternative):
            return f"{self.number(each)}. {self.name(each.recipe)}", ""
        return capital(each.name), ""

    @cached_property
    def featured(self) -> list[Alternative]:
        """The rules of the first table: those that never saw the groups, and then the others."""
        result = self.result
        named = result.refit, result.best_blind, result.best_change
        return [
            each
            for each in result.alternatives
            if each.finalist or each.recipe.column or each.name in named
        ]

    @property
    def conclusion(self) -> str:
        if not (best := self.best):
            return self.result.conclusion
        return joined(f"Recommended: {self.name(best.recipe)}.", *self._effect(best))

    def _effect(self, best: Alternative) -> Iterator[str]:
        """What the recommended rule would do, for whom, and who would pay for it."""
        result, words = self.result, self.words
        helped = [group for group in result.groups if result.offers(group)] or result.groups[:1]
        moves = [
            f"the {words.group(group)} group’s gap from "
            + " to ".join(
                words.size("raw_gap", rule.disparity[group].estimate)
                for rule in (result.baseline, best)
            )
            for group in helped
        ]
        yield f"On test records, it takes {listed(moves)}."
        yield f"Its accuracy is {accuracy(best.loss.estimate)}."
        if others := [words.group(group) for group in result.groups if group not in helped]:
            yield f"It does not clearly help the {listed(others, 'or')} group."
        worse_off = [
            f"{words.size('raw_gap', change.estimate)} for the {words.group(key)} group"
            for key, change in best.outcome_change.items()
            if min(words.against * change.low, words.against * change.high) > 0
        ]
        if worse_off:
            yield f"In return, the {words.outcome} is {some(worse_off)}."
        if best.costs and best.costs.dislocation:
            moved = percent(_over_a_tenth(best.costs.dislocation), 0)
            yield f"It moves {moved} of prices by over 10%."

    @property
    def choice(self) -> str:
        """Where the recommended rule stands against the limits, and why it was chosen."""
        if not (best := self.best) or not best.past_limits:
            return ""
        if not (past := list(self._past(best))):
            stands = (
                "By these estimates it is inside the limits, which only a new audit can confirm."
            )
            return joined(stands, self.result.reason)
        inside = [
            each
            for each in self.result.alternatives
            if each.finalist and not each.objections and not any(each.past_limits.values())
        ]
        rival = ""
        if inside:
            steered = ", but the groups steered its training" * bool(inside[0].recipe.penalty)
            rival = f"Rule {self.number(inside[0])} also qualifies and is inside them{steered}."
        return joined(f"It is still past the limits: {listed(past)}.", rival, self.result.reason)

    def _past(self, each: Alternative) -> Iterator[str]:
        words = self.words
        for group, measures in each.past_limits.items():
            for measure in measures:
                is_gap = measure == "raw_gap"
                figure = (each.disparity if is_gap else each.impact_ratio)[group].estimate
                yield (
                    f"the {words.group(group)} {_LIMITED[measure]} is "
                    f"{words.amount(measure, figure)} against {self._limit(measure)}"
                )

    def _limit(self, measure: str) -> str:
        least = self.report.settings.policy.min_impact_ratio
        limit = (self.result.gap_limit or self.words.limit) if measure == "raw_gap" else least
        return NO_FIGURE if limit is None else self.words.amount(measure, limit)

    def comparison(self, rules: list[Alternative] | None = None) -> Grid:
        """Today and some rules, by default the featured ones, against the limits."""
        result, words = self.result, self.words
        measures = ["raw_gap", *["impact_ratio"] * bool(result.baseline.impact_ratio)]
        columns = [(group, measure) for group in result.groups for measure in measures]
        heads = [f"{words.group(g)} {_LIMITED[m]} (limit {self._limit(m)})" for g, m in columns]
        today = [self._figure(result.baseline, *column) for column in columns]
        rows = [[self.label(result.baseline), *today, (NO_FIGURE, ""), ("In use", "")]]
        for each in self.featured if rules is None else rules:
            ends = f"{accuracy(each.loss.high)} to {accuracy(each.loss.low)}"
            is_standard = each.name == result.loss_against
            loss = ("The yardstick", "") if is_standard else (accuracy(each.loss.estimate), ends)
            figures = (self._figure(each, *column) for column in columns)
            rows.append([self.label(each), *figures, loss, self._judged(each)])
        return Grid(["Rule", *heads, "Accuracy", "Judgement"], rows)

    def _figure(self, rule: Baseline, group: str, measure: str) -> Cell:
        """A gap has the paired interval of its change, on which a recommendation rests."""
        words, is_gap = self.words, measure == "raw_gap"
        if not (found := (rule.disparity if is_gap else rule.impact_ratio).get(group)):
            return NO_FIGURE, ""
        note = "" if is_gap else words.span(measure, found.low, found.high)
        if (
            is_gap
            and isinstance(rule, Alternative)
            and (change := rule.disparity_change.get(group))
        ):
            note = f"a change of {words.span(measure, change.low, change.high)}"
        return (words.size if is_gap else words.number)(measure, found.estimate), note

    def _judged(self, each: Alternative) -> Cell:
        past = any(each.past_limits.values())
        limits = ("Past a limit." if past else "Inside the limits.") * bool(each.past_limits)
        if each.name == self.result.recommended:
            return "Recommended", limits
        if each.name == self.result.refit and not each.finalist:
            return "Second baseline", joined("What the features alone give.", limits)
        if not each.objections:
            return "Also qualifies" if each.finalist else "For comparison", limits
        widened = [
            f"{group_label(group, attribute)}, by {attribute.replace('_', ' and ')}"
            for attribute, groups in each.widens.items()
            for group in groups
        ]
        why = OBJECTIONS | {"opens_gap": f"It widens another gap: {some(widened)}."}
        return "Not recommended", joined(*(why[code] for code in each.objections), limits)

    @property
    def frontier(self) -> Grid:
        """The rules that the first table lacks, from the most accurate down."""
        rest = [each for each in self.result.alternatives if each not in self.featured]
        return self.comparison(sorted(rest, key=lambda each: each.loss.estimate))

    @property
    def parts(self) -> Grid:
        """The recommended rule's change in each gap, step by step."""
        groups, best = self.result.groups, self.best
        steps = (
            [(self._step(each.recipe), each.disparity_change) for each in best.parts]
            if best
            else []
        )
        if best and len(steps) > 1:
            steps.append(("In all", best.disparity_change))
        rows = [[(step, ""), *(self._change(own.get(g)) for g in groups)] for step, own in steps]
        return Grid(["Step", *(f"{self.words.group(group)} gap" for group in groups)], rows)

    def _step(self, recipe: Recipe) -> str:
        if parent := recipe.parent:
            if recipe.dropped != parent.dropped:
                return f"Dropping {recipe.dropped[-1]}"
            return capital(self.name(recipe).removeprefix(f"{self.name(parent)}, "))
        if recipe.name == self.result.refit:
            return "Refitting: today’s rule from the listed factors alone, with nothing else in it"
        if recipe.column:
            return f"Using {recipe.column} in its place"
        fitted = "today’s outcomes" if recipe.target == "outcome" else "the real results"
        return f"Fitting a {recipe.family} model to {fitted}"

    def _change(self, change: Interval | None, measure: str = "raw_gap") -> Cell:
        if not change:
            return NO_FIGURE, ""
        words = self.words
        return words.brief(measure, change.estimate), words.span(measure, change.low, change.high)

    @property
    def by_group(self) -> Grid:
        """Who gains and who loses under the recommended rule, or else the first featured one."""
        if not (each := self.costed):
            return Grid([], [])
        words = self.words
        heads = [f"Change in the {words.outcome}{words.in_units('raw_gap')}"]
        rows = [
            [(words.group(group), ""), self._change(change)]
            + [
                self._change(share[group], "favourable_rate") if group in share else BLANK
                for share in (each.gained, each.lost)
            ]
            for group, change in each.outcome_change.items()
        ]
        return Grid(["Group", *heads, "Gain the good outcome", "Lose it"], rows)

    @property
    def costed(self) -> Alternative | None:
        """The rule whose costs are shown in full."""
        result = self.result
        shown = result.named(result.recommended or result.best_blind)
        return shown or next((each for each in result.alternatives if each.finalist), None)

    @property
    def book(self) -> Grid:
        """Each featured rule's effect on the whole book."""
        words, rows = self.words, []
        is_binary, today = self.result.held_equal == "rate", self.result.baseline.costs
        for each in [self.result.baseline, *self.featured]:
            if not (costs := each.costs) or not today:
                continue
            is_new, bad = isinstance(each, Alternative), costs.bad_rate_change
            moved = _signed_percent(costs.mean / today.mean - 1, 2) if is_new and today.mean else ""
            cells = [
                BLANK if is_binary else (words.number("mean", costs.mean), moved),
                _percent(costs.favourable_rate),
                BLANK
                if costs.bad_rate is None or not bad
                else (
                    percent(costs.bad_rate),
                    f"a change of {words.span('adverse_rate_gap', bad.low, bad.high)} points"
                    * is_new,
                ),
                _percent(each.performance, 2)
                if self.result.metric == "deviance"
                else (fixed(each.performance, 3), ""),
                BLANK if costs.gini is None else (fixed(costs.gini, 3), ""),
            ]
            rows.append([self.label(each), *cells])
        expected = "Expected bad" if self.result.bad_rate_from == "model" else "Bad"
        heads = [capital(words.outcome), "Good outcomes", f"{expected} results among those"]
        return Grid(["Rule", *heads, self.metric, "Gini index"], rows)

    @property
    def dislocation(self) -> Grid:
        ends = [_signed_percent(edge, 0) for edge in DISLOCATION]
        bands = [f"Below {ends[0]}", *map(" to ".join, pairwise(ends)), f"Above {ends[-1]}"]
        rows = [
            [self.label(each), *map(_percent, each.costs.dislocation)]
            for each in self.featured
            if each.costs and each.costs.dislocation
        ]
        return Grid(["Rule", *bands], rows)

    @property
    def loss_ratios(self) -> Grid:
        each = self.costed
        rows = [
            [(f"{r.feature}: {r.level}", ""), *map(_percent, (r.share, r.today, r.ratio))]
            for r in (each.costs.loss_ratios if each and each.costs else [])
        ]
        return Grid(["Level", "Share of exposure", "Today", "Under the rule"], rows)

    @property
    def other_gaps(self) -> Grid:
        """The gaps by the audit's other attributes."""
        gaps = self.result.baseline.other_gaps
        columns = [(attribute, group) for attribute, own in gaps.items() for group in own]

        def cell(each: Baseline, attribute: str, group: str) -> Cell:
            gap = each.other_gaps[attribute].get(group)
            widened = isinstance(each, Alternative) and group in each.widens.get(attribute, ())
            return self.words.brief("raw_gap", gap.estimate if gap else None), "widened" * widened

        rules = [self.result.baseline, *self.featured]
        numbers = (f"Rule {self.number(each)}" for each in self.featured)
        rows = [
            [(capital(group_label(g, a)), ""), *(cell(each, a, g) for each in rules)]
            for a, g in columns
        ]
        return Grid(["Group", "Today", *numbers], rows)

    @property
    def kind(self) -> str:
        return kind_of(self.rule) if self.rule else ""

    @property
    def workings(self) -> list[str]:
        return workings(self.rule) if self.rule else []

    @property
    def tables(self) -> list[Grid]:
        """The recommended rule's table, factor by factor."""
        if not (rule := self.rule) or not rule.is_table:
            return []
        unit, decimals = ("Relativity", 4) if rule.multiplies else ("Points", 2)
        grids = []
        for term in rule.terms:
            assert isinstance(term, Levels | Curve)
            rows = [
                [(_row_name(kind, key), ""), (fixed(value, decimals), "")]
                for kind, key, value in table_rows(term)
            ]
            if isinstance(term, Levels) and (more := len(term.values) - MAX_LEVELS_SHOWN) > 1:
                rows[MAX_LEVELS_SHOWN:-2] = [[(f"{more:,} more, in the export", ""), BLANK]]
            grids.append(Grid([term.feature, unit], rows))
        return grids

    def export_command(self, shell: Shell | None) -> str:
        step = Step("", ("alternatives", "--export", "new-rule"))
        return step.typed(self.report, shell or Shell())

    def audit_command(self, shell: Shell | None) -> str:
        shell = shell or Shell()
        home = ["--home", shell.home] if shell.home else []
        return shlex.join([shell.program, "run", shell.settings, *home])

    @property
    def searched(self) -> Grid:
        groups, words = self.result.groups, self.words
        rows = [
            [
                (self.name(trial.recipe), "on the frontier" * trial.on_frontier),
                (significant(trial.performance), ""),
                _percent(-trial.loss),
                *((words.brief("raw_gap", trial.disparity.get(group)), "") for group in groups),
            ]
            for trial in self.result.searched
        ]
        gaps = (f"{words.group(group)} gap" for group in groups)
        return Grid(["Candidate", self.metric, "Accuracy gained", *gaps], rows)

    def trade_offs(self, measure: str) -> list[Plot]:
        """For each group, every rule's gap or impact ratio by its accuracy, with the limits."""
        result, is_gap = self.result, measure == "raw_gap"
        limit = result.gap_limit if is_gap else self.report.settings.policy.min_impact_ratio
        gains = [0.0, -result.tolerance, *(-each.loss.estimate for each in result.alternatives)]
        x, plots = Axis.over(gains, percent=True, unit=_PERCENT), []
        for group in result.groups:
            today, *figures = (
                (each.disparity if is_gap else each.impact_ratio).get(group)
                for each in (result.baseline, *result.alternatives)
            )
            dots = [
                Mark(
                    figure.estimate,
                    (figure.low, figure.high) if each in self.featured else None,
                    x=-each.loss.estimate,
                    label=each.name,
                    hollow=each is not self.best,
                )
                for each, figure in zip(result.alternatives, figures, strict=True)
                if figure
            ]
            if dots and today:
                parity, limit = float(not is_gap), limit or self.words.limit or 0.0
                y = axis_of(self.words, measure, span_of(dots, [parity, today.estimate, limit]))
                dots.sort(key=lambda dot: not dot.hollow)
                plot = Plot(self.words.group(group), x, y, {}, dots, parity)
                plot.curves["solid"] = [(x.low, today.estimate), (x.high, today.estimate)]
                plot.curves["limit"] = [(x.low, limit), (x.high, limit)]
                plot.curves["faint"] = [(-result.tolerance, y.low), (-result.tolerance, y.high)]
                plots.append(plot)
        return plots

    @property
    def lift(self) -> list[Plot]:
        """Losses and prices by tenth of the exposure, today and under the costed rule."""
        lifts = {
            title: each.costs.lift
            for title, each in (("Today", self.result.baseline), ("Under the rule", self.costed))
            if each and each.costs and each.costs.lift
        }
        values = [value for own in lifts.values() for t in own for value in (t.price, t.losses)]
        x, y = Axis.over([1, 10]), Axis.over([0, *values], percent=True, unit=_PERCENT)
        return [
            Plot(
                title,
                x,
                y,
                {"solid": [(n, each.price) for n, each in enumerate(own, start=1)]},
                [Mark(each.losses, x=n, label="losses") for n, each in enumerate(own, start=1)],
            )
            for title, own in lifts.items()
        ]


def accuracy(loss: float) -> str:
    return f"{percent(abs(loss))} {'worse' if loss > 0 else 'better'}"


def _percent(share: float | None, decimals: int = 1) -> Cell:
    return BLANK if share is None else (percent(share, decimals), "")


def _signed_percent(share: float, decimals: int) -> str:
    return fixed(100 * share, decimals, signed=True) + "%"


def _over_a_tenth(dislocation: list[float]) -> float:
    return 1 - sum(dislocation[DISLOCATION.index(-0.1) + 1 : DISLOCATION.index(0.1) + 1])


def _row_name(kind: str, key: str | float | None) -> str:
    if isinstance(key, float):
        return f"{key:,.10g}".replace("-", "−") + " (code)" * (kind == "code")
    return key or f"({kind})"
