import ast
import subprocess
import sys
from pathlib import Path

import pytest

import fairness_core

CORE = Path(fairness_core.__file__).parent
STAGES = ["sources", "proxy", "membership", "inference", "tarnet", "measures", "monitoring"]
ORDER = [*STAGES, "remedies", "report", "synthetic", "steps", "api", "follow_up"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def rank(name):
    return ORDER.index(name) if name in ORDER else -1


def test_the_core_knows_nothing_of_orchestration():
    used = {name[0] for path in CORE.rglob("*.py") for name in imports(path)}
    assert "numpy" in used
    assert not used & {"dagster", "great_expectations", "pipelines", "distributed"}


def test_data_flows_one_way():
    backward = [
        (path.name, name[1])
        for path in CORE.rglob("*.py")
        if path != CORE / "__init__.py"
        for name in imports(path)
        if name[0] == "fairness_core" and len(name) > 1
        if rank(name[1]) > rank(path.relative_to(CORE).parts[0].removesuffix(".py"))
    ]
    assert backward == []


@pytest.mark.parametrize("name", fairness_core.__all__)
def test_every_public_name_is_documented(name):
    assert getattr(fairness_core, name).__doc__
    assert name in (CORE.parent / "docs" / "python-api.md").read_text("utf-8")


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, fairness_core; sys.exit(bool({'torch', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
