"""A joint application's group is its first applicant's, and the other name is evidence on it."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.proxy_quality import BOOK, P, linear_gap
from benchmarks.synthetic.records import draw_couples
from fairness_core.data.table import Table
from fairness_core.proxy import proxy_frame, proxy_records
from fairness_core.spec import Proxy

NAMES = ["surname", "first_name", "co_surname", "co_first_name"]


@pytest.mark.parametrize(("matching", "shares"), [(0.85, None), (0.0, BOOK)])
def test_the_gap_and_the_matching_are_recovered(
    name_proxy, geography, make_spec, tmp_path, matching, shares
):
    people = draw_couples(20_000, BOOK, matching, np.random.default_rng(0))
    spec = make_spec(proxy={"shares": shares} if shares else {})
    summary = proxy_records(Table.of(people[NAMES]), name_proxy, geography, spec, tmp_path)
    assert summary.matching == pytest.approx(matching, abs=0.06)
    assert summary.joint > 19_000

    found, black = pd.read_parquet(tmp_path), (people["group"] == "black").to_numpy(float)
    assert linear_gap(found, black, spec.proxy)[1][:4] == pytest.approx([0, 1, 0, 0], abs=0.06)
    if matching:
        alone = proxy_frame(people[NAMES[:2]], name_proxy, geography)
        assert (found["p_black"] - black).std() < 0.95 * (alone["p_black"] - black).std()


def test_what_a_co_applicant_adds(name_proxy, geography):
    rows = {
        "alone": ["Lee", "Ann", None, None],
        "repeated": ["Lee", "Ann", "LEE", "Ann"],
        "null": ["Lee", "Ann", "NULL", "NA"],
        "nobody": ["Lee", "Ann", "No co-applicant", None],
        "joint": ["Lee", "Ann", "Kim", None],
        "unnamed": [None, None, "Kim", None],
        "firm": ["Acme LLC", None, "Kim", None],
    }
    frame = pd.DataFrame(rows.values(), list(rows), NAMES)
    found = proxy_frame(frame, name_proxy, geography, Proxy(shares=BOOK))
    np.testing.assert_allclose(found[P][1:4], found[P].iloc[[0] * 3])
    assert found["p_api"]["joint"] > found["p_api"]["alone"] + 0.3
    assert list(found["proxy_source"][3:]) == [
        "surname+first_name",
        "surname+first_name+co_name",
        "co_name",
        "shares",
    ]
    # The estimators know a row without a name by its equal likelihoods.
    assert found.filter(regex="^name_likelihood").loc["firm"].nunique() == 1
