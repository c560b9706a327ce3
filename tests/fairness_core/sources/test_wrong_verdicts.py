"""Files that would give a confident wrong answer if they were taken as they are."""

import re
import tomllib

import numpy as np
import pandas as pd
import pytest

from fairness_core.errors import InputError
from fairness_core.sources import from_frame
from fairness_core.sources.profiles import Profile
from fairness_core.spec import parse_spec

ROWS = 600
NAMES = {"surname": "last"}


def read(frame, columns=(), outcome=(), **more):
    given = {
        "name": "t",
        "records": "t",
        "columns": {"reported_group": "race", **dict(columns)},
        "outcome": {"column": "y", "favourable": "low", **dict(outcome)},
    }
    return from_frame(frame, parse_spec(given | more))


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "last": [f"N{n}" for n in range(ROWS)],
            "zip": rng.integers(10_000, 10_040, ROWS),
            "race": ["White", "White", "Black"] * (ROWS // 3),
            "score": rng.integers(520, 851, ROWS),
            "y": rng.normal(6.5, 0.5, ROWS).round(3),
        }
    )


@pytest.mark.parametrize(
    ("yes", "no"),
    [("Hispanic or Latino", "Not Hispanic or Latino"), ("Y", None), (1, 0), ("Cuban", "non-Hisp")],
)
@pytest.mark.parametrize("names", [NAMES, {}])
def test_hispanic_of_any_race_is_hispanic(people, yes, no, names):
    people["ethnicity"] = [no, yes, no, no, no, yes] * (ROWS // 6)
    people.loc[1, "race"] = "Race Not Available"
    people["y"] = range(1000, 1000 + ROWS)
    rows, _ = read(people, {"reported_ethnicity": "ethnicity", **names})
    groups = rows.sort_values("outcome")["reported_group"].str.lower().tolist()
    assert groups == ["white", "hispanic", "black", "white", "white", "hispanic"] * (ROWS // 6)


def test_an_unused_column_of_ethnicity_forbids_an_all_clear(people):
    people["Ethnicity"] = ["Hispanic", "Not Hispanic"] * (ROWS // 2)
    (check,) = read(people)[1].periods["all"].checks
    assert check.bears_on_verdicts and 'add reported_ethnicity = "Ethnicity"' in check.message
    assert not read(people, {"reported_ethnicity": "Ethnicity"})[1].periods["all"].checks


def test_codes_for_ethnicity_are_never_guessed(people):
    people["eth"], columns = [1, 2, 2] * (ROWS // 3), {"reported_ethnicity": "eth"}
    with pytest.raises(InputError, match=r"\[recode\], such as eth = "):
        read(people, columns)
    recode = {"eth": {"1": "Hispanic", "2": "Not Hispanic"}}
    assert read(people, columns, recode=recode)[1].groups["hispanic"] == ROWS // 3


def test_a_third_value_is_refused_until_the_settings_say_what_it_means(people):
    people["y"] = [1] * 400 + [3] * 100 + [4] * 98 + [6, "Zyzzyx"]
    counted = '"1" in 400 rows, "3" in 100 rows, "4" in 98 rows, "6" in 1 row, rarer words in 1\\.'
    with pytest.raises(InputError, match=counted + r".*\[only\], as y = "):
        read(people, outcome={"positive": "1"})
    rows, summary = read(people, outcome={"positive": [1, 6]}, only={"y": [1, 3, 6]})
    assert rows["outcome"].mean() == 401 / 501 and summary.periods["all"].out_of_scope == 99


def test_spellings_of_two_values_are_no_third(people):
    people["y"] = ["Yes", "1", "no", "N", "0.0", None] * (ROWS // 6)
    assert read(people, outcome={"positive": "y"})[0]["outcome"].mean() == 0.4


def test_a_few_whole_numbers_are_averaged_only_if_asked(people):
    people["y"] = [1, 1, 3, 4] * (ROWS // 4)
    with pytest.raises(InputError, match=r'like codes.*"3" in 150 rows.*kind = "continuous"'):
        read(people)
    assert read(people, outcome={"kind": "continuous"})[1].outcome == (1, 2.25, 4)
    assert read(people.assign(y=people["y"] // 4))[1].outcome == (0, 0.25, 1)


def test_a_pile_fails_a_check_whose_own_line_mends_it(people):
    columns = {"features": ["score"]}
    assert not read(people, columns)[1].periods["all"].checks
    people.loc[:29, "score"], people.loc[30:32, "score"], people.loc[99, "y"] = 9999, 1111, 8888
    (check,) = read(people, columns)[1].periods["all"].checks
    assert check.bears_on_verdicts and not check.passed
    assert '"score" has 1111 in 3 rows and 9999 in 30 rows' in check.message
    lines = "\n".join(re.findall(r"add (.*?);", check.message))
    rows, summary = read(people, columns, missing=tomllib.loads(lines))
    assert rows["feature:score"].isna().sum() == 33 and summary.outcome[2] < 9
    real = read(people, columns, missing={"score": [], "y": []})[1]
    assert not summary.periods["all"].checks and not real.periods["all"].checks


def _columns(rng, rows):
    return {
        "credit score": rng.normal(700, 60, rows).clip(300, 850).round(),
        "income": rng.lognormal(4.4, 0.7, rows).round(),
        "premium": rng.lognormal(7, 0.5, rows).round(),
        "loss": rng.lognormal(8, 1.2, rows).round() * (rng.random(rows) < 0.1),
        "claims": rng.poisson(0.3, rows),
        "term": rng.choice([120, 180, 360], rows),
        "limit": rng.choice([25e3, 50e3, 1e5, 3e5, 5e6], rows),
        "price": rng.choice([199, 299, 499, 999], rows),
        "spread": rng.normal(0, 0.6, rows).round(3),
        "percentile": rng.integers(0, 100, rows),
        "age": rng.gamma(9, 4, rows).clip(18, 99).round(),
    }


@pytest.mark.parametrize("rows", [60, 2000, 100_000])
def test_ordinary_columns_have_no_piles(rows):
    for seed in range(3):
        for name, values in _columns(np.random.default_rng(seed), rows).items():
            assert not Profile.of_numbers(values.astype(float)).codes(), name


@pytest.mark.parametrize("share", [0.002, 0.05, 0.6])
@pytest.mark.parametrize(
    ("name", "code"),
    [("credit score", c) for c in (0, -1, 999, 1111, 7777)]
    + [("income", 9999), ("income", 1111), ("premium", 9999), ("premium", 1111), ("term", 1111)]
    + [("claims", 99), ("spread", -999), ("spread", 99.99), ("loss", 9999), ("age", 888)],
)
def test_a_code_among_amounts_is_found(name, code, share):
    rows = 20_000
    values = _columns(np.random.default_rng(0), rows)[name].astype(float)
    hidden = share < 0.01 and (name, code) == ("premium", 1111)  # Too few to stand out.
    values[: int(share * rows)] = code
    assert hidden or Profile.of_numbers(values).codes() == [code]


@pytest.mark.parametrize("codes", [[9001, 9002, 9003], [1, 2, 3, 4], [-3, -2, -1]])
def test_a_run_of_bureau_codes_is_found(codes):
    scores = _columns(np.random.default_rng(0), 4000)["credit score"]
    assert Profile.of_numbers(np.r_[scores, codes * 20]).codes() == codes


def test_non_answers_are_proxied_and_a_rare_word_is_never_printed_or_stored(people):
    words = ["Race Not Available", "Joint", "Free Form Text Only", "I do not wish to answer"]
    people.loc[:3, "race"], people.loc[4:5, "race"] = words, "Zyzzyx"
    for columns in NAMES, {}:
        rows, summary = read(people, columns)
        assert summary.periods["all"].reported == ROWS - 4
        assert "Zyzzyx" not in summary.model_dump_json() + rows.to_csv()
    assert summary.periods["all"].reasons == {'no group in "race"': 4}
    with pytest.raises(InputError, match="reference_group") as refusal:
        read(people, reference_group="nobody")
    assert "Zyzzyx" not in str(refusal.value)
    assert read(people, group_names={"Joint": "Joint"})[1].groups["Joint"] == 1


@pytest.mark.parametrize("columns", [NAMES | {"zip": "zip"}, {"full_name": "full"}])
def test_repeated_people_become_clusters_but_common_names_do_not(people, columns):
    people["full"] = people["last"] + ", " + people["zip"].astype(str)
    shouted = people.assign(last=people["last"].str.lower(), full=people["full"].str.lower())
    nameless = people[:7].assign(last=None, full=None)
    renewed = pd.concat([*[people] * 4, shouted, nameless])
    rows, summary = read(renewed, columns)
    (check,) = summary.periods["all"].checks
    assert "as one person" in check.message and check.figures["value"] > 0.75
    assert rows["cluster"].value_counts().tolist() == [5] * ROWS + [1] * 7
    assert "cluster" in summary.periods["all"].hashes
    assert not read(renewed, columns | {"cluster": "zip"})[1].periods["all"].checks
    rng = np.random.default_rng(0)
    smiths = renewed.assign(last=rng.zipf(1.5, len(renewed)).astype(str))
    smiths["full"] = smiths["last"] + ", " + smiths["zip"].astype(str)
    rows, summary = read(smiths, columns)
    assert not summary.periods["all"].checks and "cluster" not in rows
