"""Categories, groups and listed values: one meaning for all the spellings of each."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.group_words import is_answer, match_group, usual_group
from fairness_core.limits import MAX_GROUPS
from fairness_core.sources.values.cells import (
    MISSING,
    NO,
    NO_VALUE,
    UNREADABLE,
    YES,
    among,
    as_text,
    by_distinct,
    by_word,
    is_true,
    plain,
    to_flags,
)
from fairness_core.sources.values.numbers import to_numbers
from fairness_core.spec import FEMALE, MALE, AuditSpec
from fairness_core.spelling import sense

HISPANIC = "hispanic"
_SEXES = dict.fromkeys(["f", "female", "fem", "woman", "women", "w"], FEMALE)
_SEXES |= dict.fromkeys(["m", "male", "man", "men"], MALE)
_NEITHER_SEX = re.compile(r"[xuon]|other|non.?binary|intersex|both|.*\bboth\b.*")
_IS_HISPANIC = re.compile(r"hisp|latin|spanish|mexican|chican|puerto ric|cuban|^hl?$")
_NOT_HISPANIC = re.compile(r"^(not?|non|nhl?)\b|\b(not|non)\W*(of )?(hisp|latin|spanish)")
_DECISIONS = dict.fromkeys(YES, "1") | dict.fromkeys(NO, "0")
_FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
"""Not the letters, since F may be a kind of loan and N a region."""


def to_sexes(cells: pa.Array) -> tuple[pa.Array, Array]:
    """Female, male or null, and the cells that hold a word or code of unknown meaning."""

    def parse(word: str) -> str | None:
        key = sense(word)
        neither = key in NO_VALUE or not is_answer(key) or _NEITHER_SEX.fullmatch(key)
        return _SEXES.get(key, None if neither else "")

    sexes = by_word(cells, parse, pa.string())
    unknown = is_true(pc.equal(sexes, ""))
    return pc.if_else(unknown, None, sexes), unknown


def to_hispanic(cells: pa.Array) -> Array:
    """1 for Hispanic, 0 for any other answer, NaN for none, and UNREADABLE for an unknown code."""

    def parse(word: str) -> float | None:
        key = sense(word)
        if key in NO_VALUE or key == "u" or not is_answer(key):
            return None
        if key in NO or _NOT_HISPANIC.search(key):
            return 0.0
        if key in YES or _IS_HISPANIC.search(key):
            return 1.0
        return 0.0 if usual_group(key) or key == "other" else UNREADABLE

    return by_word(cells, parse, pa.float64()).to_numpy(zero_copy_only=False)


def to_decisions(cells: pa.Array, positives: tuple[str, ...]) -> Array:
    """1 for the positive values and 0 for the others; without any, 1 for yes and 0 for no."""
    if not positives:
        return to_flags(cells)
    ones = set(map(_meaning, positives))

    def decide(word: str) -> float | None:
        return 1.0 if _meaning(word) in ones else None if is_blank(word) else 0.0

    return by_word(cells, decide, pa.float64()).to_numpy(zero_copy_only=False)


def by_meaning(counts: Counter[str]) -> Counter[str]:
    """The counts with all spellings of a value under the commonest."""
    spelled: dict[str, str] = {}
    merged = Counter[str]()
    for word, rows in counts.most_common():
        merged[spelled.setdefault(_meaning(word), word)] += rows
    return merged


def _meaning(word: str) -> str:
    return _DECISIONS.get(sense(word), sense(word))


def is_blank(word: str) -> bool:
    return sense(word) in NO_VALUE and sense(word) != "none"


class Categories:
    """The values of one column. All spellings of each are stored as one."""

    def __init__(self, limit: int, refusal: str, spellings: Iterable[str] = ()) -> None:
        self._limit, self._refusal = limit, refusal
        self._preferred = {sense(word): word for word in spellings}
        self._spelled: dict[str | None, str | None] = {None: None}
        self._rows = Counter[str]()
        self.by_sense: dict[str, str] = {}

    def read(self, cells: pa.Array) -> pa.Array:
        coded = cells.dictionary_encode()
        words = as_text(coded.dictionary).to_pylist()
        counts = np.bincount(coded.indices.drop_null(), minlength=len(words))
        stored: list[str | None] = [None] * len(words)
        for index in np.argsort(-counts, kind="stable"):
            if (word := words[index]) not in self._spelled:
                self._spelled[word] = (meant := self._meant(word)) and self._tidy(meant)
            if spelled := self._spelled[word]:
                self._rows[spelled] += counts[index]
                stored[index] = self.by_sense.setdefault(sense(spelled), spelled)
        if len(self.by_sense) > self._limit:
            raise InputError(self._refusal)
        return pa.array(stored, pa.string()).take(coded.indices)

    @property
    def usual(self) -> dict[str, str]:
        """The commonest spelling of each meaning, which does not depend on the order of rows."""
        return {sense(word): word for word in sorted(self._rows, key=lambda w: (self._rows[w], w))}

    def _meant(self, word: str) -> str | None:
        return None if sense(word) in MISSING else word

    def _tidy(self, word: str) -> str:
        tidy = re.sub(r"^(\d+)\.0$", r"\1", " ".join(unicodedata.normalize("NFC", word).split()))
        return self._preferred.get(sense(word), tidy)


class Groups(Categories):
    """Reported groups, after `group_names`, and in the proxy's words where there is a proxy."""

    def __init__(self, spec: AuditSpec, spellings: Iterable[str] = ()) -> None:
        refusal = (
            f'"{spec.columns.reported_group}" (columns.reported_group) has more than {MAX_GROUPS} '
            "different values. Name the column of groups, or merge values under [group_names]."
        )
        stated = spec.columns.groups or [*spec.group_names.values(), spec.reference_group]
        super().__init__(MAX_GROUPS, refusal, [*spellings, *stated])
        self._renamed = {sense(old): new.strip() for old, new in spec.group_names.items()}
        self._known = spec.columns.groups
        self._by_ethnicity = bool(spec.columns.reported_ethnicity)

    def is_reported(self, word: str) -> bool:
        if sense(word) and sense(self._renamed.get(sense(word), "")) == sense(word):
            return True  # Mapped to itself, which is how "Joint" is made a group.
        key = sense(self._renamed.get(sense(word), word))
        # "None" is an answer to "which disability?", but it is no race.
        return key not in (NO_VALUE if self._known else MISSING) and is_answer(key)

    def _meant(self, word: str) -> str | None:
        if not self.is_reported(word):
            return None
        word = self._renamed.get(sense(word), word)
        word = HISPANIC if self._by_ethnicity and usual_group(word) == HISPANIC else word
        return match_group(word, self._known) or word


def is_listed(cells: pa.Array, values: Iterable[str]) -> Array:
    """Which cells hold one of `values`, in any letter case. 1 is 01 and 1.0, and "" is no value."""
    words = _tidy(pa.array(list(values), pa.string()))
    numbers, empty = code_numbers(words), "" in words.to_pylist()
    flags = [_FLAGS[word] for word in words.to_pylist() if word in _FLAGS]

    def parse(text: pa.Array) -> Array:
        found = among(_tidy(text), {*words.to_pylist(), *(MISSING if empty else ())})
        found |= np.isin(code_numbers(text), numbers[np.isfinite(numbers)])
        return found | np.isin(to_flags(text), flags) if flags else found

    return is_true(by_distinct(cells, parse).fill_null(empty))


def without(cells: pa.Array, codes: Iterable[str]) -> pa.Array:
    """The column, with empty cells in place of `codes`."""
    return pc.if_else(is_listed(cells, codes), None, cells)


def recoded(cells: pa.Array, meanings: Mapping[str, str]) -> pa.Array:
    """The column with what each code stands for in its place. It is text, unless it held typed
    fractions and still holds only numbers, whose point no decimal mark must then be applied to."""

    def parse(text: pa.Array) -> pa.Array:
        words = text
        for code, meaning in meanings.items():
            words = pc.if_else(is_listed(text, [code]), meaning, words)
        return as_text(words)

    meant = by_distinct(as_text(cells).fill_null(""), parse)
    typed = pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)
    if typed and not np.isinf(numbers := to_numbers(meant)).any():
        return pa.array(numbers, from_pandas=True)
    return meant


def _tidy(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(plain(text), r"\s+", " ").fill_null("")


def code_numbers(text: pa.Array) -> Array:
    """The numbers by which `is_listed` compares codes, with either decimal mark."""
    numbers = to_numbers(text)
    return np.where(np.isinf(numbers), to_numbers(text, ","), numbers)
