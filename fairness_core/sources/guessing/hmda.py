"""The review of a public HMDA file, in the layout of the years from 2018."""

from typing import Any

from fairness_core.sources.guessing.found import Column, Guess
from fairness_core.spelling import fold

_EXEMPT = ["Exempt", 1111]
_AMOUNTS: dict[str, list[Any]] = {  # Each with its codes for no value.
    "loan_amount": [],
    "income": [],
    "loan_to_value_ratio": _EXEMPT,
    "combined_loan_to_value_ratio": _EXEMPT,
    "loan_term": _EXEMPT,
    "property_value": _EXEMPT,
    "credit_score": [*_EXEMPT, 7777, 8888, 9999],  # Only a lender's own file has it.
    "applicant_credit_score": [*_EXEMPT, 7777, 8888, 9999],
}
_CODES = [
    *("loan_type", "loan_purpose", "lien_status", "occupancy_type", "construction_method"),
    *("total_units", "conforming_loan_limit", "reverse_mortgage", "open-end_line_of_credit"),
    "business_or_commercial_purpose",
]
_AGE_BANDS = {"<25": 24, "25-34": 25, "35-44": 35, "45-54": 45, "55-64": "", "65-74": 65, ">74": 75}
_NO_GROUP = 0.7
"""A judgement: room for a file where most applications are joint, or give no race or sex."""


def guess_hmda(columns: dict[str, Column]) -> Guess | None:
    """Denials among decided applications and prices among loans made, if the file is HMDA's."""
    folded = {fold(name): column for name, column in columns.items()}

    def find(*names: str) -> Column | None:
        return next((folded[fold(name)] for name in names if fold(name) in folded), None)

    action = find("action_taken")
    if not (action and find("derived_race") and action.profile.kind == "number"):
        return None
    guess = Guess(period="year", only={action.name: [1, 2, 3]}, max_set_aside=_NO_GROUP)
    roles = {
        "id": find("uli"),
        "date": find("activity_year"),
        "tract": find("census_tract"),
        "reported_group": find("derived_race"),
        "reported_ethnicity": find("derived_ethnicity"),
        "sex": find("derived_sex"),
        "age": find("applicant_age_above_62", "applicant_age"),
        "officer": lei if (lei := find("lei")) and lei.distinct > 1 else None,
    }
    guess.roles = {role: column.name for role, column in roles.items() if column}
    guess.attributes = ["race", *(by for by in ("sex", "age") if roles[by])]
    if (age := roles["age"]) and age.says("above"):
        guess.recode[age.name] = {"Yes": 62, "No": 61}
    elif age:
        guess.missing[age.name] = [8888, 9999]
        guess.recode |= {age.name: _AGE_BANDS} if set(age.values) & set(_AGE_BANDS) else {}
    for name, codes in _AMOUNTS.items():
        if column := find(name):
            guess.features.append(column.name)
            guess.missing |= {column.name: codes} if codes else {}
    guess.categorical = [column.name for column in map(find, _CODES) if column]
    guess.features += guess.categorical
    if debt := find("debt_to_income_ratio"):  # The public file has bands, such as 20%-<30%.
        guess.features.append(debt.name)
        guess.missing[debt.name] = _EXEMPT
        guess.categorical += [debt.name] * any("<" in v or ">" in v for v in debt.values)
    denial = {"name": "denial", "column": action.name, "positive": [3], "favourable": "low"}
    guess.outcomes = [denial]
    prices = (find("rate_spread"), find("interest_rate"))
    if price := next((each for each in prices if each and each.distinct > 2), None):
        guess.missing[price.name] = [*_EXEMPT, 8888, 9999]
        unit = {"unit": "percentage points", "limit": 0.05, "only": {action.name: [1]}}
        guess.outcomes.append({"name": "price", "column": price.name, "favourable": "low"} | unit)
    guess.notes = {
        "columns": "the public HMDA file has no credit score, so an adjusted gap is only a lead",
        "only": "1 originated, 2 approved but not accepted, 3 denied; the rest were not decided",
        "recode": "ages that stand for the two sides of 62",
    }
    return guess
