"""HMDA files in each layout, from `init` to the denial rates."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from fairness_core.sources import read_records
from fairness_core.sources.formats.opening import open_file
from fairness_core.sources.guessing.guess import guess_settings
from fairness_core.sources.guessing.hmda import FALLOUT_NAME
from fairness_core.sources.guessing.template import open_questions, render
from fairness_core.spec import parse_spec

ROWS = 600
BLACK = "Black or African American"


def review(path, out):
    guess = guess_settings(open_file(path, path.name))
    assert not open_questions(guess)
    spec = parse_spec(tomllib.loads(render(guess, "hmda", path.name)))
    (period,) = (summary := read_records(spec, path.parent, out)).periods
    rows = pd.read_parquet(out / period / "part-00000.parquet")
    rates = rows.groupby("reported_group")[spec.stored("outcome")].mean()
    return spec, summary, rates.to_dict()


@pytest.fixture
def lar():
    rng = np.random.default_rng(0)
    codes = {"race": [5, 5, 3, 22, 6], "ethnicity": [2, 2, 2, 11, 3], "action": range(1, 9)}
    codes |= {"sex": [1, 2, 2, 1, 3], "score": [*range(600, 800), 8888], "officer": [11, 12, "NA"]}
    return pd.DataFrame({name: rng.choice(values, ROWS) for name, values in codes.items()})


def counted(lar):
    decided = lar[lar["action"].isin([1, 2, 3, 7, 8])]
    names = {5: "white", 3: BLACK, 2: "Asian", 22: "Asian"}
    groups = decided["race"].map(names).mask(decided["ethnicity"].isin([1, 11]), "hispanic")
    return decided["action"].isin([3, 7]).groupby(groups).mean().to_dict()


def piped(path, width, fields, above=""):
    """`fields` are numbered as in the CFPB's specifications."""
    table = pd.DataFrame({n: fields.get(n, "") for n in range(1, width + 1)})
    path.write_text(above + table.to_csv(sep="|", header=False, index=False))
    return path


def test_a_lenders_submission_has_credit_scores_and_officers(lar, tmp_path):
    fields = {1: 2, 2: "LEI", 3: "U" + lar.index.astype(str), 11: lar["action"], 12: 20240315}
    fields |= {19: lar["ethnicity"], 33: lar["race"], 51: lar["sex"], 55: 30 + lar.index % 50}
    fields |= {59: (lar.index % 90) / 100, 62: lar["score"], 95: lar["officer"]}
    sheet = "1|Bank|2024|4|A Contact|555-555-5555|a@b.c|1 Way|Town|UT|84096|9|600|01-0123456|LEI\n"
    spec, summary, rates = review(piped(tmp_path / "a.txt", 110, fields, sheet), tmp_path / "out")
    assert rates == pytest.approx(counted(lar)) and summary.read == ROWS
    assert spec.columns.features == ("applicant_credit_score",)
    assert [each.name for each in spec.all_outcomes] == ["denial", "price", FALLOUT_NAME]
    assert spec.attributes == ("race", "sex", "age")
    assert (spec.columns.officer, list(summary.periods)) == ("nmlsr_id", ["2024"])


@pytest.mark.parametrize("first", [2023, 2])
def test_a_modified_lar_needs_no_header(lar, tmp_path, first):
    fields = {1: first, 2: "LEI", 9: lar["action"], 13: lar["ethnicity"], 25: lar["race"]}
    path = piped(tmp_path / "a.txt", 85, fields | {37: lar["sex"]})
    assert review(path, tmp_path / "out")[2] == pytest.approx(counted(lar))


def test_the_layout_before_2018_has_no_price(lar, tmp_path):
    lar = lar.replace({"race": {22: 2}, "ethnicity": {11: 1}})
    fields = {1: 2, 2: "123", 10: lar["action"], 15: lar["ethnicity"], 17: lar["race"]}
    path = piped(tmp_path / "a.txt", 36, fields | {34: (lar.index % 90) / 10})
    spec, _, rates = review(path, tmp_path / "out")
    assert rates == pytest.approx(counted(lar)) and spec.outcome.name == "denial"
    assert [each.name for each in spec.all_outcomes] == ["denial", FALLOUT_NAME]


def test_joint_ethnicity_is_not_white(tmp_path):
    lar = pd.DataFrame({"derived_race": ["White", "White", BLACK], "action_taken": [1, 7, 3]})
    lar["derived_ethnicity"] = ["Not Hispanic or Latino", "Joint", "Not Hispanic or Latino"]
    pd.concat([lar] * 20).to_csv(tmp_path / "a.csv", index=False)
    assert review(tmp_path / "a.csv", tmp_path / "out")[2] == {"white": 0, BLACK: 1}


@pytest.mark.parametrize(
    "name", ["2017_illinois.csv.gz", "2017_wisconsin.csv.gz", "2024_credit_union.csv"]
)
def test_real_files_give_the_rates_of_a_plain_count(validation_data, tmp_path, name):
    path = validation_data / "books" / f"hmda_{name}"
    lar = pd.read_csv(path).query("action_taken in (1, 2, 3, 7, 8)")
    race = lar.get("derived_race", lar.get("applicant_race_name_1"))
    ethnicity = lar.get("derived_ethnicity", lar.get("applicant_ethnicity_name"))
    groups = race.mask(ethnicity.isin(["Hispanic or Latino", "Joint"]), ethnicity)
    right = lar["action_taken"].isin([3, 7]).groupby(groups).mean()
    _, summary, rates = review(path, tmp_path)
    ours = [rates[group] for group in ("white", BLACK, "hispanic", "Asian")]
    assert ours == pytest.approx(right[["White", BLACK, "Hispanic or Latino", "Asian"]].tolist())
    failed = {check.name for period in summary.periods.values() for check in period.checks}
    assert failed <= {"ungrouped_are_alike"}
