"""The CFPB's BISG recipe for surnames: the 2010 list without that of 2000, and its look-up."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from anyascii import anyascii

from fairness_core.data.columns import SURNAME
from fairness_core.data.table import Array
from fairness_core.proxy.census import EARLIER_CENSUS, OTHER_NAMES
from fairness_core.proxy.cleaning import name_keys
from fairness_core.proxy.groups import GROUPS, normalise

_MARKS = str.maketrans(dict.fromkeys('`{}\\,."0123456789', " ") | {"'": ""})
_SUFFIXES = ["JR", "SR", "II", "III", "IV", "DDS", "MD", "PHD"]
_INITIAL = re.compile(" (?![OD])[A-Z] ")


def surname_parts(text: str) -> tuple[str, str]:
    """What the CFPB's surname_parser.do looks up, in turn: it deletes spaces and splits at hyphens.

    It keeps accents and so loses Núñez; here they are dropped.

    >>> surname_parts("de la Cruz-Smith, Jr.")
    ('DELACRUZ', 'SMITH')
    """
    name = f" {anyascii(text).upper().translate(_MARKS)} "
    for suffix in _SUFFIXES:
        name = name.replace(f" {suffix} ", " ")
    while _INITIAL.search(name):
        name = _INITIAL.sub("", name, count=1)
    first, second, *_ = [*name.replace(" ", "").replace("-", " ").split(), "", ""]
    return first, second


@dataclass(frozen=True)
class SurnameList:
    """Unsmoothed shares. With `nation` as the prior, their likelihoods give the recipe's result."""

    keys: Array
    shares: Array
    nation: Array

    @classmethod
    def of(cls, tables: pd.DataFrame) -> "SurnameList":
        table = tables[(tables["part"] == SURNAME) & (tables["source"] == EARLIER_CENSUS)]
        nation = normalise(table["count"].to_numpy() @ table[GROUPS].to_numpy())
        table = table[table["name"] != OTHER_NAMES]
        return cls(name_keys(table["name"].to_numpy()), table[GROUPS].to_numpy(), nation)

    @cached_property
    def index(self) -> pd.Index:
        return pd.Index(self.keys)

    def find(self, texts: pd.Index) -> Array:
        """The row of each surname's first listed part, or -1."""
        first, second = (
            texts.str.upper().to_numpy(object, copy=True),
            np.full(len(texts), "", object),
        )
        for i in np.flatnonzero(~(texts.str.isalpha() & texts.str.isascii())):
            first[i], second[i] = surname_parts(first[i])
        rows, others = (self.index.get_indexer(name_keys(part)) for part in (first, second))
        return np.where(rows >= 0, rows, others)

    def listed(self, rows: Array) -> Array:
        """Likelihoods (names, 1, groups) of the names in `rows`."""
        return (self.shares[rows] / self.nation)[:, np.newaxis]
