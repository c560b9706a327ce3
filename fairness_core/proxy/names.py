"""From the name columns of some records to likelihoods, scoring each distinct name once."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness_core.data.columns import FIRST_NAME, FULL_NAME, SURNAME
from fairness_core.data.table import Array
from fairness_core.proxy import cleaning
from fairness_core.proxy.blend import POPULATIONS, Lexicon
from fairness_core.proxy.cfpb import SurnameList
from fairness_core.proxy.cleaning import BUSINESS, LISTED, PLACEHOLDER, UNLISTED, name_keys
from fairness_core.proxy.groups import GROUPS
from fairness_core.proxy.name_proxy import PARTS, NameProxy

_DOE, _JOHN, _JANE = name_keys(np.array(["DOE", "JOHN", "JANE"], dtype=object))


@dataclass(frozen=True)
class Names:
    """One column of names. All but `codes` have one entry per distinct name."""

    codes: Array
    """Each row's distinct name."""
    kinds: Array
    keys: Array
    likelihoods: Array
    """(names, populations, groups), and all ones for a name that says nothing."""
    scored: Array
    """0 for such a name, 1 for one scored from the lists, 2 for one scored from its spelling."""

    def rows(self, rows: Array) -> "Names":
        """Those rows, with only the names that they have."""
        codes, used = pd.factorize(self.codes[rows])
        per_name = (self.kinds, self.keys, self.likelihoods, self.scored)
        return Names(codes, *(values[used] for values in per_name))

    def voided(self, rows: Array, kind: int) -> "Names":
        """With the names of `rows` replaced by one of `kind`, which says nothing."""
        if not rows.any():
            return self
        return Names(
            np.where(rows, len(self.kinds), self.codes),
            np.append(self.kinds, kind),
            np.append(self.keys, 0),
            np.concatenate([self.likelihoods, np.ones_like(self.likelihoods[:1])]),
            np.append(self.scored, 0),
        )


def score_names(frame: pd.DataFrame, proxy: NameProxy, method: str) -> dict[str, Names]:
    """The surnames, and the first names if there are any, of canonical records."""
    names = {
        part: _score(codes, texts, part, proxy, method)
        for part, (codes, texts) in _distinct(frame).items()
    }
    if FIRST_NAME not in names:
        return names
    # A firm's name, or John Doe, is often spread over both columns.
    last, first = names[SURNAME], names[FIRST_NAME]
    firm = (last.kinds == BUSINESS)[last.codes] | (first.kinds == BUSINESS)[first.codes]
    doe = (last.keys == _DOE)[last.codes] & np.isin(first.keys, [_JOHN, _JANE])[first.codes]
    return {
        part: each.voided(firm, BUSINESS).voided(doe, PLACEHOLDER) for part, each in names.items()
    }


def _distinct(frame: pd.DataFrame) -> dict[str, tuple[Array, pd.Index]]:
    if FULL_NAME in frame and SURNAME not in frame:
        codes, texts = _factorize(frame[FULL_NAME])
        split = pd.DataFrame(map(cleaning.split_full_name, texts.to_numpy()), columns=PARTS)
        parts = {part: _factorize(split[part]) for part in PARTS}
        return {part: (inner[codes], texts) for part, (inner, texts) in parts.items()}
    if SURNAME not in frame:
        frame = frame.assign(**{SURNAME: ""})
    return {part: _factorize(frame[part]) for part in PARTS if part in frame}


def _factorize(column: pd.Series) -> tuple[Array, pd.Index]:
    codes, texts = column.astype("str").factorize(use_na_sentinel=False)
    return codes, texts.fillna("")


def _score(codes: Array, texts: pd.Index, part: str, proxy: NameProxy, method: str) -> Names:
    kinds, whole, head, tail = cleaning.clean_names(texts, part)
    keys = name_keys(whole)
    plain = method == "cfpb" and part == SURNAME
    table: Lexicon | SurnameList = proxy.cfpb if plain else proxy.lexicons[part]

    # A compound that no list has is the average of its listed parts. The CFPB takes the first.
    first = table.index.get_indexer(keys)
    second = first.copy()
    split = np.flatnonzero((first < 0) & (head != ""))
    left, right = (table.index.get_indexer(name_keys(each[split])) for each in (head, tail))
    first[split] = np.where(left >= 0, left, right)
    second[split] = np.where((right >= 0) & (not plain), right, first[split])
    listed, double = first >= 0, first != second
    kinds[listed] = LISTED

    likelihoods = np.ones((len(texts), len(POPULATIONS) if method == "blend" else 1, len(GROUPS)))
    scored = np.zeros(len(texts), dtype=np.int8)
    if method == "blend" or plain:
        likelihoods[listed] = table.listed(first[listed])
        likelihoods[double] = (likelihoods[double] + table.listed(second[double])) / 2
        scored[listed] = 1
    spelled = (kinds <= UNLISTED) & (scored == 0)
    if method != "cfpb" and spelled.any():
        lexicon, shares = proxy.lexicons[part], proxy.predict(whole[spelled], part)
        alone = shares[:, :1] / lexicon.lstm_mix
        likelihoods[spelled] = lexicon.unlisted(shares) if method == "blend" else alone
        scored[spelled] = 2
    return Names(codes, kinds, keys, likelihoods, scored)
