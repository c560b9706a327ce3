"""The version of some code: a digest of its modules' files, and of all that those import."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from pipelines.store.entries import digest, file_digest

ROOT = Path(__file__).parents[2]
PACKAGES = ("fairness_core", "pipelines")

_PLUMBING = r"pipelines\.(failures|store\.(?!intake))"
"""Modules left out of code versions: they store results and word errors, and change no figure."""
_IMPORT = re.compile(r"^ *(?:from (\S+) import (\([^)]*\)|.*)|import (\S+))", re.MULTILINE)
"""Anywhere in a file. A lazy export is found through its import under `if TYPE_CHECKING`."""


def code_version(modules: Iterable[str], root: Path = ROOT) -> str:
    """The source is read and never imported, so this costs a few milliseconds."""
    reached: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        if (module := waiting.pop()) not in reached and not re.match(_PLUMBING, module):
            reached[module], imported = _read(root, module)
            waiting += imported
    return digest(sorted(reached.items()))[:12]


@cache
def source_digest() -> str:
    """A digest of every file of the product."""
    return digest([file_digest(path) for name in PACKAGES for path in _files(ROOT / name)])


@cache
def _read(root: Path, module: str) -> tuple[str, list[str]]:
    """A module's digest, with the templates if it is a package, and the modules that it imports."""
    path, imported = _paths(root)[module], []
    for source, names, whole in _IMPORT.findall(path.read_text("utf-8")):
        members = (f"{source}.{name}" for name in re.findall(r"\w+", re.sub(r" as \w+", "", names)))
        imported += [whole, *(each if each in _paths(root) else source for each in members)]
    templates = _files(path.with_name("templates")) if path.stem == "__init__" else []
    own = digest([file_digest(each) for each in (path, *templates)])
    return own, [each for each in imported if each in _paths(root)]


@cache
def _paths(root: Path) -> dict[str, Path]:
    paths = (path for name in PACKAGES for path in (root / name).rglob("*.py"))
    return {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for path in paths
    }


def _files(folder: Path) -> list[Path]:
    paths = (path for path in folder.rglob("[!.]*.*") if "__pycache__" not in path.parts)
    return sorted(paths)
