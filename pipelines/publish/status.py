"""status.json: for each period of an audit, which report is in force or why none is."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from fairness_core.report import Report
from pipelines.stages.reports import REPORT_FILE
from pipelines.store.entries import FORMAT
from pipelines.store.home import Home, Registration

STATUS_FILE = "status.json"


class PeriodStatus(BaseModel):
    """Which version of a period's report is in force, or why none is."""

    current: str | None = None
    latest: str | None = None
    """The version that was last in force."""
    problem: str = ""


class Series(BaseModel):
    """The reports of one question."""

    periods: dict[str, PeriodStatus] = {}
    trend: str | None = None


class QuestionStatus(Series):
    """One question of several."""

    outcome: str
    attribute: str
    asked: bool = True
    """False once the settings have dropped it. Its reports are kept."""


class Status(Series):
    """An audit's lines in the index, and what a monitor may read."""

    format: Literal[1] = FORMAT
    audit: str
    problem: str = ""
    flagged: bool = False
    """The audit could not be run. `problem` says why, until its records have been read again."""
    questions: dict[str, QuestionStatus] = {}
    """By folder. An audit's only question is not here: it has `periods` and `trend`."""
    review: str | None = None

    @property
    def series(self) -> dict[str, Series]:
        return {"": self, **self.questions}

    @classmethod
    def load(cls, home: Home, registration: Registration) -> "Status":
        return cls.kept_in(home.reports / registration.slug) or cls(audit=registration.name)

    @classmethod
    def kept_in(cls, folder: Path) -> "Status | None":
        with suppress(FileNotFoundError, NotADirectoryError, ValidationError):
            return cls.model_validate_json((folder / STATUS_FILE).read_bytes())
        return None


def kept_report(folder: Path | None) -> Report | None:
    """The report in `folder`, or None if it is missing or damaged."""
    with suppress(FileNotFoundError, ValidationError):
        return (
            _load(folder / REPORT_FILE, (folder / REPORT_FILE).stat().st_ctime_ns)
            if folder
            else None
        )
    return None


@lru_cache(maxsize=256)
def _load(path: Path, changed: int) -> Report:
    """Cached, because the index is rewritten after each report and needs all the others."""
    return Report.load(path)
