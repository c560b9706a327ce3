"""The words that people use for groups: which group each means, and what to call each group."""

import re
from collections.abc import Iterable

from fairness_core.spelling import fold, sense

# Only words that mean one group. "Other", "Indian", "Native" and "American" do not.
_GROUP_WORDS = {
    "white": "caucasian|white caucasian",
    "black": "african american|black african american|african american black",
    "hispanic": "latino|latina|latinx|latine|hispanic latino|hispanic latinx|latino hispanic",
    "api": "asian|asian american|pacific islander|asian pacific islander|asian pac islander|aapi"
    "|native hawaiian|native hawaiian other pacific islander|native hawaiian pacific islander|nhpi",
    "aian": "native american|american indian|alaska native|american indian alaska native"
    "|american indian alaskan native|amer indian eskimo|ai an",
    "multiracial": "multi racial|biracial|mixed|mixed race|two more races|two more|2 more races"
    "|2 more minority races|two more minority races",
}
_USUAL = {
    word: group for group, words in _GROUP_WORDS.items() for word in [group, *words.split("|")]
}
_FILLER = re.compile(r"\b((non|not) hispanic( or latino)?|nh|or|and|alone)\b")
_NOT_REPORTED = re.compile(
    r"((race|ethnicity|sex|gender|information|patient|applicant|other)\W+)?(unk(nown)?\b.*"
    r"|un(disclosed|reported|specified|available|determined|answered)|withheld|exempt|joint"
    r"|no (answer|response|data|information|co.?applicant)|(declined?s?|refused|unable to)\b.*"
    r"|not (reported|provided|stated|specified|disclosed|given|available|applicable|collected"
    r"|asked|known|answered|identified|recorded|indicated|sure)\b.*|free form text only"
    r"|(i )?((prefers?|choose|chose) not|(do|does|did) ?n.?t)\b.*)"
)
"""What forms, HR systems and the public HMDA files write where a person gave no one group."""
PROXY_GROUPS = tuple(_GROUP_WORDS)

# Only for display: any other word for a group is shown as the user wrote it.
CENSUS_LABELS = {
    "white": "White",
    "black": "Black",
    "hispanic": "Hispanic",
    "api": "Asian or Pacific Islander",
    "aian": "American Indian or Alaska Native",
    "multiracial": "Multiracial",
}


def is_answer(word: str) -> bool:
    """Whether a word says more than that the person gave no group."""
    return not _NOT_REPORTED.fullmatch(sense(word))


def usual_group(word: str) -> str | None:
    """The proxy's group that `word` plainly means, if there is one."""
    plain = " ".join(re.findall(r"[^\W_]+", word.casefold()))
    return _USUAL.get(" ".join(_FILLER.sub("", plain).split()))


def match_group(word: str, groups: Iterable[str]) -> str | None:
    """The one of `groups` that `word` means, by its spelling or else by its usual sense."""
    groups = list(groups)
    same = [group for group in groups if fold(group) == fold(word)]
    alike = [group for group in groups if usual_group(group) == (usual_group(word) or "")]
    return same[0] if same else alike[0] if len(alike) == 1 else None


def group_label(key: str, attribute: str) -> str:
    """The product's own keys as words. Any other stays as the user wrote it."""
    if attribute == "age":
        return f"{key.split('_')[0]}-and-over" if key.endswith("_over") else key.replace("_", "-")
    race, _, sex = key.rpartition("_")
    if attribute == "race_sex" and race:
        return f"{CENSUS_LABELS.get(race, race)} {sex}"
    return CENSUS_LABELS.get(key, key)
