"""A look at the start of every file: what kind each feature is, and what cannot be audited."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness_core.errors import InputError
from fairness_core.sources.values.cells import as_text, by_distinct, to_flags
from fairness_core.sources.values.numbers import to_numbers
from fairness_core.sources.values.words import sense
from fairness_core.spec import AuditSpec, Outcome
from fairness_core.spelling import fold, listing

Kind = Literal["number", "flag", "category"]

ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|key|uuid|no|nbr|number|ssn|vin)\W*$|#$)|[a-z]I[dD]$")
_CODES = r"territory|\b(code|class|type|zone|region|tier|segment|category|symbol|branch|zip\w*)\b"
_STRAY_SHARE = 0.1
_MANY_NUMBERS = 20
_ENOUGH_TO_TELL = 50


@dataclass(frozen=True)
class Profile:
    """A sample of one column, as its distinct values that are not missing."""

    words: pa.Array
    counts: np.ndarray
    numbers: np.ndarray
    """Each word as a number under either decimal mark; not finite if it is none."""

    @classmethod
    def of(cls, samples: Iterable[pa.Array]) -> Self:
        text = pa.chunked_array([by_distinct(cells, as_text) for cells in samples], pa.string())
        words, counts = pc.value_counts(text).flatten()
        numbers = to_numbers(words)
        if np.isinf(numbers).any():
            numbers = np.where(np.isinf(numbers), to_numbers(words, ","), numbers)
        filled = ~np.isnan(numbers) | (
            pc.utf8_lower(words).to_numpy(zero_copy_only=False) == "none"
        )
        return cls(words.filter(filled), counts.to_numpy()[filled], numbers[filled])

    @property
    def filled(self) -> int:
        return int(self.counts.sum())

    @property
    def numeric(self) -> int:
        return int(self.counts[np.isfinite(self.numbers)].sum())

    @property
    def kind(self) -> Kind:
        strays = self.counts[np.isinf(self.numbers)].sum()
        if strays and not np.isinf(to_flags(self.words)).any():
            return "flag"
        few_strays = strays <= max(1, _STRAY_SHARE * self.filled)
        amounts = np.isfinite(self.numbers).sum() > _MANY_NUMBERS
        return (
            "number"
            if not strays or (self.numeric > strays and (few_strays or amounts))
            else "category"
        )

    def is_id_like(self, name: str, kind: Kind) -> bool:
        """Whether nearly every row has its own value, and that value is no amount."""
        if self.filled < _ENOUGH_TO_TELL or len(self.words) < 0.9 * self.filled:
            return False
        if kind == "category":
            return True
        numbers = self.numbers[np.isfinite(self.numbers)]
        consecutive = (np.diff(np.sort(numbers)) == 1).mean() > 0.9
        return bool((numbers % 1 == 0).all() and (consecutive or ID_NAME.search(name)))

    def is_code_like(self, name: str) -> bool:
        """Whether these are whole numbers that, to judge by the name, only label something."""
        numbers = self.numbers[np.isfinite(self.numbers)]
        whole = self.kind == "number" and len(numbers) > 2 and (numbers % 1 == 0).all()
        return bool(whole and name_says(name, _CODES))

    def quote(self) -> str:
        """The values, for a message, if they are so few and so frequent that none is a name."""
        common = self.words.filter(self.counts > 1).to_pylist()
        return f" (such as {listing(common)})" if common and len(self.words) <= 6 else ""


def name_says(name: str, pattern: str) -> bool:
    """Search a column's name as lower-case words, however they were joined."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)
    return bool(re.search(pattern, " ".join(words).lower()))


def survey(
    profiles: dict[str, Profile], spec: AuditSpec, file: str
) -> tuple[dict[str, Kind], list[str]]:
    """Each feature's kind over the whole audit, and notices. Refuses what cannot be audited."""
    notices = _check_outcome(profiles[spec.outcome.column], spec.outcome, file)
    columns = spec.columns
    places = {fold(name) for name in (columns.zip, columns.tract) if name}
    codes = places | set(map(fold, columns.categorical))
    kinds: dict[str, Kind] = {}
    for name in columns.features:
        profile = profiles[name]
        kinds[name] = "category" if fold(name) in codes else profile.kind
        if fold(name) not in places:
            _refuse_id(profile, name, kinds[name], "columns.features")
        if not profile.filled:
            notices.append(f'The feature "{name}" is empty in every row.')
        elif kinds[name] == "category" and fold(name) not in codes and profile.numeric:
            notices.append(
                f'"{name}" mixes numbers and words, and is read as categories. If that is right, '
                "list it in columns.categorical; if not, replace the words."
            )
        elif kinds[name] == "number" and profile.is_code_like(name):
            notices.append(
                f'"{name}" is read as an amount. If its numbers are codes, list it in '
                "columns.categorical, or the adjusted gap will not allow for it."
            )
    for name in spec.segments:
        _refuse_id(profiles[name], name, "category", "segments")
    return kinds, notices


def _refuse_id(profile: Profile, name: str, kind: Kind, key: str) -> None:
    if profile.is_id_like(name, kind):
        raise InputError(
            f'"{name}" has a different value in nearly every row, like an id or a name, so it '
            f"can explain nothing. Take it out of {key}."
        )


def _check_outcome(profile: Profile, outcome: Outcome, file: str) -> list[str]:
    subject = f'{file}: the outcome "{outcome.column}"'
    if outcome.kind == "continuous" and profile.numeric < profile.filled / 2:
        raise InputError(
            f"{subject} is not numeric: it holds words{profile.quote()}. For a decision, set "
            'outcome.kind = "binary", and outcome.positive to the word for yes.'
        )
    flags = profile.counts[np.isfinite(to_flags(profile.words))].sum()
    all_flags = flags >= (1 - _STRAY_SHARE) * profile.filled
    if outcome.kind == "binary" and outcome.positive is None and not all_flags:
        raise InputError(
            f"{subject} holds other values{profile.quote()} than 0 and 1, or yes and no. Set "
            "outcome.positive to the one that counts as 1, or for an amount set "
            'outcome.kind = "continuous".'
        )
    if outcome.positive and not all_flags and len(set(map(sense, profile.words.to_pylist()))) > 2:
        return [
            f'The outcome "{outcome.column}" has more than two values{profile.quote()}. '
            f'All but "{outcome.positive}" count as 0; remove any rows that were never decided.'
        ]
    return []
