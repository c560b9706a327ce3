import html
import json
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairness_core import load_alternative
from fairness_core.report import Report
from fairness_core.report.prose.next_steps import Step
from fairness_core.sources.listing import would_list
from pipelines.stages.reports import shell
from pipelines.store.audit import Audit
from pipelines.store.work import Work

SETTINGS = """\
name = "loans"
records = "records"

[columns]
id = "loan"
probabilities = { white = "p_white", black = "p_black" }
features = ["risk", "area"]
truth = "defaulted"

[outcome]
column = "denied"
kind = "binary"
favourable = "low"

[alternatives]
challengers = ["new_score"]

[model]
max_epochs = 1
draws = 2

[schedule]
settle_seconds = 0
"""


@pytest.fixture
def loans(project):
    """The lender's score leans on an area that stands in for race, and predicts nothing."""
    rng, rows = np.random.default_rng(0), 9000
    p = rng.beta(0.1, 0.2, rows).round(3)
    risk, area = rng.normal(size=rows), rng.normal(2 * (rng.random(rows) < p))
    frame = pd.DataFrame({"loan": [f"LN{n:05}" for n in range(rows)], "risk": risk, "area": area})
    frame = frame.assign(
        p_white=1 - p,
        p_black=p,
        new_score=risk,
        denied=(risk + 0.5 * area > 0.8) * 1,
        defaulted=(risk + rng.normal(size=rows) > 1) * 1,
    )
    project.month(2).unlink()
    frame.round(3).to_csv(project.month(1), index=False)
    project.settings.write_text(SETTINGS)
    return project


@pytest.fixture
def ask(loans, disparity):
    return lambda name, *more: disparity(name, loans.settings, "--home", loans.home.root, *more)


def test_each_remedy_joins_the_report_and_no_list_is_kept(loans, ask):
    export, held_out = loans.folder / "new rule", loans.folder / "held_out.csv"
    ran = ask("alternatives", "--json", "--export", export, "--held-out", held_out)
    assert ran.status == 0, ran.err
    found = json.loads(ran.out)
    by_name = {each["name"]: each for each in found["alternatives"]}
    best, today = by_name[found["recommended"]], found["baseline"]
    assert "area" not in best["features"]
    assert best["disparity"]["black"]["high"] < today["disparity"]["black"]["low"]
    assert by_name["challenger new_score"]["performance"] > today["performance"]

    tested = pd.read_csv(held_out).merge(pd.read_csv(loans.month(1)), on="loan")
    assert len(tested) == found["rows"]["held_out"]
    denied = load_alternative(export).decide(tested)
    assert denied.mean() == pytest.approx(best["costs"]["mean"])
    assert tested["defaulted"][denied == 0].mean() == pytest.approx(best["costs"]["bad_rate"])
    for options, cause in (
        (("--export", loans.month(1).parent), "read as records"),
        (("--export", loans.home.root / "rule"), "in the home"),
        (("--export", export, "--rule", "99"), "a number from 1"),
        (("--rule", "1"), "Add --export"),
    ):
        refused = ask("alternatives", *options)
        assert (refused.status, cause in refused.err) == (2, True), refused.err

    asked, files = loans.folder / "ask.csv", loans.folder / "files.csv"
    ran = ask("survey", "--size", 300, "-o", asked)
    assert "Ask 300 people" in ran.out, ran.err
    listed = pd.read_csv(asked)
    assert (list(listed), listed["loan"].nunique()) == (["loan", "probability"], 300)
    assert ask("files", "--size", 5, "-o", files).status == 0
    read = pd.read_csv(files).merge(pd.read_csv(loans.month(1)), on=["loan", "risk", "area"])
    assert read["denied"].tolist() == [1, 0, 0] * 5

    too_many = ask("survey", "--size", 9001, "-o", asked)
    assert (too_many.status, len(pd.read_csv(asked))) == (2, 300)
    [report] = json.loads(loans.run("--json").out)
    assert (report["alternatives"], report["survey"]["size"]) == (found, 300)
    kept = [path for path in loans.home.root.rglob("*") if path.is_file()]
    assert {"alternatives.html", "survey.html"} <= {path.name for path in kept}
    assert not any(re.search(rb"LN\d{5}", path.read_bytes()) for path in kept)

    loans.edit('features = ["risk", "area"]', "")
    refused = ask("alternatives")
    assert (refused.status, "columns.features" in refused.err) == (2, True)


def test_the_commands_that_a_report_gives_run_as_they_are_printed(
    loans, disparity, monkeypatch, tmp_path_factory
):
    ran = loans.run()
    [page] = loans.home.reports.glob("*/*/current/report.html")
    printed = [*map(html.unescape, re.findall('"command"><code>(.*?)<', page.read_text("utf-8")))]
    assert printed and all(f"    {line}\n" in ran.out for line in printed)
    report, own = Report.load(page.with_suffix(".json")), shell(loans.work().at("2026-01"))
    steps = [
        Step("", ("survey", "--size", "200"), "ask-200"),
        Step("", ("files",), "files"),
        Step("", ("files", "--group", "black"), "files-1"),
        Step("", ("alternatives",)),
    ]
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    for line in dict.fromkeys([*printed, *(step.typed(report, own) for step in steps)]):
        ran = disparity(*shlex.split(line)[1:])
        assert ran.status == 0, ran.err


def test_a_printed_list_goes_outside_the_home_and_the_records(loans):
    loans.edit('"records"', '"**/*.csv"')
    assert shell(loans.work().at("2026-01")).list_suffix == ".xlsx"
    inside = shutil.copy(loans.settings, loans.home.root)
    prefix = shell(Work.on(Audit.load(loans.home, Path(inside))).at("2026-01")).list_prefix
    assert Path(prefix).parent == loans.folder


def test_only_the_surveyed_file_needs_the_surveys_columns(loans, disparity):
    loans.edit('id = "loan"', 'asked_probability = "chance"\nreported_group = "answer"')
    assert 'no column "answer"' in disparity("check", loans.settings).err
    later = pd.read_csv(loans.month(1)).iloc[::-1].drop(columns="new_score")
    later.assign(risk=later["risk"] + 1, chance=1, answer="white").to_csv(loans.month(2))
    ran = disparity("check", loans.settings)
    assert ran.status == 0, ran.err


@pytest.mark.parametrize("name", ["survey", "files"])
def test_a_list_goes_only_where_it_does_no_harm(loans, ask, name):
    causes = {
        loans.home.root / "reports" / "ask.csv": "never holds ids",
        loans.month(1): "never overwritten",
        loans.month(9): "would be read as records",
    }
    for output, cause in causes.items():
        ran = ask(name, "-o", output)
        assert (ran.status, cause in ran.err) == (2, True)
    ran = ask(name, "-o", loans.folder / "ask.csv", "--attribute", "age")
    assert (ran.status, 'only about "denied", by "race"' in ran.err) == (2, True)


def test_without_ids_files_are_found_by_line_and_a_survey_is_refused(loans, ask):
    loans.edit('id = "loan"', "")
    output = loans.folder / "list.csv"
    ran = ask("survey", "-o", output)
    assert (ran.status, "columns.id" in ran.err) == (2, True)
    ran = ask("files", "--size", 5, "-o", output)
    assert ran.status == 0, ran.err
    listed, records = pd.read_csv(output), pd.read_csv(loans.month(1))
    assert set(listed["file"]) == {f"records/{loans.month(1).name}"}
    found = records.iloc[listed["line"] - 2]
    assert found[["risk", "area"]].values.tolist() == listed[["risk", "area"]].values.tolist()
    assert found["denied"].tolist() == [1, 0, 0] * 5


def test_without_ids_a_querys_files_are_found_by_their_place_in_it(loans, ask, monkeypatch):
    records, database = pd.read_csv(loans.month(1))[:1000], loans.folder / "loans.db"
    with closing(sqlite3.connect(database)) as connection:
        records.to_sql("loans", connection)
    monkeypatch.setenv("LOANS", f"sqlite:///{database}")
    query = 'source = { url_variable = "LOANS", query = "select * from loans order by loan" }'
    loans.edit('records = "records"', query)
    loans.edit('id = "loan"', "")
    ran = ask("files", "--size", 5, "-o", loans.folder / "list.csv")
    assert (ran.status, "order by" in ran.out + ran.err) == (0, True), ran.err
    listed = pd.read_csv(loans.folder / "list.csv")
    assert records["risk"][listed["line"] - 1].tolist() == listed["risk"].tolist()


@pytest.mark.parametrize(
    ("pattern", "listed"),
    [("*.csv", False), ("a/*.csv", True), ("**/*.csv", True), ("a/q*.csv", False), (".", True)],
)
def test_which_patterns_would_take_a_new_file(tmp_path, pattern, listed):
    assert would_list(pattern, tmp_path, tmp_path / "a" / "ask.csv") == listed
