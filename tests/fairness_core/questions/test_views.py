"""One stored table, as each question sees it."""

import pickle

import numpy as np
import pandas as pd
import pytest

from benchmarks.synthetic.records import exact_likelihoods
from fairness_core import InputError
from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.data.table import Table
from fairness_core.measures import raw
from fairness_core.membership.fitting import fit_membership
from fairness_core.spec import Question, parse_spec
from fairness_core.synthetic import insurance, people

REVIEW = {
    "name": "review",
    "records": "-",
    "attributes": ["race", "sex", "age", "race_sex"],
    "columns": {"reported_group": "race", "sex": "sex", "age": "age", "features": ["a", "b"]},
    "outcomes": [
        {"name": "price", "column": "price", "favourable": "low", "features": ["b"]},
        {"name": "loss", "column": "loss", "per": "premium", "favourable": "high"},
    ],
}
PAIRS = {
    "name": "pairs",
    "records": "-",
    "attributes": ["race_sex"],
    "columns": {"surname": "last", "first_name": "first"},
    "outcome": {"column": "y", "favourable": "low"},
}
NAN = np.nan
STORED = pd.DataFrame(
    {
        c.REPORTED_GROUP: ["white", "black", "white", "black", "white", "black"],
        c.SEX: ["male", "female", "female", None, "male", "male"],
        c.AGE: [30, 62, 61.9, 80, NAN, 40],
        "weight:price": [1.0, 2, 3, 1, 1, 2],
        "weight:loss": [1.0, 2, 3, 1, 1, 2],
        "outcome:price": [10, 20, NAN, 40, NAN, 60],
        "scope:price": [True, True, True, True, False, True],
        "outcome:loss": [0.0, 5, 10, 0, 30, 8],
        "per:loss": [10.0, 10, 20, 20, 40, 4],
        "scope:loss": True,
        "known:race": True,
        "known:sex": [True, True, True, False, True, True],
        "known:race_sex": [True, True, True, False, True, True],
        "known:age": [True, True, True, True, False, True],
        "feature:a": 1.0,
        "feature:b": 2.0,
    }
)


def asked(outcome, attribute, stored=STORED, settings=REVIEW):
    spec = parse_spec(settings).asking(Question(outcome, attribute))
    return Sample.asked(Table.of(stored, block_rows=max(len(stored) // 3, 1)), spec)


def gap(sample, group):
    means = raw.outcome_means(sample, fit_membership(sample))
    return raw.gap(means, group, sample.spec.reference_group)


def test_a_question_has_its_own_rows_and_features():
    sample = asked("price", "race")
    rows = sample.table.seen_as(pickle.loads(pickle.dumps(sample.table.view))).frame()
    assert rows[c.OUTCOME].tolist() == [10, 20, 40, 60]
    assert (rows[c.WEIGHT] * sample.mean_weight).tolist() == pytest.approx([1, 2, 1, 2])
    assert (sample.rows, rows[c.WEIGHT].mean()) == (4, pytest.approx(1))
    assert sample.features == ["feature:b"]
    assert sample.set_aside.frame()[c.ROW].tolist() == [2]


@pytest.mark.parametrize(
    ("attribute", "groups"),
    [
        ("sex", ["male", "female", "male"]),
        ("age", ["under_62", "62_and_over", "62_and_over", "under_62"]),
        ("race_sex", ["white_male", "black_female", "black_male"]),
    ],
)
def test_each_attribute_is_the_group_of_those_who_have_it(attribute, groups):
    assert asked("price", attribute).table.frame()[c.REPORTED_GROUP].tolist() == groups


def test_a_ratio_is_one_of_sums():
    black, white = (10 + 0 + 16) / (20 + 20 + 8), (0 + 30 + 30) / (10 + 60 + 40)
    assert gap(asked("loss", "race"), "black").value == pytest.approx(black - white)


def test_a_question_without_rows_says_so():
    with pytest.raises(InputError, match='"price" by sex'):
        asked("price", "sex", STORED.assign(**{"scope:price": False}))


@pytest.mark.parametrize("known", [(), (c.SEX,), (c.REPORTED_GROUP,)])
def test_race_by_sex_finds_a_gap_that_only_one_pair_has(known):
    rng = np.random.default_rng(0)
    drawn = people.draw_people(15_000, insurance.SHARES, rng)
    sex = drawn[c.SEX].map({"F": "female", "M": "male"})
    planted = (drawn["group"] == "hispanic") & (sex == "female")
    stored = exact_likelihoods(drawn, by_sex=True).assign(
        outcome=rng.normal(planted, 0.3),
        **{column: {c.SEX: sex, c.REPORTED_GROUP: drawn["group"]}[column] for column in known},
    )
    sample = asked("y", "race_sex", stored, PAIRS)
    for group, truth in {"hispanic_female": 1, "hispanic_male": 0, "white_female": 0}.items():
        assert gap(sample, group).value == pytest.approx(truth, abs=0.06)


def test_names_give_no_figure_for_multiracial_people_of_either_sex():
    rng = np.random.default_rng(0)
    drawn = people.draw_people(40_000, {"white": 0.5, "black": 0.1, "multiracial": 0.4}, rng)
    stored = exact_likelihoods(drawn, by_sex=True).assign(outcome=rng.normal(size=40_000))
    membership = fit_membership(asked("y", "race_sex", stored, PAIRS))
    cells = ["multiracial_female", "multiracial_male"]
    assert [membership.withheld(cell).code for cell in cells] == ["not_told_apart"] * 2
    assert sum(membership.names.names.held.values()) > 0.3
