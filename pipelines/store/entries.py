"""Content-addressed folders, each written atomically and named by a digest of its inputs."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from threading import Event
from typing import Any, Literal, TypeVar

from filelock import FileLock
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from fairness_core.results import Check

FORMAT: Literal[1] = 1
MANIFEST = "manifest.json"
RESULT = "result.json"
_FLUSH_SECONDS = 0.25  # A judgement: about the time in which a stage writes two blocks.

Model = TypeVar("Model", bound=BaseModel)
Facts = dict[str, int | float | str]


def digest(value: Any) -> str:
    """The SHA-256 of anything that pydantic can write as JSON."""
    return hashlib.sha256(json.dumps(to_jsonable_python(value)).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Output:
    """What a stage's build function returns, besides the files that it wrote."""

    result: BaseModel | None = None
    checks: list[Check] = field(default_factory=list)
    facts: Facts = field(default_factory=dict)
    """Counts and statistics for the Dagster UI; never a value from a record."""


class Manifest(BaseModel):
    """What a stored folder holds, what it was made from, and how its checks came out."""

    format: Literal[1]
    made_at: datetime
    inputs: dict[str, str]
    sizes: dict[str, int]
    checks: list[Check]
    facts: Facts

    @property
    def blockers(self) -> list[Check]:
        return [check for check in self.checks if check.blocking and not check.passed]


@dataclass(frozen=True)
class Entry:
    """One stored folder, which may not exist yet."""

    folder: Path
    inputs: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def keyed(cls, parent: Path, inputs: Mapping[str, Any]) -> "Entry":
        """The place under `parent` for the thing made from `inputs`."""
        hashes = {name: digest(value) for name, value in inputs.items()}
        return cls(parent / digest([FORMAT, hashes])[:20], hashes)

    @property
    def key(self) -> str:
        return self.folder.name

    @property
    def manifest(self) -> Manifest:
        return Manifest.model_validate_json((self.folder / MANIFEST).read_bytes())

    @property
    def whole(self) -> bool:
        """Whether it is complete: it exists, and none of its files is deleted or cut short."""
        try:
            sizes = self.manifest.sizes
            return all((self.folder / name).stat().st_size == sizes[name] for name in sizes)
        except (FileNotFoundError, ValidationError):
            return False

    @property
    def content(self) -> str:
        """A digest of the files' bytes."""
        return digest({name: file_digest(self.folder / name) for name in self.manifest.sizes})

    def result(self, model: type[Model]) -> Model:
        return model.model_validate_json((self.folder / RESULT).read_bytes())

    def make(self, build: Callable[[Path], Output]) -> bool:
        """Have `build` fill the folder unless it is whole already. True if it did."""
        if self.whole:
            return False
        parent = self.folder.parent
        parent.mkdir(parents=True, exist_ok=True)
        # The system frees this lock when its holder dies, so any draft found here is abandoned.
        with FileLock(parent / ".lock"):
            if self.whole:
                return False
            for leftover in [self.folder, *parent.glob(".draft-*")]:
                shutil.rmtree(leftover, ignore_errors=True)
            draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=parent))
            try:
                with _flushing(draft):
                    made = build(draft)
                self._seal(draft, made)
                draft.rename(self.folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        return True

    def _seal(self, draft: Path, made: Output) -> None:
        if made.result is not None:
            (draft / RESULT).write_text(made.result.model_dump_json(), encoding="utf-8")
        files = sorted(path for path in draft.rglob("*") if path.is_file())
        manifest = Manifest(
            format=FORMAT,
            made_at=datetime.now(UTC),
            inputs=dict(self.inputs),
            sizes={path.relative_to(draft).as_posix(): path.stat().st_size for path in files},
            checks=made.checks,
            facts=made.facts,
        )
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
        for path in [*files, draft / MANIFEST]:
            _flush(path)


def entries(parent: Path) -> list[Entry]:
    """The whole entries in a folder, oldest first."""
    found = [Entry(folder) for folder in parent.glob("[0-9a-f]" * 20)]
    return sorted((entry for entry in found if entry.whole), key=lambda e: e.manifest.made_at)


def write_atomically(path: Path, text: str) -> None:
    """Replace a file so that a reader sees the old text or the new, and never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8")
        _flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _flushing(draft: Path) -> Iterator[None]:
    """Send a draft's blocks to disk while more are made, so that sealing has little to wait for."""
    ended, flushed = Event(), set[Path]()

    def watch() -> None:
        while not ended.wait(_FLUSH_SECONDS):
            with suppress(FileNotFoundError):  # A stage may delete what it has no more use for.
                for path in set(draft.rglob("part-*")) - flushed:
                    _flush(path)
                    flushed.add(path)

    with ThreadPoolExecutor(1) as thread:
        watching = thread.submit(watch)
        try:
            yield
        finally:
            ended.set()
    watching.result()  # The system reports a failed write to only one flush.


def _flush(path: Path) -> None:
    """Without this, a power cut could keep a rename and lose the bytes."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
