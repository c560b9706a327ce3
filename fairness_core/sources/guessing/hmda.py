"""The review of a HMDA file: public or a lender's own, in the layouts before and since 2018."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fairness_core.data.table import Array
from fairness_core.sources.formats.header import hmda_definitions
from fairness_core.sources.guessing.model import Column, Guess
from fairness_core.sources.guessing.scorecard import (
    FALLOUT_NAME,
    MATCH_WITHIN,
    MIN_EACH_WAY,
    USUAL_CUTOFF,
    add_outcome,
    find_cutoff,
)
from fairness_core.sources.values.cells import to_tracts
from fairness_core.sources.values.numbers import to_numbers
from fairness_core.sources.values.words import is_listed, without
from fairness_core.spelling import fold

_NO_GROUP = 0.7
"""A judgement: room for a file where most applications are joint, or give no race or sex."""
_FEE_LIMIT = 100
"""In dollars. A judgement: what the price's limit of 0.05 points costs a year on $200,000."""
ORIGINATED, APPROVED, DENIED, FALLOUT = 1, [1, 2, 8], [3, 7], [4, 5]
DECIDED, APPLICATIONS = sorted(APPROVED + DENIED), sorted(APPROVED + DENIED + FALLOUT)
CONVENTIONAL, FHA = 1, 2

Find = Callable[..., list[Column]]
"""Those of the named columns that the file has, and that hold anything."""


def guess_hmda(columns: dict[str, Column]) -> Guess | None:
    """The groups, factors and outcomes of a fair-lending review, if the file is HMDA's."""
    known, folded = hmda_definitions(), {fold(name): column for name, column in columns.items()}

    def find(*names: str) -> list[Column]:
        return [c for name in names if (c := folded.get(fold(name))) and c.distinct]

    roles = {role: found[0] for role, names in known["roles"].items() if (found := find(*names))}
    action = next(iter(find("action_taken")), None)
    if not (action and "reported_group" in roles and action.profile.kind == "number"):
        return None
    guess = Guess(period="year", only={action.name: APPLICATIONS}, max_set_aside=_NO_GROUP)
    guess.roles = {role: column.name for role, column in roles.items()}
    if "officer" in roles and roles["officer"].distinct < 2:
        del guess.roles["officer"]
    if "date" in roles and not roles["date"].formats and not roles["date"].is_date:
        del guess.roles["date"]  # The first modified LARs have a 2 there.
    lenders, tracts = find("lei", "respondent_id"), find("census_tract")
    placed = "minority_share" in roles or any(c.mostly(to_tracts(c.cells)) for c in tracts)
    if lenders and placed and (tracts or find("county_code")):
        guess.lender = lenders[0].values[0] if lenders[0].distinct == 1 else ""
    guess.attributes = ["race", *(by for by in ("sex", "age") if by in roles)]
    amounts, codes = (find(*known["features"][kind]) for kind in ("amounts", "codes"))
    amounts = list(filter(_has_amounts, amounts))
    codes += [c for c in amounts if c.says("^debt") and any("<" in v or ">" in v for v in c.values)]
    guess.features = [c.name for c in amounts if c not in codes] + [c.name for c in codes]
    guess.categorical = [column.name for column in codes]
    # Before 2018 a rate spread was reported only where it was high.
    prices = [c for c in find("rate_spread", "interest_rate") if c.distinct > 2]
    prices = [] if "applicantethnicity" in folded else prices[:1]
    fees = [c for c in find("origination_charges", "total_loan_costs") if c.distinct > 2][:1]
    reasons = find(*known["reasons"]["words"]) or find(*known["reasons"]["codes"])
    _guess_outcomes(guess, find, action, prices, fees)
    _guess_review(guess, find, reasons)
    for column in *roles.values(), *amounts, *prices, *fees:
        missing, meanings = (_of(column, known[section]) for section in ("missing", "recode"))
        guess.missing |= {column.name: missing} if missing else {}
        if meanings and is_listed(column.cells, meanings).any():
            guess.recode[column.name] = meanings
    for column in find(*known["reasons"]["codes"]):
        guess.recode |= {column.name: known["reasons"]["meanings"]} if column in reasons else {}
    guess.notes |= {
        "only": "1 originated, 2 and 8 not accepted, 3 and 7 denied, 4 withdrawn, 5 incomplete",
        "recode": "HMDA's codes, and ages that stand for the two sides of 62",
    }
    return guess


def _guess_outcomes(
    guess: Guess, find: Find, action: Column, prices: list[Column], fees: list[Column]
) -> None:
    """Denial and price, and whatever else of a fair-lending scorecard the file has columns for."""
    known, actions = hmda_definitions(), to_numbers(action.cells)
    made: dict[str, Any] = {"favourable": "low", "only": {action.name: [ORIGINATED]}}
    denial = {"name": "denial", "column": action.name, "positive": DENIED, "favourable": "low"}
    guess.outcomes = [denial | {"only": {action.name: DECIDED}}]
    for price in prices:
        unit = {"unit": "percentage points", "limit": 0.05}
        guess.outcomes.append({"name": "price", "column": price.name} | unit | made)
    for fee in fees:
        if np.isfinite(to_numbers(fee.cells)[actions == ORIGINATED]).sum() >= MIN_EACH_WAY:
            unit = {"unit": "$", "limit": _FEE_LIMIT, "blank": "undecided"}
            guess.outcomes.append({"name": "fee", "column": fee.name} | unit | made)
            guess.notes["fee"] = "where fees are reported, which those of lines of credit are not"

    # A factor that is blank for a file without a decision would give that outcome away.
    later = [column.name for column in find(*known["features"]["with_a_decision"])]
    fallout = denial | {"name": FALLOUT_NAME, "positive": FALLOUT}
    fallout["features"] = [name for name in guess.features if name not in later]
    results = np.isin(actions, FALLOUT)[np.isin(actions, APPLICATIONS)]
    add_outcome(guess, fallout, "without the factors that such files do not report", results)

    for kind in find("loan_type"):
        # FHA insures closed-end first liens, and its own limit is not the conforming one.
        scope = {action: [ORIGINATED], kind: [CONVENTIONAL, FHA]}
        scope |= {column: [1] for column in find("lien_status")}
        scope |= {column: [2, 1111] for column in find("open_end_line_of_credit")}
        rows = np.all([is_listed(c.cells, map(str, codes)) for c, codes in scope.items()], axis=0)
        steering = {"name": "steering to FHA", "column": kind.name, "positive": [FHA]} | made
        steering["only"] = {column.name: codes for column, codes in scope.items()}
        fixed = [column.name for column in (*scope, *find("conforming_loan_limit"))]
        steering["features"] = [name for name in guess.features if name not in fixed]
        results = to_numbers(kind.cells)[rows] == FHA
        add_outcome(guess, steering, "FHA loans in place of conventional ones", results)
    _guess_overrides(guess, find, action)


def _guess_overrides(guess: Guess, find: Find, action: Column) -> None:
    """Decisions against a credit score's cutoff or, if none shows, the underwriting system's."""
    actions, denial = to_numbers(action.cells), guess.outcomes[0]
    decided, denied = np.isin(actions, DECIDED), np.isin(actions, DENIED)
    sides: list[dict[str, Any]] = [
        denial | {"name": "high-side override"},
        denial | {"name": "low-side override", "positive": APPROVED, "favourable": "high"},
    ]
    score, result = find("credit_score", "applicant_credit_score"), find("aus_result_1")
    scores = _amounts(score[0]) if score else np.full(len(actions), np.nan)
    if cutoff := find_cutoff(scores[decided], denied[decided]):
        note = "the cutoff is where denials drop in this file: check it against your policy"
        halves = {"at_least": scores >= cutoff, "below": scores < cutoff}
        for side, (key, rows) in zip(sides, halves.items(), strict=True):
            add_outcome(guess, side | {key: {score[0].name: cutoff}}, note, denied[decided & rows])
    elif result:
        for side, codes in zip(sides, hmda_definitions()["aus"].values(), strict=True):
            rows = decided & is_listed(result[0].cells, map(str, codes))
            side["only"] = side["only"] | {result[0].name: codes}
            add_outcome(guess, side, "against the automated underwriting system", denied[rows])
    elif np.isfinite(scores).any():
        for side, key in zip(sides, ("at_least", "below"), strict=True):
            cut = {key: {score[0].name: USUAL_CUTOFF}}
            guess.proposed.append((side | cut, "overrides of a cutoff: put in your own"))


def _guess_review(guess: Guess, find: Find, reasons: list[Column]) -> None:
    """For each outcome, what the file lacks, and what its files are matched on and shown with."""
    known = hmda_definitions()
    lacking = [
        factor
        for factor, names in known["underwriting"].items()
        if not any(map(_has_amounts, find(*names)))
    ]
    lenders = [column for column in find("lei", "respondent_id") if column.distinct > 1]
    kinds = [column.name for column in (*lenders, *find(*known["features"]["matched"]))]
    for outcome in *guess.outcomes, *(each for each, _ in guess.proposed):
        is_fallout = outcome["name"] == FALLOUT_NAME
        filled = {
            "unobserved": lacking * (not is_fallout),
            "match_on": [name for name in kinds if name != outcome["column"]],
            "match_within": {c.name: MATCH_WITHIN for c in find("loan_amount", "loan_amount_000s")},
            "reasons": [c.name for c in reasons] * (outcome.get("positive") in (DENIED, APPROVED)),
        }
        outcome |= {key: names for key, names in filled.items() if names}


def _amounts(column: Column) -> Array:
    """Its numbers, with NaN for HMDA's codes for no value. A band such as "<20%" is infinite."""
    codes = _of(column, hmda_definitions()["missing"]) or []
    return to_numbers(without(column.cells, map(str, codes)))


def _has_amounts(column: Column) -> bool:
    """A partly exempt lender fills whole columns with a code."""
    return not np.isnan(_amounts(column)).all()


def _of(column: Column, by_name: dict[str, Any]) -> Any:
    return next((each for name, each in by_name.items() if fold(name) == fold(column.name)), None)
