"""What the first release stored still opens.

fixtures/format-1.tar.xz was written by commit 04ba4a3. It has the tests' small project, run once
and again with February corrected, without Dagster's databases; and a name proxy cut down to a tiny
LSTM and the commonest names, with what that LSTM said of one name.
"""

import json
import tarfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairness_core import NameProxy, Report, proxy
from fairness_core.report import render_html

PUBLIC = {
    "fairness_core": "AuditSpec InputError NameProxy Report audit estimates load_spec write_report",
    "fairness_core.report": """AuditEntry PeriodEntry Provenance Report build_report charts_markdown
        escape_markdown installed_versions key_charts markdown_summary render_html render_index
        render_trend report_schema settings_schema terminal_table write_report""",
    "pipelines.definitions": "defs",
}


@pytest.fixture
def old(project):
    with tarfile.open(Path(__file__).with_name("fixtures") / "format-1.tar.xz") as archive:
        archive.extractall(project.folder, filter="tar")
    return project


def test_the_home_keeps_every_report_and_is_audited_again(old):
    kept = {p: p.read_bytes() for p in old.home.reports.glob("prices/2026-*/[0-9a-f]*/*.*")}
    kept = {path: content for path, content in kept.items() if path.parent.name != "current"}
    reports = {path.parent.name: Report.load(path) for path in kept if path.name == "report.json"}
    assert len(reports) == 3
    assert all(report.period in render_html(report) for report in reports.values())
    before = reports[old.current("2026-02").resolve().name]

    ran = old.run("--json")
    assert ran.status == 0, ran.err
    after = Report.model_validate(json.loads(ran.out)[1])
    gaps = [each.headline("raw_gap", "female").estimate for each in (before, after)]
    assert gaps[1] == pytest.approx(gaps[0])
    assert {path: path.read_bytes() for path in kept} == kept
    assert all(f"{key}/report.html" in old.home.index.read_text() for key in reports)


def test_the_saved_proxy_loads_and_scores(old):
    loaded = NameProxy.load(old.folder / "proxy")
    [(name, shares)] = json.loads((old.folder / "proxy.json").read_text()).items()
    predicted = loaded.predict(np.array([name], dtype=object), "surname")[0]
    assert predicted == pytest.approx(np.array(shares), abs=1e-4)
    names = pd.DataFrame({"surname": ["Garcia", "Nguyen", "Miller"]})
    scored = proxy.proxy_frame(names, loaded, proxy.build_geography())
    likeliest = scored[[f"p_{group}" for group in proxy.GROUPS]].idxmax(axis=1)
    assert list(likeliest) == ["p_hispanic", "p_api", "p_white"]


@pytest.mark.parametrize("module", PUBLIC)
def test_its_public_names_import(module):
    assert all(hasattr(import_module(module), name) for name in PUBLIC[module].split())
