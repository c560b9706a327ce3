"""Names that say nothing make every gap look like zero, so they must stop the audit."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.proxy_quality import BOOK
from fairness_core import InputError, audit
from fairness_core import proxy as proxies
from fairness_core.data.table import Table
from fairness_core.expectations import count_failures, proxied_records_are_valid
from fairness_core.proxy import calibrate, proxy_records
from fairness_core.synthetic.people import draw_people

QUICK = {"model": {"max_epochs": 1, "draws": 6}}


@pytest.fixture(scope="module")
def book():
    rng = np.random.default_rng(0)
    people = draw_people(6000, BOOK, rng)
    return people.assign(
        price=rng.normal(1000, 100, len(people)) + 120 * (people["group"] == "black"),
        sex=people["sex"].map({"F": "female", "M": "male"}),
    )


@pytest.fixture(scope="module")
def audited(name_proxy):
    names = {"surname": "surname", "first_name": "first_name", "name_proxy": name_proxy}
    return lambda frame, **more: audit(
        frame,
        outcome="price",
        favourable="low",
        settings=QUICK | {"columns": {"zip": "zip"}},
        **names,
        **more,
    )


def failed(report):
    """Less the checks on the LSTM itself, which is trained too briefly here."""
    return {c.name for c in report.calibration.checks if not (c.passed or "held_out" in c.name)}


def test_real_names_pass_and_find_the_gap(book, audited):
    report = audited(book)
    assert not failed(report)
    for source in ("surname", "first_name", "place"):
        assert report.calibration.implied_shares[source] == pytest.approx(BOOK, abs=0.06)
    assert {row.group for row in report.findings if row.verdict == "disparity"} == {"black"}


def test_a_book_from_one_region_does_not_fail_for_its_places(audited):
    rng = np.random.default_rng(1)
    people = draw_people(100_000, BOOK, rng)
    texans = people[people["zip"].str.match("7[5-9]")]
    report = audited(texans.assign(price=rng.normal(size=len(texans))))
    hispanic = report.calibration.implied_shares["place"]["hispanic"]
    assert hispanic == pytest.approx((texans["group"] == "hispanic").mean(), abs=0.05)
    assert not failed(report)


def test_places_that_the_census_lacks_fail_a_check(book, audited):
    assert failed(audited(book[:1000].assign(zip="00001"))) == {"places_known"}


def test_reported_groups_that_contradict_the_names_fail_a_check(book, audited):
    shuffled = book["group"].sample(frac=1, random_state=0).to_numpy()
    report = audited(book.assign(race=shuffled), reported_group="race")
    assert failed(report) == {"reported_agree", "reported_auc", "reported_calibration"}


@pytest.fixture
def forbidding(name_proxy, geography, make_spec, tmp_path):
    """The failed checks that forbid an all-clear."""

    def forbidding(frame):
        census, spec = (name_proxy, geography), make_spec()
        summary = proxy_records(Table.of(frame), *census, spec, tmp_path)
        table = Table.of(frame.join(Table.open(tmp_path).frame()))
        checks = calibrate(table, *census, summary, spec).checks
        return {check.name for check in checks if check.bears_on_verdicts and not check.passed}

    return forbidding


@pytest.mark.parametrize("roster", ["atlanta", "county_jail", "county_voters"])
def test_real_rosters_can_be_cleared_unless_ethnicity_is_lost(forbidding, validation_data, roster):
    people = pd.read_parquet(validation_data / "panel" / f"{roster}.parquet")
    people = people.rename(columns={"last": "surname", "first": "first_name"})
    assert not forbidding(people) and not forbidding(people.assign(reported_group=people["group"]))
    races = people["group"].replace("hispanic", "white")
    assert forbidding(people.assign(reported_group=races)) == {"reported_agree"}


def test_poor_names_forbid_an_all_clear_only_where_it_would_rest_on_them(book, forbidding):
    people = book[["surname", "first_name", "zip"]]
    few = people.where(book["group"] != "black")
    assert forbidding(few) == {"name_coverage"}
    assert not forbidding(few.assign(reported_group=book["group"]))
    elsewhere = people.assign(zip=people["zip"].to_numpy()[::-1])
    assert not forbidding(elsewhere)
    assert forbidding(elsewhere.drop(columns="first_name")) == {"places_agree"}


@pytest.mark.parametrize(
    ("spoiled", "message"),
    [
        (lambda f: {"surname": f["first_name"], "first_name": f["surname"]}, "swap"),
        (lambda f: {"surname": f["surname"].to_numpy()[::-1]}, "shuffled"),
        (lambda f: {"surname": f["surname"].str[::-1] + "QX"}, "encoded"),
        (lambda f: {"surname": "REDACTED", "first_name": ""}, "carry a person's name"),
    ],
)
def test_spoiled_names_are_refused(book, audited, spoiled, message):
    with pytest.raises(InputError, match=message):
        audited(book.assign(**spoiled(book)))


def test_a_swollen_multiracial_share_fails_a_check_and_is_not_cleared(audited):
    """From names alone, this cannot be told from people whom the tables fit badly."""
    rng = np.random.default_rng(0)
    people = draw_people(20_000, BOOK | {"white": 0.33, "multiracial": 0.3}, rng)
    report = audited(people.assign(price=rng.normal(1000, 10, len(people))))
    assert "names_fit_tables" in failed(report)
    assert report.headline("mean", "multiracial").estimate is None
    assert report.finding("raw_gap", "multiracial").verdict == "inconclusive"
    assert report.finding("raw_gap", "black").verdict == "no_material_disparity"


@pytest.fixture
def by_sex(book, name_proxy, geography, make_spec, tmp_path):
    """The stored columns and the failed checks of an audit of sex alone."""

    def by_sex(**columns):
        frame = pd.DataFrame(columns)
        spec = make_spec(attributes=["sex"], columns={column: column for column in columns})
        summary = proxies.proxy_records(Table.of(frame), name_proxy, geography, spec, tmp_path)
        valid = proxied_records_are_valid(tmp_path, spec, count_failures)
        stored = Table.open(tmp_path).frame()
        found = proxies.calibrate(
            Table.of(frame.join(stored)), name_proxy, geography, summary, spec
        )
        return stored, {c.name for c in [valid, *found.about("sex").checks] if not c.passed}

    return by_sex


def test_a_first_name_is_enough_for_sex_and_no_race_is_inferred(book, by_sex):
    stored, failures = by_sex(first_name=book["first_name"], zip=book["zip"])
    assert not failures and stored.filter(like="white").empty
    assert ((stored["sex_likelihood:female"] > 0.5) == (book["sex"] == "female")).mean() > 0.95


def test_first_names_that_cannot_tell_the_sex_fail_a_check(book, by_sex):
    names, swapped = book["first_name"], book["sex"].map({"female": "male", "male": "female"})
    assert by_sex(first_name=names.str[0])[1] == {"sex_coverage"}
    assert by_sex(first_name=names.str[0], sex=book["sex"])[1] == set()
    assert by_sex(first_name=names, sex=book["sex"])[1] == set()
    assert by_sex(first_name=names, sex=swapped)[1] == {"reported_sex"}
    assert by_sex(first_name=book["surname"])[1] == {"names_in_order"}
