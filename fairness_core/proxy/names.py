"""From the name columns of some records to likelihoods, scoring each distinct name once."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import CO_FIRST_NAME, CO_SURNAME, FIRST_NAME, SURNAME
from fairness_core.data.table import Array
from fairness_core.proxy import cleaning
from fairness_core.proxy.applicants import CO_PARTS, PART_OF, Texts, read_applicants
from fairness_core.proxy.blend import POPULATIONS
from fairness_core.proxy.cleaning import BLANK, BUSINESS, LISTED, PLACEHOLDER, UNLISTED, name_keys
from fairness_core.proxy.groups import GROUPS
from fairness_core.proxy.name_proxy import NameProxy
from fairness_core.threads import on_cores

NOT_SCORED, FROM_LISTS, FROM_SPELLING = range(3)
UNLISTED_BEARERS = 100
"""The census lists names down to about this many bearers, so any name may have so many more."""

_DOE, _JOHN, _JANE = name_keys(np.array(["DOE", "JOHN", "JANE"], dtype=object))
_NULLS = name_keys(np.array(["NA", "NAN", "NULL", "SAME"], dtype=object))
"""Real names, but not as both of one person's names, nor as a co-applicant's."""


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
    """NOT_SCORED for such a name, else FROM_LISTS or FROM_SPELLING."""
    whole: Array
    head: Array
    """The cleaned name, and its first word if it has several."""

    def rows(self, rows: Array) -> "Names":
        """Those rows, with only the names that they have."""
        codes, used = pd.factorize(self.codes[rows])
        _, *per_name = vars(self).values()
        return Names(codes, *(values[used] for values in per_name))

    @property
    def informative(self) -> Array:
        """The rows whose name says something about the group."""
        return (self.scored != NOT_SCORED)[self.codes]

    def among(self, keys: Array | list[int]) -> Array:
        """The rows whose name has one of the `keys`."""
        return np.isin(self.keys, keys)[self.codes]

    def blanked(self, rows: Array, kind: int) -> "Names":
        """With the names of `rows` replaced by one of `kind`, which says nothing."""
        if not rows.any():
            return self
        return Names(
            np.where(rows, len(self.kinds), self.codes),
            np.append(self.kinds, np.int8(kind)),
            np.append(self.keys, 0),
            np.concatenate([self.likelihoods, np.ones_like(self.likelihoods[:1])]),
            np.append(self.scored, np.int8(NOT_SCORED)),
            np.append(self.whole, ""),
            np.append(self.head, ""),
        )


def score_names(
    frame: pd.DataFrame, proxy: NameProxy, method: str | None, surname_first: float
) -> dict[str, Names]:
    """The surnames of canonical records, and any first names and co-applicants' names.

    Without a `method`, the applicant's names are read, but say nothing about race.
    """
    texts = read_applicants(frame, partial(surname_odds, proxy), surname_first)
    if method is None:
        texts = {part: texts[part] for part in CO_PARTS if part in texts}
    scored = on_cores(lambda column: _score(texts[column], PART_OF[column], proxy, method), texts)
    names = dict(zip(texts, scored, strict=True))
    for last, first in ((SURNAME, FIRST_NAME), (CO_SURNAME, CO_FIRST_NAME)):
        if last in names and first in names:
            names[last], names[first] = _without_non_persons(names[last], names[first])
    for part, co_part in CO_PARTS.items():
        if co_part in names:
            names[co_part] = _without_repeats(names[co_part], names.get(part), names[SURNAME])
    if method == "cfpb" and CO_SURNAME in names:
        # The CFPB turns to the co-applicant only if the applicant's surname is not listed.
        names[CO_SURNAME] = names[CO_SURNAME].blanked(names[SURNAME].informative, BLANK)
    return names


def surname_odds(proxy: NameProxy, words: pd.Index) -> Array:
    """How many times as many people have each word for a surname as for a first name."""
    texts = Texts.of(words.to_series())
    keys = name_keys(cleaning.clean_names(texts.distinct, SURNAME)[1])
    last, first = (proxy.lexicons[part].bearers(keys) + UNLISTED_BEARERS for part in CO_PARTS)
    return (last / first)[texts.codes]


def _without_non_persons(last: Names, first: Names) -> tuple[Names, Names]:
    """Blank both names of a firm or a placeholder, such as John Doe or NULL NULL."""
    firm = (last.kinds == BUSINESS)[last.codes] | (first.kinds == BUSINESS)[first.codes]
    nobody = last.among([_DOE, *_NULLS])
    surnames, firsts = (each.keys[each.codes[nobody]] for each in (last, first))
    nobody[nobody] = np.where(surnames == _DOE, np.isin(firsts, [_JOHN, _JANE]), firsts == surnames)
    last, first = (x.blanked(firm, BUSINESS).blanked(nobody, PLACEHOLDER) for x in (last, first))
    return last, first


def _without_repeats(co_name: Names, same_part: Names | None, surname: Names) -> Names:
    """Blank a co-applicant's name if the applicant has it too, or if the applicant is a firm."""
    silent = co_name.among(_NULLS) | (surname.kinds == BUSINESS)[surname.codes]
    if same_part:
        silent |= co_name.keys[co_name.codes] == same_part.keys[same_part.codes]
    return co_name.blanked(silent, BLANK)


def _score(texts: Texts, part: str, proxy: NameProxy, method: str | None) -> Names:
    kinds, whole, head, tail = cleaning.clean_names(texts.distinct, part)
    keys, lexicon = name_keys(whole), proxy.lexicons[part]
    likelihoods = np.ones((len(keys), len(POPULATIONS) if method == "blend" else 1, len(GROUPS)))
    scored = np.zeros(len(keys), dtype=np.int8)

    if method == "cfpb" and part == SURNAME:
        first = np.where(kinds == UNLISTED, proxy.cfpb.find(texts.distinct), -1)
        likelihoods[first >= 0] = proxy.cfpb.listed(first[first >= 0])
        scored[first >= 0] = FROM_LISTS
    else:
        first, second = _listed_parts(lexicon.index, keys, head, tail)
    listed = first >= 0
    kinds[listed] = LISTED
    if method == "blend":
        double = first != second
        likelihoods = lexicon.listed(first)
        likelihoods[~listed] = 1
        likelihoods[double] = (likelihoods[double] + lexicon.listed(second[double])) / 2
        scored[listed] = FROM_LISTS
    spelled = (kinds <= UNLISTED) & (scored == NOT_SCORED)
    if method is None and part == FIRST_NAME:
        scored[listed], scored[spelled & ~listed] = FROM_LISTS, FROM_SPELLING
    if method in ("blend", "lstm") and spelled.any():
        shares = proxy.predict(whole[spelled], part)
        alone = shares[:, :1] / lexicon.lstm_mix
        likelihoods[spelled] = lexicon.unlisted(shares) if method == "blend" else alone
        scored[spelled] = FROM_SPELLING
    return Names(texts.codes, kinds, keys, likelihoods, scored, whole, head)


def _listed_parts(index: pd.Index, keys: Array, head: Array, tail: Array) -> tuple[Array, Array]:
    """Two rows of `index` to average, or -1. They differ for a compound that is itself unlisted."""
    first = index.get_indexer(keys)
    second = first.copy()
    split = np.flatnonzero(first < 0)
    split = split[head[split] != ""]
    left, right = (index.get_indexer(name_keys(each[split])) for each in (head, tail))
    first[split] = np.where(left >= 0, left, right)
    second[split] = np.where(right >= 0, right, left)
    return first, second
