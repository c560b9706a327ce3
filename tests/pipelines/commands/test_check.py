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
