"""Guessing from a file's header and first rows what each of its columns is for."""

from collections import Counter
from statistics import median

import numpy as np
import pyarrow as pa

from fairness_core.errors import InputError
from fairness_core.group_words import is_answer, usual_group
from fairness_core.limits import MAX_FEATURES, MAX_LEVELS
from fairness_core.sources.formats.header import is_heading
from fairness_core.sources.formats.source import Source
from fairness_core.sources.guessing.hmda import guess_hmda
from fairness_core.sources.guessing.losses import guess_losses
from fairness_core.sources.guessing.model import Column, Guess
from fairness_core.sources.guessing.outcome import guess_outcome, is_loss, is_post_decision
from fairness_core.sources.guessing.roles import OTHER_TIME, PERSON, TRUTH, take_roles
from fairness_core.sources.guessing.scorecard import propose_scorecard
from fairness_core.sources.guessing.scores import describe_score, take_contributions, take_score
from fairness_core.sources.layout_rows import Totals, repeats_header
from fairness_core.sources.profiles import CODES, ID_NAME, Profile
from fairness_core.sources.values.cells import to_flags
from fairness_core.sources.values.dates import Span, is_ambiguous, shown_order, to_periods
from fairness_core.sources.values.numbers import to_numbers
from fairness_core.sources.values.words import is_listed, to_hispanic, to_sexes
from fairness_core.spelling import fold

# The bases that credit, housing and employment law protect, and what gives one away.
_PROTECTED = (
    r"\b(race|racial|sex|gender|(fe)?male|wom[ae]n|black|white|asian|afam|eeo|lgbt\w*|senior|elderly)\b"
    r"|ethnic|hispanic|latino|minority|marital|married|spouse|religio|national(ity| origin)|citizen"
    r"|country|immigra|\bvisa\b|language|disab|handicap|veteran|military|pregnan|maternity|familial"
    r"|children|orientation|salutation|public assistance|^generation$"
)
_AGE_OF_A_THING = (
    r"\b(veh\w*|car|auto|roof|home|house|housing|building|dwelling|property|account|acct|loan"
    r"|policy|credit|file|trade\w*|business|licen[cs]e)\b"
)
_PERSONAL = r"name|mail|phone|address|street|\bssn\b|birth|\bdob\b|\bnotes?\b|comment|zip|tract"
_PERSONAL += rf"|^{PERSON}( code| num)?$|^(first|last|middle)$|^p [a-z]+$|^proxy source$"
_LATER = "it may not have been known at the decision"
_TITLES = ("mr", "mrs", "ms", "miss", "mr.", "mrs.", "ms.")
_ROWS_PER_PERIOD = 1000
"""A judgement: with fewer, a tenth of the rows is too small a group for most verdicts."""


def guess_settings(source: Source) -> Guess:
    """The likeliest use of each column."""
    batch = next(source.batches(), None)
    if batch is None:
        raise InputError(f"{source.name} is empty below its header.")
    if not is_heading(source.header) and np.isfinite(to_numbers(pa.array(source.header))).any():
        raise InputError(f"{source.name} seems to have no row of column names. Add one at the top.")
    records = ~Totals().find(batch) & ~repeats_header(batch, source.header)
    cells = (each.filter(records) for each in batch.cells.values())
    columns = {
        name.strip(): Column(name.strip(), each, Profile.of(each))
        for name, each in zip(source.header, cells, strict=True)
        if name.strip()
    }
    if not (guess := guess_hmda(columns)):
        guess = _guess_any(dict(columns), whole_file=batch.done == 1)
        propose_scorecard(guess, columns)
    amounts = [name for name in guess.features if name not in guess.categorical]
    amounts += [each["column"] for each in guess.outcomes if each.get("kind") == "continuous"]
    for name in amounts:
        stated = guess.missing.get(name, [])
        if found := _codes(columns[name], stated):
            guess.missing[name] = [*stated, *found]
    return guess


def _guess_any(free: dict[str, Column], whole_file: bool) -> Guess:
    guess, taken = Guess(), take_roles(free)
    guess.roles = {role: column.name for role, column in taken.items()}
    _guess_groups(guess, taken)
    if "date" in taken:
        _guess_period(guess, taken["date"], whole_file)
    take_contributions(guess, free)
    outcome, truth = guess_outcome(guess, free), taken.get("truth")
    guess_losses(guess, free, outcome, taken.get("weight"))
    if score := take_score(guess, free, truth) or outcome:
        describe_score(guess, score, truth)
    for column in free.values():
        later = _LATER if truth and column.reproduces(to_flags(truth.cells)) else None
        full = "too many" if len(guess.features) == MAX_FEATURES else None
        if reason := _why_no_feature(column, outcome, guess) or later or full:
            guess.left_out[column.name] = reason
            continue
        guess.features.append(column.name)
        if column.profile.kind == "number" and column.profile.contents(column.name).like_codes:
            guess.categorical.append(column.name)
    return guess


def _guess_groups(guess: Guess, taken: dict[str, Column]) -> None:
    words = taken["reported_group"].common if "reported_group" in taken else []
    words = list(filter(is_answer, words))
    if "surname" in taken or "full_name" in taken:
        guess.unmapped = [word for word in words if not usual_group(word)]
    elif words:
        usual = [w for w in words if usual_group(w) == "white" or fold(w) in ("male", "m")]
        guess.reference_group = (usual or words)[0]
    if ethnicity := taken.get("reported_ethnicity"):
        unknown = [word for word in ethnicity.common if np.isinf(to_hispanic(pa.array([word])))]
        if unknown:
            guess.recode[ethnicity.name] = dict.fromkeys(ethnicity.common, "")


def _guess_period(guess: Guess, dates: Column, whole_file: bool) -> None:
    """The shortest period that is large enough to audit, or that holds the whole file."""
    guess.date_formats = dates.formats
    try:
        order = shown_order([dates.cells], dates.name)
    except InputError:
        order = None
    spans: list[Span] = ["month", "quarter", "year"]
    for guess.period in spans:
        periods = to_periods(dates.dates, guess.period, order or "mdy")
        sizes = list(Counter(periods.drop_null().to_pylist()).values())
        if dates.mostly(periods) and (len(sizes) == 1 or median(sizes) >= _ROWS_PER_PERIOD):
            break
    else:
        if whole_file:
            guess.left_out[guess.roles.pop("date")] = "even its years are too small to audit"
            return
    guess.date_order_needed = not order and whole_file and is_ambiguous(dates.cells, guess.period)


def _why_no_feature(column: Column, outcome: Column | None, guess: Guess) -> str | None:
    profile = column.profile
    if column.distinct < 2:
        return "it never varies"
    if _is_protected(column):
        return "it is a protected attribute, or gives one away"
    if column.says(_PERSONAL):
        return "it says who the person is"
    if column.is_date:
        return "it is a date"
    most = min(MAX_LEVELS, max(profile.filled / 2, 20))
    many = profile.kind == "category" and column.distinct > most
    held = profile.contents(column.name)
    unique = held.is_unique(held.distinct if profile.kind == "category" else held.serial)
    if many or unique or (ID_NAME.search(column.name) and not held.like_codes):
        return "it looks like an id"
    if is_loss(column) or (column.says(TRUTH) and not column.says(OTHER_TIME)):
        return _LATER
    if outcome and is_post_decision(column, outcome, guess):
        return "it may follow from the outcome"
    return None


def _is_protected(column: Column) -> bool:
    """By its name, or by what it holds under any name."""
    if column.says(_PROTECTED) or (column.says(r"\bage\b") and not column.says(_AGE_OF_A_THING)):
        return True
    if column.profile.kind != "category" or column.distinct > 20:
        return False
    sexes = to_sexes(column.cells)[0]
    return (
        (column.mostly(sexes) and len(sexes.drop_null().unique()) == 2)
        or len({"black", "hispanic", "api"} & set(map(usual_group, column.values))) > 1
        or is_listed(column.cells, _TITLES).sum() > column.profile.filled / 2
    )


def _codes(column: Column, known: list[str | int]) -> list[int | float]:
    """The codes for no value that pile up among a column's amounts, besides those `known`."""
    numbers = to_numbers(column.cells)[~is_listed(column.cells, map(str, known))]
    masses = [code for code in Profile.of_numbers(numbers).codes() if code in CODES]
    return [int(value) if value % 1 == 0 else value for value in masses]
