"""Which columns of a file hold names, places, groups, ids, weights and those who decide."""

import numpy as np

from fairness_core.group_words import is_answer, usual_group
from fairness_core.limits import MAX_GROUPS
from fairness_core.sources.file_records import NEARLY_ALL
from fairness_core.sources.guessing.model import Column
from fairness_core.sources.profiles import ID_NAME
from fairness_core.sources.values.cells import to_tracts, to_zips
from fairness_core.sources.values.words import to_hispanic

# Patterns are searched in a column's name as lower-case words.
PERSON = "(customer|cust|applicant|borrower|insured|policy ?holder|client|member|driver|employee)"
OTHER_TIME = r"birth|\bdob\b|expir|\bend\b|prior|previous|\blast\b"
TRUTH = r"default|recid|delinq|charge[d]? ?off|^truth$|\b(had|has|any) claim|^claim(ed)?$"
_OFFICER = r"\b(dealer(ship)?|broker|officer|agent|agency|underwriter|originator|producer|m?lo"
_OFFICER += r"|nmlsr?|manager|supervisor|recruiter)\b"
_SECOND = r"\bco ?(app|borr|sign|buy)|\bco\b|spouse|\bjoint\b|\bsecond(ary)?\b|\b2\b"
_LABEL = r"( ?(id|key|no|nbr|num|number|code))"
_SURNAME = r"sur ?name|\b(last|family|l) ?(name|nm)\b|apellido"
_FIRST_NAME = r"fore ?name|\b(first|given|f) ?(name|nm)\b"
_ROLES = {  # Earlier patterns are surer.
    "surname": [_SURNAME, rf"^({PERSON} )?last$|^name last$"],
    "first_name": [_FIRST_NAME, rf"^({PERSON} )?(first|given)$|^name first$|^nombre$"],
    "full_name": [rf"full ?name|^({PERSON} ?)?name$", rf"^(named )?{PERSON}$"],
    "co_surname": [_SURNAME, r"\blast$"],
    "co_first_name": [_FIRST_NAME, r"\bfirst$"],
    "co_full_name": ["name", rf"{PERSON}$"],
    "zip": [r"\bzip|zcta|postal|post ?code"],
    "tract": [r"\btract\b|geo ?id"],
    "reported_group": [r"derived race", r"\brace\b", r"ethnic", r"^group$"],
    "reported_ethnicity": [r"derived ethnicity", r"ethnic|hispanic|latino"],
    "truth": [TRUTH],
    "sex": [r"derived sex", r"\b(sex|gender)\b"],
    "age": [rf"^({PERSON} )?age( years)?$"],
    "weight": [
        r"^(earned |written )?(expo(sures?)?|(car|vehicle|policy|house) years)( years)?$",
        r"^(sampl(e|ing) |survey |case |row )?(weight|wgt)$",
    ],
    "officer": [rf"{_OFFICER}{_LABEL}$", rf"{_OFFICER}( name)?$"],
    "cluster": [
        rf"^(household|hh|family){_LABEL}?$",
        rf"^({PERSON}|person|emp){_LABEL}$",
        rf"^(policy|account){_LABEL}$",
    ],
}
_NEEDS = {
    "first_name": {"surname"},
    "co_surname": {"surname", "full_name"},
    "co_first_name": {"co_surname"},
    "co_full_name": {"surname", "full_name"},
    "reported_ethnicity": {"reported_group"},
}
_INSTEAD = {"full_name": "surname", "co_full_name": "co_surname"}
_NO_DECISION_DATE = r"\bhire|terminat|\bsince\b|joined|seniority|maturity|licen[cs]e|^start date$"
_REPEATS = 0.98
"""A judgement: an id with fewer values than this share of the rows is a person's, not a row's."""


def take_roles(free: dict[str, Column]) -> dict[str, Column]:
    """The columns with a role, which leave `free`."""
    taken: dict[str, Column] = {}

    def take(role: str, candidates: list[Column]) -> None:
        if candidates:
            taken[role] = free.pop(candidates[0].name)

    for role, patterns in _ROLES.items():
        needed = _NEEDS.get(role)
        if (not needed or needed & taken.keys()) and _INSTEAD.get(role) not in taken:
            take(role, [c for p in patterns for c in free.values() if c.says(p) and _fits(role, c)])
    if not taken.keys() & {"surname", "full_name", "reported_group"} and "sex" in taken:
        taken["reported_group"] = taken.pop("sex")
    ids = [c for c in free.values() if ID_NAME.search(c.name) or c.says("^uli$")]
    take("id", [c for c in ids if c.distinct > NEARLY_ALL * c.profile.filled > 0])
    dates = [c for c in free.values() if not c.says(f"{OTHER_TIME}|{_NO_DECISION_DATE}")]
    take("date", [c for c in dates if c.is_date])
    return taken


def _fits(role: str, column: Column) -> bool:
    """Whether the column is of the right person, and holds what the role needs."""
    profile = column.profile
    if column.says(_SECOND) != role.startswith("co_") or column.says(r"observed"):
        return False
    match role:
        case "zip" | "tract":
            parse = to_zips if role == "zip" else to_tracts
            return not column.says(_OFFICER) and column.mostly(parse(column.cells))
        case "truth":
            return column.is_flag and not column.says(OTHER_TIME)
        case "age":
            return profile.kind == "number"
        case "weight":
            return profile.kind == "number" and not (profile.numbers < 0).any()
        case "officer":
            return column.distinct > 2 and column.distinct < NEARLY_ALL * profile.filled
        case "cluster":
            return MAX_GROUPS < column.distinct < _REPEATS * profile.filled
        case "reported_group":
            return column.distinct <= MAX_GROUPS and not _only_ethnicity(column)
        case "reported_ethnicity" | "sex":
            return column.distinct <= MAX_GROUPS and not column.says(_OFFICER)
    return profile.kind != "number" and not column.says(_OFFICER)


def _only_ethnicity(column: Column) -> bool:
    """Whether a column says who is Hispanic, and nothing of anyone else's race."""
    races = {usual_group(word) for word in column.values if is_answer(word)} - {"hispanic", None}
    return (
        not races and not column.says(r"\brace\b") and bool(np.any(to_hispanic(column.cells) == 0))
    )
