"""The home folder: its layout, its settings, and the audits registered in it."""

import os
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from anyascii import anyascii
from filelock import ReadWriteLock
from pydantic import BaseModel, Field, ValidationError

from fairness_core.errors import InputError
from fairness_core.home import locate_home
from fairness_core.spec import Question
from fairness_core.toml_settings import Section
from pipelines.store.entries import FORMAT, digest, write_atomically

_FOLDERS = ("audits", "store", "reports", "outbox", "locks")
_COMPONENT_FILE = "component.json"
HOST = "127.0.0.1"
_PORTS = range(20_000, 30_000)
"""Above the usual services, and below those that systems give to outgoing connections."""


class HomeSettings(Section):
    """The optional settings.toml in the home: what all of its audits share."""

    dask_scheduler: str | None = None
    """Such as "tcp://127.0.0.1:8786". DISPARITY_DASK_SCHEDULER overrides it."""
    reports_port: int | None = Field(None, ge=1, le=65535)
    """Where `disparity ui` serves reports/. The default follows from the home's path."""
    census: dict[Literal["surnames", "first_names", "earlier_surnames"], Path] = {}
    """Census Bureau name files to use in place of the bundled ones."""
    name_proxy: dict[str, Any] = {}
    """Changes to how the LSTM is trained: the fields of `fairness_core.proxy.Training`."""


class Registration(BaseModel):
    """An audit that the UI and the daemon know about."""

    format: Literal[1] = FORMAT
    name: str
    settings: Path
    cron: str
    """Kept so that it is tried on Dagster only when it changes."""

    @property
    def slug(self) -> str:
        """The name, made safe for a folder and an asset key."""
        if re.fullmatch(r"[A-Za-z][\w-]{0,59}", self.name, re.ASCII):
            return self.name
        return _spelled_out(self.name, "audit")

    @property
    def identifier(self) -> str:
        """The name, made safe for a Dagster job."""
        return self.slug.lower().replace("-", "_")


def question_slug(question: Question) -> str:
    """Such as "loss-ratio-by-race": the question, made safe for a folder and an asset key."""
    name = question.outcome
    plain = re.fullmatch(r"[A-Za-z][\w -]{0,39}", name, re.ASCII)
    outcome = name.lower().replace(" ", "-") if plain else _spelled_out(name, "outcome")
    return f"{outcome}-by-{question.attribute}"


def _spelled_out(name: str, kind: str) -> str:
    words = re.findall(r"[a-z0-9]+", anyascii(name).lower())
    return "-".join([kind, *words])[:50] + "-" + digest(name)[:6]


@dataclass(frozen=True)
class Home:
    """Everything that the product keeps, readable by its owner alone."""

    root: Path
    embedded: bool = False
    """Whether it is used by a component, under a Dagster instance that is not the home's own."""
    key_prefix: tuple[str, ...] = ()
    """What a component puts before its asset keys."""
    published_at: str | None = field(default=None, compare=False)
    """Where a component's team serves reports/, if it does."""

    locate = staticmethod(locate_home)

    @classmethod
    def open(cls, path: Path | None = None) -> "Home":
        """The home that `locate` finds. It is made if absent."""
        return cls(cls.locate(path)).reopened()

    def reopened(self) -> "Home":
        """The home with its folders made, and its settings yet to be read."""
        root = self.root
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A folder that holds other things is not ours to close; our folders in it are.
            if {child.name for child in root.iterdir()} <= {"settings.toml"}:
                root.chmod(0o700)
                (root / ".gitignore").write_text("*\n")
            for name in _FOLDERS:
                (root / name).mkdir(mode=0o700, exist_ok=True)
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(
                f"{root} cannot be the home ({error.strerror}). Name a folder that you can "
                "write to with --home."
            ) from None
        return replace(self)

    @property
    def store(self) -> Path:
        return self.root / "store"

    @property
    def shared(self) -> Path:
        return self.store / "shared"

    def store_of(self, audit: Registration) -> Path:
        return self.store / "audits" / audit.slug

    def lock_of(self, audit: Registration) -> ReadWriteLock:
        """Shared by the runs that use the audit's store, and held alone to clean it."""
        return ReadWriteLock(self.locks / f"{audit.slug}.db", is_singleton=False)

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def index(self) -> Path:
        return self.reports / "index.html"

    @property
    def outbox(self) -> Path:
        return self.root / "outbox"

    @property
    def locks(self) -> Path:
        return self.root / "locks"

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    @property
    def settings_file(self) -> Path:
        return self.root / "settings.toml"

    @cached_property
    def settings(self) -> HomeSettings:
        path = self.settings_file
        try:
            text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
            return HomeSettings.model_validate(tomllib.loads(text))
        except ValidationError as error:
            raise self.refusal(error) from None
        except ValueError as error:
            raise InputError(f"{path} is not valid TOML: {error}.") from None

    @property
    def dask_scheduler(self) -> str | None:
        return os.environ.get("DISPARITY_DASK_SCHEDULER", self.settings.dask_scheduler) or None

    @property
    def reports_port(self) -> int:
        """Links are stored before any UI runs, so it cannot be whichever port is free then."""
        return self.settings.reports_port or _PORTS[int(digest(self.root), 16) % len(_PORTS)]

    @property
    def reports_url(self) -> str | None:
        return self.published_at if self.embedded else f"http://{HOST}:{self.reports_port}"

    def refusal(self, error: ValidationError, *section: str) -> InputError:
        """What is wrong with settings.toml."""
        problem = error.errors()[0]
        key = ".".join(map(str, [*section, *problem["loc"]])).removesuffix(".[key]")
        return InputError(f"{self.settings_file}: {key}: {problem['msg']}. Mend or remove it.")

    def registrations(self) -> list[Registration]:
        """The audits that the home's own Dagster runs."""
        return _registrations((self.root / "audits").glob("*.json"))

    def audits(self) -> list[Registration]:
        """Those, and the audits that a component has run."""
        components = self.store.glob(f"audits/*/{_COMPONENT_FILE}")
        return [*self.registrations(), *_registrations(components)]

    def registered(self, audit: Registration) -> Registration | None:
        """The earlier registration under the same name, if there is one."""
        for other in self.audits():
            if other.name == audit.name:
                return other
            if other.identifier == audit.identifier:
                raise InputError(
                    f'{audit.settings}: the name "{audit.name}" is too like that of the audit '
                    f'"{other.name}" in this home. Change `name`.'
                )
        return None

    def is_registered(self, audit: Registration) -> bool:
        """Whether this settings file is still to be run. A component needs no registration."""
        own = ((other.name, other.settings) for other in self.registrations())
        return self.embedded or (audit.name, audit.settings) in own

    def register(self, audit: Registration) -> list[Registration]:
        """Add the audit, in place of any with its name or settings file. Gives the renamed ones."""
        same_file = (other for other in self.audits() if other.settings == audit.settings)
        renamed = [other for other in same_file if other.name != audit.name]
        for other in renamed:
            self.registration_file(other).unlink(missing_ok=True)
            self._component_file(other).unlink(missing_ok=True)
        path = self._component_file(audit) if self.embedded else self.registration_file(audit)
        if self.registered(audit) != audit or not path.exists():
            write_atomically(path, audit.model_dump_json(indent=1))
        return renamed

    def registration_file(self, audit: Registration) -> Path:
        return self.root / "audits" / f"{audit.slug}.json"

    def _component_file(self, audit: Registration) -> Path:
        return self.store_of(audit) / _COMPONENT_FILE


def _registrations(paths: Iterable[Path]) -> list[Registration]:
    """A file that is no registration, or has just been deleted, is passed over."""
    found = []
    for path in sorted(paths):
        with suppress(FileNotFoundError, ValidationError):
            found.append(Registration.model_validate_json(path.read_bytes()))
    return found
