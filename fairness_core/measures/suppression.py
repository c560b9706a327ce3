"""Complementary cell suppression, so that differencing the shown cells isolates no small one."""

from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import SEGMENT
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.membership.model import Membership

Cell = tuple[str, str]
"""A segment's column and value."""


def revealing_cells(
    sample: Sample, whole: Membership, parts: dict[Cell, Membership]
) -> dict[str, set[Cell]]:
    """By group, the segments to suppress. Estimates from names are too noisy to be differenced."""
    columns = sorted({SEGMENT + column for column, _ in parts})
    if whole.kind == "proxied" or not columns:
        return {}
    blocks = sample.table.map(partial(_counts, whole, columns), [*columns, *whole.headline.columns])
    counts = pd.concat(blocks).groupby(columns, dropna=False).sum().round()
    return {
        group: complementary_cells(
            counts[group][counts[group] > 0],
            [cell for cell, part in parts.items() if not part.too_small(group)],
            whole.min_cell,
        )
        for group in whole.groups
    }


def complementary_cells(counts: pd.Series, shown: list[Cell], least: int) -> set[Cell]:
    """The `shown` cells to withhold, given one group's `counts` by combination of segments.

    A set of people can be isolated if its indicator is a linear combination of the shown cells'
    and the whole's. The sets that are tried are what remains of the whole, or of any cell, once
    the shown cells of one column are taken from it. That covers states within regions.
    """
    atoms, sizes = counts.index.to_frame(), counts.to_numpy()
    columns = [name.removeprefix(SEGMENT) for name in atoms]
    cells = {
        (column, value): (atoms[SEGMENT + column] == value).to_numpy()
        for column in columns
        for value in atoms[SEGMENT + column].dropna().unique()
    }
    everyone, nobody = np.ones(len(atoms), bool), np.zeros(len(atoms), bool)
    left = sorted((cell for cell in shown if cell in cells), key=lambda cell: sizes @ cells[cell])
    withheld = set()
    while left:
        known = np.array([everyone, *(cells[cell] for cell in left)], dtype=np.float64)
        inverse = np.linalg.pinv(known @ known.T, rcond=1e-10, hermitian=True)
        covered = [
            np.any([nobody, *(cells[c] for c in left if c[0] == n)], axis=0) for n in columns
        ]
        tried = (
            (outer, outer & ~taken) for outer in (*cells.values(), everyone) for taken in covered
        )
        found = (
            (outer, terms)
            for outer, rest in tried
            if 0 < sizes @ rest < least
            and (terms := _combination(known, inverse, rest)) is not None
        )
        if not (exposed := next(found, None)):
            break
        used = [cell for cell, term in zip(left, exposed[1][1:], strict=True) if abs(term) > 1e-6]
        if not used:
            break
        cell = next((cell for cell in used if (cells[cell] <= exposed[0]).all()), used[0])
        withheld.add(cell)
        left.remove(cell)
    return withheld


def _combination(known: Array, inverse: Array, wanted: Array) -> Array | None:
    """The coefficients that make `wanted` of the rows of `known`, if any do."""
    overlap = known @ wanted
    terms = inverse @ overlap
    return terms if wanted.sum() - overlap @ terms < 1e-6 else None


def _counts(membership: Membership, columns: list[str], block: pd.DataFrame) -> pd.DataFrame:
    weights = pd.DataFrame(membership.headline.of(block), columns=membership.groups)
    return weights.groupby([block[column] for column in columns], dropna=False).sum()
