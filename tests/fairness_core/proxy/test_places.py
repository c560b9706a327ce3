import numpy as np
import pandas as pd
import pytest

from fairness_core.proxy import GROUPS
from fairness_core.proxy.places import PLACE_KINDS, Places, places_check


@pytest.fixture(scope="module")
def look_up(geography):
    places = Places.of(geography, ["tract", "zip"])

    def look_up(*rows):
        likelihoods, kinds = places.look_up(pd.DataFrame(rows, columns=["tract", "zip"]))
        return likelihoods, [PLACE_KINDS[kind] for kind in kinds]

    return look_up


def test_connecticuts_2022_codes_are_the_same_tracts(look_up):
    likelihoods, kinds = look_up(("09003501400", None), ("09110501400", None))
    assert kinds == ["tract", "tract"] and (likelihoods[0] == likelihoods[1]).all()


def test_a_block_group_without_its_leading_zero_finds_its_tract(look_up):
    # The third begins like a tract of Oklahoma.
    tracts = ["06037101110", "01001020100", "04013103302"]
    found, kinds = look_up(*((tract[1:] + "1", None) for tract in tracts))
    assert kinds == ["tract"] * 3
    assert (found == look_up(*((tract, None) for tract in tracts))[0]).all()


def test_a_2010_tract_that_was_split_is_the_sum_of_its_parts(look_up, geography):
    tracts = geography.query("kind == 'tract'").set_index("code")[GROUPS]
    parts = tracts.loc[["01001020501", "01001020502", "01001020503"]].sum() / tracts.sum()
    likelihoods, kinds = look_up(("01001020500", "36066"))
    assert kinds == ["nearby_tract"]
    assert likelihoods[0] == pytest.approx(np.array(parts / parts.sum()), abs=0.02)


def test_each_row_takes_the_sharpest_place_that_is_listed(look_up):
    rows = {
        "zip": ("01001777700", "36066"),
        "county": ("01001777700", "36099"),
        "nearby_zip": ("98001777700", "36099"),
        "unknown": ("98001777700", None),
        "blank": (None, None),
    }
    assert look_up(*rows.values())[1] == list(rows)


def test_most_places_must_be_known():
    assert places_check({"tract": 40, "nearby_tract": 15, "unknown": 45}).passed
    assert not places_check({"zip": 40, "nearby_zip": 20, "unknown": 20, "blank": 20}).passed
