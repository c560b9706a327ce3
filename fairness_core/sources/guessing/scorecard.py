"""A lender's further outcomes: withdrawals, steering, fees and overrides of a cutoff.

A HMDA file's columns have fixed meanings, so these are audited wherever it has enough of them. In
any other file they are guessed from names alone, and are only proposed.
"""

import re
from typing import Any

import numpy as np

from fairness_core.data.table import Array
from fairness_core.sources.guessing.model import Column, Guess
from fairness_core.sources.values.cells import to_flags
from fairness_core.sources.values.numbers import to_numbers
from fairness_core.sources.values.words import is_listed

MIN_EACH_WAY = 30
"""With fewer of either result, no group could get a verdict, and a further question would only
widen the ranges of the others. It is the size under which no normal approximation is trusted."""
MATCH_WITHIN = 2
"""A judgement: a loan of over twice or under half the amount is no comparison."""
FALLOUT_NAME = "withdrawn or incomplete"
USUAL_CUTOFF = 620
"""The example that is shown where the file shows no cutoff."""
_CUTOFFS, _BAND, _JUMP = range(500, 761, 10), 20, 0.35
"""Judgements: a credit score's cutoff is a round number, and across 20 points on either side of it
the denial rate changes by more than a smooth rule ever makes it."""
_SCORE = r"credit score|\bfico\b|vantage"
_CREDIT = r"score|fico|grade|tier|credit (hist|rating|risk|band|class)"
_FALLOUT = r"(?i)(\w+ )*?(withdr|incomplete|cancel)"
_DEARER = r"(?i)fha\b|sub.?prime|non.?(prime|qm)|near.?prime|higher.?priced"
_MATCHED = r"purpose|\blien\b|product|program|\bloan type|occupancy"
_REASON = r"(denial|decline|reject\w*|adverse( action)?|turn ?down|\baa) (reason|rsn)"


def add_outcome(guess: Guess, outcome: dict[str, Any], note: str, results: Array) -> None:
    """Audit a yes-or-no outcome if its `results` are common both ways, or else propose it."""
    rarer = int(min(results.sum(), len(results) - results.sum()))
    if rarer >= MIN_EACH_WAY:
        guess.outcomes.append(outcome)
        guess.notes[outcome["name"]] = note
    elif rarer:
        guess.proposed.append((outcome, f"{note}; too rare here to audit"))


def find_cutoff(scores: Array, denied: Array) -> int | None:
    """The credit score at which the denial rate drops abruptly, if there is one."""

    def jump(cutoff: int) -> float:
        under, over = (
            denied[(scores >= at) & (scores < at + _BAND)] for at in (cutoff - _BAND, cutoff)
        )
        return under.mean() - over.mean() if min(len(under), len(over)) >= MIN_EACH_WAY else 0.0

    best = max(_CUTOFFS, key=jump)
    return best if jump(best) >= _JUMP else None


def propose_scorecard(guess: Guess, columns: dict[str, Column]) -> None:
    """For a file that is not HMDA's: what its files are matched on, and its further outcomes."""
    first = guess.outcomes[0]
    others = [column for name, column in columns.items() if name != first["column"]]
    if not (
        first["column"] and any(c.says(rf"\b(loan|ltv|dti|apr|lien)\b|{_SCORE}") for c in others)
    ):
        return
    kinds = [c for c in others if c.name in guess.features and c.says(_MATCHED)]
    amounts = [c for c in others if c.name in guess.features and c.profile.kind == "number"]
    filled = {
        "unobserved": ["credit score"] * (not any(c.says(_CREDIT) for c in others)),
        "match_on": [
            c.name for c in kinds if c.profile.kind != "number" or c.name in guess.categorical
        ],
        "match_within": {c.name: MATCH_WITHIN for c in amounts if c.says(r"^loan (amount|amt)$")},
        "reasons": [c.name for c in others if c.says(_REASON) and c.name not in guess.features],
    }
    first |= {key: names for key, names in filled.items() if names}
    _propose_fallout(guess, columns[first["column"]])
    decision = {key: value for key, value in first.items() if value is not None}
    for column in others:
        own: dict[str, Any] = {"name": column.name, "column": column.name, "favourable": "low"}
        own |= {key: first[key] for key in ("unobserved", "match_within") if key in first}
        if match_on := [name for name in first.get("match_on", []) if name != column.name]:
            own["match_on"] = match_on
        if column.name in guess.features:
            own["features"] = [name for name in guess.features if name != column.name]
        dearer = [word for word in column.common if re.match(_DEARER, word)]
        if dearer and column.says(_MATCHED) and len(dearer) < column.distinct:
            steering = own | {
                "name": "steering",
                "positive": dearer,
                "only": {column.name: column.common},
            }
            guess.proposed.append((steering, "steering: who gets the dearer product"))
        elif column.says("overrid|exception") and column.is_flag:
            note = 'overrides: favourable is "high" if one is a favour to the applicant'
            guess.proposed.append((own | {"kind": "binary", "favourable": "high"}, note))
        elif column.says(r"\bfees?\b|origination charge|(closing|loan) costs"):
            fees = own | {"kind": "continuous", "unit": "$", "blank": "undecided"}
            guess.proposed += [(fees, "fees, where there are any")] * (
                column.profile.kind == "number"
            )
        elif column.says(_SCORE) and decision.get("kind") == "binary" and "favourable" in decision:
            _propose_overrides(guess, decision, columns[first["column"]], column)


def _propose_fallout(guess: Guess, decision: Column) -> None:
    words = [word for word in decision.common if re.match(_FALLOUT, word)]
    if not (words and (decided := guess.only.get(decision.name))):
        return
    # The first outcome takes over the filter, which would leave this one without a case.
    guess.outcomes[0]["only"] = {decision.name: guess.only.pop(decision.name)}
    outcome = {"name": FALLOUT_NAME, "column": decision.name, "positive": words}
    scope = {"favourable": "low", "only": {decision.name: [*decided, *words]}}
    guess.proposed.append((outcome | scope, "files that reach no decision"))


def _propose_overrides(
    guess: Guess, outcome: dict[str, Any], decision: Column, score: Column
) -> None:
    positive = [str(word) for word in np.atleast_1d(outcome.get("positive", []))]
    ones = is_listed(decision.cells, positive) if positive else to_flags(decision.cells) == 1
    scope = guess.only | outcome.get("only", {})
    decided = is_listed(decision.cells, scope.get(decision.name) or decision.values)
    denied = ones == (outcome["favourable"] == "low")
    cutoff = find_cutoff(to_numbers(score.cells)[decided], denied[decided]) or USUAL_CUTOFF
    for key, where, side in ("at_least", "at or above", "high"), ("below", "below", "low"):
        named = outcome | {"name": f"decision {where} the cutoff", key: {score.name: cutoff}}
        guess.proposed.append((named, f"{side}-side overrides: put in your own cutoff"))
