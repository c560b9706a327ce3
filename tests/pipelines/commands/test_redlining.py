"""Redlining from the command line, and as an asset of a run."""

import json
import sqlite3

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fairness_core.report import Report
from fairness_core.synthetic.markets import draw_markets
from pipelines.definitions import load_definitions
from pipelines.plan import period_task

SECTION = """\
[redlining]
lender = "A"
minority_share = "tract_minority_population_percent"
peers = "market.csv"
shapes = "tracts.geojson"
"""


@pytest.fixture
def lending(project):
    frame, shapes = draw_markets("A", {"<b>West": 0.1}, np.random.default_rng(0), 12)
    frame.assign(activity_year=2026).to_csv(project.folder / "market.csv", index=False)
    (project.folder / "tracts.geojson").write_text(shapes)
    project.month(2).unlink()
    project.write(1, gap=-30)
    project.add(SECTION)
    return project


@pytest.fixture
def compare(disparity, lending):
    return lambda *more: disparity(
        "redlining", lending.settings, "--home", lending.home.root, *more
    )


def test_the_command_prints_each_market_and_writes_a_page(compare, lending, disparity):
    ran = compare("--json", "--fail-on-disparity")
    rows = json.loads(ran.out)["markets"]
    assert ran.status == 3
    assert [(r["market"], r["period"], r["basis"], r["verdict"]) for r in rows] == [
        ("<b>West", "2026", basis, "disparity") for basis in ("applications", "originations")
    ]
    assert {"count", "share", "peers", "peer_share", "shortfall", "p_value"} <= rows[0].keys()
    page = lending.home.reports / "prices" / "redlining" / "redlining.html"
    assert "Map of &lt;b&gt;West" in page.read_text("utf-8")
    assert "Shortfall against peers" not in compare("--lender", "LENDER001").out
    assert (
        disparity("forget", "prices", "--reports", "--yes", "--home", lending.home.root).status == 0
    )
    assert not page.exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('lender = "A"', 'lender = "Z"', 'The lender "Z" (redlining.lender) is not among'),
        ("tracts.geojson", "market.csv", "is not a GeoJSON"),
        ("tracts.geojson", "none.geojson", "there is no such file"),
        ('"market.csv"', '"none.csv"', "none.csv"),
    ],
)
def test_bad_input_is_exit_2_with_the_cause(compare, lending, disparity, old, new, cause):
    lending.edit(old, new)
    for ran in compare(), disparity("check", lending.settings):
        assert (ran.status, cause in ran.err) == (2, True), ran.err


def test_a_run_leads_with_the_shortfall_and_follows_the_peers_file(lending):
    ran = lending.run("--fail-on-disparity")
    assert ran.status == 3, ran.err
    assert "Disparity found in where the lender lends" in ran.out
    folder = lending.current("2026-01")
    assert Report.load(folder / "report.json").redlining.verdict == "disparity"
    assert 'aria-label="Map of' in (folder / "report.html").read_text("utf-8")
    assert openpyxl.load_workbook(folder / "report.xlsx")["Redlining"].max_row == 3
    graph = load_definitions(lending.home).resolve_asset_graph()
    [report] = (node for node in graph.asset_nodes if node.key.path[-1] == "report")
    assert "redlining" in {key.path[-1] for key in report.parent_keys}
    assert period_task(lending.work().at("2026-01")) is None

    kept = folder.resolve()
    (lending.folder / "market.csv").touch()
    assert (lending.run().status, folder.resolve()) == (0, kept)
    lending.edit('lender = "A"', 'lender = "Z"')
    ran = lending.run()
    assert (ran.status, 'The lender "Z"' in ran.err, folder.exists()) == (2, True, False)


def test_a_query_serves_as_its_own_market_whatever_the_audits_filter(compare, lending, monkeypatch):
    expected = json.loads(compare("--json").out)["markets"]
    frame = pd.read_csv(lending.folder / "market.csv", dtype={"census_tract": str})
    frame = frame.assign(sex="male", day="2026-01-15", risk=0, claim=0, price=1, id=frame.index)
    with sqlite3.connect(lending.folder / "book.db") as database:
        pd.concat([frame, frame[:500]]).to_sql("lar", database, index=False)
    monkeypatch.setenv("BOOK", f"sqlite:///{lending.folder / 'book.db'}")
    lending.edit('peers = "market.csv"\n', "")
    lending.edit('records = "records/*.csv"\n', "")
    lending.edit('date = "day"', 'date = "day"\nid = "id"')
    lending.add('[source]\nurl_variable = "BOOK"\nquery = "select * from lar"\n[only]\nlei = "A"')
    assert json.loads(compare("--json").out)["markets"] == expected
