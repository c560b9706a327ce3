"""One cell with a whole name, or with two people's, to surnames and first names."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data.columns import CO_FIRST_NAME, CO_SURNAME, FIRST_NAME, SURNAME
from fairness_core.data.table import Array
from fairness_core.proxy import cleaning
from fairness_core.proxy.cleaning import GENERATIONS, PARTICLES, SUFFIXES, TITLES, UNLISTED
from fairness_core.proxy.shares import estimate_shares

SurnameOdds = Callable[[pd.Index], Array]
"""How many times as many people have each word for a surname as for a first name."""

JOINER = r"\s*[&+]\s*|\s+(?:AND/OR|AND|OR)\s+"
FIRST_NAME_ODDS = 0.1
"""Below these odds a word in doubt is a first name. A judgement: Paul is one, and Thomas is not."""
USUAL_ORDER_RECORDS = np.array([30, 0.1])
"""Pseudo-records with the surname last and first. A judgement: in a file of one name, they let
"Smith John" be turned round, and "Taylor James" not."""
MIN_SURNAME_FIRST = 0.02
"""Below this share, no name is turned round. Census-drawn names in the usual order give 0.002."""


def _one_of(words: frozenset[str]) -> str:
    return "(?:" + "|".join(sorted(words)) + ")"


_ANY_FIRM = "FIRM INC"
_WORD, _INITIAL = "[A-Z]{2,}", r"(?: [A-Z]\.?)?"
_PLAIN_LAYOUTS = [
    f"^(?P<surname>{_WORD}), ?(?P<first_name>{_WORD})(?: (?P<middle>{_WORD}))?{_INITIAL}$",
    f"^(?P<first_name>{_WORD})(?: (?P<middle>{_WORD}))?{_INITIAL} (?P<surname>{_WORD})$",
]
_MEANINGFUL = TITLES | SUFFIXES | PARTICLES | cleaning.BUSINESS_WORDS | cleaning.BUSINESS_HINTS
_MEANINGFUL |= {"AND", "OR", "ET"}
_BEFORE_STEM = rf"(?:{_one_of(TITLES)}\.? +)?(?:{_one_of(PARTICLES)}\.? +)*"
_LEADING_SURNAME = rf"^({_BEFORE_STEM}[^ ]+) +"
_FIRST_WORD = rf"^{_BEFORE_STEM}(?P<word>[^ ]+) "
_LAST_WORD = rf" (?P<word>[^ ]+)(?: +(?:{_one_of(SUFFIXES)}|[A-Z])\.?)*$"


def split_full_names(texts: pd.Index, odds: SurnameOdds, surname_first: float = 0) -> pd.DataFrame:
    """The applicant's and any co-applicant's surname and first name, for `clean_names` to clean.

    `surname_first` is the share of the file's names without a comma that begin with the surname.
    """
    texts = texts.str.strip().str.upper()
    if surname_first:
        turned = surname_first * _order_odds(texts, odds) > 1 - surname_first
        with_comma = pc.replace_substring_regex(pa.array(texts), _LEADING_SURNAME, r"\1, ")
        texts = texts.where(~turned, pd.Index(with_comma, dtype="str"))
    found = pd.DataFrame("", range(len(texts)), [SURNAME, FIRST_NAME, CO_SURNAME, CO_FIRST_NAME])
    letters = pd.Series(texts.str.replace(" ", "").str.replace(",", ""))
    # Nearly every name has one of two layouts, which Arrow reads twenty times as fast as Python.
    for layout in _PLAIN_LAYOUTS:
        words = _extract(texts, layout)
        plain = (words[SURNAME] != "") & ~words.isin(_MEANINGFUL).any(axis=1)
        plain &= ~letters.isin(cleaning.PLACEHOLDERS)
        for part in (SURNAME, FIRST_NAME):
            found[part] = words[part].where(plain, found[part])
    rest = (found[SURNAME] == "").to_numpy()
    if rest.any():
        found.loc[rest] = _split_each(texts[rest], odds)
    return found


def surname_first_share(texts: pd.Index, odds: SurnameOdds) -> float:
    """The share of the names without a comma that are written "SMITH JOHN"."""
    ratio = _order_odds(texts.str.strip().str.upper(), odds)
    ratio = ratio[ratio > 0]
    share = estimate_shares(np.column_stack([ratio**0, ratio]), pseudo=USUAL_ORDER_RECORDS)[1]
    return float(share) if share >= MIN_SURNAME_FIRST else 0.0


def split_full_name(text: str) -> tuple[str, str]:
    """One person's surname and first name. A lone word is a surname, and no name is left as it is.

    >>> split_full_name("Smith, Jr. John A")
    ('SMITH', 'JOHN')
    """
    if cleaning.clean_name(text, SURNAME).kind != UNLISTED:
        return text, text
    pieces = [_words(piece) for piece in cleaning.plain_capitals(text).split(",")]
    words, *given = (piece for piece in pieces if piece)
    given = [piece for piece in given if not SUFFIXES.issuperset(piece)]
    if given:
        return " ".join(words), _first_name(cleaning.without_titles(given[0]))
    words = cleaning.without_titles(words, keep=2)
    while len(words) > 1 and len(words[-1]) == 1:
        words.pop()
    start = len(words) - 1
    while start > 1 and len(words[start - 1]) > 1 and words[start - 1] in PARTICLES:
        start -= 1
    return " ".join(words[start:]), _first_name(words[:start])


def split_people(text: str) -> list[str]:
    """The one or two people in a cell. "Mr & Mrs Lee" names one, and Lee & Sons is a firm."""
    sides = re.split(JOINER, cleaning.plain_capitals(text))
    if len(sides) == 1:
        return [text]
    if _is_firm(sides):
        return [_ANY_FIRM]
    return [side for side in sides if not TITLES.issuperset(_words(side))][:2] or [""]


def _is_firm(sides: list[str]) -> bool:
    """Whether the text names a firm: "Smith & Sons" does, "John and Mary Church" does not."""
    kinds = [cleaning.clean_name(side, SURNAME).kind for side in sides]
    return cleaning.BUSINESS in kinds or sides[-1].strip() in cleaning.BUSINESS_HINTS


def _split_each(texts: pd.Index, odds: SurnameOdds) -> Array:
    """(texts, 4). Of two people, one whose surname is missing or in doubt has the other's."""
    people = [(*split_people(text), "")[:2] for text in texts.to_numpy()]
    names = np.array([[split_full_name(each) for each in pair] for pair in people], dtype=object)
    surname, first_name = names[..., 0], names[..., 1]
    natural = np.array([["," not in each for each in pair] for pair in people])
    doubtful = natural & (odds(pd.Index(surname.ravel())).reshape(-1, 2) < FIRST_NAME_ODDS)
    whole = (first_name != "") & (surname != "") & ~(doubtful & ~doubtful[:, ::-1])
    lone = natural & (first_name == "") & (doubtful | whole[:, ::-1])
    first_name[lone], surname[lone] = surname[lone], ""
    shared = (first_name != "") & ~whole & (surname[:, ::-1] != "")
    surname[shared] = surname[:, ::-1][shared]
    return names.reshape(-1, 4)


def _order_odds(texts: pd.Index, odds: SurnameOdds) -> Array:
    """How much likelier each text is with the surname first. 0 if a comma or lone word decides."""
    first, last = (pd.Index(_extract(texts, end)["word"]) for end in (_FIRST_WORD, _LAST_WORD))
    open_order = (last != "") & ~texts.str.contains(",", regex=False)
    return open_order * odds(first) / odds(last)


def _extract(texts: pd.Index, pattern: str) -> pd.DataFrame:
    """A column per named group, blank without a match. pandas's own `extract` loops in Python."""
    groups = pc.extract_regex(pa.array(texts), pattern)
    return pd.DataFrame(
        {
            each.name: pd.Series(pc.struct_field(groups, each.name), dtype="str")
            for each in groups.type
        }
    ).fillna("")


def _words(text: str) -> list[str]:
    """The words of a name, without punctuation or suffixes such as Jr, wherever they stand."""
    words = [word for word in text.split() if any(map(str.isalnum, word))]
    return [word for word in words if word not in GENERATIONS] or words


def _first_name(given: list[str]) -> str:
    """The first given name, or the middle name if the first is only an initial."""
    given = [word for word in given if word not in TITLES]
    return next((word for word in given if len(word) > 1), " ".join(given))
