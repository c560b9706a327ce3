import pandas as pd


def test_check_counts_each_period_and_stores_nothing(project, disparity):
    before = set(project.folder.rglob("*"))
    ran = disparity("check", project.settings, "--home", project.folder / "home")
    assert ran.status == 0
    assert ran.out.splitlines()[1].split() == ["2026-01", "600", "600", "0", "600", "600"]
    assert set(project.folder.rglob("*")) == before


def test_too_many_rows_set_aside_block_and_can_be_listed(project, disparity):
    project.spoil(2)
    ran = disparity("check", project.settings, "--set-aside", project.folder / "rows.csv")
    assert ran.status == 1 and "set aside in 2026-02." in ran.err
    assert pd.read_csv(project.folder / "rows.csv")["line"].tolist() == list(range(2, 602, 5))


def test_bad_input_exits_2_with_one_message(project, disparity):
    project.edit('"risk"', '"risks"')
    ran = disparity("check", project.settings)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert 'Did you mean "risk"?' in ran.err


def test_check_counts_each_question_and_says_what_can_change_a_verdict(tmp_path, disparity):
    loans = {"race": ["White", "Black"] * 100, "action": [1, 1, 3, 4] * 50, "rate": range(200)}
    pd.DataFrame(loans).replace({8: 9999, 9: 9999}).to_csv(tmp_path / "loans.csv")
    (tmp_path / "audit.toml").write_text(
        """
        name = "loans"
        records = "loans.csv"
        columns = { reported_group = "race" }
        only = { action = [1, 3] }
        outcomes = [
            { name = "denial", column = "action", positive = 3, favourable = "low" },
            { column = "rate", favourable = "low", threshold = -1, only = { action = 1 } },
        ]
        """
    )
    ran = disparity("check", tmp_path / "audit.toml")
    assert ran.status == 0 and "rate by race 200 100 100 0" in " ".join(ran.out.split())
    assert 'Caution: "rate" has 9999 in 2 rows' in ran.err and "add rate = [9999]" in ran.err
    assert "same side of outcome.threshold (-1)" in ran.err


def test_check_says_when_the_rows_without_a_group_are_the_denied(tmp_path, disparity):
    loans = pd.DataFrame({"race": ["White", "Black"] * 500, "denied": [0, 0, 0, 0, 1] * 200})
    loans.loc[(loans["denied"] == 1) & (loans.index < 200), "race"] = "Race Not Available"
    loans.assign(sex=["F", "F", "M", "M"] * 250).to_csv(tmp_path / "loans.csv")
    (tmp_path / "audit.toml").write_text(
        """
        name = "loans"
        records = "loans.csv"
        attributes = ["race", "sex"]
        columns = { reported_group = "race", sex = "sex" }
        outcome = { column = "denied", kind = "binary", favourable = "low" }
        """
    )
    said = disparity("check", tmp_path / "audit.toml").err
    assert 'no race differ from the rest in "denied" (100.0% against 16.7%)' in said
