"""The files of a report agree with each other, and are the same every time."""

import json
import lzma
import subprocess
import sys
import tomllib
from io import BytesIO
from pathlib import Path

import jsonschema
import openpyxl
import pyarrow.parquet as pq
import pytest
from PIL import Image

from fairness_core import report as forms
from fairness_core.evidence import Disparities
from fairness_core.sources.summary import PeriodRecords, RecordsSummary
from fairness_core.spec import AuditSpec

NESTED = ("why", "spread", "single_names")
SETTINGS = """
name = "auto-pricing"
records = "records/*.csv"
[columns]
surname = "last_name"
features = ["territory"]
[outcome]
column = "premium"
favourable = "low"
"""


@pytest.fixture(scope="module")
def folder(report, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    forms.write_report(report, folder)
    return folder


@pytest.fixture(scope="module")
def stored(folder):
    return json.loads((folder / "report.json").read_bytes())


def test_json_has_the_promised_shape_and_loads_back(report, folder, stored):
    promised = [
        "format",
        "audit",
        "period",
        "rows",
        "estimates",
        "findings",
        "checks",
        "provenance",
    ]
    assert list(stored)[: len(promised)] == promised
    assert stored["rows"] == {"read": 20_000, "audited": 19_990, "set_aside": 10}
    assert forms.Report.load(folder / "report.json") == report


def test_a_report_of_the_first_release_loads_and_renders(tmp_path):
    """The fixture is the demo's June, as that release stored it."""
    stored = lzma.decompress((Path(__file__).parent / "first_release.json.xz").read_bytes())
    report = forms.Report.model_validate_json(stored)
    assert (report.question.outcome, report.names_leak) == ("premium", False)
    forms.write_report(report, tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<b>148 (14%) more</b> than the White average of 1,078" in page
    assert "rose from 25% (2026-01 to 2026-04) to 61%" in page


def test_a_report_has_only_its_own_periods_notices():
    periods = {name: PeriodRecords(audited=9, notices=[name]) for name in ("2026-01", "2026-02")}
    made = forms.build_report(
        AuditSpec.model_validate(tomllib.loads(SETTINGS)),
        "2026-02",
        records=RecordsSummary(periods=periods, notices=list(periods)),
        disparities=Disparities(groups=[], membership="proxied"),
        provenance=forms.Provenance(),
    )
    assert made.records.notices == ["2026-02"]


def test_the_webhooks_address_is_not_stored(stored):
    assert "secret-token" not in json.dumps(stored)


def test_the_report_schema_accepts_a_report_and_refuses_an_unknown_verdict(stored):
    jsonschema.validate(stored, forms.report_schema())
    wrong = stored | {"findings": [stored["findings"][0] | {"verdict": "compliant"}]}
    with pytest.raises(jsonschema.ValidationError, match="compliant"):
        jsonschema.validate(wrong, forms.report_schema())


def test_the_report_schema_describes_own_and_inherited_fields():
    fields = forms.report_schema()["$defs"]["Estimate"]["properties"]
    assert "description" not in fields["measure"]
    assert "95% confidence interval" in fields["low"]["description"]
    assert "in words" in fields["reason"]["description"]


def test_the_settings_schema_accepts_settings_and_refuses_an_unknown_key():
    jsonschema.validate(tomllib.loads(SETTINGS), forms.settings_schema())
    with pytest.raises(jsonschema.ValidationError, match="treshold"):
        jsonschema.validate(tomllib.loads(SETTINGS + "treshold = 1"), forms.settings_schema())


def test_parquet_holds_the_estimates(folder, stored):
    origin = {"audit": "auto-pricing", "period": "2026-01"}
    rows = pq.read_table(folder / "estimates.parquet").to_pylist()
    coded = [row | {"why": row["why"] and row["why"]["code"]} for row in stored["estimates"]]
    assert rows == [origin | row for row in coded]


@pytest.mark.parametrize("table", ["estimates", "findings"])
def test_the_workbook_holds_the_same_rows(folder, stored, table):
    header, *rows = openpyxl.load_workbook(folder / "report.xlsx")[table.title()].values
    for row, expected in zip(rows, stored[table], strict=True):
        worded = {field: value for field, value in expected.items() if field not in NESTED}
        worded |= {"rules": " ".join(expected["rules"])} if table == "findings" else {}
        assert dict(zip(header, row, strict=True)) == pytest.approx(worded)


def test_another_process_writes_the_same_bytes_and_the_terminal_stays_light(folder, tmp_path):
    script = """
import sys, pathlib, rich
from fairness_core import report as forms
report = forms.Report.load(pathlib.Path(sys.argv[1]))
rich.print(forms.terminal_table(report))
print({"torch", "pandas", "scipy"} & set(sys.modules), file=sys.stderr)
forms.write_report(report, pathlib.Path(sys.argv[2]))
"""
    command = [sys.executable, "-c", script, folder / "report.json", tmp_path]
    assert subprocess.run(command, capture_output=True, check=True).stderr.strip() == b"set()"
    for file in folder.iterdir():
        assert (tmp_path / file.name).read_bytes() == file.read_bytes(), file.name


def test_key_charts_are_pictures_and_repeat(report, report_of):
    charts = forms.key_charts(report)
    assert [Image.open(BytesIO(png)).format for png in charts.values()] == ["PNG", "PNG"]
    assert forms.key_charts(report) == charts
    assert forms.key_charts(report_of({"aian": None})) == {}


def test_a_figure_with_two_headlines_is_refused(report):
    twice = Disparities(estimates=report.estimates[:1] * 2, groups=[], membership="proxied")
    with pytest.raises(ValueError, match="exactly one headline"):
        forms.build_report(
            AuditSpec.model_validate(tomllib.loads(SETTINGS)),
            "all",
            records=RecordsSummary(periods={"all": PeriodRecords(audited=9)}),
            disparities=twice,
            provenance=forms.Provenance(),
        )
