"""Simulated couples, and simulated people as the records that a perfect name proxy would give."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.columns import FIRST_NAME, SURNAME, ZIP
from fairness_core.data.table import Array
from fairness_core.proxy.cleaning import name_keys
from fairness_core.proxy.groups import GROUPS, NEVER, share_vector
from fairness_core.proxy.shares import posterior
from fairness_core.synthetic.insurance import FACTORS, draw_policies
from fairness_core.synthetic.people import draw_members, female_share, frequencies_by_group


def draw_couples(
    n: int, shares: Mapping[str, float], matching: float, rng: np.random.Generator
) -> pd.DataFrame:
    """People as in `draw_people`, with a co-applicant's `co_group` and names.

    With probability `matching` the two are of one group, and otherwise independent. Half of all
    couples bear the applicant's surname.
    """
    own, other = rng.choice(len(GROUPS), size=(2, n), p=share_vector(shares))
    people = draw_members(own, rng)
    partners = draw_members(np.where(rng.random(n) < matching, own, other), rng)
    partners[SURNAME] = partners[SURNAME].where(rng.random(n) < 0.5, people[SURNAME])
    return people.join(partners[["group", SURNAME, FIRST_NAME]].add_prefix("co_"))


def exact_likelihoods(people: pd.DataFrame, *, by_sex: bool = False) -> pd.DataFrame:
    """The true P(name | group) and BIFSG probabilities of people from `draw_people`."""
    surname, first_name, place = (_chance_of(people[each]) for each in (SURNAME, FIRST_NAME, ZIP))
    shares = people["group"].value_counts(normalize=True).reindex(GROUPS, fill_value=0).to_numpy()
    families = {
        c.NAME_LIKELIHOOD: posterior(surname, first_name),
        c.SURNAME_LIKELIHOOD: surname,
        c.FIRST_NAME_LIKELIHOOD: first_name,
        c.PROBABILITY: posterior(surname * first_name * place, shares),
    }
    proxied = pd.DataFrame(
        np.hstack(list(families.values())),
        index=people.index,
        columns=[name for prefix in families for name in c.family(prefix, GROUPS)],
    )
    proxied[c.SURNAME_KEY] = name_keys(people[SURNAME].to_numpy())
    proxied[c.FIRST_NAME_KEY] = name_keys(people[FIRST_NAME].to_numpy())
    proxied[c.PROXY_SOURCE] = "surname+first_name+zip"
    if by_sex:
        female = female_share().reindex(people[FIRST_NAME]).to_numpy().clip(NEVER, 1 - NEVER)
        proxied[c.family(c.SEX_LIKELIHOOD, ["female", "male"])] = np.c_[female, 1 - female]
    return proxied


def draw_records(rows: int, rng: np.random.Generator, *, shifted: bool = False) -> pd.DataFrame:
    """Policies from `draw_policies` as stored records, with a perfect name proxy's columns."""
    policies = draw_policies(rows, rng, shifted=shifted)
    factors = policies[list(FACTORS)]
    factors = factors.astype(dict.fromkeys(factors.select_dtypes("number"), float))
    own = {
        c.ROW: np.arange(rows),
        c.OUTCOME: policies["premium"],
        c.TRUTH: policies["had_claim"].astype(float),
    }
    return exact_likelihoods(policies).join(factors.add_prefix(c.FEATURE)).assign(**own)


def _chance_of(values: pd.Series) -> Array:
    chances = frequencies_by_group()[values.name].reindex(values).to_numpy() + NEVER
    return chances / chances.max(axis=1, keepdims=True)
