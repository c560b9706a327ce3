import ast
import inspect
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import fairness_core
from fairness_core import steps
from pipelines.store import code as product

CORE = Path(fairness_core.__file__).parent
STAGES = [
    "sources",
    "expectations",
    "proxy",
    "membership",
    "inference",
    "tarnet",
    "measures",
    "monitoring",
]
ORDER = [*STAGES, "verdicts", "remedies", "report", "synthetic", "steps", "api", "follow_up"]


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


def test_only_the_judge_makes_or_edits_a_finding():
    def touches(node):
        """A call of `Finding`, or a verdict or a list of findings given to a model as an update."""
        if isinstance(node, ast.Call):
            if ast.unparse(node.func).split(".")[0] == "Finding":
                return True
            if ast.unparse(node.func).endswith(("model_copy", "model_construct")):
                return bool(re.search(r"finding|'verdict'", ast.unparse(node), re.IGNORECASE))
        return False

    makers = {
        module
        for module, path in product._paths(product.ROOT).items()
        if any(map(touches, ast.walk(ast.parse(path.read_text("utf-8")))))
    }
    assert makers == {"fairness_core.verdicts.judge"}


def test_every_check_comes_from_the_register():
    makers = {
        module
        for module, path in product._paths(product.ROOT).items()
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "Check"
    }
    assert makers == {"fairness_core.checks"}


@pytest.mark.parametrize("name", steps.STEPS)
def test_a_step_fits_its_function_and_follows_what_it_needs(name):
    step, order = steps.STEPS[name], [*steps.SHARED, *steps.STEPS]
    keywords = {keyword: None for keyword, _ in step.arguments if keyword}
    positional = [None] * (len(step.arguments) - len(keywords))
    inspect.signature(steps._load(step.function)).bind(*positional, **keywords)
    assert all(order.index(need) < order.index(name) for need in steps.needs(name))


def test_the_store_has_no_import_cycle():
    modules = [module for module in product._paths(product.ROOT) if "pipelines.store." in module]
    graph = {module: product._read(product.ROOT, module)[1] for module in modules}
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("pipelines.store.intake") < order.index("pipelines.store.work")
