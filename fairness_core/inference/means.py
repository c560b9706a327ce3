"""Group means of any variables, with their joint uncertainty, in two passes over a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import FIRST_NAME_KEY, GIVEN, SURNAME_KEY, TRACT, ZIP
from fairness_core.data.table import Array, Sums, Table
from fairness_core.inference.quantity import UNDEFINED, Quantity, Source
from fairness_core.membership.linear import LinearWeights
from fairness_core.membership.model import SAMPLE_ROWS, Membership
from fairness_core.membership.name_effects import name_effects
from fairness_core.membership.single_names import discord
from fairness_core.membership.traits import Context, trait_effects
from fairness_core.membership.weights import Weights, influence_gram

Variables = Callable[[pd.DataFrame], Mapping[str, Array]]
"""Finite per-row values by name. It must pickle, and give the same names for every block."""


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """`means[variable, group]` is a Quantity; it is undefined for a group without weights."""

    values: dict[tuple[str, str], Quantity]
    name_scores: dict[str, dict[str, float]]
    """Per variable and name key, the z-score of the test that the name has no effect."""

    def __getitem__(self, key: tuple[str, str]) -> Quantity:
        return self.values.get(key, UNDEFINED)


@dataclass(frozen=True, eq=False)
class _Split:
    """Variables as a sum of parts, each with the weights that suit it."""

    variables: Variables
    weights: Weights
    contexts: Sequence[Context]
    effects: Sequence[Array] = ()

    def matrix(self, block: pd.DataFrame) -> Array:
        return _matrix(self.variables(block))

    def parts(self, block: pd.DataFrame, values: Array) -> list[tuple[Weights, Array]]:
        explained = [
            (context.weights, context.encoder.predict(block, effect))
            for context, effect in zip(self.contexts, self.effects, strict=True)
        ]
        return [(self.weights, values - sum(part for _, part in explained)), *explained]

    def residuals(
        self, block: pd.DataFrame, values: Array, means: Array
    ) -> list[tuple[Weights, Array]]:
        """Each part less what the names predict of it."""
        found: list[tuple[Weights, Array]] = []
        for (weights, part), its_means in zip(self.parts(block, values), means, strict=True):
            assert isinstance(weights, LinearWeights)
            found.append((weights, weights.residuals(block, part, its_means)))
        return found


def group_means(
    table: Table,
    membership: Membership,
    variables: Variables,
    columns: Sequence[str],
    weights: Weights | None = None,
    *,
    amount: str | None = None,
    ranges: bool = True,
) -> GroupMeans:
    """E[v | group] for each of `variables`, which reads `columns`.

    Uses the membership's headline weights and contexts, unless other `weights` are given.
    The variable named `amount` is guarded against skew. `ranges=False` leaves out name effects.
    """
    contexts, singles = (membership.contexts, membership.singles) if weights is None else ([], [])
    weights = weights or membership.headline
    needed = [*columns, *weights.columns]
    for context in contexts:
        needed += [*context.encoder.columns, *context.weights.columns]
    split = _Split(variables, weights, contexts)
    if isinstance(weights, LinearWeights):
        sampled = [*needed, *(column for single in singles for column in single.columns)]
        sample, keys = _keyed_sample(table, weights, sampled, membership.seed)
        values = split.matrix(sample)
        effects = trait_effects(contexts, sample, weights.probabilities(sample), values)
        split = replace(split, effects=effects)

    first = table.sum(partial(_first_pass, split), needed)
    names, means = list(first["names"]), first["means"]
    covariance = table.sum(partial(_second_pass, split, means), needed)["covariance"]
    floor = _variance_floor(weights, first, [name == amount for name in names], table.rows)
    covariance += np.diag(np.maximum(floor.ravel() - np.diag(covariance), 0))

    name_covariance, discords = np.zeros_like(covariance), []
    scores: dict[str, dict[str, float]] = {name: {} for name in names}
    if isinstance(weights, LinearWeights) and ranges:
        parts = split.residuals(sample, values, means)
        discords = [discord(sample, table.rows, each, weights, parts[0][1]) for each in singles]
        part_keys = [keys, *([context.name_key] for context in contexts)]
        for (part_weights, residuals), its_keys in zip(parts, part_keys, strict=True):
            rows, divisor = part_weights.counts.sum(), part_weights.divisor
            reach = rows * part_weights.gram / np.outer(divisor, divisor)
            for key in its_keys:
                if found := name_effects(sample[key], residuals):
                    name_covariance += np.kron(reach, found.covariance)
                    for name, z in zip(names, found.z, strict=True):
                        scores[name].setdefault(key, float(z))

    source = Source(covariance, name_covariance, discords)
    quantities = source.quantities(means.sum(axis=0).ravel())
    cells = [(name, group) for group in weights.groups for name in names]
    present = {group for group, n in zip(weights.groups, weights.counts, strict=True) if n > 0}
    found_means = {cell: q for cell, q in zip(cells, quantities, strict=True) if cell[1] in present}
    return GroupMeans(found_means, scores)


def _keyed_sample(
    table: Table, weights: LinearWeights, columns: list[str], seed: int
) -> tuple[pd.DataFrame, list[str]]:
    """A sample, and its columns that say which rows share what their probabilities came from."""
    given = weights.names.prefix == GIVEN
    # Another proxy may have used the place, which then has to pass the same test as a name.
    candidates = [SURNAME_KEY, FIRST_NAME_KEY, *([ZIP, TRACT] if given else [])]
    keys = [key for key in candidates if key in table.columns]
    sample = table.sample(SAMPLE_ROWS, seed, [*columns, *keys])
    if keys or not given:
        return sample, keys
    same = pd.util.hash_pandas_object(sample[weights.columns], index=False)
    return sample.assign(probabilities=same), ["probabilities"]


class _Names(tuple[str, ...]):
    """The variables' names, which stay as they are when blocks' sums are added."""

    def __add__(self, other: object) -> "_Names":
        return self


def _matrix(variables: Mapping[str, Array]) -> Array:
    return np.array(list(variables.values()), dtype=np.float64).T


def _first_pass(split: _Split, block: pd.DataFrame) -> Sums:
    variables = split.variables(block)
    values = _matrix(variables)
    means = [weights.leverage(block).T @ part for weights, part in split.parts(block, values)]
    squares = values * values
    return {
        "names": _Names(variables),
        "means": np.stack(means),
        "not_binary": (values != squares).sum(axis=0),
        "powers": np.stack([power.sum(axis=0) for power in (values, squares, squares * values)]),
    }


def _second_pass(split: _Split, means: Array, block: pd.DataFrame) -> Sums:
    parts = zip(split.parts(block, split.matrix(block)), means, strict=True)
    return {"covariance": influence_gram([w.influence(block, part, m) for (w, part), m in parts])}


def _variance_floor(weights: Weights, sums: Sums, amounts: list[bool], rows: int) -> Array:
    """(K, V). A small group that happens to lack the rare values looks surer than it is.

    A rate gets the rule of three: 0 of n means under 3/n. An amount that is too skewed for the
    group's size, by Cochran's rule, gets the variance of all records.
    """
    counts = np.maximum(weights.effective_counts, 3)[:, None]
    mean, square, cube = sums["powers"] / rows
    variance = np.maximum(square - mean**2, 0)
    third = cube - 3 * mean * square + 2 * mean**3
    skewed = np.array(amounts) & (counts * variance**3 < 25 * third**2)
    return np.where(sums["not_binary"] == 0, (1.5 / counts) ** 2, skewed * variance / counts)
