"""status.json: for each period of an audit, which report is in force or why none is."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from fairness_core.report import Report
from pipelines.stages.reports import REPORT_FILE
from pipelines.store.entries import FORMAT
from pipelines.store.home import Home, Registration

CURRENT = "current"
STATUS_FILE = "status.json"


class PeriodStatus(BaseModel):
    """Which version of a period's report is in force, or why none is."""

    current: str | None = None
    latest: str | None = None
    """The version that was last in force."""
    problem: str = ""


class Status(BaseModel):
    """An audit's line in the index, and what a monitor may read."""

    format: Literal[1] = FORMAT
    audit: str
    periods: dict[str, PeriodStatus] = {}
    trend: str | None = None
    problem: str = ""

    @classmethod
    def load(cls, home: Home, registration: Registration) -> "Status":
        with suppress(FileNotFoundError, ValidationError):
            text = (home.reports / registration.slug / STATUS_FILE).read_bytes()
            return cls.model_validate_json(text)
        return cls(audit=registration.name)


def kept_report(folder: Path | None) -> Report | None:
    """None also if the report has been deleted or damaged since."""
    with suppress(FileNotFoundError, ValidationError):
        return Report.load(folder / REPORT_FILE) if folder else None
    return None
