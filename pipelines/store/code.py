"""The version of a function's code: a digest of every definition that it can reach.

The source is parsed and never imported. Comments, docstrings and layout do not count.
"""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from pipelines.store.entries import digest, file_digest, write_atomically

ROOT = Path(__file__).parents[2]
PACKAGES = ("fairness_core", "pipelines")

_PLUMBING = r"pipelines\.(failures|store\.(?!intake))"
"""These decide where results are kept and how errors are told, and change no result."""
_LOADS_FILES = {"PackageLoader", "__file__"}
"""A definition that uses one of these also depends on the files in its folder: the templates."""
_LOOSE = "<statements>"
"""Stands for what a module runs on import, besides its definitions."""


def code_version(function: str, memo: Path) -> str:
    """The version of the function with this dotted name. `memo` saves parsing until an edit."""
    versions = _remembered(memo)
    if function not in versions:
        versions[function] = _source().version(function)
        write_atomically(memo, json.dumps({release(): versions}))
    return versions[function]


@cache
def release() -> str:
    """A digest of every file of the product."""
    return digest([file_digest(path) for name in PACKAGES for path in _files(ROOT / name)])


class Source:
    """The packages under `root`, as a graph of top-level definitions with dotted names."""

    def __init__(self, root: Path) -> None:
        paths = (path for name in PACKAGES for path in (root / name).rglob("*.py"))
        self._paths = {
            ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
            for path in paths
        }
        self._module, self._describe = cache(self._parse), cache(self._read)

    def version(self, function: str) -> str:
        """Other stages are not followed: their results count, through the stage's inputs."""
        reached: dict[str, str] = {}
        waiting = [function]
        while waiting:
            name = waiting.pop()
            if name not in reached and not re.match(_PLUMBING, name):
                text, uses, is_stage = self._describe(name)
                if name == function or not is_stage:
                    reached[name] = text
                    waiting += uses
        return digest(sorted(reached.items()))[:12]

    def _parse(self, module: str) -> tuple[dict[str, list[ast.stmt]], dict[str, str]]:
        """A module's definitions and its imports, each by the name that it binds.

        A lazy export is found through its import under `if TYPE_CHECKING`.
        """
        tree = _Bare().visit(ast.parse(self._paths[module].read_bytes()))
        definitions: dict[str, list[ast.stmt]] = {_LOOSE: []}
        imports: dict[str, str] = {}
        for node in tree.body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                names = [node.name]
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                parts = (part for target in targets for part in ast.walk(target))
                names = [part.id for part in parts if isinstance(part, ast.Name)]
            else:
                imports |= _imports(node)
                only_imports = isinstance(node, ast.Import | ast.ImportFrom) or (
                    isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
                )
                names = [] if only_imports else [_LOOSE]
            for name in names:
                definitions.setdefault(name, []).append(node)
        return definitions, imports

    def _resolve(self, dotted: str) -> list[str]:
        """The definitions that a dotted name may mean. A library's name means itself."""
        module, *rest = dotted.split(".")
        if module not in self._paths:
            return [dotted]
        while rest and f"{module}.{rest[0]}" in self._paths:
            module += "." + rest.pop(0)
        definitions, imports = self._module(module)
        if rest and rest[0] in definitions:
            return [f"{module}.{rest[0]}"]
        if rest and rest[0] in imports:
            return self._resolve(".".join([imports[rest[0]], *rest[1:]]))
        # A module that is passed around whole could be asked for anything.
        exported = (name for each in imports.values() for name in self._resolve(each))
        return [*(f"{module}.{name}" for name in definitions), *exported]

    def _read(self, name: str) -> tuple[str, list[str], bool]:
        """A definition's digest, the definitions that it uses, and whether it is a stage."""
        module, _, own_name = name.rpartition(".")
        if module not in self._paths:
            return "", [], False
        definitions, imports = self._module(module)
        nodes, uses, files, is_stage = definitions[own_name], {f"{module}.{_LOOSE}"}, [], False
        for node in nodes:
            if isinstance(node, ast.FunctionDef):
                # A stage's declaration says when it is made, and not what is made.
                kept = [d for d in node.decorator_list if not ast.unparse(d).startswith("stage(")]
                is_stage, node.decorator_list = kept != node.decorator_list, kept
            known = {each: f"{module}.{each}" for each in definitions} | imports | _imports(node)
            for first, *rest in _dotted_names(node):
                if first in known:
                    uses.update(self._resolve(".".join([known[first], *rest])))
                if _LOADS_FILES & {first, *rest}:
                    files = [p for p in _files(self._paths[module].parent) if p.suffix != ".py"]
        text = [*map(ast.dump, nodes), *sorted(uses), *map(file_digest, files)]
        return digest(text), sorted(uses), is_stage


class _Bare(ast.NodeTransformer):
    """Removes docstrings."""

    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node


def _imports(tree: ast.AST) -> dict[str, str]:
    """What each name that is imported anywhere in `tree` stands for."""
    found: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            found |= {each.asname or each.name: f"{node.module}.{each.name}" for each in node.names}
        elif isinstance(node, ast.Import):
            for each in node.names:
                package = each.name.partition(".")[0]
                found[each.asname or package] = each.name if each.asname else package
    return found


def _dotted_names(node: ast.AST) -> Iterator[list[str]]:
    """Each use of a name with its attributes, such as ["proxy", "NameProxy", "load"]."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    if isinstance(node, ast.Name):
        yield [node.id, *attributes]
    for child in ast.iter_child_nodes(node):
        yield from _dotted_names(child)
    # A type in quotes counts too, since the methods of an argument are reached only by its type.
    if hint := getattr(node, "annotation", None) or getattr(node, "returns", None):
        yield from (name.split(".") for name in re.findall(r"[\w.]+", ast.unparse(hint)))


def _files(folder: Path) -> list[Path]:
    paths = (path for path in folder.rglob("[!.]*.*") if "__pycache__" not in path.parts)
    return sorted(paths)


@cache
def _remembered(memo: Path) -> dict[str, str]:
    with suppress(FileNotFoundError, ValueError):
        return json.loads(memo.read_bytes()).get(release(), {})
    return {}


@cache
def _source() -> Source:
    return Source(ROOT)
