"""The further outcomes that `init` writes for a lender, against plain counts of the same rows."""

import re
import tomllib

import numpy as np
import pandas as pd
import pytest

from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.data.table import Table
from fairness_core.errors import InputError
from fairness_core.sources import from_frame
from fairness_core.sources.formats.opening import open_file, open_frame
from fairness_core.sources.guessing.guess import guess_settings
from fairness_core.sources.guessing.scorecard import find_cutoff
from fairness_core.sources.guessing.template import render
from fairness_core.spec import parse_spec

ROWS, CUTOFF = 2000, 660


@pytest.fixture(scope="module")
def applications():
    """Most are denied under the cutoff, and few above it."""
    rng = np.random.default_rng(0)
    score = rng.integers(600, 760, ROWS)
    denied = rng.random(ROWS) < np.where(score < CUTOFF, 0.8, 0.1)
    action = np.where(rng.random(ROWS) < 0.1, rng.choice([4, 5], ROWS), np.where(denied, 3, 1))
    columns = {
        "derived_race": rng.choice(["White", "Black or African American"], ROWS),
        "action_taken": action,
        "credit_score": score,
        "loan_type": rng.choice([1, 2, 3], ROWS),
        "lien_status": rng.choice([1, 1, 2], ROWS),
        "loan_amount": rng.integers(50, 500, ROWS) * 1000,
        "origination_charges": np.where(action == 1, rng.integers(500, 3000, ROWS), np.nan),
        "denial_reason_1": np.where(action == 3, 4, 10),
    }
    return pd.DataFrame(columns)


def written(frame):
    return render(guess_settings(open_frame(frame)), "audit", "records.csv")


def outcomes(spec):
    return {outcome.label: outcome for outcome in spec.all_outcomes}


def audited(frame, text):
    """Each outcome's number of rows and mean."""
    spec, found = parse_spec(tomllib.loads(text)), {}
    records, _ = from_frame(frame, spec)
    for question in spec.questions:
        values = Sample.asked(Table.of(records), spec.asking(question)).pilot[c.OUTCOME]
        found[question.outcome] = counted(values)
    return found


def counted(values):
    return len(values), round(float(values.mean()), 9)


def test_a_hmda_file_gets_the_whole_scorecard(applications):
    lar, denied = applications, applications["action_taken"] == 3
    decided, made = lar["action_taken"] <= 3, lar["action_taken"] == 1
    could_be_fha = made & (lar["loan_type"] <= 2) & (lar["lien_status"] == 1)
    assert audited(lar, written(lar)) == {
        "denial": counted(denied[decided]),
        "fee": counted(lar["origination_charges"][made]),
        "withdrawn or incomplete": counted(~decided),
        "steering to FHA": counted(lar["loan_type"][could_be_fha] == 2),
        "high-side override": counted(denied[decided & (lar["credit_score"] >= CUTOFF)]),
        "low-side override": counted(made[decided & (lar["credit_score"] < CUTOFF)]),
    }


def test_no_outcome_is_explained_by_or_matched_on_what_gives_it_away(applications):
    found = outcomes(parse_spec(tomllib.loads(written(applications))))
    assert "credit_score" not in found["withdrawn or incomplete"].features
    assert "loan_type" not in found["steering to FHA"].features + found["steering to FHA"].match_on
    assert found["denial"].match_on == ("loan_type", "lien_status")
    assert (found["denial"].reasons, found["fee"].reasons) == (("denial_reason_1",), ())


def test_a_column_of_exemptions_counts_as_unobserved(applications):
    lacking = "debt-to-income ratio", "loan-to-value ratio"
    for scores, expected in (700, lacking), (1111, ("credit score", *lacking)):
        text = written(applications.assign(credit_score=scores))
        assert outcomes(parse_spec(tomllib.loads(text)))["denial"].unobserved == expected


def test_a_smooth_rule_has_no_cutoff():
    rng = np.random.default_rng(0)
    scores = rng.integers(550, 800, 20_000)
    assert find_cutoff(scores, rng.random(len(scores)) < (800 - scores) / 250) is None


def test_another_lenders_proposals_run_once_they_are_taken_up(applications):
    lar = applications
    book = pd.DataFrame(
        {
            "race": lar["derived_race"],
            "decision": lar["action_taken"].map({1: "Approved", 3: "Denied"}).fillna("Withdrawn"),
            "fico": lar["credit_score"],
            "product": lar["loan_type"].map({1: "Conventional", 2: "FHA", 3: "VA"}),
            "loan_amount": lar["loan_amount"],
            "fees": lar["origination_charges"],
        }
    )
    head, proposals, _ = re.split(r"# To audit one of these too.*|\[policy\]", written(book))
    text = head.replace("[outcome]", "[[outcomes]]") + proposals.replace("\n# ", "\n")
    decided, approved = book["decision"] != "Withdrawn", book["decision"] == "Approved"
    assert audited(book, text) == {
        "decision": counted(approved[decided]),
        "withdrawn or incomplete": counted(~decided),
        "steering": counted(book["product"] == "FHA"),
        "fees": counted(book["fees"].dropna()),
        "decision at or above the cutoff": counted(approved[decided & (book["fico"] >= CUTOFF)]),
        "decision below the cutoff": counted(approved[decided & (book["fico"] < CUTOFF)]),
    }


@pytest.mark.parametrize(
    ("name", "lacking"),
    [
        ("2024_credit_union.csv", ("credit score",)),
        ("2017_illinois.csv.gz", ("credit score", "debt-to-income ratio", "loan-to-value ratio")),
    ],
)
def test_real_files_say_what_they_lack(validation_data, name, lacking):
    guess = guess_settings(open_file(validation_data / "books" / f"hmda_{name}", name))
    denial = outcomes(parse_spec(tomllib.loads(render(guess, "hmda", name))))["denial"]
    assert denial.unobserved == lacking and denial.reasons
    assert {"loan_type", "loan_purpose"} <= set(denial.match_on)


@pytest.mark.parametrize(
    ("outcome", "cause"),
    [
        ({"unobserved": "Income"}, "the records have it"),
        ({"reasons": "income"}, "follows from the decision"),
        ({"match_on": "race"}, "attribute under audit"),
        ({"match_on": "y"}, "is the outcome"),
        ({"match_within": {"debt": 2}}, "list it in features"),
    ],
)
def test_review_settings_that_contradict_the_others_are_refused(make_spec, outcome, cause):
    with pytest.raises(InputError, match=cause):
        make_spec(outcome, columns={"reported_group": "race", "features": ["income"]})
