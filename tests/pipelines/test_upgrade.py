"""What the last release stored opens, whole.

fixtures/8ff8318.tar.xz was written by that commit. It has the tests' small project, run once while
its webhook answered 503, with Dagster's databases; and the tiny name proxy of format-1.tar.xz,
loaded and saved again.
"""

import json
import re
import tarfile
from pathlib import Path

import dagster as dg
import numpy as np
import pytest

from fairness_core import NameProxy, Report
from fairness_core.report import render_html
from pipelines.definitions import load_definitions
from pipelines.defs.instance import open_instance


@pytest.fixture
def old(project):
    with tarfile.open(Path(__file__).with_name("fixtures") / "8ff8318.tar.xz") as archive:
        archive.extractall(project.folder, filter="tar")
    return project


def test_the_reports_history_and_waiting_messages_outlast_the_next_run(old, webhook):
    old.edit(re.search(r'http://[^"]+', old.settings.read_text())[0], webhook.url)
    kept = {p: p.read_bytes() for p in old.home.reports.glob(f"prices/2026-*/{'?' * 20}/*")}
    reports = {path.parent.name: Report.load(path) for path in kept if path.name == "report.json"}
    assert [each.period in render_html(each) for each in reports.values()] == [True, True]
    waiting = [json.loads(path.read_bytes()) for path in old.home.outbox.glob("prices/*.json")]
    with open_instance(old.home) as instance:
        runs = set(instance.get_run_ids())
    assert waiting and runs

    ran = old.run()
    assert ran.status == 0, ran.err
    assert all(message in webhook.messages for message in waiting)
    assert {path: path.read_bytes() for path in kept} == kept
    assert all(f"{key}/report.html" in old.home.index.read_text() for key in reports)
    assert old.dead_links() == []

    repository = load_definitions(old.home).get_repository_def()
    with open_instance(old.home) as instance:
        assert runs < set(instance.get_run_ids())
        options = {"instance": instance, "repository_def": repository}
        with dg.build_sensor_context(cursor='["a list, as it was then"]', **options) as context:
            assert repository.get_sensor_def("prices_files").evaluate_tick(context).skip_message


def test_the_saved_proxy_gives_the_same_probabilities(old):
    [(name, shares)] = json.loads((old.folder / "proxy.json").read_text()).items()
    predicted = NameProxy.load(old.folder / "proxy").predict(
        np.array([name], dtype=object), "surname"
    )
    assert predicted[0] == pytest.approx(np.array(shares), abs=1e-4)
