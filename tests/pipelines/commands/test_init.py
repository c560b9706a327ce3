import numpy as np
import pandas as pd
import pytest

from fairness_core.spec import load_spec


@pytest.fixture
def loans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), 200
    return pd.DataFrame(
        {
            "Loan No.": np.arange(rows) + 5000,
            "Borrower Last Name": rng.choice(["Zyzzyx", "Lee"], rows),
            "FirstName": rng.choice(["Ann", "Wei"], rows),
            "E-mail": [f"{index}@example.org" for index in range(rows)],
            "ZIP Code": rng.choice([2134, 60629], rows),
            "Birth date": pd.Timestamp("1980-05-17") + pd.to_timedelta(np.arange(rows), "D"),
            "Applied": pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(rows) % 50, "D"),
            "Gender": rng.choice(["F", "M"], rows),
            "Age": rng.integers(20, 80, rows),
            "Vehicle age": rng.integers(15, size=rows),
            "Credit score": rng.integers(500, 850, rows),
            'Zone "code"\n#': rng.integers(1, 9, rows),
            "Denial reason": rng.choice(["income", "debt", ""], rows),
            "Decision": rng.choice(["Denied", "Approved"], rows),
            "Defaulted": rng.choice(["Y", "N"], rows),
        }
    )


def test_a_messy_workbook_gives_settings_that_pass_the_check(loans, disparity, tmp_path):
    loans.to_excel("loans.xlsx", startrow=2, index=False)
    assert disparity("init", "loans.xlsx").status == 0
    spec = load_spec("audit.toml")
    assert spec.columns.model_dump(exclude_defaults=True) == {
        "id": "Loan No.",
        "surname": "Borrower Last Name",
        "first_name": "FirstName",
        "zip": "ZIP Code",
        "date": "Applied",
        "truth": "Defaulted",
        "sex": "Gender",
        "age": "Age",
        "features": ("Vehicle age", "Credit score", 'Zone "code"\n#'),
        "categorical": ('Zone "code"\n#',),
    }
    outcome = spec.outcome
    assert (outcome.column, outcome.positive, outcome.favourable, outcome.predicts) == (
        "Decision",
        "Approved",
        "high",
        0,
    )
    assert "Zyzzyx" not in (tmp_path / "audit.toml").read_text()
    assert disparity("check", "audit.toml").status == 0


def test_without_names_the_groups_are_the_files(loans, disparity):
    loans[["Gender", "Vehicle age", "Decision"]].to_csv("loans.csv")
    disparity("init", "loans.csv")
    spec = load_spec("audit.toml")
    assert (spec.columns.reported_group, spec.reference_group) == ("Gender", "M")
    assert spec.columns.features == ("Vehicle age",)


def test_a_copy_of_the_outcome_is_no_feature(loans, disparity):
    loans.assign(premium=loans["Age"] ** 3, monthly=loans["Age"] ** 3 / 12).to_csv("loans.csv")
    disparity("init", "loans.csv")
    spec = load_spec("audit.toml")
    assert spec.outcome.column == "premium" and "monthly" not in spec.columns.features


def test_an_unknown_outcome_is_asked_for_not_guessed(loans, disparity):
    loans[["Borrower Last Name", "Age"]].to_csv("loans.csv")
    assert "outcome.column, outcome.favourable" in disparity("init", "loans.csv").err
    assert "outcome.column is missing" in disparity("check", "audit.toml").err


def test_existing_settings_are_kept(loans, disparity, tmp_path):
    loans.to_csv("loans.csv")
    (tmp_path / "audit.toml").write_text("mine")
    assert disparity("init", "loans.csv").status == 2
    assert (tmp_path / "audit.toml").read_text() == "mine"
    assert disparity("init", "loans.csv", "--force").status == 0
    (tmp_path / "elsewhere").mkdir()
    disparity("init", "*.csv", "-o", "elsewhere/a.toml")
    assert load_spec("elsewhere/a.toml").records == "../*.csv"


def test_a_file_without_a_header_is_refused(loans, disparity):
    loans.to_csv("loans.csv", header=False)
    ran = disparity("init", "loans.csv")
    assert ran.status == 2 and "no row of column names" in ran.err
