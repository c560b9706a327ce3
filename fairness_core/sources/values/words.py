"""Categories and groups: one stored word for all the spellings of each."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from fairness_core.errors import InputError
from fairness_core.group_words import match_group
from fairness_core.limits import MAX_GROUPS
from fairness_core.sources.values.cells import MISSING, NO_VALUE, as_text, by_word
from fairness_core.spec import AuditSpec

_NOT_REPORTED = re.compile(
    r"unk(nown)?|undisclosed|unreported|unspecified|no (answer|response)|(declined?|refused)\b.*"
    r"|(information )?not (reported|provided|stated|specified|disclosed|given|available|applicable)"
    r"\b.*|(i )?(prefers?|choose|chose) not to .*"
)


def sense(word: str) -> str:
    """What is the same in "Urban" and "URBAN ", or in 7, 07 and 7.0."""
    key = " ".join(unicodedata.normalize("NFKC", word).casefold().split())
    return re.sub(r"^0*(\d+?)(?:[.,]00?)?$", r"\1", key).removesuffix(".")


def is_answer(word: str) -> bool:
    """Whether a word says more than that the person gave no group."""
    return not _NOT_REPORTED.fullmatch(sense(word))


class Categories:
    """The values of one column. Each is stored as the first batch that has it mostly spells it."""

    def __init__(self, limit: int, refusal: str, spellings: Iterable[str] = ()) -> None:
        self._limit, self._refusal = limit, refusal
        self._preferred = {sense(word): word for word in spellings}
        self._stored: dict[str, str | None] = {}
        self.by_sense: dict[str, str] = {}

    def read(self, cells: pa.Array) -> pa.Array:
        text = as_text(cells).dictionary_encode()
        counts = np.bincount(text.indices.drop_null(), minlength=len(text.dictionary))
        for word in text.dictionary.take(np.argsort(-counts, kind="stable")).to_pylist():
            if word not in self._stored:
                self._stored[word] = self._choose(word)
        return by_word(text, self._stored.get, pa.string())

    def _choose(self, word: str) -> str | None:
        return None if sense(word) in MISSING else self._admit(word)

    def _admit(self, word: str) -> str:
        tidy = re.sub(r"^(\d+)\.0$", r"\1", " ".join(unicodedata.normalize("NFC", word).split()))
        stored = self.by_sense.setdefault(sense(word), self._preferred.get(sense(word), tidy))
        if len(self.by_sense) > self._limit:
            raise InputError(self._refusal)
        return stored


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

    def is_reported(self, word: str) -> bool:
        key = sense(self._renamed.get(sense(word), word))
        # "None" is an answer to "which disability?", but it is no race.
        return key not in (NO_VALUE if self._known else MISSING) and is_answer(key)

    def _choose(self, word: str) -> str | None:
        if not self.is_reported(word):
            return None
        word = self._renamed.get(sense(word), word)
        return self._admit(match_group(word, self._known) or word)
