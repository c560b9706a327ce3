"""The columns of the stored tables, which are the same whatever the user's file calls them."""

from collections.abc import Iterable

# Records. Numbers are float64 with NaN for missing; text is `str` with missing values.
# A column is present only if the audit's settings name a source for it.
ROW = "row"  # int64: the position in the period, from 0
# With [[outcomes]] each has its own of the next five, under the name that `spec.stored` gives.
OUTCOME = "outcome"  # 0 or 1 if it is binary; NaN in a row that is set aside, or out of scope
PER = "per"  # the denominator of a ratio of sums: never negative, and finite where the outcome is
AMOUNT = "amount"  # what one unit of the outcome costs this person; may be missing
SCOPE = "scope"  # bool, with [[outcomes]] only: whether the row is in the outcome's `only`
WEIGHT = "weight"  # finite, and never negative
OF_AN_OUTCOME = (OUTCOME, PER, AMOUNT, SCOPE, WEIGHT)
KNOWN = "known:"  # + attribute, if rows without it are kept: whether anything tells the group
CLUSTER = "cluster"  # int64: a hash of the id, or of name and place; negative if there is none
OFFICER = "officer"  # text
ASKED_PROBABILITY = "asked_probability"  # above 0 and at most 1; missing for those not asked
TRUTH = "truth"  # 0, 1, or NaN while it is unknown
# Stored as the row's own totals. A `Sample` has them per unit of exposure, if it is of a price.
LOSS = "loss"  # may be negative, after a recovery; NaN while it is unknown
CLAIMS = "loss_claims"  # `columns.claim_count`; in a `Sample` without it, one for a row with a loss
CAPPED_LOSS = "loss_capped"  # in a `Sample` only: after `outcome.loss_cap`, if there is one
REPORTED_GROUP = (
    "reported_group"  # after `group_names` and ethnicity; missing where none was reported
)
SURNAME = "surname"
FIRST_NAME = "first_name"
FULL_NAME = "full_name"
CO_SURNAME = "co_surname"
CO_FIRST_NAME = "co_first_name"
CO_FULL_NAME = "co_full_name"
ZIP = "zip"  # five digits
TRACT = "tract"  # eleven digits
MINORITY = "minority"  # the place's minority percentage, as the file has it
SEX = "sex"  # text; if sex is an attribute, "female", "male" or missing
AGE = "age"  # a number
REGION = "region"  # text: `columns.region`, else the first two digits of the ZIP code or tract
FEATURE = "feature:"  # + the user's name for it; a number, or text if it is categorical
SEGMENT = "segment:"  # + the user's name for it; text
CHALLENGER = "challenger:"  # + the user's name for it; a number
CONTRIBUTION = "contribution:"  # + the feature that it is attributed to; a number
GIVEN = "given:"  # + group: the user's own probabilities, which sum to one in each row
NAMES = (SURNAME, FIRST_NAME, FULL_NAME, CO_SURNAME, CO_FIRST_NAME, CO_FULL_NAME)
NAMES_AND_PLACES = (*NAMES, ZIP, TRACT)

# A file's rows, until their period is assembled.
ORIGIN = "origin"  # int64: the row's line, and then the number of its file too
ID_HASH = "id_hash"  # int64, if there is an id; 0 where it is missing

# Only in the temporary tables from which records are listed.
LISTED = "listed:"  # + the user's name for a column: its cells as text
FILE, LINE = LISTED + " file", LISTED + " line"  # where the row stands; no name starts with a space

# Proxied records. A likelihood is P(name | group) times any positive number per row: it is
# above zero for every group, and equal for all groups where the row has no usable name.
NAME_LIKELIHOOD = "name_likelihood:"  # + group: all names together, a co-applicant's too; no place
SURNAME_LIKELIHOOD = "surname_likelihood:"  # + group
FIRST_NAME_LIKELIHOOD = "first_name_likelihood:"  # + group; present if first names are
SEX_LIKELIHOOD = "sex_likelihood:"  # + "female" or "male"; present if the audit asks about sex
SURNAME_KEY = "surname_key"  # int64, equal for equal cleaned names; 0 where there is none
FIRST_NAME_KEY = "first_name_key"
PROBABILITY = "p_"  # + group: P(group | names, place) under the period's shares
PROXY_SOURCE = "proxy_source"

# Per-row MC-dropout summaries.
MC_MEAN = "mean:"  # + group
MC_DEVIATION = "deviation:"  # + group
DRAWS_FILE = "draws.parquet"
"""One row per draw and group: the mean and deviation of the predictions over all records."""


def family(prefix: str, members: Iterable[str]) -> list[str]:
    """The names of one column per member, such as a probability per group."""
    return [prefix + member for member in members]


def members(prefix: str, columns: Iterable[str]) -> list[str]:
    """The inverse of `family`: what follows the prefix, in the columns that have it."""
    return [column.removeprefix(prefix) for column in columns if column.startswith(prefix)]
