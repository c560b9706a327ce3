import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from benchmarks.proxy_quality import BOOK, P, linear_gap, read_compas, sex_gaps
from fairness_core.data.table import Table
from fairness_core.proxy import GROUPS, NameProxy, proxy_frame, proxy_records
from fairness_core.proxy.curves import group_calibration
from fairness_core.spec import Proxy
from fairness_core.synthetic.people import draw_people

FIXED = Proxy(shares=BOOK)
NAMES = st.none() | st.sampled_from(["Lee", "García-Lopez", "Qzyxov", "NULL", ""]) | st.text()
ZIPS = st.sampled_from([None, "10001", "60629", "00000", "00601", "20500"])
ROWS = st.lists(st.tuples(NAMES, NAMES, ZIPS), min_size=1, max_size=8)


@pytest.fixture(scope="module")
def proxied(name_proxy, geography):
    # Only the places that these tests use, since each call prepares the whole table.
    few = geography[geography["code"].str.match("100|606|006|205|021")]

    def proxied(rows, settings=FIXED, columns=("surname", "first_name", "zip"), index=None):
        frame = pd.DataFrame(rows, columns=list(columns), index=index, dtype="str")
        return proxy_frame(frame, name_proxy, few, settings)

    return proxied


@pytest.fixture(scope="module")
def people():
    return draw_people(30_000, BOOK, np.random.default_rng(0))


@given(rows=ROWS, method=st.sampled_from(["blend", "cfpb", "lstm"]))
def test_every_row_is_answered_in_order(proxied, rows, method):
    index = [7 - i % 3 for i in range(len(rows))]
    found = proxied(rows, Proxy(method=method), index=index)
    assert list(found.index) == index
    assert (found[P] >= 0).all(axis=None) and found["proxy_source"].str.len().gt(0).all()
    np.testing.assert_allclose(found[P].sum(axis=1), 1)


@given(rows=ROWS)
def test_with_shares_fixed_no_row_depends_on_another(proxied, rows):
    together, alone = proxied(rows + rows[::-1]), proxied(rows[:1])
    # How alike couples are is always learned from the file.
    assume("co_name" not in alone["proxy_source"].item())
    np.testing.assert_allclose(together[P].iloc[[0, -1]], alone[P].iloc[[0, 0]], rtol=1e-6)
    assert together["proxy_source"].iloc[-1] == alone["proxy_source"].iloc[0]


@pytest.mark.parametrize(
    ("row", "source"),
    [
        (("Lee", "Ann", "10001"), "surname+first_name+zip"),
        (("Qzyxov", "J", None), "surname_spelling"),
        (("Garcia-Qzyxov", None, "00000"), "surname"),
        (("Lee", None, "10099"), "surname+nearby_zip"),
        (("Acme LLC", "Ann", "10001"), "zip"),
        (("Doe", "John", None), "shares"),
    ],
)
def test_each_row_falls_back_to_what_is_known(proxied, row, source):
    assert proxied([row])["proxy_source"].item() == source


def test_a_full_name_gives_what_its_parts_do(proxied):
    whole = proxied([["Núñez, José"], ["JOSE NUNEZ"]], columns=["full_name"])
    parts = proxied([["Nunez", "Jose"]] * 2, columns=["surname", "first_name"])
    np.testing.assert_allclose(whole[P], parts[P])
    assert whole["p_hispanic"].min() > 0.95


def test_the_shares_and_a_planted_gap_are_recovered(people, name_proxy, geography):
    found = proxy_frame(people, name_proxy, geography)
    shares, gaps = linear_gap(found, (people["group"] == "black").to_numpy(float), Proxy())
    assert shares[:4] == pytest.approx([BOOK[group] for group in GROUPS[:4]], abs=0.02)
    assert gaps[:4] == pytest.approx([0, 1, 0, 0], abs=0.06)


def test_blocks_and_a_stored_proxy_give_the_same_rows(
    people, name_proxy, geography, make_spec, tmp_path
):
    frame = people.head(3000).assign(
        surname=lambda f: f["surname"].str[::-1].where(f.index % 9 == 0, f["surname"])
    )
    name_proxy.save(tmp_path / "proxy")
    stored, out = NameProxy.load(tmp_path / "proxy"), tmp_path / "out"
    summary = proxy_records(Table.of(frame, 700), stored, geography, make_spec(), out)
    blocks = pd.concat(Table.open(out).map(pd.DataFrame))
    np.testing.assert_allclose(blocks[P], proxy_frame(frame, name_proxy, geography)[P], rtol=1e-6)
    assert summary.names["surname"]["unlisted"] > 200
    assert sum(summary.sources.values()) == len(frame)


@pytest.mark.parametrize("surnames", [["Smith"], ["Nguyen"], ["Smith", "Garcia", "Begay"]])
def test_a_small_file_gets_about_the_tables_answer(proxied, name_tables, surnames):
    table = name_tables.query("part == 'surname' and source == 'census'").set_index("name")
    found = proxied([[name] for name in surnames], Proxy(), columns=["surname"])
    expected = table.loc[[name.upper() for name in surnames], GROUPS]
    # A Begay among three is some evidence on the file's shares.
    np.testing.assert_allclose(found[P], expected, atol=0.02 * len(surnames))


def test_a_lone_record_keeps_what_its_place_says(proxied, name_proxy):
    nation = Proxy(shares=dict(zip(GROUPS, name_proxy.lexicons["surname"].nation, strict=True)))
    fitted, stated = (proxied([("Smith", None, "60619")], each) for each in (Proxy(), nation))
    assert fitted["p_black"].item() > 0.9
    np.testing.assert_allclose(fitted[P], stated[P], atol=0.02)


def test_sex_follows_the_first_name(name_proxy, geography):
    names = ["Mary", "JOHN", "Taylor", "Mary Qzyx", "Qzyxella", "J.", None, "John & Mary"]
    frame = pd.DataFrame({"surname": "Lee", "first_name": names})
    assert proxy_frame(frame, name_proxy, geography).filter(like="sex").empty
    found = proxy_frame(frame, name_proxy, geography, by_sex=True)
    odds = found["sex_likelihood:female"] / found["sex_likelihood:male"]
    assert odds[0] == odds[3] > 100 and odds[1] == odds[7] < 0.01
    assert 2 < odds[2] < 5 and odds[4] > 10 and odds[5] == odds[6] == 1


def test_sex_gaps_on_real_people(name_proxy, validation_data):
    errors = [error for *_, error in sex_gaps(name_proxy, validation_data / "panel")]
    assert len(errors) > 5 and np.abs(errors).mean() <= 0.02


def test_compas_from_names_alone(name_proxy, geography, validation_data):
    people = read_compas(validation_data)
    p = proxy_frame(people[["surname", "first_name"]], name_proxy, geography)["p_black"].to_numpy()
    black = (people["group"] == "black").to_numpy(float)
    found = group_calibration("black", p, black)
    assert found.auc == pytest.approx(roc_auc_score(black, p))
    # The benchmark holds the fully trained proxy to 0.905.
    assert found.auc > 0.9 and found.calibration_error <= 0.04
