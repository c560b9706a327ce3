"""An edit to the product remakes the stages whose code it is part of, and spares the dear ones."""

import ast
import shutil

import pytest

from pipelines.stages import PER_PERIOD, SHARED
from pipelines.store import code
from pipelines.store.intake import intake

STAGES = (*SHARED, intake, *PER_PERIOD)


@pytest.fixture
def remade(tmp_path):
    """The stages whose version changes when a line is added to one file of a copy."""
    for name in code.PACKAGES:
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(code.ROOT / name, tmp_path / name, ignore=ignored)

    def after_editing(file):
        with (tmp_path / file).open("a", encoding="utf-8") as edited:
            edited.write("\n")
        return {s.name for s in STAGES if code.code_version(s.modules, tmp_path) != s.code_version}

    return after_editing


@pytest.mark.parametrize(
    ("file", "stages"),
    [
        ("pipelines/cli/app.py", set()),
        ("fairness_core/report/templates/style.css", {"report"}),
        ("fairness_core/measures/bounds.py", {"disparity_bounds"}),
        (
            "fairness_core/verdicts/rules.py",
            {"disparity_estimates", "proportional_equality", "redlining", "report"},
        ),
    ],
)
def test_an_edit_remakes_only_what_imports_it(remade, file, stages):
    assert remade(file) == stages


def test_a_module_behind_a_lazy_export_counts(remade):
    found = remade("fairness_core/proxy/lstm.py")
    assert "name_proxy" in found and "intake" not in found


def test_a_class_that_is_only_passed_in_counts(remade):
    assert {"bayesian_tarnet", "segments"} <= remade("fairness_core/membership/assisted.py")


def test_every_import_that_python_sees_is_followed():
    modules = code._paths(code.ROOT)
    for module, path in modules.items():
        seen = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                seen |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level
                members = (f"{node.module}.{alias.name}" for alias in node.names)
                seen |= {each if each in modules else node.module for each in members}
        assert seen & modules.keys() <= set(code._read(code.ROOT, module)[1]), module
