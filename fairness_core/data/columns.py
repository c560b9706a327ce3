"""The columns of the stored tables, which are the same whatever the user's file calls them."""

from collections.abc import Iterable

# Records. Numbers are float64 with NaN for missing; text is `str` with missing values.
# A column is present only if the audit's settings name a source for it.
ROW = "row"  # int64: the position in the period, from 0
OUTCOME = "outcome"  # finite; 0 or 1 if the outcome is binary
TRUTH = "truth"  # 0, 1, or NaN while it is unknown
REPORTED_GROUP = "reported_group"  # after `group_names`; missing where none was reported
SURNAME = "surname"
FIRST_NAME = "first_name"
FULL_NAME = "full_name"
ZIP = "zip"  # five digits
TRACT = "tract"  # eleven digits
SEX = "sex"  # text
AGE = "age"  # a number
REGION = "region"  # text: `columns.region`, else the first two digits of the ZIP code or tract
WEIGHT = "weight"  # zero or more: how much the row counts
CLUSTER = "cluster"  # int64, equal for rows that are not independent; never the id itself
FEATURE = "feature:"  # + the user's name for it; a number, or text if it is categorical
SEGMENT = "segment:"  # + the user's name for it; text
GIVEN = "given:"  # + group: the user's own probabilities, which sum to one in each row

# Proxied records. A likelihood is P(name | group) times any positive number per row: it is
# above zero for every group, and equal for all groups where the row has no usable name.
NAME_LIKELIHOOD = "name_likelihood:"  # + group: both names together, and never the place
SURNAME_LIKELIHOOD = "surname_likelihood:"  # + group
FIRST_NAME_LIKELIHOOD = "first_name_likelihood:"  # + group; present if first names are
SURNAME_KEY = "surname_key"  # int64, equal for equal cleaned names; 0 where there is none
FIRST_NAME_KEY = "first_name_key"
PROBABILITY = "p_"  # + group: P(group | names, place) under the period's shares
PROXY_SOURCE = "proxy_source"

# Per-row MC-dropout summaries.
MC_MEAN = "mean:"  # + group
MC_DEVIATION = "deviation:"  # + group


def family(prefix: str, members: Iterable[str]) -> list[str]:
    """The names of one column per member, such as a probability per group."""
    return [prefix + member for member in members]


def members(prefix: str, columns: Iterable[str]) -> list[str]:
    """The inverse of `family`: what follows the prefix, in the columns that have it."""
    return [column.removeprefix(prefix) for column in columns if column.startswith(prefix)]
