"""An edit to the product remakes the stages whose code it is part of, and no others."""

import shutil

import pytest

from pipelines.stages import PER_PERIOD, SHARED
from pipelines.store.code import PACKAGES, ROOT, Source
from pipelines.store.intake import intake


def versions(root):
    source = Source(root)
    stages = (*SHARED, intake, *PER_PERIOD)
    return {s.name: source.version(f"{s.build.__module__}.{s.name}") for s in stages}


@pytest.fixture(scope="module")
def before():
    return versions(ROOT)


@pytest.fixture
def edit(tmp_path):
    """Changes a copy of the product, in the one file that has `old`."""
    for name in PACKAGES:
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))

    def change(files, old, new):
        [path] = [path for path in tmp_path.glob(files) if old in path.read_text("utf-8")]
        path.write_text(path.read_text("utf-8").replace(old, new, 1), "utf-8")

    return change


def changed(before, root):
    return {name for name, version in versions(root).items() if version != before[name]}


def test_style_comments_and_the_command_line_remake_only_the_page(before, edit, tmp_path):
    edit("fairness_core/report/templates/style.css", "{", "{ /* a comment */")
    edit("fairness_core/tarnet/network.py", "\nclass ", "\n# A comment.\nclass ")
    edit("fairness_core/tarnet/network.py", "\nclass ", "\ndef unused(): ...\nclass ")
    edit("pipelines/stages/people.py", '"""One row per usable', '"""A row for each usable')
    edit("pipelines/cli/app.py", "add_completion=False", "add_completion=True")
    assert changed(before, tmp_path) == {"report"}


def test_an_expectation_and_a_stage_remake_their_own_assets(before, edit, tmp_path):
    edit("**/expectations.py", "each place is listed once", "no place is listed twice")
    edit("pipelines/stages/people.py", '"reported rows"', '"rows with a group"')
    assert changed(before, tmp_path) == {"geography_table", "proxy_calibration"}


def test_a_constant_behind_a_lazy_export_remakes_what_uses_it(before, edit, tmp_path):
    edit("fairness_core/proxy/*.py", "FEWEST_VOTERS = 6", "FEWEST_VOTERS = 7")
    found = changed(before, tmp_path)
    assert "name_proxy" in found
    assert not found & {"intake", "records", "name_tables", "bayesian_tarnet"}
