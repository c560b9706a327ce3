"""`audit()` and `disparity run` give the same estimates, findings and checks."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest

from fairness_core import Report, audit
from fairness_core.progress import silent
from fairness_core.synthetic.insurance import write_insurance_book
from pipelines.cli.runs import trained_proxy


def assert_same(path, ran, name_proxy=None):
    assert ran.status == 0, ran.err
    [piped] = map(Report.model_validate, json.loads(ran.out))
    settings = tomllib.loads(path.read_text())
    [file] = path.parent.glob(settings["records"])
    del settings["columns"]["date"]
    outcome = settings["outcome"]
    direct = audit(
        pd.read_csv(file, dtype=str, keep_default_na=False),
        outcome=outcome["column"],
        favourable=outcome["favourable"],
        settings=settings,
        name_proxy=name_proxy,
    )
    assert len(piped.estimates) == len(direct.estimates) > 0
    for ours, theirs in zip(piped.estimates, direct.estimates, strict=True):
        for field, value in ours:
            expected = pytest.approx(value) if isinstance(value, float) else value
            assert getattr(theirs, field) == expected

    def outcomes(report):
        findings = [(each.measure, each.group, each.verdict) for each in report.findings]
        # A frame has no files, and a proxy that is handed over has no tables to check.
        checks = {(each.name, each.passed, each.message) for each in report.checks}
        return findings, {check for check in checks if check[0] != "name_tables_are_valid"}

    assert outcomes(direct) == outcomes(piped)


def test_with_reported_groups(audited):
    audited.month(2).unlink()
    assert_same(audited.settings, audited.run("--json"))


def test_from_names(proxy_home, disparity, tmp_path):
    book = write_insurance_book(tmp_path, rows=3000, months=1, truth_lag=0)
    with book.settings.open("a") as file:
        file.write("[model]\nmax_epochs = 2\ndraws = 5\n[schedule]\nsettle_seconds = 0\n")
    ran = disparity("run", book.settings, "--home", proxy_home.root, "--json", "--replace")
    assert_same(book.settings, ran, trained_proxy(proxy_home.root, silent)[0])


def test_with_renewals_after_a_month_without_any(project):
    given = 'probabilities = { male = "m", female = "f" }\nsurname = "last"\nzip = "zip"'
    project.edit('reported_group = "sex"', given)
    person = np.arange(600)
    for month, who in {1: person, 2: person // 4}.items():
        female = {"f": lambda frame: 0.1 + 0.8 * (frame["sex"] == "female")}
        named = {"last": [f"N{n}" for n in who], "zip": 60601 + who % 40}
        project.write(month, **female, m=lambda frame: 1 - frame["f"], **named)
    ran = project.run("--json")
    reports = list(map(Report.model_validate, json.loads(ran.out)))
    told = [any("as one person" in check.message for check in each.checks) for each in reports]
    assert told == [False, True]
    assert reports[1].shift.shared_clusters == {"2026-01": pytest.approx(0.5)}
    project.month(1).unlink()
    assert_same(project.settings, project.run("--json"))
