"""Who is named on each record: an applicant, and perhaps a co-applicant, whatever the columns."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.table import Array
from fairness_core.proxy.full_names import (
    FIRST_NAME_ODDS,
    JOINER,
    SurnameOdds,
    split_full_names,
    split_people,
    surname_first_share,
)
from fairness_core.threads import on_cores

NAME_COLUMNS = [c.SURNAME, c.FIRST_NAME, c.FULL_NAME, c.CO_SURNAME, c.CO_FIRST_NAME, c.CO_FULL_NAME]
CO_PARTS = {c.SURNAME: c.CO_SURNAME, c.FIRST_NAME: c.CO_FIRST_NAME}
PART_OF = {part: part for part in CO_PARTS} | {co: part for part, co in CO_PARTS.items()}
"""Whether each column holds surnames or first names."""


class Texts(NamedTuple):
    """A column of text in which each cell is kept about once: row i holds `distinct[codes[i]]`."""

    codes: Array
    distinct: pd.Index

    @classmethod
    def of(cls, column: pd.Series) -> "Texts":
        codes, distinct = column.astype("str").factorize(use_na_sentinel=False)
        return cls(codes, distinct.fillna(""))

    @classmethod
    def blank(cls, rows: int) -> "Texts":
        return cls(np.zeros(rows, dtype=np.intp), pd.Index([""]))

    @property
    def filled(self) -> Array:
        return (self.distinct.str.strip() != "")[self.codes]

    def mapped(self, replacements: pd.Series) -> "Texts":
        """With each of `distinct` replaced."""
        inner = Texts.of(replacements)
        return Texts(inner.codes[self.codes], inner.distinct)

    def patched(self, rows: Array, other: "Texts") -> "Texts":
        """With the cells of `other` in those rows."""
        codes = np.where(rows, other.codes + len(self.distinct), self.codes)
        return Texts(codes, self.distinct.append(other.distinct))


def fit_name_order(sample: pd.DataFrame, odds: SurnameOdds) -> float:
    """The `surname_first` that suits the file of which `sample` is a part."""
    if c.FULL_NAME not in sample or c.SURNAME in sample:
        return 0.0
    return surname_first_share(Texts.of(sample[c.FULL_NAME]).distinct, odds)


def read_applicants(
    frame: pd.DataFrame, odds: SurnameOdds, surname_first: float
) -> dict[str, Texts]:
    """The surnames, and whichever of the first names and the co-applicants' two names there are."""
    present = {column: frame[column] for column in NAME_COLUMNS if column in frame}
    given = dict(zip(present, on_cores(Texts.of, present.values()), strict=True))
    blank = Texts.blank(len(frame))
    if c.FULL_NAME in given and c.SURNAME not in given:
        names = _split(given[c.FULL_NAME], odds, surname_first)
    else:
        names = {c.SURNAME: blank} | {part: given[part] for part in CO_PARTS if part in given}
        names = _split_joint_cells(names, odds)
    if c.CO_FULL_NAME in given:
        split = _split(given[c.CO_FULL_NAME], odds, surname_first)
        given = {co_part: split[part] for part, co_part in CO_PARTS.items()} | given
    # A co-applicant's own columns come before a second name in the applicant's.
    own = [given[part].filled for part in CO_PARTS.values() if part in given]
    for part in CO_PARTS.values():
        if own:
            names[part] = names.get(part, blank).patched(
                np.any(own, axis=0), given.get(part, blank)
            )
    alone = not any(names[part].filled.any() for part in CO_PARTS.values() if part in names)
    return {part: texts for part, texts in names.items() if part in CO_PARTS or not alone}


def _split(full_names: Texts, odds: SurnameOdds, surname_first: float) -> dict[str, Texts]:
    split = split_full_names(full_names.distinct, odds, surname_first)
    return {part: full_names.mapped(split[part]) for part in split}


def _split_joint_cells(names: dict[str, Texts], odds: SurnameOdds) -> dict[str, Texts]:
    """Read "JOHN & MARY", "SMITH & JONES" and, among surnames, "JOHN & MARY SMITH" as two."""
    split, blank = dict(names), Texts.blank(len(names[c.SURNAME].codes))
    for part, texts in names.items():
        cells = texts.distinct
        phrases = np.flatnonzero(~cells.str.isalpha())
        joint = phrases[cells[phrases].str.contains(JOINER, case=False)]
        if not len(joint):
            continue
        pairs = np.array([(*split_people(cell), "")[:2] for cell in cells[joint]], dtype=object)
        if part == c.SURNAME:
            whole = _have_first_names(cells[joint], odds)
            people = split_full_names(cells[joint][whole], odds)
            pairs[whole] = people[[c.SURNAME, c.CO_SURNAME]]
        first, second = cells.to_numpy(object, copy=True), np.full(len(cells), "", dtype=object)
        first[joint], second[joint] = pairs.T
        split[part] = texts.mapped(pd.Series(first))
        split[CO_PARTS[part]] = texts.mapped(pd.Series(second))
        split = dict.fromkeys(CO_PARTS.values(), blank) | split
    return split


def _have_first_names(cells: pd.Index, odds: SurnameOdds) -> Array:
    words = pd.Series(cells).str.split().explode()
    return np.bincount(words.index, odds(pd.Index(words)) < FIRST_NAME_ODDS) > 0
