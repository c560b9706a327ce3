"""Which column of a file holds the decision, and what its values mean."""

import re
from typing import Any

import numpy as np

from fairness_core.data.table import Array
from fairness_core.sources.guessing.model import Column, Guess
from fairness_core.sources.guessing.roles import OTHER_TIME
from fairness_core.sources.guessing.scores import MODEL_SCORE
from fairness_core.sources.outcomes import FEW_VALUES
from fairness_core.sources.profiles import ID_NAME
from fairness_core.sources.values.cells import to_flags
from fairness_core.sources.values.numbers import to_numbers
from fairness_core.sources.values.words import is_listed, to_decisions

# Each with the end that a person would want. Earlier ones are surer.
_PLAIN = [
    (r"premium|\bprice\b|\bapr\b|interest rate|\bint rate|rate spread|\bmarkup\b", "low"),
    (r"(?<!pre)(?<!pre )approv|accept|\bhired\b|admit|granted|originated", "high"),
    (r"denied|denial|\bdeny\b|declined|reject", "low"),
]
_DECISION = r"decision|outcome|action taken|^(action|result)( code)?$"
_PAY = r"salary|\bwage|\bpay( rate)?$|compensation|hourly rate|credit limit"
_OTHERS = [
    (r"^(decile|risk) score|^(rate|quote|cost|fee)$", "low"),
    (_PAY, "high"),
    (_DECISION, None),
    (MODEL_SCORE, None),
    (r"score|^status$|^(y|label|target|prediction)$", None),
]
_APPROVED = (
    r"(?i)([a-z]+ request |application |loan )?(approv|accept|hired|admit|grant|originat|funded)"
)
_DENIED = (
    r"(?i)([a-z]+ request |\w+ion |loan )?(deni|deny|declin|reject|not (approv|hired|admit|select))"
)
_POST_DECISION = (
    r"\b(un)?(booked|funded|bound|issued|disbursed|sold)\b|\bfunding\b|disburse|purchaser"
    r"|adverse|\b(aa|noaa|turn ?down|reason|rsn) (code|cd|reason|\d)|hoepa|counter ?offer"
    r"|origination (charge|fee)|discount points|lender credit|\b(loan|closing) costs|\bnote rate"
    r"|overrid|exception|(denial|decline|reject\w*) (reason|rsn)"
)
"""What is only recorded once the decision is made."""
_LOSSES = r"\b(n ?)?(claims?|clms?|loss(es)?)\b|claim ?nb|incurred|\bpaid\b|severity|indemnity"
_LOSSES += r"|\breserves? (amount|amt)|\b(case|outstanding) reserve|\ba?lae\b|burning cost"
_LOSSES += r"|\b(num|no|nb)(claims?|clms?)|\bclaim(cst|amount|amt|count)|\bultimate\b|\bibnr\b"
HISTORY = r"prior|prev|past|\blast\b|hist|since|free|\bno claims?|\d+ ?(y|mo)|in full|\bpre\b"
_COPY = 0.99  # A judgement: no true factor is so closely correlated with a decision.


def guess_outcome(guess: Guess, free: dict[str, Column]) -> Column | None:
    """Add the likeliest outcome to `guess`, and take its column from `free`."""
    usable = [
        c
        for c in free.values()
        if c.distinct > 1
        and (c.profile.kind != "category" or c.distinct == 2 or _words_like(c, _APPROVED))
        and not (ID_NAME.search(c.name) or c.says(f"reason|{OTHER_TIME}"))
    ]
    decisions = [c for c in usable if _words_like(c, _APPROVED)]
    candidates: list[tuple[Column, str | None]] = [
        *((c, end) for pattern, end in _PLAIN for c in usable if c.says(pattern)),
        *((c, "high") for c in decisions),
        *((c, end) for pattern, end in _OTHERS for c in usable if c.says(pattern)),
    ]
    if not candidates:
        guess.outcomes = [{"column": None, "favourable": None}]
        return None
    column, end = candidates[0]
    outcome: dict[str, Any] = {"column": free.pop(column.name).name, "favourable": end}
    if column.is_flag:
        outcome["kind"] = "binary"
    elif set(column.profile.numbers) == {0, -1}:  # Access and Visual Basic store yes as -1.
        outcome |= {"kind": "binary", "positive": -1}
    elif column.profile.kind == "category":
        outcome |= _of_words(guess, column)
    elif column.distinct <= FEW_VALUES and column.says(f"{_DECISION}|status|approv|deni"):
        outcome |= {"kind": "binary", "positive": None, "favourable": None}
        guess.only[column.name] = []
    elif column.distinct > FEW_VALUES or end:
        outcome |= {"kind": "continuous"} | _among_approved(column, decisions)
    guess.outcomes = [outcome]
    guess.has_blanks = "only" not in outcome and column.profile.filled < len(column.cells)
    return column


def is_loss(column: Column) -> bool:
    """Whether its name is that of a claim or a loss, and not of their history."""
    return column.says(_LOSSES) and not column.says(HISTORY)


def is_post_decision(column: Column, outcome: Column, guess: Guess) -> bool:
    """Whether it may be a copy or a result of the outcome, which would explain any gap away."""
    if column.says("|".join([*(pattern for pattern, _ in _PLAIN), _DECISION, _POST_DECISION])):
        return True
    alike = [("score", "score"), (_PAY, rf"{_PAY}|bonus|\bpay\b|\braise\b|compa ratio")]
    # A model's score is made from other scores, which are its inputs and not its copies.
    if outcome.says(MODEL_SCORE) and not outcome.says("^score$"):
        alike[0] = (MODEL_SCORE, MODEL_SCORE)
    if any(outcome.says(one) and column.says(other) for one, other in alike):
        return True
    pairs = np.array([to_numbers(column.cells), to_numbers(outcome.cells)])
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    varied = pairs.shape[1] > 20 and pairs.std(axis=1).all()
    if _words_like(column, _APPROVED) or (varied and abs(np.corrcoef(pairs)[0, 1]) > _COPY):
        return True
    return column.reproduces(_values(outcome, guess))


def _values(outcome: Column, guess: Guess) -> Array:
    """The outcome as it would be audited, and not finite in the other rows."""
    if positive := guess.outcomes[0].get("positive"):
        values = to_decisions(outcome.cells, tuple(map(str, np.atleast_1d(positive))))
    else:
        values = to_flags(outcome.cells) if outcome.is_flag else to_numbers(outcome.cells)
    decisions = guess.only.get(outcome.name)
    return np.where(is_listed(outcome.cells, decisions), values, np.nan) if decisions else values


def _words_like(column: Column, pattern: str) -> list[str]:
    few = column.profile.kind == "category" and column.distinct <= FEW_VALUES
    return [word for word in column.values if re.match(pattern, word)] if few else []


def _of_words(guess: Guess, column: Column) -> dict[str, Any]:
    good, bad = _words_like(column, _APPROVED), _words_like(column, _DENIED)
    if column.distinct > len(good) + 1 and good:
        guess.only[column.name] = good + bad if bad else []
        others = ", ".join(word for word in column.common if word not in good + bad)
        guess.notes["only"] = f"taken as no decision: {others or 'any other word'}"
    positive = good or column.values[:1]
    return {
        "kind": "binary",
        "positive": positive if positive[1:] else positive[0],
        "favourable": "high" if good else None,
    }


def _among_approved(price: Column, decisions: list[Column]) -> dict[str, Any]:
    """The scope of a price that those who were turned down do not have."""
    priced = np.isfinite(to_numbers(price.cells)) & (to_numbers(price.cells) != 0)
    for decision in decisions:
        approved = is_listed(decision.cells, good := _words_like(decision, _APPROVED))
        if 2 * priced[~approved].sum() < (~approved).sum() and priced[approved].any():
            return {"only": {decision.name: good}}
    return {}
