"""What a rule does to the book as a whole: approvals and defaults, or lift and dislocation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from fairness_core.data import columns as c
from fairness_core.data.table import Array
from fairness_core.inference.ranges import critical_value
from fairness_core.remedies.candidates import Glm
from fairness_core.remedies.evaluation import gini, is_favourable
from fairness_core.remedies.inputs import fit_inputs, round_knots
from fairness_core.remedies.problem import Problem
from fairness_core.remedies.search_and_survey_results import (
    DISLOCATION,
    Costs,
    Interval,
    LevelRatio,
    Tenth,
)

MAX_SHOWN_LEVELS = 8
"""A factor's loss ratios are given for its largest levels, or a number's quartiles if it has more
values. A judgement, to keep the table readable."""
OTHER, BLANK = "any other", "blank"


@dataclass(frozen=True, eq=False)
class Accountant:
    """Works out `Costs` on a search's held-out rows."""

    problem: Problem

    def costs(self, outcome: Array, *, in_full: bool = False) -> Costs:
        """`in_full` adds the lift and the loss ratios by factor."""
        rows, spec = self.problem.held_out, self.problem.spec
        found: dict[str, Any] = {"mean": rows.mean(outcome)[0]}
        if spec.outcome.has_decision:
            found["favourable_rate"] = rows.mean(is_favourable(outcome, spec))[0]
            found |= self._bad_rates(outcome)
        if self.problem.blank.gives == "price":
            change = outcome / np.maximum(rows.outcome, 1e-300) - 1
            bands = np.bincount(np.digitize(change, DISLOCATION), minlength=len(DISLOCATION) + 1)
            found["dislocation"] = (bands / len(rows)).tolist()
            if self.problem.target != "outcome":
                found["gini"] = gini(outcome, rows)[0]
                if in_full:
                    found["lift"] = self._lift(outcome)
                    found["loss_ratios"] = list(self._loss_ratios(outcome))
        return Costs(**found)

    @cached_property
    def risk(self) -> Array | None:
        """Each row's bad result or, where only the approved have one, a logit's chance of it."""
        problem, rows = self.problem, self.problem.held_out
        if problem.blank.gives == "price" or not problem.spec.outcome.has_decision:
            return None
        risk = rows.target if problem.target == "truth" else None
        if known := problem.approved_results:
            inputs = fit_inputs(known, problem.features, problem.spec.policy.min_cell)
            glm = Glm(inputs, known.target, problem.spec.seed, is_price=False)
            beta = glm.fit()
            parts = (
                rows.applicants.look_up(inputs.layouts[name].factor, entries)
                for name, entries in glm.tables(beta).items()
            )
            risk = expit(sum(parts) + glm.intercept(beta))
        return risk if risk is None or problem.goal.worse > 0 else 1 - risk

    def _bad_rates(self, outcome: Array) -> dict[str, Any]:
        """The rate among the favoured, and its paired change from today's (delta method)."""
        if (risk := self.risk) is None:
            return {}
        rows, rates, influences = self.problem.held_out, [], []
        for each in outcome, rows.outcome:
            weight = rows.weight * is_favourable(each, self.problem.spec) * np.isfinite(risk)
            if not weight.any():
                return {}
            share = weight / weight.sum()
            rates.append(float(share @ np.nan_to_num(risk)))
            influences.append(share * (np.nan_to_num(risk) - rates[-1]))
        change, reach = rates[0] - rates[1], critical_value() * rows.error(np.subtract(*influences))
        interval = Interval(estimate=change, low=change - reach, high=change + reach)
        return {"bad_rate": rates[0], "bad_rate_change": interval}

    @cached_property
    def _exposure(self) -> Array:
        rows = self.problem.held_out
        return rows.weight * np.isfinite(rows.target)

    def _lift(self, price: Array) -> list[Tenth]:
        """Rows with one price stay together, so a coarse plan has fewer than ten points."""
        weight, losses = self._exposure, np.nan_to_num(self.problem.held_out.target)
        edges = np.quantile(price, np.arange(1, 10) / 10, weights=weight, method="inverted_cdf")
        tenth = np.searchsorted(edges, price)
        sums = np.array([np.bincount(tenth, weight * each) for each in (1, price, losses)])
        shares = sums / sums.sum(axis=1, keepdims=True)
        shown = sorted(self._with_enough_people(tenth, weight > 0))
        return [Tenth(price=p / w, losses=y / w) for w, p, y in shares[:, shown].T]

    def _loss_ratios(self, price: Array) -> Iterator[LevelRatio]:
        """Of the losses as the audit caps them. A level with few claimants is left out."""
        problem, rows, weight = self.problem, self.problem.held_out, self._exposure
        losses = problem.own.stored[c.CAPPED_LOSS] if problem.target == "loss" else rows.target
        amounts = {"losses": np.nan_to_num(losses), "today": rows.outcome, "new": price, "one": 1.0}
        table = pd.DataFrame(amounts).mul(weight, axis=0)
        claimed = table["losses"].to_numpy() > 0
        if problem.target == "truth":
            table["losses"] *= table["today"].sum() / table["losses"].sum()
        for feature, levels in self._levels.items():
            shown = self._with_enough_people(levels, claimed)
            for level, own in table.groupby(levels, observed=True).sum().iterrows():
                if level in shown and own["today"] > 0:
                    yield LevelRatio(
                        feature=feature,
                        level=str(level),
                        share=own["one"] / weight.sum(),
                        today=own["losses"] / own["today"],
                        ratio=own["losses"] / own["new"],
                    )

    def _with_enough_people(self, cells: Array | pd.Categorical, counted: Array) -> set[Any]:
        """The cells in which the `counted` rows are those of `policy.min_cell` clusters or more."""
        clusters = pd.Series(self.problem.held_out.cluster[counted])
        people = clusters.groupby(cells[counted], observed=True).nunique()
        return set(people.index[people >= self.problem.spec.policy.min_cell])

    @cached_property
    def _levels(self) -> dict[str, pd.Categorical]:
        rows, features = self.problem.held_out, self.problem.features
        return {name: _bands(rows.applicants.frame[name], rows.cluster) for name in features}


def _bands(column: pd.Series, cluster: Array) -> pd.Categorical:
    """A person's repeats of a value count once, so that they make it no level or band's edge."""
    once = column[~pd.DataFrame({"value": column, "cluster": cluster}).duplicated()]
    counts = once.value_counts()
    if not pd.api.types.is_numeric_dtype(column):
        labels = sorted(counts.index[:MAX_SHOWN_LEVELS])
        codes = pd.Index(labels).get_indexer(column)
        labels, codes = [*labels, f"({OTHER})"], np.where(codes < 0, len(labels), codes)
    elif len(counts) <= MAX_SHOWN_LEVELS:
        values = np.sort(counts.index)
        labels, codes = [f"{x:,.10g}" for x in values], np.searchsorted(values, column)
    else:
        edges = round_knots(np.nanquantile(once, [0.25, 0.5, 0.75]))
        ends = [f"{x:,.10g}" for x in edges]
        between = (f"over {low} to {high}" for low, high in pairwise(ends))
        labels = [f"up to {ends[0]}", *between, f"over {ends[-1]}"]
        codes = np.searchsorted(edges, column)
    named = np.array([*labels, f"({BLANK})"], dtype=object)
    return pd.Categorical(named[np.where(column.isna(), -1, codes)], pd.unique(named))
