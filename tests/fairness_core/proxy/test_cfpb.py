"""The expected names are traced through the CFPB's surname_parser.do."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.proxy_quality import P, cfpb_error
from fairness_core.proxy import GROUPS, proxy_frame
from fairness_core.spec import Proxy

LOOKED_UP = {
    ("Smith-Johnson", None): "SMITH",  # though SMITHJOHNSON is listed
    ("Smith - Johnson Jr.", None): "SMITH",
    ("Qzyxov-Garcia", None): "GARCIA",
    ("Qzyxov-Qzyxova-Garcia", None): None,
    ("Smith Johnson", None): "SMITHJOHNSON",
    ("Garcia Kowalski", None): None,
    ("de la Cruz", None): "DELACRUZ",
    ("O Brien", None): "OBRIEN",
    ("D'Angelo, M.", None): "DANGELO",
    ("J. Lee III", None): "LEE",
    ("Lee", "Garcia"): "LEE",
    ("Qzyxov", "Garcia-Lee"): "GARCIA",
    (None, "Garcia"): "GARCIA",
}


def test_each_name_gets_the_shares_that_the_scripts_give_it(name_proxy, name_tables, geography):
    frame = pd.DataFrame(LOOKED_UP.keys(), columns=["surname", "co_surname"])
    found = proxy_frame(frame, name_proxy, geography, Proxy(method="cfpb"))
    table = name_tables.query("source == 'earlier_census'").set_index("name")[GROUPS]
    listed = (found["proxy_source"] != "shares").to_numpy()
    assert list(listed) == [name is not None for name in LOOKED_UP.values()]
    expected = table.loc[list(filter(None, LOOKED_UP.values()))]
    np.testing.assert_allclose(found[P][listed], expected, atol=1e-6)
    assert found["p_black"][0] == pytest.approx(0.231, abs=5e-4)


def test_the_cfpb_recipe_gives_the_cfpbs_rows(name_proxy, validation_data):
    assert cfpb_error(name_proxy, validation_data / "cfpb_bisg") < 1e-6
