"""What `init` makes of files as lenders, insurers and employers keep them."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from fairness_core.errors import InputError
from fairness_core.sources import from_frame
from fairness_core.sources.formats.opening import open_frame
from fairness_core.sources.guessing.guess import guess_settings
from fairness_core.sources.guessing.hmda import FALLOUT_NAME
from fairness_core.sources.guessing.template import open_questions, render
from fairness_core.spec import Question, parse_spec

ROWS = 400


@pytest.fixture
def pick():
    rng = np.random.default_rng(0)
    return lambda *values: rng.choice(np.array(values, dtype=object), ROWS)


def written(frame):
    return render(guess_settings(open_frame(frame)), "audit", "records.csv")


def guessed(frame):
    return parse_spec(tomllib.loads(written(frame)))


def test_the_public_hmda_layout_gives_a_whole_review(pick):
    races = ["White", "Black or African American", "Joint", "Race Not Available"]
    lar = pd.DataFrame(
        {
            "activity_year": 2024,
            "lei": pick("A1", "B2"),
            "derived_ethnicity": pick("Hispanic or Latino", *["Not Hispanic or Latino"] * 4),
            "derived_race": pick(*races, "White", "White"),
            "derived_sex": pick("Male", "Female", "Male", "Joint", "Sex Not Available"),
            "action_taken": pick(1, 1, 1, 2, 3, 4, 6),
            "open_end_line_of_credit": pick(1, 2, 1111),
            "rate_spread": pick("Exempt", *np.arange(30) / 20),
            "loan_term": pick(180, 360, "Exempt", 1111),
            "income": pick(*range(40, 140), 9999, 9999),
            "debt_to_income_ratio": pick("<20%", "30%-<36%", 36, 41, "Exempt"),
            "applicant_sex": pick(1, 2),
            "applicant_age": pick("25-34", "55-64", "8888"),
            "applicant_age_above_62": pick("Yes", "No", "No", "NA"),
            "denial_reason-1": pick(1, 10),
            "tract_minority_population_percent": pick(5.5, 80.1),
        }
    ).astype(str)
    spec = guessed(lar)
    assert [each.name for each in spec.all_outcomes] == ["denial", "price", FALLOUT_NAME]
    assert spec.attributes == ("race", "sex", "age") and spec.columns.officer == "lei"
    codes = ("open_end_line_of_credit", "debt_to_income_ratio")
    assert spec.columns.features == ("income", "loan_term", *codes)
    rows, summary = from_frame(lar, spec)
    decided = lar[lar["action_taken"].isin(["1", "2", "3"])]
    older = summary.asked(Question("denial", "age")).periods["all"]
    known = decided[decided["applicant_age_above_62"] != "NA"]
    assert older.audited == len(known)
    assert older.outcome[1] == pytest.approx((known["action_taken"] == "3").mean())
    assert set(summary.groups) == {"white", "Black or African American", "hispanic"}
    assert rows["feature:loan_term"].max() == 360 and rows["feature:income"].max() < 140
    assert not summary.periods["all"].checks
    shares = [summary.asked(question).set_aside_share("all") for question in spec.questions]
    assert max(shares) < spec.policy.max_set_aside


def test_an_hr_file_is_one_period_without_a_protected_attribute_or_id_as_a_feature(pick):
    staff = pd.DataFrame(
        {
            "Employee ID": np.arange(ROWS) * 7,
            "Manager Last Name": pick("Ames", "Bly", "Cox"),
            "Last Name": pick("Lee", "Diaz"),
            "Hire Date": pick(*pd.date_range("1977", "2025", 300)),
            "Review Date": pick(*pd.date_range("2015", "2025", 300)),
            "Gender": pick("F", "M"),
            "Age Band": pick("20s", "30s"),
            "Marital Status": pick("single", "married"),
            "Title": pick("Mr.", "Ms."),
            "Col7": pick("Black", "White", "Asian"),
            "Dept ID": pick(3, 4, 9),
            "Job Level": pick(1, 2, 3),
            "Bonus": pick(*range(0, 9000, 7)),
            "Salary": pick(*range(40_000, 90_000, 13)),
        }
    )
    spec = guessed(staff)
    assert spec.columns.model_dump(exclude_defaults=True) == {
        "id": "Employee ID",
        "surname": "Last Name",
        "sex": "Gender",
        "features": ("Job Level",),
    }
    assert (spec.outcome.column, spec.outcome.favourable) == ("Salary", "high")


def test_weight_cluster_officer_ethnicity_and_a_second_applicant_are_proposed(pick):
    book = pd.DataFrame(
        {
            "co_last_name": pick("Wu", None),
            "last_name": pick("Lee", "Diaz"),
            "customer_id": np.arange(ROWS) // 2,
            "earned_exposure": pick(0.5, 1.0),
            "vehicle_weight": pick(2800, 3500),
            "agent_id": pick(11, 12, 13),
            "ethnicity": pick("Hispanic", "Not Hispanic"),
            "race": [*pick("White", "Black", "Other")[1:], "Zyzzyx"],
            "status": pick("Approved", "Denied"),
            "premium": pick(*range(600, 900)),
        }
    )
    book["premium"] = book["premium"].where(book["status"] == "Approved")
    spec = guessed(book)
    assert spec.columns.model_dump(exclude_defaults=True) == {
        "surname": "last_name",
        "co_surname": "co_last_name",
        "cluster": "customer_id",
        "weight": "earned_exposure",
        "officer": "agent_id",
        "reported_group": "race",
        "reported_ethnicity": "ethnicity",
        "features": ("vehicle_weight",),
    }
    assert spec.outcome.only == {"status": ("Approved",)} and "Zyzzyx" not in written(book)


def test_withdrawals_are_out_of_scope_and_codes_are_asked_for(pick):
    loans = pd.DataFrame({"race": pick("White", "Black"), "salary": pick(*range(900))})
    spec = guessed(loans.assign(result=pick("Approved", "Denied", "Withdrawn")))
    assert spec.only == {"result": ("Approved", "Denied")} and spec.outcome.positive == "Approved"
    coded = loans[["race"]].assign(action_taken=pick(1, 3, 4, 6))
    asked = open_questions(guess_settings(open_frame(coded)))
    assert asked == ["outcome.favourable", "outcome.positive", "[only]"]
    with pytest.raises(InputError, match="favourable is missing"):
        guessed(coded)


def test_blank_outcomes_get_a_mention_of_their_setting(pick):
    loans = pd.DataFrame({"race": pick("White", "Black"), "denied": pick(0, 0, 1, None)})
    assert '# blank = "undecided"' in written(loans) and guessed(loans).outcome.blank == "unknown"
    assert "undecided" not in written(loans.dropna())


def test_what_follows_from_a_denial_is_left_out_by_its_name_or_its_values(pick):
    loans = pd.DataFrame({"race": pick("White", "Black"), "ltv": pick(*range(50, 99))})
    loans["result"] = pick("Approved", "Approved", "Denied", "Withdrawn")
    approved = loans["result"] == "Approved"
    named = dict.fromkeys(["booked", "FundedAmount", "adverse_action_cd", "aa_code_1"], pick(1, 2))
    unnamed = {
        "v1": approved * pick(0, *range(900, 909)),
        "v2": np.where(approved, None, pick("R1", "R2", "R3", None)),
    }
    assert guessed(loans.assign(**named, **unnamed)).columns.features == ("ltv",)


def test_losses_are_no_rating_factors_but_their_history_is(pick):
    history = ("prior_claims", "claims_last_3y", "claim_free_years", "paid_in_full")
    losses = ("claim_count", "incurred_loss", "ClaimNb", "nclaims", "paid_amount", "LossRatio")
    book = pd.DataFrame({name: pick(0, 1, 2) for name in (*history, *losses)})
    book = book.assign(race=pick("White", "Black"), premium=pick(*range(600, 900)))
    assert guessed(book).columns.features == history


def test_losses_are_left_out_under_any_name_though_no_outcome_is_found(pick):
    book = pd.DataFrame({"race": pick("White", "Black"), "power": pick(*range(40, 90))})
    book = book.assign(claim=pick(0, 0, 1), numclaims=pick(0, 1, 2))
    book["amount"] = book["claim"] * pick(*range(500, 900))
    assert guess_settings(open_frame(book)).features == ["power"]
