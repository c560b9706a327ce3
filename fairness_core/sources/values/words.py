"""Categories and groups: one stored word for all the spellings of each."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.group_words import match_group, usual_group
from fairness_core.limits import MAX_GROUPS, MAX_OFFICERS
from fairness_core.sources.values.cells import (
    MISSING,
    NO,
    NO_VALUE,
    UNREADABLE,
    YES,
    as_text,
    by_word,
    is_true,
)
from fairness_core.spec import FEMALE, MALE, AuditSpec

HISPANIC = "hispanic"
_NOT_REPORTED = re.compile(
    r"((race|ethnicity|sex|gender|information|patient|applicant|other)\W+)?(unk(nown)?\b.*"
    r"|un(disclosed|reported|specified|available|determined|answered)|withheld|exempt|joint"
    r"|no (answer|response|data|information|co.?applicant)|(declined?s?|refused|unable to)\b.*"
    r"|not (reported|provided|stated|specified|disclosed|given|available|applicable|collected"
    r"|asked|known|answered|identified|recorded|indicated|sure)\b.*|free form text only"
    r"|(i )?((prefers?|choose|chose) not|(do|does|did) ?n.?t)\b.*)"
)
"""What forms, HR systems and the public HMDA files write where a person gave no one group."""
_SEXES = dict.fromkeys(["f", "female", "fem", "woman", "women", "w"], FEMALE)
_SEXES |= dict.fromkeys(["m", "male", "man", "men"], MALE)
_NEITHER_SEX = re.compile(r"[xuon]|other|non.?binary|intersex|both|.*\bboth\b.*")
_IS_HISPANIC = re.compile(r"hisp|latin|spanish|mexican|chican|puerto ric|cuban|^hl?$")
_NOT_HISPANIC = re.compile(r"^(not?|non|nhl?)\b|\b(not|non)\W*(of )?(hisp|latin|spanish)")


@lru_cache(maxsize=2 * MAX_OFFICERS)
def sense(word: str) -> str:
    """What is the same in "Urban" and "URBAN ", or in 7, 07 and 7.0."""
    key = " ".join(unicodedata.normalize("NFKC", word).casefold().split())
    return re.sub(r"^0*(\d+?)(?:[.,]00?)?$", r"\1", key).removesuffix(".")


def is_answer(word: str) -> bool:
    """Whether a word says more than that the person gave no group."""
    return not _NOT_REPORTED.fullmatch(sense(word))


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
