"""The review of a HMDA file: public or a lender's own, in the layouts before and since 2018."""

from typing import Any

from fairness_core.sources.formats.header import hmda_definitions
from fairness_core.sources.guessing.model import Column, Guess
from fairness_core.sources.values.cells import to_tracts
from fairness_core.sources.values.words import is_listed
from fairness_core.spelling import fold

_NO_GROUP = 0.7
"""A judgement: room for a file where most applications are joint, or give no race or sex."""


def guess_hmda(columns: dict[str, Column]) -> Guess | None:
    """Denials among decided applications and prices among loans made, if the file is HMDA's."""
    known, folded = hmda_definitions(), {fold(name): column for name, column in columns.items()}

    def find(*names: str) -> list[Column]:
        return [c for name in names if (c := folded.get(fold(name))) and c.distinct]

    roles = {role: found[0] for role, names in known["roles"].items() if (found := find(*names))}
    action = next(iter(find("action_taken")), None)
    if not (action and "reported_group" in roles and action.profile.kind == "number"):
        return None
    guess = Guess(period="year", only={action.name: [1, 2, 3, 7, 8]}, max_set_aside=_NO_GROUP)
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
    codes += [c for c in amounts if c.says("^debt") and any("<" in v or ">" in v for v in c.values)]
    guess.features = [c.name for c in amounts if c not in codes] + [c.name for c in codes]
    guess.categorical = [column.name for column in codes]
    denial = {"name": "denial", "column": action.name, "positive": [3, 7], "favourable": "low"}
    guess.outcomes = [denial]
    # Before 2018 a rate spread was reported only where it was high.
    prices = [c for c in find("rate_spread", "interest_rate") if c.distinct > 2]
    for price in (prices := [] if "applicantethnicity" in folded else prices[:1]):
        unit = {"unit": "percentage points", "limit": 0.05, "only": {action.name: [1]}}
        guess.outcomes.append({"name": "price", "column": price.name, "favourable": "low"} | unit)
    for column in *roles.values(), *amounts, *prices:
        missing, meanings = (_of(column, known[section]) for section in ("missing", "recode"))
        guess.missing |= {column.name: missing} if missing else {}
        if meanings and is_listed(column.cells, meanings).any():
            guess.recode[column.name] = meanings
    guess.notes = {
        "only": "1 originated, 2 and 8 approved but not accepted, 3 and 7 denied",
        "recode": "HMDA's codes, and ages that stand for the two sides of 62",
    }
    if not any(column.says("credit score") for column in amounts):
        guess.notes["columns"] = "the file has no credit score, so an adjusted gap is only a lead"
    return guess


def _of(column: Column, by_name: dict[str, Any]) -> Any:
    return next((each for name, each in by_name.items() if fold(name) == fold(column.name)), None)
