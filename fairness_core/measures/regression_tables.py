"""The regression tables that examiners ask for: nested fits, with every term in its own units."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairness_core.data.columns import CLUSTER, FEATURE, OUTCOME
from fairness_core.data.encoding import Term
from fairness_core.data.sample import Sample, units
from fairness_core.data.table import Array
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.ranges import critical_value
from fairness_core.measures import raw
from fairness_core.measures.gaps import Gaps
from fairness_core.measures.regression import RUNAWAY, Regression, independent_columns, regress
from fairness_core.reasons import Reason, because
from fairness_core.regression_results import RegressionTable, RegressionTables, RegressionTerm
from fairness_core.results import Estimate

BLANK, RARER = "(blank)", "(rare values)"
ROWS_PER_FIXED_EFFECT = 20
"""With T rows to a fixed effect, a logit's coefficients are too large by about 1 / T. This keeps
that near 5%."""


class Regressed(NamedTuple):
    tables: RegressionTables
    estimates: list[Estimate]
    """Each group's `regression_coefficient` and, from a logit, its `adjusted_marginal_effect`."""
    least_squares: Regression


def regression_tables(sample: Sample, assessor: Assessor) -> Callable[[Gaps], Regressed]:
    """The groups alone, and then with the features as they are: a logit, or least squares.

    Call the result with the headline gaps, whose pass over the table it shares.
    """
    fit = partial(regress, sample, assessor.membership, "plain")
    alone = fit(features=[]) if sample.features and sample.spec.outcome.kind != "binary" else None
    return partial(_regressed, sample, assessor, fit(), alone)


def _regressed(
    sample: Sample,
    assessor: Assessor,
    least_squares: Callable[[], Regression],
    alone: Callable[[], Regression] | None,
    gaps: Gaps,
) -> Regressed:
    binary, reference = sample.spec.outcome.kind == "binary", assessor.reference
    linear = least_squares()
    absorbed = sum(term.width for term in linear.encoder.terms if term.is_wide)
    logistic = binary and linear.rows >= ROWS_PER_FIXED_EFFECT * absorbed
    fit = partial(regress, sample, assessor.membership, "plain", logistic=logistic)
    if binary and sample.features:
        alone = fit(features=[], rates=linear.group_means)
    full = fit()() if logistic else linear
    adjusted = {group: gap.quantity for group, gap in gaps.adjusted.items()}
    layout, steps = Layout(sample, assessor, linear), []
    if alone:
        overall = {group: raw.gap(gaps.means, group, reference) for group in assessor.others}
        steps.append(layout.table(alone(), overall))
    tables = RegressionTables(
        **dict(layout.table(full, adjusted))
        | (because(Reason.of("incidental_parameters")) if binary and not logistic else {}),
        steps=steps,
        linear_probability=layout.table(linear, adjusted) if logistic else None,
    )
    estimates = [_coefficient(assessor, full, group, like) for group, like in adjusted.items()]
    estimates += [
        assessor.estimate(
            "adjusted_marginal_effect",
            group,
            full.marginal_effect(group, reference, like=like),
            reference=reference,
            estimator="logistic_regression",
            reason=_no_coefficient(full, group, reference),
            limits=(-1, 1),
        )
        for group, like in adjusted.items()
        if logistic
    ]
    return Regressed(tables, estimates, linear)


def _coefficient(assessor: Assessor, fit: Regression, group: str, like: Quantity) -> Estimate:
    return assessor.estimate(
        "regression_coefficient",
        group,
        fit.difference(group, assessor.reference, like=like),
        reference=assessor.reference,
        estimator="logistic_regression" if fit.logistic else "linear_regression",
        reason=_no_coefficient(fit, group, assessor.reference),
    )


def _no_coefficient(fit: Regression, group: str, reference: str) -> Reason | None:
    if fit.contrast(group, reference) is not None or not {group, reference} <= set(fit.groups):
        return None
    held = [each for each in (group, reference) if fit.held[fit.groups.index(each)]]
    if held:
        return Reason.of("rate_at_bound", group=held[0])
    return Reason.of("group_collinear" if fit.converged else "no_convergence")


class _Cell(NamedTuple):
    """The pilot's records with one value of a feature."""

    people: int
    is_pure: bool
    """Whether they all have the same outcome."""


@dataclass(frozen=True, eq=False)
class Layout:
    """What a question's tables share: which terms can be estimated, named and shown."""

    sample: Sample
    assessor: Assessor
    linear: Regression
    """The least-squares fit on every feature, whose design shows which terms are collinear."""

    def table(self, fit: Regression, like: Mapping[str, Quantity]) -> RegressionTable:
        """`like` is each group's gap, whose bias from names its coefficient is taken to share."""
        terms = [self._group(fit, group, gap) for group, gap in like.items()]
        narrow = [term for term in fit.encoder.terms if not term.is_wide]
        if fit.converged and not self.assessor.membership.withheld(self.assessor.reference):
            combinations = self._combinations if fit.encoder.terms else np.eye(len(fit.groups))
            terms += [row for term in narrow for row in self._feature(fit, term, combinations)]
            terms.append(self._intercept(fit, narrow, combinations))
        penalised = fit.runaway is not None
        screened = penalised and self.sample.pilot_share < 1
        # From names both deviances are estimates, whose ratio can stray outside its bounds.
        fitted = fit.converged and fit.null_deviance > 0
        return RegressionTable(
            model="logit" if fit.logistic else "least_squares",
            features=[_name(term) for term in fit.encoder.terms],
            rows=fit.rows,
            r_squared=np.clip(1 - fit.deviance / fit.null_deviance, 0, 1) if fitted else None,
            log_likelihood=min(-fit.deviance / 2, 0) if fitted and fit.logistic else None,
            penalty="firth" if penalised else None,
            separating=list(dict.fromkeys(self._separating(fit, narrow))),
            screened_rows=len(self.sample.pilot) if screened else None,
            absorbed=[_name(term) for term in fit.encoder.terms if term.is_wide],
            terms=terms,
            **because(None if fit.converged else Reason.of("no_convergence")),
        )

    @cached_property
    def _combinations(self) -> Array:
        """Row j gives coefficient j as it would be with the collinear columns dropped, as R does.

        The rows of those columns are zero.
        """
        gram = self.linear.reduced
        kept, found = independent_columns(self.linear), np.zeros_like(gram)
        found[kept] = np.linalg.solve(gram[np.ix_(kept, kept)], gram[kept])
        return found

    @cached_property
    def _cells(self) -> dict[str, dict[str, _Cell]]:
        """By feature, the cell of each value. A number with over two values has one, and blanks."""
        pilot, found = self.sample.pilot, {}
        if not (weighed := self.assessor.membership.weights(pilot).any(axis=1)).all():
            pilot = pilot[weighed]
        for term in (term for term in self.linear.encoder.terms if not term.is_wide):
            values = pilot[term.column]
            if term.levels is None and not values.dropna().isin([values.min(), values.max()]).all():
                values = values.where(values.isin(term.codes), values * 0)
            found[term.column] = _cells_by(pilot, values)
        return found

    def _is_rare(self, cell: _Cell | None) -> bool:
        return not cell or cell.people < self.sample.spec.policy.min_cell

    def _rests_on_few(self, term: Term) -> bool:
        """Whether a number has a rare one of its two values, or a category a rare baseline."""
        filled = _filled(term, self._cells[term.column])
        cells = [cell for value, cell in filled.items() if value not in (term.levels or ())]
        return not cells or any(map(self._is_rare, cells))

    def _group(self, fit: Regression, group: str, like: Quantity) -> RegressionTerm:
        row = _coefficient(self.assessor, fit, group, like)
        fields = {key: value for key, value in row if key in RegressionTerm.model_fields}
        ratio = _odds_ratio(fit, row.estimate)
        return RegressionTerm(
            term=group, kind="group", baseline=row.reference, odds_ratio=ratio, **fields
        )

    def _feature(
        self, fit: Regression, term: Term, combinations: Array
    ) -> Iterator[RegressionTerm]:
        """Rare values are withheld: they may be names, and would tell a few people's outcomes."""
        name, cells = _name(term), self._cells[term.column]
        own, filled = list(combinations[fit.coefficients(term.column)]), _filled(term, cells)
        rare = because(Reason.of("rare_values", least=self.sample.spec.policy.min_cell))
        if term.levels is None:
            number = own.pop(0) / term.scale
            figures = rare if self._rests_on_few(term) else _figures(fit, number)
            yield RegressionTerm(term=name, kind="number", **figures)
        elif not own:
            yield RegressionTerm(term=name, kind="category", **because(Reason.of("constant")))
        levels = [*(term.levels or map(_label, term.codes)), *[BLANK] * term.has_missing]
        base = "its average" if term.levels is None else next(iter(filled.keys() - levels), None)
        if term.levels is not None and self._rests_on_few(term):
            shown = []
        else:
            shown = [j for j, level in enumerate(levels) if not self._is_rare(cells.get(level))]
        for j in sorted(shown, key=lambda j: _natural(levels[j])):
            label = f"{name} = {levels[j]}"
            yield RegressionTerm(
                term=label, kind="category", baseline=base, **_figures(fit, own[j])
            )
        if len(shown) < len(levels):
            yield RegressionTerm(term=f"{name} {RARER}", kind="category", **rare)

    def _intercept(
        self, fit: Regression, narrow: list[Term], combinations: Array
    ) -> RegressionTerm:
        """The reference group's, with every number at zero and every category at its baseline."""
        reference = self.assessor.reference
        combination = combinations[fit.groups.index(reference)].copy()
        for term in (term for term in narrow if term.levels is None):
            slope = combinations[fit.coefficients(term.column).start] / term.scale
            combination -= slope * term.centre
        figures = _figures(fit, combination)
        if fit.held[fit.groups.index(reference)]:
            figures = because(Reason.of("rate_at_bound", group=reference))
        elif len(narrow) < len(fit.encoder.terms):
            figures = because(Reason.of("absorbed"))
        elif any(term.width and self._rests_on_few(term) for term in narrow):
            figures = because(Reason.of("revealing"))
        return RegressionTerm(term="intercept", kind="intercept", **figures)

    def _separating(self, fit: Regression, narrow: list[Term]) -> Iterator[str]:
        """The values whose records all have one outcome, and other features that the plain fit
        kept moving along."""
        if fit.runaway is None:
            return
        membership, pilot = self.assessor.membership, self.sample.pilot
        if membership.kind == "reported":
            for group, members in zip(fit.groups, membership.weights(pilot).T > 0, strict=True):
                if pilot[OUTCOME][members].nunique() == 1:
                    yield "a group too small to show" if membership.withheld(group) else group
        moves = np.abs(fit.runaway)
        moving = moves > RUNAWAY * max(moves.max(), 1)
        for term in narrow:
            cells = self._cells[term.column]
            pure = [value for value, cell in cells.items() if cell.is_pure and len(cells) > 1]
            for value in sorted(pure, key=_natural):
                if term.levels is None and value != BLANK:
                    yield _name(term)
                else:
                    yield f"{_name(term)} {RARER if self._is_rare(cells[value]) else f'= {value}'}"
            if not pure and moving[fit.coefficients(term.column)].any():
                yield _name(term)


def _cells_by(rows: pd.DataFrame, values: pd.Series) -> dict[str, _Cell]:
    codes, found = pd.factorize(values)
    labels, codes = [BLANK, *map(_label, found)], codes + 1
    count = partial(np.bincount, minlength=len(labels))
    sizes, ones = count(codes), count(codes, rows[OUTCOME] == 1)
    people = sizes
    if CLUSTER in rows:
        people = count(codes[~pd.DataFrame({"value": codes, "unit": units(rows)}).duplicated()])
    return {
        label: _Cell(int(people[j]), ones[j] in (0, sizes[j]))
        for j, label in enumerate(labels)
        if sizes[j]
    }


def _label(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:.15g}"


def _filled(term: Term, cells: dict[str, _Cell]) -> dict[str, _Cell]:
    """The cells that hold neither a blank nor a code."""
    unknown = {BLANK, *map(_label, term.codes)}
    return {value: cell for value, cell in cells.items() if value not in unknown}


def _figures(fit: Regression, combination: Array) -> dict[str, Any]:
    """The estimate of a combination of the coefficients, with its Wald test and interval."""
    if not combination.any():
        return because(Reason.of("collinear"))
    estimate, error = float(combination @ fit.theta[: len(combination)]), fit.error(combination)
    reach = critical_value() * error
    return {
        "estimate": estimate,
        "error": error,
        "p_value": math.erfc(abs(estimate) / error / math.sqrt(2)) if error else None,
        "low": estimate - reach,
        "high": estimate + reach,
        "odds_ratio": _odds_ratio(fit, estimate),
    }


def _odds_ratio(fit: Regression, estimate: float | None) -> float | None:
    """None also where it would overflow, as for a feature in very small units."""
    return math.exp(estimate) if fit.logistic and estimate is not None and estimate < 700 else None


def _name(term: Term) -> str:
    return term.column.removeprefix(FEATURE)


def _natural(value: str) -> tuple[bool, int, str]:
    """A key by which codes sort as numbers, and blanks come last."""
    return value == BLANK, len(value) * value.isdigit(), value
