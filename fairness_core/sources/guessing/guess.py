"""Guessing from a file's header and first rows what each of its columns is for."""

import re
from collections import Counter
from dataclasses import dataclass, field
from statistics import median

import numpy as np
import pyarrow as pa

from fairness_core.errors import InputError
from fairness_core.group_words import usual_group
from fairness_core.limits import MAX_FEATURES, MAX_GROUPS, MAX_LEVELS
from fairness_core.sources.formats.header import is_heading
from fairness_core.sources.formats.source import Source
from fairness_core.sources.layout_rows import repeats_header, totals
from fairness_core.sources.profiles import ID_NAME, Profile, name_says
from fairness_core.sources.values.cells import to_flags, to_tracts, to_zips
from fairness_core.sources.values.dates import ORDERS, Span, is_ambiguous, shown_order, to_periods
from fairness_core.sources.values.numbers import to_numbers
from fairness_core.sources.values.words import is_answer
from fairness_core.spelling import fold

_PERSON = "(customer|cust|applicant|borrower|insured|policy ?holder|client|member|driver|employee)"
# Patterns are searched in a column's name as lower-case words. Earlier ones are surer.
_ROLES = {
    "surname": [
        r"sur ?name|\b(last|family|l) ?(name|nm)\b|apellido",
        rf"^({_PERSON} )?last$|^name last$",
    ],
    "first_name": [
        r"fore ?name|\b(first|given|f) ?(name|nm)\b",
        rf"^({_PERSON} )?(first|given)$|^name first$|^nombre$",
    ],
    "full_name": [rf"full ?name|^({_PERSON} ?)?name$", rf"^(named )?{_PERSON}$"],
    "zip": [r"\bzip|zcta|postal|post ?code"],
    "tract": [r"\btract\b|geo ?id"],
    "reported_group": [r"\brace\b", r"ethnic", r"^group$"],
    "truth": [r"default|recid|delinq|charge[d]? ?off|^truth$|\b(had|has|any) claim|^claim(ed)?$"],
    "sex": [r"\b(sex|gender)\b"],
    "age": [rf"^({_PERSON} )?age( years)?$"],
}
_OUTCOMES = [
    (r"premium|\bprice\b|\bapr\b|interest rate|\bint rate|rate spread|\bmarkup\b", "low"),
    (r"approv|accept|\bhired\b|admit|granted|originated", "high"),
    (r"denied|denial|declined|reject", "low"),
    (r"decision|outcome|action taken|^result$", None),
    (r"^(decile|risk) score|^(rate|quote|cost|fee)$", "low"),
    (r"salary|\bwage|credit limit", "high"),
    (r"score|^status$|^(y|label|target|prediction)$", None),
]
_GOOD_NEWS = r"(?i)approv|accept|hired|admit|grant|originat"
_NOT_NOW = r"birth|\bdob\b|expir|\bend\b|prior|previous|\blast\b"
_PERSONAL = r"name|mail|phone|address|street|\bssn\b|birth|\bdob\b|\bnotes?\b|comment"
_ROWS_PER_PERIOD = 1000
"""A judgement: with fewer, a tenth of the rows is too small a group for most verdicts."""


@dataclass
class Guess:
    """Settings that a file suggests. What it does not settle is None."""

    roles: dict[str, str] = field(default_factory=dict)
    outcome: str | None = None
    binary: bool = False
    positive: str | None = None
    favourable: str | None = None
    features: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """The columns that were given no use, and why."""
    period: Span = "month"
    date_order_needed: bool = False
    reference_group: str = "white"
    unmapped: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Column:
    name: str
    cells: pa.Array
    profile: Profile

    def says(self, pattern: str) -> bool:
        return name_says(self.name, pattern)

    def mostly(self, parsed: pa.Array) -> bool:
        return len(parsed) - parsed.null_count > 0.8 * self.profile.filled > 0

    @property
    def values(self) -> list[str]:
        """Most frequent first."""
        return self.profile.words.take(np.argsort(-self.profile.counts, kind="stable")).to_pylist()

    @property
    def is_flag(self) -> bool:
        return not np.isinf(to_flags(self.profile.words)).any()

    @property
    def is_date(self) -> bool:
        # Many numbers could be days since 1900, so a number needs a name that says so.
        named = self.says(r"date|\b(month|period|quarter|time|dt|on|at)\b|^year$")
        if not named and self.profile.kind != "category":
            return False
        return any(self.mostly(to_periods(self.cells, "year", order)) for order in ORDERS)


def guess_settings(source: Source) -> Guess:
    """The likeliest use of each column."""
    batch = next(source.batches(), None)
    if batch is None:
        raise InputError(f"{source.name} is empty below its header.")
    if not is_heading(source.header) and np.isfinite(to_numbers(pa.array(source.header))).any():
        raise InputError(f"{source.name} seems to have no row of column names. Add one at the top.")
    records = ~totals(batch) & ~repeats_header(batch, source.header)
    columns = [cells.filter(records) for cells in batch.cells.values()]
    free = {
        name.strip(): _Column(name.strip(), cells, Profile.of([cells]))
        for name, cells in zip(source.header, columns, strict=True)
        if name.strip()
    }
    guess, taken = Guess(), _take_roles(free)
    guess.roles = {role: column.name for role, column in taken.items()}
    _guess_groups(guess, taken)
    if "date" in taken:
        _guess_period(guess, taken["date"], whole_file=batch.done == 1)
    outcome = _guess_outcome(guess, free)
    for column in free.values():
        if reason := _why_no_feature(column, outcome) or (
            "too many" if len(guess.features) == MAX_FEATURES else ""
        ):
            guess.left_out[column.name] = reason
            continue
        guess.features.append(column.name)
        if column.profile.kind == "number" and column.profile.contents(column.name).like_codes:
            guess.categorical.append(column.name)
    return guess


def _fits(role: str, column: _Column) -> bool:
    match role:
        case "surname" | "first_name" | "full_name":
            return column.profile.kind != "number"
        case "zip" | "tract":
            return column.mostly((to_zips if role == "zip" else to_tracts)(column.cells))
        case "truth":
            return column.is_flag and not column.says(_NOT_NOW)
        case "age":
            return column.profile.kind == "number"
    return len(column.profile.words) <= MAX_GROUPS


def _take_roles(free: dict[str, _Column]) -> dict[str, _Column]:
    """The columns with a role, which leave `free` unless they can be features too."""
    taken: dict[str, _Column] = {}

    def take(role: str, candidates: list[_Column]) -> None:
        if candidates:
            taken[role] = candidates[0] if role in ("sex", "age") else free.pop(candidates[0].name)

    for role, patterns in _ROLES.items():
        if role != ("full_name" if "surname" in taken else "first_name"):
            take(role, [c for p in patterns for c in free.values() if c.says(p) and _fits(role, c)])
    has_names = bool(taken.keys() & {"surname", "full_name"})
    # Race alone would call most Hispanic people white, where ethnicity is a column of its own.
    if (
        has_names
        and "reported_group" in taken
        and any(c.says("ethnic|hispanic") for c in free.values())
    ):
        race = taken.pop("reported_group")
        free[race.name] = race
    if not has_names and "reported_group" not in taken and "sex" in taken:
        take("reported_group", [taken.pop("sex")])
    ids = [c for c in free.values() if ID_NAME.search(c.name)]
    take("id", [c for c in ids if len(c.profile.words) > 0.9 * c.profile.filled > 0])
    take("date", [c for c in free.values() if not c.says(_NOT_NOW) and c.is_date])
    return taken


def _guess_groups(guess: Guess, taken: dict[str, _Column]) -> None:
    words = taken["reported_group"].values if "reported_group" in taken else []
    if "surname" in taken or "full_name" in taken:
        guess.unmapped = [word for word in words if not usual_group(word) and is_answer(word)]
    elif words:
        usual = [
            word for word in words if usual_group(word) == "white" or fold(word) in ("male", "m")
        ]
        guess.reference_group = (usual or words)[0]


def _guess_period(guess: Guess, dates: _Column, whole_file: bool) -> None:
    try:
        order = shown_order([dates.cells], dates.name)
    except InputError:
        order = None
    spans: list[Span] = ["month", "quarter", "year"]
    for guess.period in spans:
        periods = to_periods(dates.cells, guess.period, order or "mdy")
        sizes = list(Counter(periods.drop_null().to_pylist()).values())
        if dates.mostly(periods) and (
            not whole_file or len(sizes) <= 3 or median(sizes) >= _ROWS_PER_PERIOD
        ):
            break
    guess.date_order_needed = not order and whole_file and is_ambiguous(dates.cells, guess.period)


def _guess_outcome(guess: Guess, free: dict[str, _Column]) -> _Column | None:
    def good_news(column: _Column) -> list[str]:
        few = column.profile.kind == "category" and len(column.profile.words) <= 6
        return [word for word in column.values if re.match(_GOOD_NEWS, word)] if few else []

    varied = [c for c in free.values() if len(c.profile.words) > 1 and not c.says(_NOT_NOW)]
    usable = [
        c
        for c in varied
        if (c.profile.kind != "category" or len(c.profile.words) == 2 or good_news(c))
        and not (ID_NAME.search(c.name) or c.says("reason"))
    ]
    named = [(c, end) for pattern, end in _OUTCOMES for c in usable if c.says(pattern)]
    decisions = [(c, "high") for c in usable if good_news(c)]
    candidates = [pair for pair in named if pair[1]][:1] + decisions + named
    if not candidates:
        return None
    column, guess.favourable = candidates[0]
    guess.outcome = free.pop(column.name).name
    guess.binary = column.is_flag or column.profile.kind == "category"
    if guess.binary and not column.is_flag:
        guess.positive = (good_news(column) or column.values)[0]
        guess.favourable = "high" if good_news(column) else None
    return column


def _why_no_feature(column: _Column, outcome: _Column | None) -> str | None:
    profile = column.profile
    if len(profile.words) < 2:
        return "it never varies"
    if column.says(r"\brace\b|ethnic|hispanic"):
        return "it is a group; reported_group needs race and ethnicity merged in one column"
    if column.says(_PERSONAL) or column.says(
        f"^{_PERSON}$|^(first|last|middle)$|zip|tract|^p [a-z]+$|^proxy source$"
    ):
        return "it says who the person is"
    if column.is_date:
        return "it is a date"
    many = profile.kind == "category" and len(profile.words) > min(
        MAX_LEVELS, max(profile.filled / 2, 20)
    )
    if many or profile.is_id_like(column.name, profile.kind):
        return "it looks like an id"
    if column.says(_ROLES["truth"][0]) and not column.says(_NOT_NOW):
        return "it may not have been known at the decision"
    # Allowing for a copy or a result of the outcome would explain any disparity away.
    own = [pattern for pattern, _ in _OUTCOMES[:4]]
    if outcome and (
        any(map(column.says, own))
        or (outcome.says("score") and column.says("score"))
        or _tracks(column, outcome)
    ):
        return "it may follow from the outcome"
    return None


def _tracks(column: _Column, outcome: _Column) -> bool:
    pairs = np.array([to_numbers(column.cells), to_numbers(outcome.cells)])
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    return pairs.shape[1] > 20 and pairs.std(axis=1).all() and abs(np.corrcoef(pairs)[0, 1]) > 0.99
