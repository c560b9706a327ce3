import numpy as np
import pytest

from fairness_core import InputError
from fairness_core.proxy import GROUPS
from fairness_core.proxy.census import read_census_names
from fairness_core.proxy.shares import estimate_shares, posterior

LAYOUT_2010 = "name,rank,count,pctwhite,pctblack,pctapi,pctaian,pct2prace,pcthispanic\n"


def test_suppressed_cells_share_what_is_left_and_null_is_a_name(tmp_path):
    (tmp_path / "names.csv").write_text(LAYOUT_2010 + "NULL,1,200,90,(S),0,(S),2,4\n")
    [row] = read_census_names(tmp_path / "names.csv").to_dict("records")
    assert row["name"] == "NULL"
    assert [row[group] for group in GROUPS] == pytest.approx([0.9, 0.02, 0.04, 0, 0.02, 0.02])


def test_a_file_that_a_spreadsheet_has_saved_again_is_read(tmp_path):
    text = "Surnames,2010\n" + LAYOUT_2010 + "LEE,1,200,90%,10%,0,0,0,0\n"
    (tmp_path / "names.csv").write_text(text.replace(",", ";"), "utf-16")
    assert list(read_census_names(tmp_path / "names.csv").loc[0, GROUPS[:2]]) == [0.9, 0.1]


def test_the_bureaus_2020_layout_gives_the_bundled_figures(validation_data, name_tables):
    found = read_census_names(validation_data / "census_2020_layout_sample.csv").set_index("name")
    bundled = name_tables.query("part == 'surname' and source == 'census'").set_index("name")
    both = found.index.intersection(bundled.index)
    assert len(both) > 5
    np.testing.assert_allclose(found.loc[both, GROUPS], bundled.loc[both, GROUPS], atol=2e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,count\nLEE,5\n", "white"),
        (LAYOUT_2010 + "LEE,1,9,50,50,0,0,0,0\n" * 2, "line 3"),
        (LAYOUT_2010 + "LEE,1,9,fifty,50,0,0,0,0\n", "line 2"),
        (LAYOUT_2010 + "LEE,1,9,50,50,0,0,0,0\nTotal,,9,150,50,0,0,0,0\n", "line 3"),
        (LAYOUT_2010, "lists no names"),
    ],
)
def test_a_file_that_is_not_the_bureaus_is_refused(tmp_path, text, message):
    (tmp_path / "names.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_census_names(tmp_path / "names.csv")


def test_even_a_short_training_learns_from_spelling(name_proxy):
    assert all(part.distance_closed > 0.1 for part in name_proxy.quality.held_out)


def test_shares_are_the_fixed_point_of_plain_em():
    likelihood = np.random.default_rng(0).dirichlet([0.5, 0.3, 0.2], 4000)
    shares = np.full(3, 1 / 3)
    for _ in range(500):
        shares = posterior(likelihood, shares).mean(axis=0)
    assert estimate_shares(likelihood) == pytest.approx(shares, abs=1e-3)
